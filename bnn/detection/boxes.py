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
    widths, heights = (
        np.minimum.outer(first[:, 2 + axis], second[:, 2 + axis])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    shared = widths.clip(0) * heights.clip(0)
    return shared / (sides(first).prod(axis=-1)[:, None] + sides(second).prod(axis=-1) - shared)


def suppress(boxes: Boxes, overlap: float) -> Boxes:
    """From the best down, drop a box that overlaps a kept one of its class by more than `overlap`.

    Of equal scores, the earlier box counts as the better.
    """
    order, kept = np.argsort(-boxes.scores, kind="stable"), np.zeros(0, np.int64)
    # A block at a time, as the worse boxes are seldom reached.
    for start in range(0, len(order), MAX_BOXES):
        rivals = np.r_[kept, order[start : start + MAX_BOXES]]
        judged, new = boxes[rivals], boxes[rivals[len(kept) :]]
        apart = overlaps(new.corners, judged.corners) <= overlap
        apart |= new.labels[:, None] != judged.labels
        stays = np.arange(len(rivals)) < len(kept)
        for place, suits in enumerate(apart, len(kept)):
            stays[place] = suits[stays].all()
        if len(kept := rivals[stays]) >= MAX_BOXES:
            break
    return boxes[kept[:MAX_BOXES]]
