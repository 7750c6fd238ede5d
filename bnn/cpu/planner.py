"""Turns a graph of fixed sizes into a program, choosing each tensor's form and what to fuse."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bnn.cpu.buffers import NARROW_LIMIT, Coding, Margins, grid_of
from bnn.cpu.encoding import encoding_step
from bnn.cpu.maps import copying_step, result_step, threshold_step
from bnn.cpu.program import Program
from bnn.cpu.tensors import Tensors
from bnn.cpu.windows import Filter, flat_window, margins_of, maxima_step, sums_step
from bnn.network import (
    Add,
    Concat,
    Conv,
    Dense,
    Graph,
    Layer,
    Pool,
    Rescale,
    Reshape,
    Scores,
    Threshold,
    Upsample,
    reference,
)
from bnn.network.values import MAX_TENSOR_VALUES


def plan(graph: Graph, outputs: Sequence[str]) -> Program:
    """The program's results are the outputs, flattened and side by side."""
    return _Planner(graph, outputs).program()


class _Planner:
    def __init__(self, graph: Graph, outputs: Sequence[str]) -> None:
        self.graph, self.outputs = graph, outputs
        self.by_name = {layer.name: layer for layer in graph.layers}
        self.readers: dict[str, list[Layer]] = defaultdict(list)
        self.layers: list[Layer] = []
        for layer in graph.layers[:0:-1]:
            if layer.name in outputs or layer.name in self.readers:
                self.layers.append(layer)
                for name in self._sources(layer):
                    self.readers[name].append(layer)
        self.tensors = Tensors(graph, {name: self._margins(name) for name in self.readers})
        self.steps = self.tensors.steps

    def program(self) -> Program:
        tensors, first = self.tensors, self.graph.input
        encoded = tensors.new(first.name, Coding.of_levels(first.values, 16), spare=None)
        self.steps.append(encoding_step(first, encoded))
        fused: set[str] = set()
        for layer in reversed(self.layers):
            if layer.name not in fused:
                done = self._add(layer)
                if not done:
                    self._add_reference(layer)
                fused.update(step.name for step in done)
        sizes = [math.prod(tensors.shape(name)) for name in self.outputs]
        for index, name in enumerate(self.outputs):
            self.steps.append(
                result_step(tensors.addressable(name), sum(sizes[:index]), sum(sizes))
            )

        def encode(arena: np.ndarray, batch: np.ndarray) -> None:
            encoded.write(arena, reference.apply(first, batch))

        return Program(self.steps, encode, tensors.sample_bytes, sum(sizes))

    def _sources(self, layer: Layer) -> tuple[str, ...]:
        """A dense layer flattens its source, so it reads past a reshape."""
        sources = layer.sources
        while isinstance(layer, Dense) and isinstance(before := self.by_name[sources[0]], Reshape):
            sources = before.sources
        return sources

    def _margins(self, name: str) -> Margins:
        """Enough for every reader, unless that would be far more than any one of them needs."""
        windows = [flat_window(n) for n in self.readers[name] if isinstance(n, Conv | Pool)]
        most = Margins(*map(max, zip(Margins(), *map(margins_of, windows), strict=True)))
        *lengths, channels = (n or 1 for n in self.graph.tensors[name].shape)
        rows, columns = grid_of((*lengths, channels))
        size = (rows + most.top + most.bottom) * (columns + most.left + most.right) * channels
        return most if size <= MAX_TENSOR_VALUES else Margins()

    def _add(self, layer: Layer) -> Sequence[Layer]:
        """Add a layer's steps, and give the layers that they compute: none if no kernel can."""
        tensors, name, source = self.tensors, layer.name, self._sources(layer)[0]
        values = tensors.values(source)
        match layer:
            case Conv() | Pool() if not tensors.has_margins(source, margins_of(flat_window(layer))):
                return ()
            case Pool(mode="max"):
                return self._add_maxima(layer, source)
            case Pool() if layer.pad_value is None and any(layer.padding):
                return ()
            case Conv() | Dense() | Pool():
                return self._add_sums(layer, source)
            case Threshold() if values.magnitude < 2**62 and layer.values.levels > 1:
                bits = 1 if layer.values.levels == 2 else 16
                target = tensors.new(name, Coding.of_levels(layer.values, bits))
                step = threshold_step(tensors.linear(source), values, layer.thresholds, target)
                self.steps.append(step)
            case Rescale() if (layer.least, layer.most) != (None, None):
                numbers = tensors.linear(source).rescaled(layer.scale, layer.offset)
                scale, offset = (max(map(abs, n.tolist())) for n in (layer.scale, layer.offset))
                magnitude, target = values.magnitude * scale + offset, tensors.new(name)
                self.steps.append(copying_step(numbers, magnitude, target, layer.least, layer.most))
            case Rescale() | Scores():
                tensors.describe(name, tensors.linear(source).rescaled(layer.scale, layer.offset))
            case Add():
                tensors.describe_sum(name, layer.sources)
            case Concat():
                self._add_concat(layer)
            case Upsample() if len(layer.factor) <= 2:
                target, factors = tensors.new(name), (1, 1, *layer.factor)[-2:]
                reading = [np.arange(n) // by for n, by in zip(target.grid, factors, strict=True)]
                numbers = tensors.linear(source)
                self.steps.append(copying_step(numbers, values.magnitude, target, reading=reading))
            case _:
                return ()
        return (layer,)

    def _add_concat(self, layer: Concat) -> None:
        # Each part's last vector spills over the next part, which is written after it.
        target, first = self.tensors.new(layer.name, spare=15), 0
        for name in layer.sources:
            numbers, magnitude = self.tensors.linear(name), self.tensors.values(name).magnitude
            self.steps.append(copying_step(numbers, magnitude, target, first_channel=first))
            first += len(numbers.offset)

    def _add_maxima(self, layer: Pool, name: str) -> Sequence[Layer]:
        tensors, values = self.tensors, self.tensors.values(name)
        if any(layer.padding) and layer.pad_value is not None and layer.pad_value > values.low:
            return ()
        source = tensors.stored(name)
        if source.bits == 64:
            return ()
        target = tensors.new(layer.name, source.coding)
        self.steps.append(maxima_step(flat_window(layer), source, target, None))
        return (layer,)

    def _add_sums(self, layer: Conv | Dense | Pool, name: str) -> Sequence[Layer]:
        tensors, inputs = self.tensors, self.tensors.values(name)
        sums, values = Filter.of(layer, tensors.shape(name)), tensors.values(layer.name)
        largest = max(values.magnitude, inputs.magnitude, abs(sums.pad_value))
        if largest >= NARROW_LIMIT:
            return ()
        as_bits = inputs.levels == 2 and sums.suits_bits(inputs.step)
        source = tensors.bits(name) if as_bits else tensors.numbers(name)
        too_wide = source.bits > (32 if sums.depthwise else 16) or source.coding.step >= 2**31
        most = (inputs.high - source.coding.low) // source.coding.step
        if too_wide or sums.reach * most >= 2**31 - 1:
            return ()
        pool, turn, threshold = self._fusable(layer)
        if threshold is None:
            target = tensors.new(layer.name, Coding(32, values.low))
            self.steps.append(sums_step(sums, source, most, target, None))
            return (layer,)
        # A threshold keeps the order, so it can come before the pool. -x >= t is not x >= 1 - t.
        limits = threshold.thresholds[:, 0].clip(-values.magnitude, values.magnitude + 1)
        flips = None if turn is None else turn.scale < 0
        limits = limits if flips is None else np.where(flips, 1 - limits, limits)
        coding = Coding.of_levels(threshold.values, 1)
        fired = target = tensors.new(threshold.name, coding)
        if pool is not None:
            fired = tensors.new(layer.name, coding)
        self.steps.append(sums_step(sums, source, most, fired, limits))
        if pool is not None:
            self.steps.append(maxima_step(flat_window(pool), fired, target, flips))
        return [step for step in (layer, pool, turn, threshold) if step is not None]

    def _fusable(self, layer: Layer) -> tuple[Pool | None, Rescale | None, Threshold | None]:
        """What follows, if it is [max pool [, negation]], one threshold, and nothing else reads."""
        pool, turn, after = None, None, self._only_reader(layer)
        if (
            isinstance(after, Pool)
            and after.mode == "max"
            and (after.pad_value is None or not any(after.padding))
        ):
            pool, after = after, self._only_reader(after)
            if isinstance(after, Rescale) and after.only_negates:
                turn, after = after, self._only_reader(after)
        fires = isinstance(after, Threshold) and after.values.levels == 2
        return (pool, turn, after) if fires else (None, None, None)  # type: ignore[return-value]

    def _only_reader(self, layer: Layer) -> Layer | None:
        readers = self.readers[layer.name]
        return readers[0] if len(readers) == 1 and layer.name not in self.outputs else None

    def _add_reference(self, layer: Layer) -> None:
        sources = [self.tensors.stored(name) for name in self._sources(layer)]
        target = self.tensors.new(layer.name)

        def step(arena: np.ndarray) -> None:
            target.write(arena, reference.apply(layer, *(source.read(arena) for source in sources)))

        self.steps.append(step)
