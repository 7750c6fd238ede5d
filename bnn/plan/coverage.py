"""Along one axis: which cells of a tile equal the whole image's, and the fewest tiles for all.

Windows are products of their axes, so a cell is exact if it is so along each axis.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bnn.errors import BnnError
from bnn.network import Graph, Layer, Pool, Upsample
from bnn.network.window import Windowed


class GapError(BnnError):
    """No tile gives some cell of the `output` exactly."""

    def __init__(self, output: str) -> None:
        self.output = output
        super().__init__(f"No tile gives every cell of {output!r} exactly.")


@dataclass(frozen=True)
class Span:
    """A tile's first pixel, and for each output the cells to keep and their place in the whole.

    Dilation at the image's end can leave several pieces.
    """

    start: int
    pieces: Mapping[str, list[tuple[slice, slice]]]


class Axis:
    """One spatial axis of a fully convolutional graph.

    `scales` are each layer's cells for a pixel. A tile that starts at a multiple of `stride`
    starts on a whole cell of every layer. `own` is the network's own size, unless that is free.
    """

    def __init__(self, graph: Graph, index: int) -> None:
        self.layers, self.outputs, self.index = graph.layers, graph.outputs, index
        self.scales: dict[str, Fraction] = {}
        padded, spans = [Fraction(0)], Fraction(0)
        for layer in self.layers:
            scale, *others = {self.scales[name] for name in layer.sources} or {Fraction(1)}
            if others:
                layer.refuse("joins branches of different strides, so it cannot be tiled")
            if isinstance(layer, Windowed):
                padded.append(max(layer.window.padding[index]) / scale)
                spans += (layer.window.span(index) - 1) / scale
                scale /= layer.stride[index]
            elif isinstance(layer, Upsample):
                scale *= layer.factor[index]
            self.scales[layer.name] = scale
        self.stride = math.lcm(*(scale.denominator for scale in self.scales.values()))
        self.margin = self.rounded_up(math.ceil(max(padded)))
        """No padding of a tile this far from the image's edges lies outside the image."""
        self.reach = math.ceil(spans) + self.stride
        """No cell depends on more pixels than this."""
        self.own = graph.input.channels_last_shape[index]
        self._multiples = self._averages(self._lengths(self.own)) if self.own else {}

    def rounded_up(self, pixels: int) -> int:
        return pixels + -pixels % self.stride

    def lengths(self, pixels: int) -> dict[str, int]:
        """Each layer's cells. Unlike `Graph.at_shape`, this knows no limit on a tensor's size."""
        lengths = self._lengths(pixels)
        for name, multiple in self._averages(lengths).items():
            if multiple != self._multiples[name]:
                raise BnnError(
                    f"Layer {name!r} leaves padding out of its average, and would give it in "
                    "another unit than the later layers expect."
                )
        return lengths

    def _lengths(self, pixels: int) -> dict[str, int]:
        lengths: dict[str, int] = {}
        for layer in self.layers:
            length, *others = sorted({lengths[name] for name in layer.sources} or {pixels})
            if others:
                layer.refuse(f"would join branches of {length} and {others[-1]} cells")
            if _skips_padding(layer) and not self._taps_inside(layer, length).all():
                layer.refuse("would have a window that holds only padding")
            if isinstance(layer, Windowed):
                length = layer.window.positions(self.index, length)
            elif isinstance(layer, Upsample):
                length *= layer.factor[self.index]
            if length < 1:
                layer.refuse("would have a window larger than its source")
            lengths[layer.name] = length
        return lengths

    def _averages(self, lengths: Mapping[str, int]) -> dict[str, int]:
        """This axis's factor of each `Pool.multiple` that depends on the size."""
        return {
            n.name: math.lcm(*np.unique(self._taps_inside(n, lengths[n.sources[0]])).tolist())
            for n in self.layers
            if isinstance(n, Pool) and n.mode == "average" and _skips_padding(n)
        }

    def _taps_inside(self, layer: Layer, length: int) -> np.ndarray:
        assert isinstance(layer, Windowed)
        return layer.window.taps_inside(self.index, length)


class Coverage:
    """Tiles of `tile` pixels on an `image` of so many.

    The last tile lies flush with the image's end where the stride allows. Otherwise it stops short
    or juts out, which serves as long as no output reads the difference.
    """

    def __init__(self, axis: Axis, tile: int, image: int) -> None:
        self._axis, self._spare = axis, image - tile
        self._tile, self._image = axis.lengths(tile), axis.lengths(image)
        self._last_inside = max(0, self._spare - self._spare % axis.stride)
        self._last = axis.rounded_up(max(0, self._spare))
        self._runs: dict[int, dict[str, list[list[int]]]] = {}

    def spans(self) -> list[Span]:
        """Each tile starts as late as leaves no gap, so the overlap is the least."""
        ends = {name: self._image[name] for name in self._axis.outputs}
        for name, end in ends.items():  # the likeliest gap first, so that a refusal is quick
            self._latest_start(name, end - 1)
        done = dict.fromkeys(ends, 0)
        spans: dict[int, Span] = {}
        while done != ends:
            start = min(self._latest_start(n, cell) for n, cell in done.items() if cell < ends[n])
            reached = {name: self._reach(start, name, cell) for name, cell in done.items()}
            if start == self._last_inside and reached != ends:
                jutting = {name: self._reach(self._last, name, cell) for name, cell in done.items()}
                start, reached = (self._last, ends) if jutting == ends else (start, reached)
            span = spans.setdefault(start, Span(start, {name: [] for name in ends}))
            for name in ends:
                first, end, shift = done[name], reached[name], self._shift(start, name)
                if end > first:
                    span.pieces[name].append((slice(first - shift, end - shift), slice(first, end)))
            done = reached
        return list(spans.values())

    def _latest_start(self, output: str, cell: int) -> int:
        stride, scale = self._axis.stride, self._axis.scales[output]
        latest = min(self._last_inside, cell // (scale * stride) * stride)
        before_earliest = max(-1, (cell - self._tile[output]) // scale)
        for starts in (range(latest, before_earliest, -stride), [self._last]):
            for start in starts:
                if self._reach(start, output, cell) > cell:
                    return start
        raise GapError(output)

    def _shift(self, start: int, name: str) -> int:
        """The image's cell at which a tile's layer begins."""
        scale = self._axis.scales[name]
        return start * scale.numerator // scale.denominator

    def _reach(self, start: int, output: str, cell: int) -> int:
        """Where the tile's run of exact cells from the image's `cell` on ends."""
        margin, shift = self._axis.margin, self._shift(start, output)
        alike = margin if margin <= start <= self._spare - margin else start
        if alike not in self._runs:
            self._runs[alike] = self._exact_runs(alike)
        runs = self._runs[alike][output]
        return next((end + shift for first, end in runs if first <= cell - shift < end), cell)

    def _exact_runs(self, start: int) -> dict[str, list[list[int]]]:
        """For each output, the intervals of a tile's cells that equal the image's."""
        exact: dict[str, np.ndarray] = {}
        for layer in self._axis.layers:
            cells = np.arange(self._tile[layer.name])
            good = cells + self._shift(start, layer.name) < self._image[layer.name]
            for source in layer.sources:
                if isinstance(layer, Windowed):
                    good &= self._exact_windows(layer, exact[source], start)
                elif isinstance(layer, Upsample):
                    good &= exact[source].repeat(layer.factor[self._axis.index])
                else:
                    good &= exact[source]
            exact[layer.name] = good
        edges = {n: np.diff(exact[n], prepend=False, append=False) for n in self._axis.outputs}
        return {name: np.flatnonzero(edge).reshape(-1, 2).tolist() for name, edge in edges.items()}

    def _exact_windows(self, layer: Windowed, source: np.ndarray, start: int) -> np.ndarray:
        """A tap must meet an exact cell, or padding that is the image's padding too."""
        window, index, name = layer.window, self._axis.index, layer.sources[0]
        before, after = window.padding[index]
        cells = np.arange(-before, len(source) + after) + self._shift(start, name)
        padded = (cells < 0) | (cells >= self._image[name])
        padded[before : before + len(source)] = source
        windows = np.lib.stride_tricks.sliding_window_view(padded, window.span(index))
        return windows[:: window.stride[index], :: window.dilation[index]].all(axis=1)


def _skips_padding(layer: Layer) -> bool:
    return isinstance(layer, Pool) and layer.pad_value is None and any(layer.padding)
