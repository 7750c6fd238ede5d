"""An event camera's files, read a packet at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.data.clips import decoders
from bnn.data.clips.decoders import EVENT, Size
from bnn.data.dataset import check_size
from bnn.data.folders import naming
from bnn.errors import BnnError
from bnn.files import StrPath

_DECODERS = {
    ".bin": decoders.nmnist,
    ".bs2": decoders.nmnist,
    ".dat": decoders.dat,
    ".raw": decoders.evt,
    ".aedat4": decoders.aedat,
}
EVENT_SUFFIXES = tuple(_DECODERS)


@dataclass(frozen=True)
class EventFile:
    """Iterating gives arrays of `EVENT`, none of them empty, in which time never falls.

    `size` is the sensor's (height, width), if the file states it.
    """

    path: Path
    size: Size | None

    def __iter__(self) -> Iterator[np.ndarray]:
        latest = 0
        for events in filter(len, _decoded(self.path)[1]):
            if (events["t"][1:] < events["t"][:-1]).any():
                events = events[events["t"].argsort(kind="stable")]
            if events["t"][0] < latest:
                events["t"] = events["t"].clip(latest)
            latest = events["t"][-1]
            yield events

    def extent(self) -> Size:
        """The stated size, or else the least that holds every event."""
        if self.size:
            return self.size
        corners = [(0, 0), *((int(part["y"].max()), int(part["x"].max())) for part in self)]
        return max(y for y, _ in corners) + 1, max(x for _, x in corners) + 1


def holds_events(path: Path) -> bool:
    return path.suffix.lower() in _DECODERS


def open_events(path: Path) -> EventFile:
    """Its errors, and those of reading it, leave it to the caller to name the file."""
    return EventFile(path, _decoded(path)[0])


def read_events(path: StrPath) -> np.ndarray:
    """All events, with the fields `t` in microseconds, `x`, `y` and `on`."""
    packets, count = [np.empty(0, EVENT)], 0
    with naming(Path(path)):
        for events in open_events(Path(path)):
            count += len(events)
            check_size("Its events", (count,), EVENT.itemsize)
            packets.append(events)
    return np.concatenate(packets)


def _decoded(path: Path) -> decoders.Decoded:
    if not holds_events(path):
        raise BnnError(f"It is no recording of events. Give {', '.join(EVENT_SUFFIXES)} files.")
    if not path.stat().st_size:
        raise BnnError("It is empty. Record it again.")
    return _DECODERS[path.suffix.lower()](path)
