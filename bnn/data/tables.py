"""A CSV file, or a folder of them or of recordings, as a data set. See docs/data.md."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn.data import dividing, front_end
from bnn.data.cells import by_value, folded, listed, number_in, quoted
from bnn.data.dataset import MAX_CLASSES, Dataset, Split, check_size
from bnn.data.folders import TableFile, is_signal, is_table, table_files
from bnn.data.holdout import TEST_SHARE, training_splits
from bnn.data.labelling import header_of, labelled_files, naming_file
from bnn.data.recordings import Names, Recording, conformed, read_recording, sample_starts
from bnn.data.settings import TableSettings
from bnn.data.signals import Stated
from bnn.data.windows import implied_window, input_count, looks_like_series, samples_at
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.progress import note

_NETWORKS = "the network's recordings"


def read_for_training(source: Path, settings: TableSettings) -> Dataset:
    """The front end states every choice, so that later readers make none."""
    files, settings = labelled_files(source, settings)
    if settings.split == "time" and settings.time is None:
        with naming_file(files[0], source):
            settings = replace(settings, time=header_of(files[0], settings).usual_time())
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
    data = replace(data, front_end=data.front_end | {"split": settings.split})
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
    settings, inputs = _network_settings(graph, table_files(source, prefer_tables=True)[0], source)
    files, settings = labelled_files(source, replace(settings, label=label or settings.label))
    settings = _present(settings, files[0], source)
    return _read(source, files, settings, inputs, front_end.stated_in(graph.front_end))[0]


def read_unlabelled(path: Path, graph: Graph) -> tuple[Recording, TableSettings]:
    """A file's rows, and how the network cuts them."""
    if path.exists() and not path.is_file():
        raise BnnError("It is not an ordinary file. Name the tables one by one.")
    (file,) = table_files(path)
    settings, inputs = _network_settings(graph, file, path)
    settings = replace(_present(settings, file, path), label=None)
    if not settings.window:
        settings = replace(settings, split=None, group=None, time=None)
    if not settings.columns and (label := header_of(file, settings).usual_label((), False)):
        settings = replace(settings, ignore=(label,))
    recording = read_recording(path, settings, inputs)
    return conformed(recording, front_end.stated_in(graph.front_end), _NETWORKS)[0], settings


def is_unlabelled(path: Path, graph: Graph) -> bool:
    """Whether it is one recording, or one table that lacks a column of labels."""
    if not is_table(path) or not path.is_file():
        return is_signal(path) and not path.is_dir()
    settings = front_end.settings_in(graph.front_end) or TableSettings()
    header = header_of(table_files(path)[0], settings)
    if settings.label:
        return settings.label not in header
    return not header.usual_label(settings.columns, False)


def _network_settings(
    graph: Graph, file: TableFile, source: Path
) -> tuple[TableSettings, int | None]:
    """The stored settings, or else those that the input's shape implies, with its columns."""
    if settings := front_end.settings_in(graph.front_end):
        if settings.window and not is_table(file.path):
            settings = replace(settings, label=None)
        return settings, None
    count = input_count(graph.input.shape)
    if is_table(file.path):
        with naming_file(file, source):
            fills_input = len(header_of(file, TableSettings()).names) >= count
        if fills_input or not looks_like_series(graph.input):
            return TableSettings(), count
    rows, channels = implied_window(graph.input)
    note(f"The network states no windows, so they are its input's {rows:,} rows, end to end.")
    return TableSettings(window=rows, hop=rows), channels


def _present(settings: TableSettings, file: TableFile, source: Path) -> TableSettings:
    """New data need not have the columns by which the training data was split."""
    with naming_file(file, source):
        header = header_of(file, settings)
    for role in ("group", "time"):
        if (name := getattr(settings, role)) and name not in header:
            split = None if settings.split == role else settings.split
            settings = replace(settings, split=split, **{role: None})  # type: ignore[arg-type]
    return settings


def _read(
    source: Path,
    files: list[TableFile],
    settings: TableSettings,
    inputs: int | None = None,
    stated: Stated | None = None,
) -> tuple[Dataset, TableSettings, tuple[str, ...]]:
    """The samples; the settings with their label and features; and the files or groups."""
    recordings: list[Recording] = []
    stated, whose, count = stated or Stated(), _NETWORKS, 0
    for file in files:
        whose = whose if stated.sample_rate else listed([file.name])
        with naming_file(file, source):
            recording, stated = conformed(
                read_recording(file.path, settings, inputs), stated, whose
            )
        recordings.append(recording)
        settings = replace(settings, columns=recordings[0].columns, ignore=())
        count += len(recording.values)
        check_size("Its numbers", (count, len(settings.columns)), 8)
    lengths = [len(recording.values) for recording in recordings]
    labels, class_names = _joined(
        [r.labels for r in recordings], [f.folder for f in files], lengths
    )
    groups = [r.groups if settings.split == "group" else None for r in recordings]
    units, unit_names = _joined(groups, [file.name for file in files], lengths)
    origins = _origins(recordings, settings)
    origins["unit"] = dividing.unit_codes(unit_names)[units[origins["row"]]]
    origins = _of_one_label(origins, labels, settings.span)
    values = np.concatenate([r.values for r in recordings]) if files[1:] else recordings[0].values
    rows = origins["row"]
    samples = Split(samples_at(values, rows, settings), labels[rows], origins, settings.columns)
    record, cut_from = front_end.describe(settings, stated), values if settings.window else None
    data = Dataset(source.resolve().name, samples, None, class_names, True, record, cut_from)
    if len({file.part for file in files}) == 1:
        return data, settings, unit_names
    tested = np.repeat([file.part == "test" for file in files], lengths)[rows]
    if tested.all() or not tested.any():
        raise BnnError("Its train or its test files hold no whole window. Use a shorter one.")
    data = replace(data, train=samples.take(~tested), test=samples.take(tested), undivided=False)
    return data, settings, unit_names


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
        origins["row"], origins["span"] = first_row + starts, settings.span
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
