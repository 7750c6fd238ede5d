"""Catching a scene in another unit than the network's, such as reflectance for digital numbers."""

from __future__ import annotations

import numpy as np

from bnn.errors import BnnError
from bnn.raster.record import Record

# Cloud is some 20 times as bright as water. Percent, bytes and digital numbers differ by more.
_MOST_RATIO = 35
# One or two bands may be heights or radar, which vary by far more.
_LEAST_BANDS = 3


def check_unit(record: Record, pixels: np.ndarray, remedy: str) -> None:
    """Refuse pixels that are far larger, or far smaller, than usual in every band."""
    values = pixels.reshape(-1, pixels.shape[-1])
    values = values[:: len(values) // 2**16 + 1]
    values = values[~np.isnan(values[:, 0]) & values.any(axis=1)]
    if record.sizes is None or not len(values) or values.shape[1] < _LEAST_BANDS:
        return
    sizes, usual = np.abs(values).mean(axis=0, dtype=float), record.sizes
    if (sizes >= usual * _MOST_RATIO).all() or (sizes * _MOST_RATIO <= usual).all():
        raise BnnError(
            f"Its values are about {sizes.mean():.3g}, and the network's {usual.mean():.3g}, so "
            f"they are in another unit. {remedy}."
        )
