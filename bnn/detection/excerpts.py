"""Short clips around the labelled frames of long recordings, for training in any order."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np

from bnn.data import ClipSettings
from bnn.data.clips.gen1 import Scene
from bnn.detection.boxes import Boxes
from bnn.detection.decoding import Decoder
from bnn.detection.labels import labelled_frames, need_labels


@dataclass(frozen=True)
class _Stored:
    start: int
    size: int
    truths: dict[int, Boxes]


class Excerpts:
    """Each labelled frame is in one excerpt of `clips.frames` frames.

    Recordings can be read only from their start, and are too large for memory. So one pass packs
    the excerpts into `spool`, a scratch file, and only their boxes stay in memory.
    """

    def __init__(
        self, scenes: Sequence[Scene], clips: ClipSettings, decoder: Decoder, spool: IO[bytes]
    ) -> None:
        assert clips.frames
        self.shape, self._spool, self._stored = (clips.frames, *clips.shape), spool, list[_Stored]()
        for scene in scenes:
            self._add(scene.frames(clips), labelled_frames(scene, clips, decoder))
        need_labels(len(self), scenes)

    def __len__(self) -> int:
        return len(self._stored)

    def read(self, row: int) -> tuple[np.ndarray, dict[int, Boxes]]:
        """The frames, and the boxes of those that are labelled."""
        stored = self._stored[row]
        self._spool.seek(stored.start)
        frames = np.frombuffer(zlib.decompress(self._spool.read(stored.size)), np.uint8)
        return frames.reshape(self.shape), stored.truths

    def _add(self, frames: Iterable[np.ndarray], labelled: dict[int, Boxes]) -> None:
        length = self.shape[0]
        ends = _ends(labelled, length)
        # An excerpt that would start before its recording has empty frames in front.
        recent = deque([np.zeros(self.shape[1:], np.uint8)] * length, length)
        for index, frame in enumerate(islice(frames, max(ends, default=-1) + 1)):
            recent.append(frame)
            if index in ends:
                places = enumerate(range(index + 1 - length, index + 1))
                truths = {place: labelled[at] for place, at in places if at in labelled}
                packed = zlib.compress(np.stack(recent).tobytes(), 1)
                self._stored.append(_Stored(self._spool.seek(0, 2), len(packed), truths))
                self._spool.write(packed)


def _ends(labelled: Iterable[int], length: int) -> set[int]:
    """Each excerpt ends on a labelled frame, so that the frames before it charge the neurons."""
    ends: list[int] = []
    for frame in sorted(labelled, reverse=True):
        if not ends or frame <= ends[-1] - length:
            ends.append(frame)
    return set(ends)
