"""SSD's anchors, and boxes as offsets from them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnn.detection.boxes import Boxes, overlaps, sides

OFFSETS = 4
BACKGROUND, UNLABELLED = 0, -1
# SSD's scaling of the offsets, which brings them near 1.
_CENTRE_UNIT, _SIZE_UNIT = 0.1, 0.2
# Keeps the exponential finite, whatever a head gives.
_MOST_GROWTH = 8.0
_MATCHING_OVERLAP = 0.5

AnchorSizes = Sequence[Sequence[Sequence[float]]]
"""For each map, the width and height of each anchor of a cell, in pixels."""


def place_anchors(
    frame: Sequence[int], maps: Sequence[Sequence[int]], sizes: AnchorSizes
) -> np.ndarray:
    """Corners by map, row, column and size. A map's cells divide the frame evenly."""
    placed = []
    for (rows, columns, *_), each in zip(maps, sizes, strict=True):
        cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
        centres = (cells[:, :, None] + 0.5) * (frame[1] / columns, frame[0] / rows)
        placed.append(_corners(centres, np.array(each, np.float64)).reshape(-1, 4))
    return np.concatenate(placed)


def encode(corners: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    moves = (_centres(corners) - _centres(anchors)) / sides(anchors) / _CENTRE_UNIT
    return np.concatenate([moves, np.log(sides(corners) / sides(anchors)) / _SIZE_UNIT], axis=-1)


def decode(offsets: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    centres = _centres(anchors) + offsets[:, :2] * _CENTRE_UNIT * sides(anchors)
    growth = (offsets[:, 2:] * _SIZE_UNIT).clip(-_MOST_GROWTH, _MOST_GROWTH)
    return _corners(centres, sides(anchors) * np.exp(growth))


def match(truth: Boxes, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each anchor should give: the background or 1 + a label, and the offsets to its box.

    An anchor takes the box that it overlaps most, if by a half. Each box also has the free anchor
    that overlaps it most, so that a box unlike every anchor is still learned.
    """
    classes, offsets = np.full(len(anchors), BACKGROUND), np.zeros((len(anchors), OFFSETS))
    if len(truth):
        shared = overlaps(truth.corners, anchors)
        owners, taken = shared.argmax(axis=0), shared.max(axis=0) >= _MATCHING_OVERLAP
        for box, row in enumerate(shared):
            best = row.argmax()
            owners[best], taken[best], shared[:, best] = box, True, -1
        classes[taken] = truth.labels[owners[taken]] + 1
        offsets[taken] = encode(truth.corners[owners[taken]], anchors[taken])
    return classes, offsets


def _centres(corners: np.ndarray) -> np.ndarray:
    return (corners[..., :2] + corners[..., 2:]) / 2


def _corners(centres: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - lengths / 2, centres + lengths / 2], axis=-1)
