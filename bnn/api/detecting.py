"""`detect`: a detector's boxes in each frame, on the CPU or with its backbone in a device."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.api.link import USUAL_TIMEOUT_SECONDS, connect
from bnn.api.network import Network, NetworkLike, load
from bnn.data import ClipSettings, read_event_frames
from bnn.data.clips.for_network import read_clip_file
from bnn.data.clips.gen1 import Scene, read_scenes
from bnn.data.clips.settings import clip_settings_in
from bnn.detection.boxes import Boxes
from bnn.detection.decoding import decoder_of
from bnn.detection.labels import Stream, fingerprint, score_scenes
from bnn.detection.picture import draw
from bnn.detection.scoring import DetectionEvaluation
from bnn.detection.split import backbone, run_heads
from bnn.errors import BnnError
from bnn.files import StrPath, write_file
from bnn.host.protocol import USUAL_BAUD
from bnn.network import Graph
from bnn.network.raw import shaped_batch
from bnn.progress import counted, note

TRAINED_ON = "trained_on"
"""The note that holds the `fingerprint` of each training recording."""


@dataclass(frozen=True)
class Box:
    """`x` and `y` are the top left corner, in pixels. `score` runs from 0 to 1."""

    label: int
    name: str
    score: float
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class FrameBoxes:
    """`frame` counts from 0, and `t` is its end on a recording's clock, in microseconds."""

    frame: int
    t: int | None
    boxes: list[Box]


@dataclass(frozen=True)
class Detections:
    """`files` holds the picture, and `pictured` is the frame that it shows."""

    frames: list[FrameBoxes]
    pictured: int | None
    files: list[Path]


def detect(
    network: NetworkLike,
    recording: StrPath | Iterable[ArrayLike],
    port: StrPath | None = None,
    *,
    min_score: float = 0.5,
    count: int | None = None,
    picture: StrPath | None = None,
    picture_frame: int | None = None,
    baud: int = USUAL_BAUD,
    timeout: float = USUAL_TIMEOUT_SECONDS,
) -> Detections:
    """The boxes of each frame of one clip, or of its first `count` frames, the best first.

    `recording` is an event camera's file, an `.npy` or `.npz` file, or an iterable of frames.
    With a `port`, the device there runs the backbone. `picture` names a PNG of `picture_frame`,
    or else of the frame whose scores have the greatest sum.
    """
    network = load(network)
    decoder = decoder_of(network.graph)
    _check_options(min_score, count, picture, picture_frame)
    frames, ends = _frames(network.graph, recording)
    found, shown = list[FrameBoxes](), None
    with _running(network, port, baud, timeout) as stream:
        for index, frame in enumerate(counted(islice(frames, count), "Frames")):
            boxes = decoder.boxes(stream.step(frame), min_score)
            end = ends[index] if ends else None
            found.append(FrameBoxes(index, end, _listed(boxes, decoder.names)))
            best = not shown or boxes.scores.sum() > shown[2].scores.sum()
            if picture and (index == picture_frame or (picture_frame is None and best)):
                shown = index, np.array(frame), boxes
    if not picture:
        return Detections(found, None, [])
    if not shown:
        raise BnnError(
            f"The picture cannot show frame {picture_frame or 0:,}: there are {len(found):,}, "
            "counted from 0."
        )
    pictured, events, boxes = shown
    if network.graph.input.channels_first and events.shape != decoder.frame:
        events = np.moveaxis(events, 0, -1)
    write_file(picture, draw(events, boxes, decoder.names))
    return Detections(found, pictured, [Path(picture)])


def evaluate_detector(network: NetworkLike, data: object) -> DetectionEvaluation:
    """The mAP on a folder's `test/`, or else its `val/`, or else all of its recordings."""
    network = load(network)
    decoder, clips = decoder_of(network.graph), _clip_settings(network.graph)
    if not isinstance(data, str | os.PathLike):
        raise BnnError("A detector is measured on a folder of recordings and boxes. Give that.")
    splits = read_scenes(data)
    split = next(name for name in ("test", "val", "all", "train") if name in splits)
    if split == "val":
        note("There is no test/, so these are the figures of val/.")
    scenes = unseen(splits[split], str(network.graph.notes.get(TRAINED_ON, "")).split())
    return score_scenes(network.stream(), decoder, scenes, clips)


def unseen(scenes: Sequence[Scene], trained_on: Collection[str]) -> list[Scene]:
    """Those whose fingerprints are not among `trained_on`."""
    known, folder = set(trained_on), scenes[0].path.parent
    rest = [scene for scene in scenes if fingerprint(scene) not in known]
    if not rest:
        raise BnnError(f"Every recording in {folder} is one that trains the network. Give others.")
    if len(rest) < len(scenes):
        note(f"Left out of {folder}, as they train the network: {len(scenes) - len(rest):,}.")
    return rest


@dataclass(frozen=True)
class _HeadsOnHost:
    graph: Graph
    device: Stream

    def step(self, frame: np.ndarray) -> dict[str, np.ndarray]:
        return run_heads(self.graph, self.device.step(frame))

    def clear(self) -> None:
        self.device.clear()


@contextmanager
def _running(network: Network, port: StrPath | None, baud: int, timeout: float) -> Iterator[Stream]:
    if port is None:
        yield network.stream()
        return
    with connect(port, baud=baud, timeout=timeout) as device:
        device.check_runs(backbone(network.graph))
        yield _HeadsOnHost(network.graph, device.stream())


def _check_options(
    min_score: float, count: int | None, picture: StrPath | None, frame: int | None
) -> None:
    if not 0 <= min_score <= 1:
        raise BnnError(f"The least score must be from 0 to 1, not {min_score}.")
    if count is not None and not 1 <= count < 2**63:
        raise BnnError(f"The count must be a number of frames from 1, not {count}.")
    if picture is not None and Path(picture).suffix.lower() != ".png":
        raise BnnError(f"The picture is a PNG, and {picture} is not named so. End it in .png.")
    if frame is not None and (picture is None or frame < 0):
        raise BnnError("The picture's frame counts from 0, and needs a picture. Give --picture.")


def _frames(graph: Graph, recording: Any) -> tuple[Iterable[np.ndarray], range | None]:
    """The frames, and for a recording the time at which each ends."""
    if isinstance(recording, str | os.PathLike):
        if (path := Path(recording)).suffix.lower() not in (".npy", ".npz"):
            frames = read_event_frames(path, clips := _clip_settings(graph))
            return frames, range(frames.start + clips.frame_us, 2**62, clips.frame_us)
        recording = read_clip_file(path, graph)
    if isinstance(recording, np.ndarray):
        batch = shaped_batch(graph.input, recording[None] if recording.ndim == 3 else recording)
        if len(batch) != 1:
            raise BnnError(f"The array holds {len(batch):,} clips. Give one clip at a time.")
        return batch[0], None
    return recording, None


def _clip_settings(graph: Graph) -> ClipSettings:
    clips = clip_settings_in(graph.front_end)
    if clips is None or clips.shape != graph.input.channels_last_shape:
        raise BnnError(
            "The network does not record how events become its frames. Give `bnn detect` an .npy "
            "file of frames."
        )
    return clips


def _listed(boxes: Boxes, names: Sequence[str]) -> list[Box]:
    columns = (boxes.labels, boxes.scores, boxes.corners[:, :2], boxes.sides)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [
        Box(label, names[label], score, *corner, *sides) for label, score, corner, sides in rows
    ]
