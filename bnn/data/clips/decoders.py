"""One decoder for each format of events. All but N-MNIST's rest on faery."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bnn.errors import BnnError

EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")])

Size = tuple[int, int]
Decoded = tuple[Size | None, Iterator[np.ndarray]]

_NMNIST_PACKET = 5 * 2**16
_NMNIST_TIME_BITS = 23
_OVERFLOW_ROW, _OVERFLOW_US = 240, 2**13


def nmnist(path: Path) -> Decoded:
    if path.stat().st_size % 5:
        raise BnnError("It is cut off, or not N-MNIST's 5 bytes an event. Copy it again.")
    return None, _nmnist_packets(path)


def _nmnist_packets(path: Path) -> Iterator[np.ndarray]:
    previous = offset = 0
    with path.open("rb") as file:
        while content := file.read(_NMNIST_PACKET):
            x, y, high, middle, low = np.frombuffer(content, np.uint8).reshape(-1, 5).T
            stamps = (high.astype(np.int64) & 127) << 16 | middle.astype(np.int64) << 8 | low
            real = y != _OVERFLOW_ROW
            steps = ~real * _OVERFLOW_US
            falls = -np.diff(stamps[real], prepend=previous)
            steps[real] = (falls > 2 ** (_NMNIST_TIME_BITS - 1)) << _NMNIST_TIME_BITS
            offsets = offset + steps.cumsum()
            events = np.empty(real.sum(), EVENT)
            events["t"], events["x"], events["y"] = (stamps + offsets)[real], x[real], y[real]
            events["on"] = high[real] >> 7
            previous, offset = stamps[real][-1] if len(events) else previous, offsets[-1]
            yield events


dat = evt = aedat = nmnist
