"""Events as frames of (height, width, 2), with OFF in channel 0 and ON in channel 1."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from bnn.data.clips.events import EventFile, open_events
from bnn.data.clips.packets import EVENT
from bnn.data.clips.settings import EVENTS, ClipSettings
from bnn.data.dataset import check_size
from bnn.data.folders import naming
from bnn.errors import BnnError
from bnn.files import StrPath

MAX_COUNT = 255
# One damaged timestamp would otherwise give empty frames for days.
MAX_EMPTY_FRAMES = 2**16


@dataclass(frozen=True)
class EventFrames:
    """A recording's frames, made anew by each iteration, up to that of its last event.

    Frame `n` starts at `start + n · settings.frame_us` on the recording's clock. Empty frames fill
    them up to `least`.
    """

    file: EventFile
    settings: ClipSettings
    start: int
    least: int = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        with naming(self.file.path):
            missing = self.least
            for frame in binned(self.file, self.settings, self.start):
                missing -= 1
                yield frame
            _check_step(max(0, missing), self.settings.frame_us)
            yield from (np.zeros(self.settings.shape, np.uint8) for _ in range(missing))


def read_event_frames(
    path: StrPath, settings: ClipSettings | None = None, *, start: int | None = None, least: int = 0
) -> EventFrames:
    """A recording of any length, a frame at a time. Without a `size`, it is the recording's."""
    settings = settings or ClipSettings()
    with naming(Path(path)):
        file = open_events(Path(path))
        settings = settings.completed(EVENTS, size=settings.size or file.extent())
        check_sensor(file, settings)
        start = _start(next(iter(file), None), settings) if start is None else start
        return EventFrames(file, settings, start, least)


def event_clip(events: np.ndarray | Iterable[np.ndarray], settings: ClipSettings) -> np.ndarray:
    """The first `settings.frames` frames of events, or of packets of them, in order of time."""
    settings = settings.completed(EVENTS)
    assert settings.frames
    packets = filter(len, [events] if isinstance(events, np.ndarray) else events)
    first = next(packets, np.empty(0, EVENT))
    check_size("A clip", (settings.frames, *settings.shape), 1)
    clip = np.zeros((settings.frames, *settings.shape), np.uint8)
    frames = binned(chain([first], packets), settings, _start(first, settings))
    for index, frame in enumerate(islice(frames, settings.frames)):
        clip[index] = frame
    return clip


def check_sensor(file: EventFile, settings: ClipSettings) -> None:
    height, width, _ = settings.shape
    if file.size and (file.size[0] > height or file.size[1] > width):
        raise BnnError(
            f"Its sensor is {file.size[1]} wide and {file.size[0]} high, and the frames are "
            f"{width} by {height}. Give a recording of that size."
        )


def binned(
    packets: Iterable[np.ndarray], settings: ClipSettings, start: int
) -> Iterator[np.ndarray]:
    """An event on a boundary belongs to the later frame. A count stops at `MAX_COUNT`."""
    shape, length = settings.shape, settings.frame_us
    most = 1 if settings.binary else MAX_COUNT
    current, counts = 0, None

    def finished() -> np.ndarray:
        if counts is None:
            return np.zeros(shape, np.uint8)
        return np.minimum(counts, most).astype(np.uint8).reshape(shape)

    for events in filter(len, packets):
        places, indices = _places(events, shape), (events["t"] - start) // length
        edges = [0, *(np.flatnonzero(np.diff(indices)) + 1).tolist(), len(events)]
        for first, end in pairwise(edges):
            _check_step(indices[first] - current, length)
            while current < indices[first]:
                yield finished()
                current, counts = current + 1, None
            if counts is None:
                counts = np.zeros(math.prod(shape), np.int64)
            np.add.at(counts, places[first:end], 1)
    if counts is not None:
        yield finished()


def _start(first: np.ndarray | None, settings: ClipSettings) -> int:
    """A data set's clock starts with each recording, but a camera's has long been running."""
    assert settings.frames
    time = int(first["t"][0]) if first is not None and len(first) else 0
    return 0 if 0 <= time < settings.frames * settings.frame_us else time


def _places(events: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width, _ = shape
    x, y = events["x"].astype(np.intp), events["y"].astype(np.intp)
    if (outside := (x < 0) | (x >= width) | (y < 0) | (y >= height)).any():
        raise BnnError(
            f"It has an event at x = {x[outside][0]}, y = {y[outside][0]}, and the frames are "
            f"{width} wide and {height} high. Give a recording of that size."
        )
    return (y * width + x) * 2 + events["on"]


def _check_step(frames: int, length: int) -> None:
    if frames < 0:
        raise BnnError("Its events are not in order of time. Sort them.")
    if frames > MAX_EMPTY_FRAMES:
        raise BnnError(
            f"Its time jumps by {int(frames) * length / 1e6:,.0f} s, past the limit of "
            f"{MAX_EMPTY_FRAMES:,} empty frames. Cut it there, or use longer frames."
        )
