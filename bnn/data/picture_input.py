"""The pictures that a network's input takes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.network import Graph, Input


@dataclass(frozen=True)
class PictureForm:
    """`size` is (height, width), with None for a free one. A `flat` input takes a row of pixels."""

    size: tuple[int | None, int | None]
    channels: int
    flat: bool = False


def picture_form(graph: Graph) -> PictureForm | None:
    """None where the samples are no pictures."""
    if "columns" in graph.front_end:
        return None
    layer = graph.input
    shape = layer.channels_last_shape if len(layer.shape) > 2 else layer.shape
    match shape if len(shape) == 3 and shape[2] in (1, 3) else [n for n in shape if n != 1]:
        case [int(count), 1, 1] | [1, int(count), 1] | [int(count)] if (
            side := math.isqrt(count)
        ) ** 2 == count:
            return PictureForm((side, side), 1, flat=True)
        case [height, width, (1 | 3) as channels]:
            return PictureForm((height, width), int(channels))
        case [height, int(width)]:
            return PictureForm((height, width), 1)
    return None


def as_raw(pixels: np.ndarray, layer: Input) -> np.ndarray:
    """A picture's brightness has a meaning of its own, so it can take the network's scale."""
    return pixels / 255 if layer.raw_range == (0, 1) else pixels
