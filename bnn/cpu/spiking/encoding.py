"""Raw clips as the bytes of input maps."""

from __future__ import annotations

import numpy as np

from bnn.cpu.encoding import byte_limits
from bnn.cpu.finishes import level_table
from bnn.network import SPIKES, Input, reference

_BYTES = 256


class Encoder:
    def __init__(self, layer: Input, bits: int) -> None:
        self._layer, self._type = layer, np.dtype(f"i{bits // 8}")
        rows = len(layer.thresholds)
        levels = level_table(byte_limits(layer), _BYTES)
        self._table = layer.values.members()[levels].astype(self._type).ravel()
        self._rows = np.arange(rows) * _BYTES if rows > 1 else None
        # A spike is one comparison, which is quickest between bytes.
        compares = layer.values == SPIKES and rows == 1 and layer.thresholds.min() >= 0
        self._limit = int(min(255, layer.thresholds.min())) if compares else None

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        if clips.dtype.char not in "B?":
            values = reference.apply(self._layer, clips).astype(self._type)
            return values.ravel().view(np.uint8)
        if self._layer.channels_first:
            clips = np.moveaxis(clips, 2, -1)
        if self._limit is not None:
            values = clips > np.uint8(self._limit)
        else:
            values = self._table.take(clips if self._rows is None else clips + self._rows)
        return values.ravel().view(np.uint8)
