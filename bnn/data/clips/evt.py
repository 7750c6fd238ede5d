"""The words of EVT2 and EVT3.

faery 0.7 decodes them too, but loses EVT3's wraps unless every step of the counter is in the file.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from bnn.data.clips.packets import Counter, as_events

_TIME_HIGH = 8
_EVT2_ON = 1
_ROW, _SINGLE, _VECTOR_BASE, _VECTOR_12, _VECTOR_8, _TIME_LOW = 0, 2, 3, 4, 5, 6
_ADDRESS = 2**11 - 1


class _Register:
    """A value that some words set, and later words use."""

    def __init__(self, value: int = 0) -> None:
        self.value = value

    def at(self, places: np.ndarray, sets: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Its value at these words of a packet, in which the words that `sets` marks set it."""
        held = np.concatenate([[self.value], values])
        self.value = held[-1]
        return held[sets.cumsum(dtype=np.int32)[places]]


def evt2_packets(packets: Iterable[np.ndarray], start: int) -> Iterator[np.ndarray]:
    counter, high = Counter(28), None
    for words in packets:
        kinds = words >> 28
        sets, places = kinds == _TIME_HIGH, np.flatnonzero(kinds <= _EVT2_ON)
        highs, events = counter.unwrapped(words[sets] & 2**28 - 1), words[places]
        high = high or _before(highs)
        t = high.at(places, sets, highs) << 6 | events >> 22 & 63
        yield as_events(start + t, events >> 11 & _ADDRESS, events & _ADDRESS, events >> 28)


def evt3_packets(packets: Iterable[np.ndarray], start: int) -> Iterator[np.ndarray]:
    counter, high = Counter(12), None
    low, row, base, polarity = (_Register() for _ in range(4))
    for words in packets:
        kinds, values = words >> 12, (words & 2**12 - 1).astype(np.int64)
        widths = (kinds == _VECTOR_12) * 12 + (kinds == _VECTOR_8) * 8
        places = np.flatnonzero((kinds == _SINGLE) | (widths > 0))

        sets = kinds == _TIME_HIGH
        highs = counter.unwrapped(values[sets])
        high = high or _before(highs)
        # The low part starts again with each new high part, but not with a repeated one.
        low_sets = kinds == _TIME_LOW
        low_sets[sets] = np.diff(highs, prepend=high.value) != 0
        lows = (values * ~sets)[low_sets]
        t = start + (high.at(places, sets, highs) << 12 | low.at(places, low_sets, lows))

        sets = kinds == _ROW
        y = row.at(places, sets, values[sets] & _ADDRESS)

        # Each vector moves the base on by its width.
        sets, moved = kinds == _VECTOR_BASE, widths.cumsum()
        x = base.at(places, sets, (values[sets] & _ADDRESS) - moved[sets])
        base.value += moved[-1]
        on = polarity.at(places, sets, values[sets] >> 11)

        own, width = values[places], widths[places]
        x = np.where(width, x + moved[places] - width, own & _ADDRESS)
        on = np.where(width, on, own >> 11)
        masks = np.where(width, own & (1 << width) - 1, 1).astype("<u2")
        bits = np.flatnonzero(np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool))
        word, step = bits >> 4, bits & 15
        # A damaged row of vectors must not wrap back onto the sensor.
        yield as_events(t[word], (x[word] + step).clip(0, 2**16 - 1), y[word], on[word])


def _before(highs: np.ndarray) -> _Register:
    """A recording may start between two high parts of the time."""
    return _Register(max(0, int(highs[0]) - 1) if len(highs) else 0)
