"""Box labels in the form of Prophesee's GEN1 data set, and folders of such recordings."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.data.arrays import read_npy
from bnn.data.cells import listed
from bnn.data.clips.frames import EventFrames, read_event_frames
from bnn.data.clips.listing import part_of, recordings_in
from bnn.data.clips.settings import EVENTS, ClipSettings
from bnn.data.dataset import MAX_CLASSES
from bnn.data.folders import files_below, naming
from bnn.errors import BnnError
from bnn.files import StrPath

BOX = np.dtype(
    [("t", "<i8"), *((name, "<f4") for name in "xywh"), ("class_id", "<i8"), ("confidence", "<f4")]
)

_ENDING = "_bbox.npy"
# Prophesee renamed two fields after GEN1's release.
_OTHER_NAMES = {"t": "ts", "confidence": "class_confidence"}
_WHOLE_BELOW = {"t": 2**62, "class_id": MAX_CLASSES}


@dataclass(frozen=True, eq=False)
class Scene:
    """A recording and its `boxes`, of the type `BOX`. Its frames count from time 0."""

    path: Path
    boxes: np.ndarray

    def frames(self, settings: ClipSettings) -> EventFrames:
        """They go on to the last box's frame, even if the events end before it."""
        least = int(self.box_frames(settings).max(initial=-1)) + 1
        return read_event_frames(self.path, settings, start=0, least=least)

    def box_frames(self, settings: ClipSettings) -> np.ndarray:
        """For each box, the frame of the microsecond before it: the events that show it."""
        return (self.boxes["t"] - 1).clip(0) // settings.completed(EVENTS).frame_us


def read_boxes(path: StrPath) -> np.ndarray:
    """In order of time `t`, in microseconds. `x` and `y` are the top left corner, in pixels."""
    with naming(Path(path)):
        stored = read_npy(Path(path))
        if stored.ndim != 1 or not stored.dtype.names:
            raise BnnError("It is no row of boxes with named fields. Save it as GEN1 does.")
        boxes = np.empty(len(stored), BOX)
        for name in BOX.names or ():
            boxes[name] = _field(stored, name)
        return boxes[boxes["t"].argsort(kind="stable")]


def holds_boxes(folder: StrPath) -> bool:
    path = Path(folder)
    return path.is_dir() and any(files_below(path, lambda file: file.name.endswith(_ENDING)))


def read_scenes(folder: StrPath) -> dict[str, list[Scene]]:
    """Each `NAME_td.dat` with its `NAME_bbox.npy`, by split: `train`, `val`, `test` or `all`."""
    folder = Path(folder)
    scenes: dict[str, list[Scene]] = {}
    with naming(folder):
        paths = recordings_in(folder, EVENTS) if folder.is_dir() else []
        labels = {p: p.with_name(p.stem.removesuffix("_td") + _ENDING) for p in paths}
        if not any(label.is_file() for label in labels.values()):
            raise BnnError(f"It is no folder of NAME_td.dat files, each with its NAME{_ENDING}.")
        if missing := [label.name for label in labels.values() if not label.is_file()]:
            raise BnnError(f"It lacks {listed(missing[:20])}. Add the boxes of every recording.")
    for path, label in labels.items():
        part = part_of((folder.resolve().name, *path.relative_to(folder).parts[:-1]))[0]
        scenes.setdefault(part, []).append(Scene(path, read_boxes(label)))
    return scenes


def _field(stored: np.ndarray, name: str) -> np.ndarray:
    names = stored.dtype.names or ()
    own = next((own for own in (name, _OTHER_NAMES.get(name)) if own in names), None)
    if own is None and name == "confidence":
        return np.ones(len(stored))
    if own is None or stored[own].dtype.kind not in "biuf" or stored[own].ndim != 1:
        raise BnnError(f"Its boxes have no number {name!r}, among {listed(names)}. Add it.")
    values = stored[own]
    right = np.abs(values.astype(np.float64)) < _WHOLE_BELOW.get(name, 2**24)
    if name not in ("x", "y"):
        right &= values >= 0
    if name in _WHOLE_BELOW and values.dtype.kind == "f":
        right &= values == values.round()
    if not right.all():
        index = right.argmin()
        raise BnnError(f"Box {index + 1:,} has {own} = {values[index]}. Correct or remove it.")
    return values
