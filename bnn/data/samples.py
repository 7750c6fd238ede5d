"""Samples without labels, from the files that `bnn predict` takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.data import front_end
from bnn.data.arrays import read_npy
from bnn.data.clips.events import holds_events
from bnn.data.clips.for_network import read_clip_file
from bnn.data.clips.listing import kind_of
from bnn.data.folders import is_signal, is_table, naming
from bnn.data.photos import read_digit, reads_digits
from bnn.data.picture_input import as_raw, picture_form
from bnn.data.pictures import read_picture
from bnn.data.recordings import sample_starts
from bnn.data.tables import read_unlabelled
from bnn.data.windows import looks_like_series, samples_at, shaped_for
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph
from bnn.network.raw import checked_batch, shaped_batch
from bnn.progress import counted, note
from bnn.vision.framing import SIDE


@dataclass(frozen=True, eq=False)
class Batch:
    """One file's raw samples. `rows` gives the row from 0 on which each starts, if it has rows."""

    path: Path
    x: np.ndarray
    rows: np.ndarray | None = None
    columns: tuple[str, ...] = ()

    def sample_names(self) -> list[str]:
        if self.rows is None:
            return [str(self.path)]
        return [f"{self.path} row {row + 1}" for row in self.rows.tolist()]


def read_batches(paths: Sequence[StrPath], graph: Graph) -> list[Batch]:
    """A batch for each picture, `.npy` file, table and recording. Free sizes may differ."""
    if not paths:
        raise BnnError("There is nothing to read. Give pictures, tables, recordings or .npy files.")
    batches = [_read_file(Path(path), graph) for path in counted(paths, "Files read")]
    layer = graph.input
    scaled = not layer.clips and layer.raw_range is None and 0 < layer.thresholds.max() < 1
    if scaled and any(batch.rows is None for batch in batches):
        note("The network's input thresholds lie below 1, and pictures are given as 0 to 255.")
    return batches


def read_samples(paths: Sequence[StrPath], graph: Graph) -> np.ndarray:
    """One raw batch from pictures, tables and `.npy` batches, in the order given."""
    batches = read_batches(paths, graph)
    for batch in batches:
        if batch.x.shape[1:] != batches[0].x.shape[1:]:
            raise BnnError(f"{batch.path} differs in size from {paths[0]}. Give them one by one.")
    return np.concatenate([batch.x for batch in batches])


def holds_rows(path: Path, graph: Graph) -> bool:
    """Whether it is a table or a recording. An `.npy` file is a batch wherever it can be one."""
    if path.suffix.lower() != ".npy":
        return is_table(path) or is_signal(path)
    settings = front_end.settings_in(graph.front_end)
    if not (settings.window if settings else looks_like_series(graph.input)):
        return False
    with naming(path):
        array = read_npy(path)
    try:
        shaped_batch(graph.input, array)
    except BnnError:
        return array.ndim <= 2
    return False


def _read_file(path: Path, graph: Graph) -> Batch:
    if graph.spiking:
        x = read_clip_file(path, graph)
        return Batch(path, x, None if kind_of(path) else np.arange(len(x)))
    if holds_rows(path, graph):
        with naming(path):
            recording, settings = read_unlabelled(path, graph)
            starts, _ = sample_starts(recording, settings)
            x = shaped_for(graph.input, samples_at(recording.values, starts, settings))
            return Batch(path, x, recording.rows[starts], recording.columns)
    if path.suffix.lower() == ".npy":
        with naming(path):
            x = checked_batch(graph.input, read_npy(path))
            return Batch(path, x, np.arange(len(x)))
    try:
        pixels = as_raw(_read_picture(path, graph), graph.input)
    except BnnError as error:
        if holds_events(path) and path.is_file():
            raise BnnError(
                f"{path} is no picture, and only a spiking network takes events."
            ) from error
        raise
    with naming(path):
        return Batch(path, checked_batch(graph.input, pixels[None]))


def _read_picture(path: Path, graph: Graph) -> np.ndarray:
    """With the input's own order of axes, since 3 x 3 x 3 could be read either way."""
    form, layer = picture_form(graph), graph.input
    if form is None:
        raise BnnError(
            f"The network takes samples of shape {layer.shape}, which are not pictures. "
            f"Give an .npy or .csv file in place of {path}."
        )
    if (form.size, form.channels) == ((SIDE, SIDE), 1) and reads_digits(graph):
        pixels = read_digit(path, graph)[..., None]
    else:
        pixels = read_picture(path, form.size, form.channels)
    if form.flat:
        return pixels.ravel()
    if len(layer.shape) < 3:
        return pixels[..., 0]
    return np.moveaxis(pixels, -1, 0) if layer.channels_first else pixels
