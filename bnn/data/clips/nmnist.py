"""N-MNIST's and N-Caltech101's events: x, y, a bit of polarity and 23 bits of time."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bnn.data.clips.packets import Counter, Decoded, as_events, check_whole, words_in

_WORD = np.dtype([("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
# A word in this row is no event. It moves all later ones on in time.
_OVERFLOW_ROW, _OVERFLOW_US = 240, 2**13


def decode(path: Path) -> Decoded:
    check_whole(path, 0, _WORD.itemsize, "N-MNIST's 5 bytes an event")
    return None, partial(_packets, path)


def _packets(path: Path) -> Iterator[np.ndarray]:
    counter, earlier = Counter(23), 0
    for words in words_in(path, 0, _WORD):
        real = words["y"] != _OVERFLOW_ROW
        overflows = earlier + (~real).cumsum()
        earlier = overflows[-1]
        x, y, high, low = (words[name][real] for name in ("x", "y", "high", "low"))
        t = counter.unwrapped((high.astype(np.int64) & 127) << 16 | low)
        yield as_events(t + overflows[real] * _OVERFLOW_US, x, y, high >> 7)
