"""Boxes in pixels: their overlap, and non-maximum suppression."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

# COCO scores no more than this many boxes of a picture.
MAX_BOXES = 100


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each row of `corners` is left, top, right, bottom. A true box has the score 1."""

    corners: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    def true(cls, corners: np.ndarray, labels: np.ndarray) -> Boxes:
        corners = np.asarray(corners, np.float64).reshape(-1, 4)
        return cls(corners, np.asarray(labels, np.int64), np.ones(len(corners)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Boxes:
        return Boxes(self.corners[rows], self.labels[rows], self.scores[rows])

    @property
    def sides(self) -> np.ndarray:
        return sides(self.corners)

    def within(self, shape: tuple[int, ...]) -> Boxes:
        """Cut to a frame of this shape, without those that lie outside it."""
        cut = Boxes(self.corners.clip(0, (shape[1], shape[0]) * 2), self.labels, self.scores)
        return cut[(cut.sides > 0).all(axis=1)]


def sides(corners: np.ndarray) -> np.ndarray:
    """Width and height."""
    return corners[..., 2:] - corners[..., :2]


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersection over union of each of the `first` boxes with each of the `second`."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    shared = (np.minimum(first[:, None, 2:], second[:, 2:]) - starts).clip(0).prod(axis=-1)
    return shared / (sides(first).prod(axis=-1)[:, None] + sides(second).prod(axis=-1) - shared)


def suppress(boxes: Boxes, overlap: float) -> Boxes:
    """From the best down, drop a box that overlaps a kept one of its class by more than `overlap`.

    Of equal scores, the earlier box counts as the better.
    """
    left, kept = np.argsort(-boxes.scores, kind="stable"), list[int]()
    while len(left) and len(kept) < MAX_BOXES:
        best, left = left[0], left[1:]
        kept.append(best)
        apart = overlaps(boxes.corners[best, None], boxes.corners[left])[0] <= overlap
        left = left[apart | (boxes.labels[left] != boxes.labels[best])]
    return boxes[np.array(kept, np.int64)]
