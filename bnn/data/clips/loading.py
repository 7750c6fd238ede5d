"""Data sets of clips, from a folder of recordings or from arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn.data import built_in
from bnn.data.arrays import read_npz
from bnn.data.clips.audio import SOUND_SUFFIXES, read_sound, sound_clip
from bnn.data.clips.events import EVENT_SUFFIXES, common_extent, open_events
from bnn.data.clips.frames import check_sensor, event_clip
from bnn.data.clips.listing import Entry, kind_of, labelled, recordings_in
from bnn.data.clips.settings import AUDIO, EVENTS, ClipSettings
from bnn.data.dataset import UNLABELLED, Dataset, Split, check_size
from bnn.data.folders import naming, numbers_by_value
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.progress import counted, note

_MUCH = 1.25
SUFFIXES = ", ".join(EVENT_SUFFIXES + SOUND_SUFFIXES[:1])
CHOICES = f"Give a folder of recordings ({SUFFIXES}), unpacked, or an .npz file of clips."


def load_clips(source: Dataset | StrPath, settings: ClipSettings | None = None) -> Dataset:
    """Labelled clips, by (clip, frame), with the settings that made them as their front end."""
    settings = settings or ClipSettings()
    if isinstance(source, Dataset):
        return _described(source, settings)
    if source in built_in.NAMES and not Path(source).exists():
        raise BnnError(
            f"{source} holds still pictures, and a spiking network takes clips. {CHOICES}"
        )
    with naming(path := Path(source)):
        if path.suffix.lower() == ".npz" and not path.is_dir():
            return _described(read_npz(path), settings)
        entries = entries_in(path, settings.kind)
        if entries[0].label is None:
            raise BnnError("Nothing names its recordings' classes. Give each class a subfolder.")
        settings = settings.completed(str(kind_of(entries[0].path)))
    return read_entries(path, entries, _fitted_to([entry.path for entry in entries], settings))


def entries_in(folder: Path, kind: str | None) -> list[Entry]:
    if not folder.exists():
        raise BnnError(f"There is no such file or folder. {CHOICES}")
    if not folder.is_dir() or not (paths := recordings_in(folder, kind)):
        raise BnnError(f"It is no folder of recordings. {CHOICES}")
    return labelled(folder, paths)


def read_entries(
    folder: Path, entries: Sequence[Entry], settings: ClipSettings, only: str | None = None
) -> Dataset:
    """With complete settings. `only` spares reading the other parts."""
    names = sorted({entry.label for entry in entries if entry.label}, key=numbers_by_value)
    places: dict[str | None, int] = {name: place for place, name in enumerate(names)}
    splits = {}
    for part in [only] if only else dict.fromkeys(entry.part for entry in entries):
        paths = [entry.path for entry in entries if entry.part == part]
        y = np.array([places.get(e.label, UNLABELLED) for e in entries if e.part == part], np.int64)
        splits[part] = Split(read_clips(paths, settings), y, files=np.array(paths, object))
    train, name = splits.get("train") or splits.get("all"), folder.resolve().name
    return Dataset(
        name, train, splits.get("test"), tuple(names), "all" in splits, settings.record()
    )


def read_clips(paths: Sequence[Path], settings: ClipSettings) -> np.ndarray:
    """A clip for each recording. A note tells of those that last much longer."""
    assert settings.frames
    shape = (len(paths), settings.frames, *settings.shape)
    dtype = np.dtype(np.uint8 if settings.kind == EVENTS else np.float32)
    check_size("The clips", shape, dtype.itemsize)
    clips, long = np.empty(shape, dtype), 0
    for index, path in enumerate(counted(paths, "Recordings read")):
        with naming(path):
            clips[index], is_long = _read_clip(path, settings)
        long += is_long
    if long:
        kept = "first frames" if settings.kind == EVENTS else "loudest stretch"
        note(f"Longer than a clip, and cut to the {kept}: {long:,} of {len(paths):,} recordings.")
    return clips


def _read_clip(path: Path, settings: ClipSettings) -> tuple[np.ndarray, bool]:
    """And whether the recording lasts much longer."""
    if (kind := kind_of(path)) != settings.kind:
        raise BnnError(f"It holds {kind}, and the network takes {settings.kind}. Give it that.")
    if kind == AUDIO:
        assert settings.clip_ms
        wave, rate = read_sound(path, settings.sample_rate)
        return sound_clip(wave, settings), len(wave) / rate * 1000 > _MUCH * settings.clip_ms
    assert settings.frames
    file, most = open_events(path), _MUCH * settings.frames * settings.frame_us
    check_sensor(file, settings)
    return event_clip(file, settings), file.outlasts(most)


def _fitted_to(paths: list[Path], settings: ClipSettings) -> ClipSettings:
    if settings.kind == AUDIO:
        with naming(paths[0]):
            return settings.completed(AUDIO, sample_rate=read_sound(paths[0])[1])
    return replace(settings, size=settings.size or common_extent(paths))


def _described(data: Dataset, settings: ClipSettings) -> Dataset:
    """Settings cannot change clips that are made already, but may say how they were."""
    split = data.train or data.test
    assert split is not None
    if split.x.ndim < 3:
        raise BnnError(f"Its samples have the shape {split.x.shape}. Save them by (clip, frame).")
    frames, *shape = split.x.shape[1:]
    if data.front_end or not (settings.kind or settings.frames):
        return data
    if settings.kind == EVENTS and len(shape) == 3:
        settings = settings.completed(EVENTS, frames=frames, size=tuple(shape[:2]))
    elif settings.kind == AUDIO and settings.sample_rate and len(shape) == 2:
        found = {"frames": frames, "rows": frames * shape[0], "coefficients": shape[1]}
        settings = settings.completed(AUDIO, **found)
    elif not settings.kind and settings.frames == frames:
        return data
    else:
        settings = ClipSettings()
    if settings.frames != frames or settings.shape != tuple(shape):
        raise BnnError(
            f"Its clips of the shape {split.x.shape[1:]} cannot have been made with these "
            "settings. Leave them out."
        )
    return replace(data, front_end=settings.record())
