"""An event camera's files, read a packet at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.data.clips import aedat, nmnist, prophesee
from bnn.data.clips.packets import EVENT, Size, check_fall
from bnn.data.dataset import check_size
from bnn.data.folders import naming
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.progress import counted

_DECODERS = {
    ".bin": nmnist.decode,
    ".bs2": nmnist.decode,
    ".dat": prophesee.decode_dat,
    ".raw": prophesee.decode_raw,
    ".aedat4": aedat.decode,
}
EVENT_SUFFIXES = tuple(_DECODERS)


@dataclass(frozen=True)
class EventFile:
    """Iterating gives arrays of `EVENT`, none of them empty, in which time never falls.

    `size` is the sensor's (height, width), if the file states it.
    """

    path: Path
    size: Size | None
    packets: Callable[[], Iterator[np.ndarray]]

    def __iter__(self) -> Iterator[np.ndarray]:
        latest = 0
        for events in filter(len, self.packets()):
            if (np.diff(events["t"], prepend=latest) < 0).any():
                reached = np.maximum.accumulate(events["t"].clip(latest))
                check_fall(int((reached - events["t"]).max()))
                events = events[events["t"].argsort(kind="stable")]
                # Earlier packets are gone, so what belongs among them comes right after them.
                events["t"] = events["t"].clip(latest)
            latest = events["t"][-1]
            yield events

    def outlasts(self, microseconds: float) -> bool:
        """Reads no further than it must."""
        first = None
        for events in self:
            first = events["t"][0] if first is None else first
            if events["t"][-1] - first > microseconds:
                return True
        return False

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
    if not holds_events(path):
        raise BnnError(f"It is no recording of events. Give {', '.join(EVENT_SUFFIXES)} files.")
    if not path.stat().st_size:
        raise BnnError("It is empty. Record it again.")
    return EventFile(path, *_DECODERS[path.suffix.lower()](path))


def common_extent(paths: Sequence[Path]) -> Size:
    """The least frame that holds each of these recordings."""
    extents = []
    for path in counted(paths, "Recordings measured"):
        with naming(path):
            extents.append(open_events(path).extent())
    heights, widths = zip(*extents, strict=True)
    return max(heights), max(widths)


def read_events(path: StrPath) -> np.ndarray:
    """All events, with the fields `t` in microseconds, `x`, `y` and `on`."""
    packets, count = [np.empty(0, EVENT)], 0
    with naming(Path(path)):
        for events in open_events(Path(path)):
            count += len(events)
            check_size("Its events", (count,), EVENT.itemsize)
            packets.append(events)
    return np.concatenate(packets)
