"""Cutting an image into tiles, and stitching their outputs. See docs/tiling.md."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from bnn.data.dataset import check_size
from bnn.errors import BnnError
from bnn.network import Dense, Graph, Input, Pool, Reshape
from bnn.network.raw import check_range, checked_batch, shaped_batch
from bnn.plan.coverage import Axis, Span
from bnn.plan.tile_sizes import check_room, check_tile, checked_spans

TileLike = str | int | Sequence[int]
Runner = Callable[[np.ndarray], Mapping[str, ArrayLike] | ArrayLike]
"""From a batch of raw tiles to each output by name, or to the only one."""

MAX_TILE_SIDE = 2**20
# Bounds the memory that the tiles and outputs of one batch take.
_BATCH_VALUES = 2**20
_SCENE_TILE = 256
_SIDES = {1: ("length",), 2: ("height", "width")}


@dataclass(frozen=True, eq=False)
class Tiling:
    """`graph` takes one tile. `spans` lists the tiles along each axis of an image of `size`."""

    graph: Graph
    size: tuple[int, ...]
    spans: tuple[list[Span], ...]

    @property
    def tile(self) -> tuple[int, ...]:
        return own_size(self.graph)

    @property
    def count(self) -> int:
        return math.prod(map(len, self.spans))

    @property
    def overhead(self) -> float:
        """The pixels in all tiles beyond the image's own, as a share of those."""
        return self.count * math.prod(self.tile) / math.prod(self.size) - 1

    def stitched(self, image: np.ndarray, run: Runner) -> dict[str, np.ndarray]:
        """Every output for an image from `checked_image`. Tiles are cut a batch at a time."""
        graph, wholes = self.graph, {}
        for name in graph.outputs:
            cells = (max(p.stop for s in spans for _, p in s.pieces[name]) for spans in self.spans)
            shape = (*cells, graph.tensors[name].channels)
            check_size(f"The output {name!r}", shape, 8)
            wholes[name] = np.empty(shape, np.int64)
        values = sum(math.prod(graph.tensors[n].sizes) for n in (graph.input.name, *graph.outputs))
        tiles = itertools.product(*self.spans)
        while batch := list(itertools.islice(tiles, max(1, _BATCH_VALUES // values))):
            given = run(np.stack([self._cut(image, spans) for spans in batch]))
            for name, results in _checked_outputs(graph, given, len(batch)).items():
                for spans, result in zip(batch, results, strict=True):
                    for piece in itertools.product(*(span.pieces[name] for span in spans)):
                        kept, place = zip(*piece, strict=True)
                        wholes[name][place] = result[kept]
        return wholes

    def _cut(self, image: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
        layer = self.graph.input
        cuts = [slice(span.start, span.start + n) for span, n in zip(spans, self.tile, strict=True)]
        tile = image[:, *cuts] if layer.channels_first else image[*cuts]
        if tile.shape != layer.shape:  # it juts out, and nothing that is kept reads that part
            lacking = np.subtract(np.array(layer.shape), tile.shape)
            tile = np.pad(tile, [(0, n) for n in lacking], "edge")
        try:
            check_range(layer, tile.min().item(), tile.max().item())
        except BnnError:
            # A nearly black part of a good image would pass for scaled data. It encodes as black.
            return np.zeros_like(tile)
        return tile


def plan_tiles(graph: Graph, tile: TileLike, size: Sequence[int]) -> Tiling:
    """The fewest tiles that give the outputs for an image of `size` exactly."""
    fitted = at_tile(graph, tile)
    sides = zip(_axes(graph), own_size(fitted), size, strict=True)
    spans = tuple(checked_spans(axis, side, n, length) for (side, axis), n, length in sides)
    return Tiling(fitted, tuple(size), spans)


def scene_sizes(graph: Graph, size: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The least size from `size` on that the network's stride allows, and a good tile for it."""
    padded, tile = [], []
    for (_, axis), length in zip(_axes(graph), size, strict=True):
        side = max(_SCENE_TILE, 4 * axis.reach)
        padded.append(length + ((axis.own or 0) - length) % axis.stride)
        tile.append(min(padded[-1], side + ((axis.own or 0) - side) % axis.stride))
    return tuple(padded), tuple(tile)


def at_tile(graph: Graph, tile: TileLike) -> Graph:
    """The same network, for samples of the tile's size."""
    axes = _axes(graph)
    sizes = _parsed(tile, len(axes))
    for (side, axis), size in zip(axes, sizes, strict=True):
        check_tile(axis, side, size)
    return at_size(graph, sizes)


def check_tileable(graph: Graph) -> None:
    """Refuse a graph whose own size is no tile for large images."""
    for (side, axis), size in zip(_axes(graph), own_size(graph), strict=True):
        check_room(axis, side, size)


def at_size(graph: Graph, size: Sequence[int]) -> Graph:
    return replace(graph, layers=(resized(graph.input, size), *graph.used_layers()[1:]))


def own_size(graph: Graph) -> tuple[int, ...]:
    return graph.tensors[graph.input.name].sizes[:-1]


def resized(layer: Input, size: Sequence[int | None]) -> Input:
    channels = layer.channels_last_shape[-1]
    return replace(layer, shape=(channels, *size) if layer.channels_first else (*size, channels))


def any_size_input(graph: Graph) -> Input:
    return resized(graph.input, [None] * len(_axes(graph)))


def checked_image(graph: Graph, image: ArrayLike) -> np.ndarray:
    """One raw sample of any size, with its axes in the input's order. It is not copied."""
    layer = any_size_input(graph)
    try:
        array = np.asarray(image)
    except ValueError as error:
        raise BnnError("The image's rows differ in length. Pass one array.") from error
    in_batch = array.ndim == len(layer.shape) + 1 and len(array) == 1
    batch = array if in_batch else array[None]
    try:
        shaped_batch(layer, np.broadcast_to(0, batch.shape))
    except BnnError as error:
        wanted = ", ".join(str(n or "any") for n in layer.shape)
        raise BnnError(
            f"The image has the shape {array.shape}. Pass one image of the shape ({wanted})."
        ) from error
    return checked_batch(layer, batch)[0]


def image_size(graph: Graph, image: np.ndarray) -> tuple[int, ...]:
    return image.shape[1:] if graph.input.channels_first else image.shape[:-1]


def _axes(graph: Graph) -> list[tuple[str, Axis]]:
    """Each spatial axis with its name. Refuses a graph that is not fully convolutional."""
    if graph.spiking:
        raise BnnError("A spiking network keeps a state for each pixel, so it cannot be tiled.")
    layers = graph.used_layers()
    for layer in layers:
        if isinstance(layer, Dense | Reshape) or _is_global(layer, graph):
            what = "a global pool" if isinstance(layer, Pool) else f"a {layer.kind} layer"
            raise BnnError(
                f"Layer {layer.name!r} is {what}, which needs the whole image at one size. "
                "Only fully convolutional networks can be tiled."
            )
    shape, used = graph.input.shape, replace(graph, layers=tuple(layers))
    if len(shape) - 1 not in _SIDES:
        raise BnnError(f"Samples of the shape {shape} cannot be tiled. Use 1-D or 2-D ones.")
    return [(side, Axis(used, index)) for index, side in enumerate(_SIDES[len(shape) - 1])]


def _is_global(layer: object, graph: Graph) -> bool:
    """At another size, such a pool would be an ordinary one, and the network another."""
    if not isinstance(layer, Pool) or layer.window.padded or layer.window.taps == 1:
        return False
    return layer.size == graph.tensors[layer.sources[0]].shape[:-1]


def _parsed(tile: TileLike, axes: int) -> tuple[int, ...]:
    """One number stands for every axis."""
    sizes: list[object] = list(tile) if isinstance(tile, Sequence) else [tile]
    if isinstance(tile, str):
        parts = [part.strip() for part in re.split("[xX×*]", tile)]
        sizes = [int(part) if re.fullmatch("[0-9]{1,9}", part) else None for part in parts]
    whole = [int(size) for size in sizes if isinstance(size, Integral)]
    if len(whole) != len(sizes) or len(whole) not in (1, axes):
        form = "HEIGHTxWIDTH. Write it like 64x48" if axes == 2 else "a length. Write it like 256"
        raise BnnError(f"The tile {tile!r} is not {form}.")
    if not 0 < min(whole) <= max(whole) <= MAX_TILE_SIDE:
        raise BnnError(f"The tile {tile!r} is impossible. Use sides from 1 to {MAX_TILE_SIDE:,}.")
    return tuple(whole * (axes // len(whole)))


def _checked_outputs(
    graph: Graph, given: Mapping[str, ArrayLike] | ArrayLike, count: int
) -> dict[str, np.ndarray]:
    """A back end may give each tile's values flat, as a reply has them."""
    named = given if isinstance(given, Mapping) else {graph.outputs[0]: given}
    outputs = {}
    for name in graph.outputs:
        if name not in named:
            raise BnnError(f"`run` gave no output {name!r}. Return a dict with every output.")
        values, shape = np.asarray(named[name]), (count, *graph.tensors[name].sizes)
        flat = (count, math.prod(shape[1:]))
        if values.shape not in (shape, flat) or values.dtype.kind not in "iu":
            raise BnnError(
                f"`run` gave {name!r} as {values.dtype} of the shape {values.shape}. "
                f"Return integers of the shape {shape}."
            )
        outputs[name] = values.reshape(shape)
    return outputs
