"""A CSV file, or a folder of them, as a data set. See docs/data.md."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn.data import dividing, front_end
from bnn.data.cells import by_value, folded, listed, number_in, quoted
from bnn.data.columns import Header
from bnn.data.dataset import MAX_CLASSES, Dataset, Split, check_size
from bnn.data.folders import TableFile, table_files
from bnn.data.holdout import TEST_SHARE, training_splits
from bnn.data.recordings import (
    Names,
    Recording,
    input_count,
    layout_of,
    read_recording,
    sample_starts,
    samples_at,
)
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.progress import note


def read_for_training(source: Path, settings: TableSettings) -> Dataset:
    """The front end states every choice, so that later readers make none."""
    files, settings = _labelled_files(source, settings)
    if settings.split == "time" and settings.time is None:
        with _naming(files[0], source):
            settings = replace(settings, time=_header(files[0], settings).usual_time())
    implied = "group" if settings.group else "time" if settings.time else None
    settings = replace(
        settings, split=settings.split or implied, hop=settings.hop or settings.window
    )
    if settings.split == "random" and (settings.hop or 1) < (settings.window or 1):
        raise BnnError(
            "Windows that overlap would be on both sides of a random split. Split by time, file "
            "or group, or make the hop as long as the window."
        )
    data, settings, units = _read(source, files, settings)
    assert data.train is not None
    _check_classes(data)
    settings = replace(settings, split=settings.split or _usual_split(data.train, settings))
    data = replace(data, front_end=front_end.describe(settings))
    try:
        division = front_end.describe_division(settings, *training_splits(data), units)
    except BnnError:
        return data  # It can still test a network, and training will say what it lacks.
    if data.undivided:
        held = f": {listed(division['held_out'])}" if "held_out" in division else ""
        how = "at random" if settings.split == "random" else f"by {settings.split}"
        note(f"About {TEST_SHARE:.0%} of the samples are held out, {how}{held}.")
    return replace(data, front_end=data.front_end | division)


def read_for_network(source: Path, graph: Graph, label: str | None) -> Dataset:
    """Cut into samples as the network's own table was."""
    settings, inputs = _network_settings(graph)
    files, settings = _labelled_files(source, replace(settings, label=label or settings.label))
    data, settings, _ = _read(source, files, _present(settings, files[0], source), inputs)
    return replace(data, front_end=front_end.describe(settings))


def read_unlabelled(path: Path, graph: Graph) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """A file's samples, the row from 0 on which each starts, and the features' names."""
    if path.exists() and not path.is_file():
        raise BnnError("It is not an ordinary file. Name the tables one by one.")
    (file,) = table_files(path)
    settings, inputs = _network_settings(graph)
    settings = replace(_present(settings, file, path), label=None)
    if not settings.window:
        settings = replace(settings, split=None, group=None, time=None)
    layout = layout_of(path, settings)
    if not settings.columns and (label := Header(layout.names).usual_label((), False)):
        settings = replace(settings, ignore=(label,))
    recording = read_recording(path, layout, settings, inputs)
    starts, _ = sample_starts(recording, settings)
    x = samples_at(recording.values, starts, settings.window)
    return x, recording.rows[starts], recording.columns


def _network_settings(graph: Graph) -> tuple[TableSettings, int | None]:
    """The stored settings, or else the number of columns that the network takes."""
    settings = front_end.settings_in(graph.front_end)
    return (settings, None) if settings else (TableSettings(), input_count(graph.input.shape))


def _present(settings: TableSettings, file: TableFile, source: Path) -> TableSettings:
    """New data need not have the columns by which the training data was split."""
    with _naming(file, source):
        header = _header(file, settings)
    for role in ("group", "time"):
        if (name := getattr(settings, role)) and name not in header:
            split = None if settings.split == role else settings.split
            settings = replace(settings, split=split, **{role: None})  # type: ignore[arg-type]
    return settings


def _header(file: TableFile, settings: TableSettings) -> Header:
    return Header(layout_of(file.path, settings).names)


def _read(
    source: Path, files: list[TableFile], settings: TableSettings, inputs: int | None = None
) -> tuple[Dataset, TableSettings, tuple[str, ...]]:
    """The samples; the settings with their label and features; and the files or groups."""
    recordings: list[Recording] = []
    for file in files:
        with _naming(file, source):
            layout = layout_of(file.path, settings)
            recordings.append(read_recording(file.path, layout, settings, inputs))
        settings = replace(settings, columns=recordings[0].columns, ignore=())
    lengths = [len(recording.values) for recording in recordings]
    check_size("Its numbers", (sum(lengths), len(settings.columns)), 8)
    labels, class_names = _joined(
        [r.labels for r in recordings], [f.folder for f in files], lengths
    )
    groups = [r.groups if settings.split == "group" else None for r in recordings]
    units, unit_names = _joined(groups, [file.name for file in files], lengths)
    origins = _origins(recordings, settings)
    origins["unit"] = dividing.unit_codes(unit_names)[units[origins["row"]]]
    origins = _of_one_label(origins, labels, settings.window or 1)
    values = np.concatenate([r.values for r in recordings]) if files[1:] else recordings[0].values
    rows = origins["row"]
    samples = Split(
        samples_at(values, rows, settings.window), labels[rows], origins, settings.columns
    )
    name = source.resolve().name
    if len({file.part for file in files}) == 1:
        return Dataset(name, samples, None, class_names, undivided=True), settings, unit_names
    tested = np.repeat([file.part == "test" for file in files], lengths)[rows]
    if tested.all() or not tested.any():
        raise BnnError("Its train or its test files hold no whole window. Use a shorter one.")
    return (
        Dataset(name, samples.take(~tested), samples.take(tested), class_names),
        settings,
        unit_names,
    )


def _labelled_files(source: Path, settings: TableSettings) -> tuple[list[TableFile], TableSettings]:
    """Labels come from the column that is named, one with a usual name, or the subfolders."""
    files = table_files(source)
    if settings.label is not None:
        return files, settings
    sorted_away = [file for file in files if file.folder]
    first = (sorted_away or files)[0]
    with _naming(first, source):
        header = _header(first, settings)
        taken = (settings.group, settings.time, *settings.columns, *settings.ignore)
        if label := header.usual_label(taken, bool(sorted_away)):
            return files, replace(settings, label=label)
        if not sorted_away:
            raise BnnError(
                f"No column is named like a label: it has {listed(header.names)}. Name one with "
                "--label, or put each class's files in a subfolder."
            )
    if len(sorted_away) < len(files):
        strays = sorted({file.name for file in files} - {file.name for file in sorted_away})
        note(f"Left out, as in no class's subfolder: {listed(strays)}.")
    return sorted_away, settings


def _joined(
    columns: list[Names | None], otherwise: list[str | None] | list[str], lengths: list[int]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """For each row of all files, an index into the sorted names. A file may have one name."""
    found = [
        column or (np.zeros(length, int), [str(name)])
        for column, name, length in zip(columns, otherwise, lengths, strict=True)
    ]
    ordered = sorted({name for _, names in found for name in names}, key=by_value)
    places = {name: place for place, name in enumerate(ordered)}
    rows = [np.array([places[name] for name in names])[codes] for codes, names in found]
    return np.concatenate(rows), tuple(ordered)


def _origins(recordings: list[Recording], settings: TableSettings) -> np.ndarray:
    parts, first_row = [], 0
    for recording in recordings:
        starts, progress = sample_starts(recording, settings)
        origins = np.zeros(len(starts), dividing.ORIGIN)
        origins["row"] = first_row + starts
        origins["when"] = progress if recording.times is None else recording.times[starts]
        parts.append(origins)
        first_row += len(recording.values)
    if short := sum(not len(origins) for origins in parts):
        note(f"Files that are shorter than a window, and left out: {short:,}.")
    return np.concatenate(parts)


def _of_one_label(origins: np.ndarray, labels: np.ndarray, window: int) -> np.ndarray:
    changes = np.concatenate([[0], np.cumsum(np.diff(labels) != 0)])
    mixed = changes[origins["row"]] != changes[origins["row"] + window - 1]
    if mixed.any():
        note(f"Windows that hold more than one label, and are left out: {mixed.sum():,}.")
    return origins[~mixed]


def _check_classes(data: Dataset) -> None:
    """Each class must be meant as one."""
    names = data.class_names
    counts = sum(np.bincount(s.y, minlength=len(names)) for s in (data.train, data.test) if s)
    fractions = any(number_in(name) % 1 > 0 for name in names)
    if len(names) > MAX_CLASSES or (fractions and 2 * len(names) > np.sum(counts)):
        raise BnnError(
            f"Its labels take {len(names):,} values, such as {quoted(names[0])}, so they are no "
            "classes. Name the classes' column with --label."
        )
    if not np.all(counts):
        raise BnnError(
            f"No window lies wholly in the class {quoted(names[np.argmin(counts)])}. Use a shorter "
            "window or hop, or remove those rows."
        )
    spellings: dict[str, str] = {}
    for name in names:
        # Single letters are classes of their own in either case.
        if len(name) > 1 and spellings.setdefault(folded(name).rstrip("."), name) != name:
            other = spellings[folded(name).rstrip(".")]
            raise BnnError(
                f"It has the labels {quoted(other)} and {quoted(name)}. Spell them alike."
            )


def _usual_split(train: Split, settings: TableSettings) -> str:
    """Rows of one recording resemble each other, so whole files are held out where they can be."""
    assert train.origins is not None
    files = np.unique(train.origins["unit"], return_inverse=True)[1]
    classes = np.unique(files * MAX_CLASSES + train.y) % MAX_CLASSES
    if np.unique(classes, return_counts=True)[1].min() > 1:
        return "file"
    return "time" if settings.window else "random"


@contextmanager
def _naming(file: TableFile, source: Path) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        if file.path == source:
            raise
        raise BnnError(f"In {listed([file.name])}: {error}") from error
