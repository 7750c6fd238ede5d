"""A network's label for every pixel of a scene, a strip at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from bnn.data.dataset import UNLABELLED
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.plan.tiles import plan_tiles, scene_sizes
from bnn.progress import counted

Read = Callable[[tuple[slice, slice]], np.ndarray]
"""The pixels of a window that lies within the scene, with NaN for no data."""

Scorer = Callable[[Graph], Callable[[np.ndarray], np.ndarray]]
"""Makes the function from a raw batch to a graph's scores."""

_TILES_A_BATCH = 4
_PIXELS_A_BATCH = 2**19


def filled(pixels: np.ndarray, size: tuple[int, ...], fill: np.ndarray) -> np.ndarray:
    """At `size`, with `fill` where there is no data and beyond the lower and right edges."""
    result = np.empty((*size, len(fill)), np.float32)
    result[:] = fill
    np.copyto(result[: len(pixels), : pixels.shape[1]], pixels, where=~np.isnan(pixels))
    return result


@dataclass(frozen=True, eq=False)
class Labeller:
    """`graph` is fully convolutional, or else takes one pixel's bands."""

    graph: Graph
    fill: np.ndarray
    scorer: Scorer

    def whole(self, pixels: np.ndarray) -> np.ndarray:
        return np.concatenate(list(self.strips(pixels.shape[:2], lambda cut: pixels[cut])))

    def strips(self, size: tuple[int, ...], read: Read) -> Iterator[np.ndarray]:
        """Rows of class indices from the top down, with -1 where there is no data."""
        if len(self.graph.input.shape) == 1:
            return self._by_pixel(size, read)
        return self._by_tile(size, read)

    def _by_pixel(self, size: tuple[int, ...], read: Read) -> Iterator[np.ndarray]:
        (height, width), score = size, self.scorer(self.graph)
        step = max(1, _PIXELS_A_BATCH // width)
        for top in counted(range(0, height, step), "Strips"):
            pixels = read((slice(top, min(top + step, height)), slice(0, width)))
            rows = filled(pixels, pixels.shape[:2], self.fill).reshape(-1, len(self.fill))
            labels = score(rows).argmax(axis=-1).reshape(pixels.shape[:2])
            yield np.where(np.isnan(pixels[..., 0]), UNLABELLED, labels).astype(np.int16)

    def _by_tile(self, size: tuple[int, ...], read: Read) -> Iterator[np.ndarray]:
        output = self.graph.outputs[0]
        graph = replace(self.graph, outputs=(output,))
        padded, tile = scene_sizes(graph, size)
        tiling = plan_tiles(graph, tile, padded)
        if tiling.graph.tensors[output].shape[:-1] != tile:
            raise BnnError(
                f"The output {output!r} has fewer or more cells than the scene has pixels. Use a "
                "network with same padding, which upsamples as much as it pools."
            )
        score, (height, width) = self.scorer(tiling.graph), size
        waiting: dict[int, np.ndarray] = {}
        done = 0
        for row in counted(tiling.spans[0], "Rows of tiles"):
            strip = np.empty((tile[0], padded[1]), np.int16)
            rows, columns = (
                slice(row.start, min(row.start + tile[0], height)),
                iter(tiling.spans[1]),
            )
            while batch := list(islice(columns, _TILES_A_BATCH)):
                parts = [read((rows, slice(c.start, min(c.start + tile[1], width)))) for c in batch]
                tiles = np.stack([filled(part, tile, self.fill) for part in parts])
                given = np.moveaxis(tiles, -1, 1) if graph.input.channels_first else tiles
                for column, part, labels in zip(batch, parts, score(given).argmax(-1), strict=True):
                    labels[: len(part), : part.shape[1]][np.isnan(part[..., 0])] = UNLABELLED
                    for kept, place in column.pieces[output]:
                        strip[:, place] = labels[:, kept]
            # With dilation, a row of tiles can leave rows between its own to the next.
            for kept, place in row.pieces[output]:
                waiting |= zip(range(place.start, height), strip[kept, :width], strict=False)
            ready = []
            while done in waiting:
                ready.append(waiting.pop(done))
                done += 1
            if ready:
                yield np.stack(ready)
