"""Recordings and arrays, read as the clips that a spiking network takes."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bnn.data.arrays import read_npy, read_npz_samples
from bnn.data.clips.listing import Entry, kind_of
from bnn.data.clips.loading import SUFFIXES, entries_in, read_clips, read_entries
from bnn.data.clips.settings import ClipSettings, clip_settings_in
from bnn.data.dataset import UNLABELLED, Dataset, Split
from bnn.data.folders import naming
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.network.raw import checked_batch


def load_clips_for(path: Path, graph: Graph) -> Dataset:
    """Clips without labels have the label `UNLABELLED`. Beside a test split, no other is read."""
    if path.is_file() and kind_of(path):
        return read_entries(path, [Entry(path)], _settings_of(graph))
    if path.is_dir() or not path.exists():
        known = clip_settings_in(graph.front_end)
        with naming(path):
            entries = entries_in(path, known.kind if known else None)
        tested = any(entry.part == "test" for entry in entries)
        return read_entries(path, entries, _settings_of(graph), "test" if tested else None)
    with naming(path):
        if isinstance(found := _read_arrays(path), Dataset):
            return found
        x = checked_batch(graph.input, found)
        if not len(x):
            raise BnnError("It holds no clips. Save one or more.")
        return Dataset(path.name, Split(x, np.full(len(x), UNLABELLED)), None, undivided=True)


def read_clip_file(path: Path, graph: Graph) -> np.ndarray:
    """A recording's clip, or an array's clips. Of two splits, those of the test."""
    x = read_clips([path], _settings_of(graph)) if kind_of(path) else None
    with naming(path):
        found = _read_arrays(path) if x is None else x
        if isinstance(found, Dataset):
            found = next(split.x for split in (found.test, found.train) if split)
        return checked_batch(graph.input, found)


def _read_arrays(path: Path) -> Dataset | np.ndarray:
    if path.suffix.lower() == ".npy":
        return read_npy(path)
    if path.suffix.lower() == ".npz":
        return read_npz_samples(path)
    raise BnnError(
        f"The network spikes, so it takes clips. Give recordings ({SUFFIXES}), or an .npy or .npz "
        "file of clips."
    )


def _settings_of(graph: Graph) -> ClipSettings:
    if (settings := clip_settings_in(graph.front_end)) is None:
        raise BnnError(
            "The network does not say how a recording becomes its frames. Give it an .npy or .npz "
            f"file of clips, by (clip, frame), with frames of shape {graph.input.shape}."
        )
    return settings
