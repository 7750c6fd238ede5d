"""What the decoders of events share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bnn.errors import BnnError, briefly

EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "?")])

Size = tuple[int, int]
# The sensor's (height, width) if the file states it, and what starts a reading of the file.
Decoded = tuple[Size | None, Callable[[], Iterator[np.ndarray]]]

MAX_FALL_US = 10**6

_PACKET_WORDS = 2**16


class Counter:
    """Follows a time counter of `bits` bits through its wraps, from packet to packet."""

    def __init__(self, bits: int) -> None:
        self._bits, self._reading, self._wraps = bits, 0, 0

    def unwrapped(self, readings: np.ndarray) -> np.ndarray:
        """A small fall is disorder. Any other is a wrap, however long nothing was read."""
        falls = -np.diff(readings.astype(np.int64), prepend=self._reading)
        wraps = self._wraps + (falls > 2**self._bits // 8).cumsum()
        if len(readings):
            self._reading, self._wraps = int(readings[-1]), int(wraps[-1])
        return readings + (wraps << self._bits)


def as_events(t: np.ndarray, x: np.ndarray, y: np.ndarray, on: np.ndarray) -> np.ndarray:
    events = np.empty(len(t), EVENT)
    events["t"], events["x"], events["y"], events["on"] = t, x, y, on
    return events


def check_fall(microseconds: int) -> None:
    if microseconds > MAX_FALL_US:
        raise BnnError(
            f"Its time runs back by {microseconds / 1e6:,.1f} s, so it is damaged or joins several "
            "recordings. Give each a file."
        )


def check_whole(path: Path, start: int, word_bytes: int, what: str) -> None:
    if (rest := path.stat().st_size - start) < 0 or rest % word_bytes:
        raise BnnError(f"It is cut off, or not {what}. Copy it again.")


def words_in(path: Path, start: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        file.seek(start)
        while content := file.read(_PACKET_WORDS * dtype.itemsize):
            yield np.frombuffer(content, dtype)


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in faery's Rust is no Exception, and its class cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, RuntimeError | ValueError)):
            raise
        cause = "a packet is unreadable" if panic else briefly(ValueError(error)).rstrip(".")
        raise BnnError(f"It is cut off, damaged or not {what}: {cause}. Copy it again.") from error
