"""The labelled frames of recordings, and a detector's mAP on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Protocol

import numpy as np

from bnn.data import ClipSettings
from bnn.data.clips.gen1 import Scene
from bnn.detection.boxes import Boxes
from bnn.detection.decoding import Decoder
from bnn.detection.scoring import DetectionEvaluation, mean_precision
from bnn.errors import BnnError
from bnn.files import digest
from bnn.progress import counted

# SSD's: boxes of less add next to nothing to the mAP.
SCORED_FROM = 0.01


class Stream(Protocol):
    """A network that takes a clip one frame at a time."""

    def step(self, frame: np.ndarray) -> Mapping[str, np.ndarray]: ...

    def clear(self) -> None: ...


def labelled_frames(scene: Scene, clips: ClipSettings, decoder: Decoder) -> dict[int, Boxes]:
    """By frame, in order. As in GEN1, a frame without a box is unlabelled, and not empty.

    Of several times of labelling within a frame, the last counts.
    """
    labels, times, frames = scene.boxes["class_id"], scene.boxes["t"], scene.box_frames(clips)
    if labels.max(initial=0) >= len(decoder.names):
        raise BnnError(
            f"{scene.path} has a box of the class {labels.max()}, and the detector's are 0 to "
            f"{len(decoder.names) - 1}. Correct the box, or train with more classes."
        )
    x, y, width, height = (scene.boxes[key].astype(np.float64) for key in "xywh")
    boxes, found = Boxes.true(np.stack([x, y, x + width, y + height], axis=1), labels), {}
    instants, starts, counts = np.unique(times, return_index=True, return_counts=True)
    for time, start, count in zip(instants, starts, counts, strict=True):
        if not decoder.rules.skip_ms or time > decoder.rules.skip_ms * 1000:
            inside = boxes[np.arange(start, start + count)].within(decoder.frame)
            found[int(frames[start])] = decoder.rules.large_enough(inside)
    return {frame: each for frame, each in found.items() if len(each)}


def need_labels(count: int, scenes: Sequence[Scene]) -> None:
    if not count:
        raise BnnError(
            f"No box in {scenes[0].path.parent} lies in the frame and passes min_side, "
            "min_diagonal and skip_ms. Add boxes, or train with lower limits."
        )


def scored_boxes(decoder: Decoder, outputs: Mapping[str, np.ndarray]) -> Boxes:
    return decoder.rules.large_enough(decoder.boxes(outputs, SCORED_FROM))


def score_scenes(
    stream: Stream, decoder: Decoder, scenes: Sequence[Scene], clips: ClipSettings
) -> DetectionEvaluation:
    """Each recording is one clip, of which every frame is run and the labelled ones are scored."""
    truths, found = list[Boxes](), list[Boxes]()
    for scene in counted(scenes, "Recordings scored"):
        labelled = labelled_frames(scene, clips, decoder)
        truths += labelled.values()
        stream.clear()
        for index, frame in enumerate(islice(scene.frames(clips), max(labelled, default=-1) + 1)):
            outputs = stream.step(frame)
            if index in labelled:
                found.append(scored_boxes(decoder, outputs))
    need_labels(len(truths), scenes)
    return mean_precision(truths, found, decoder.names)


def fingerprint(scene: Scene) -> str:
    """Knows a recording under another name, without reading its events."""
    return digest(b"%d " % scene.path.stat().st_size + scene.boxes.tobytes())[:12]
