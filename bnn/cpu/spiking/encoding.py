"""Raw clips as the bytes of input maps."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types

from bnn.cpu.compiling import entry_point
from bnn.cpu.encoding import byte_limits
from bnn.cpu.finishes import level_table
from bnn.network import SPIKES, Input

_BYTES = 256


class Encoder:
    def __init__(self, layer: Input, bits: int) -> None:
        self._channels_first = layer.channels_first
        self._members = layer.values.members().astype(f"i{bits // 8}")
        limits, (rows, count) = byte_limits(layer), layer.thresholds.shape
        self._table = self._members[level_table(limits, _BYTES)].ravel()
        self._rows = np.arange(rows) * _BYTES if rows > 1 else None
        # A spike is one comparison, which is quickest between bytes.
        compares = layer.values == SPIKES and rows == 1 and limits.min() >= 0
        self._limit = np.uint8(limits.min()) if compares else None
        self._bits = count.bit_length()
        spare = (1 << self._bits) - count
        self._thresholds = np.pad(layer.thresholds, ((0, 0), (0, spare)), constant_values=np.inf)

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        if self._channels_first:
            clips = np.moveaxis(clips, 2, -1)
        if clips.dtype.char not in "B?":
            levels = np.zeros(clips.size, np.uint8)
            numbers = clips.astype(np.float64, order="C").ravel()
            _search()(numbers, self._thresholds, self._bits, levels)
            values = self._members.take(levels)
        elif self._limit is not None:
            values = clips > self._limit
        else:
            values = self._table.take(clips if self._rows is None else clips + self._rows)
        return values.ravel().view(np.uint8)


@cache
def _search() -> Callable[[np.ndarray, np.ndarray, int, np.ndarray], None]:
    """Compiled only when needed. Unlike `searchsorted`, no comparison waits for the last."""

    @entry_point(types.float64[::1], types.float64[:, ::1], types.int64, types.uint8[::1])
    def search(values: np.ndarray, thresholds: np.ndarray, bits: int, levels: np.ndarray) -> None:
        rows = len(thresholds)
        for bit in range(bits - 1, -1, -1):
            for row in range(rows):
                for at in range(row, len(values), rows):
                    place = np.uint64(at)
                    middle = thresholds[row, np.uint64(levels[place] + (1 << bit) - 1)]
                    # A product would be compiled as a branch, which no processor could predict.
                    levels[place] |= np.int64(values[place] > middle) << bit

    return search
