"""The connected patches of one class, gathered from strips of a mask."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage, sparse

from bnn.errors import BnnError

MAX_DETECTIONS = 200_000

# A patch's pixels; the sums of their rows and columns; and its box, with the ends negated.
_SUMS, _ENDS = slice(0, 3), slice(3, 7)


@dataclass(eq=False)
class Patches:
    """Pixels that touch at a side or a corner are one patch. Only unfinished ones are revisited."""

    least_pixels: int
    _finished: list[np.ndarray] = field(default_factory=list)
    _open: np.ndarray = field(default_factory=lambda: np.zeros((0, 7), np.int64))
    _last_row: np.ndarray | None = None
    _top: int = 0

    def add(self, present: np.ndarray) -> None:
        """The next rows. The row before them joins in, so that patches continue across."""
        before = np.zeros(present.shape[1], int) if self._last_row is None else self._last_row
        marks, count = ndimage.label(np.vstack([before > 0, present]), np.ones((3, 3)))
        known, touching = len(self._open), before > 0
        links = (before[touching] - 1, known + marks[0, touching] - 1)
        edges = sparse.coo_array((np.ones(touching.sum()), links), shape=(known + count,) * 2)
        total, patch = sparse.csgraph.connected_components(edges, directed=False)
        rows, columns = np.nonzero(present)
        owners, rows = patch[known + marks[1:][present] - 1], rows + self._top
        figures = np.zeros((7, total), np.int64)
        figures[_ENDS] = np.iinfo(np.int64).max
        given = (np.ones_like(rows), rows, columns, rows, columns, -rows - 1, -columns - 1)
        for n, (merged, values) in enumerate(zip(figures, given, strict=True)):
            merge = np.add if n < _SUMS.stop else np.minimum
            merge.at(merged, patch[:known], self._open[:, n])
            merge.at(merged, owners, values)
        going_on, places = np.unique(patch[known + marks[-1, present[-1]] - 1], return_inverse=True)
        self._last_row = np.zeros(present.shape[1], int)
        self._last_row[present[-1]] = places + 1
        self._open, self._top = figures.T[going_on], self._top + len(present)
        self._finish(np.delete(figures.T, going_on, axis=0))

    def result(self) -> list[tuple[int, float, float, list[int]]]:
        """Each patch's pixels, its centre's row and column, and its box, the largest first."""
        self._finish(self._open)
        self._open = self._open[:0]
        patches = np.concatenate(self._finished).tolist()
        found = [
            (pixels, rows / pixels + 0.5, columns / pixels + 0.5, [top, left, -bottom, -right])
            for pixels, rows, columns, top, left, bottom, right in patches
        ]
        return sorted(found, key=lambda patch: (-patch[0], *patch[1:]))

    def _finish(self, patches: np.ndarray) -> None:
        self._finished.append(patches[patches[:, 0] >= self.least_pixels])
        if sum(map(len, self._finished)) > MAX_DETECTIONS:
            raise BnnError(
                f"A class has more than the limit of {MAX_DETECTIONS:,} detections. Raise "
                "--min-pixels, or detect a rarer class."
            )
