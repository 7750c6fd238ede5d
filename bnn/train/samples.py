"""What kind of thing a sample is, and the shape in which the layers read it."""

from __future__ import annotations

import math

import numpy as np

from bnn.errors import BnnError
from bnn.train.recipe import Recipe

_LEAST_GRID_SIDE = 8
_LEAST_PICTURE_SIDE = 16
_LEAST_NEIGHBOUR_CORRELATION = 0.5


def sample_shape(recipe: Recipe, x: np.ndarray, table: bool) -> tuple[int, ...]:
    """The samples' own shape, with an axis of one channel added where windows need it."""
    shape = x.shape[1:]
    if recipe.input_shape:
        if math.prod(recipe.input_shape) != math.prod(shape):
            raise BnnError(
                f"The input_shape {list(recipe.input_shape)} does not suit samples of the shape "
                f"{shape}. Give sizes whose product is {math.prod(shape)}."
            )
        return recipe.input_shape
    spatial = [s for s in recipe.specs if s.kind not in ("dense", "output", "add", "concat")]
    if not spatial or len(shape) > 2:
        return shape
    listed = (n for s in spatial for n in (s.size, s.stride, s.dilation, s.factor))
    axes = next((len(sizes) for sizes in listed if isinstance(sizes, tuple)), None)
    if len(shape) == 2 and axes is None and not table:
        square = shape[0] == shape[1] and pixel_range(x)
        axes = 2 if square or are_pictures(x) else 1
    return (*shape, 1) if len(shape) == 1 or axes == 2 else shape


def are_pictures(x: np.ndarray) -> bool:
    """Whether samples are grids of pixels that resemble their neighbours, in both directions."""
    grid = x.ndim == 3 or (x.ndim == 4 and x.shape[3] <= 4)
    if not grid or min(x.shape[1:3]) < _LEAST_PICTURE_SIDE or not pixel_range(x):
        return False
    some = x[:: max(1, len(x) // 200)].astype(np.float32)
    # For neighbours with correlation r, their difference has the variance 2·(1 − r)·variance.
    limit = 2 * (1 - _LEAST_NEIGHBOUR_CORRELATION) * some.var()
    return all(np.diff(some, axis=axis).var() < limit for axis in (1, 2))


def pixel_range(x: np.ndarray) -> tuple[float, float] | None:
    """Bytes or shares of 1, where the samples are grids or use exactly that range."""
    low, high = x.min().item(), x.max().item()
    grid = sum(size >= _LEAST_GRID_SIDE for size in x.shape[1:]) >= 2
    if grid and low >= 0 and high <= 1:
        return (0, 1)
    in_bytes = (low >= 0 and high <= 255) if grid else (low, high) == (0, 255)
    if in_bytes and (x.dtype.kind != "f" or not (x % 1).any()):
        # A flat table can span 0 to 255 by chance, in one column. Pixels do it in many.
        return (0, 255) if grid or (x.max(axis=0) > 127).mean() > 0.5 else None
    return None
