"""One table's rows, with the columns that were asked for, cut into samples."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bnn.data.cells import folded, listed
from bnn.data.columns import USUAL_LABELS, Header, sort_columns
from bnn.data.dataset import check_size
from bnn.data.layout import Layout, read_layout
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.progress import note

# For each row an index into the names.
Names = tuple[np.ndarray, list[str]]


@dataclass(frozen=True)
class Recording:
    """`values` has a column for each of `columns`. `rows` counts from 0 in the file's order."""

    columns: tuple[str, ...]
    values: np.ndarray
    rows: np.ndarray
    labels: Names | None
    groups: Names | None
    times: np.ndarray | None


def layout_of(path: Path, settings: TableSettings) -> Layout:
    names = (settings.label, settings.group, settings.time, *settings.columns, *settings.ignore)
    return read_layout(path, USUAL_LABELS | {folded(name) for name in names if name})


def read_recording(
    path: Path, layout: Layout, settings: TableSettings, inputs: int | None = None
) -> Recording:
    """Every column that `settings` names must be there.

    Where it names no features they are chosen: any number of them, or exactly `inputs`.
    """
    from bnn.data.sheet import Sheet  # pandas takes a while to import

    header = Header(layout.names)
    roles = (settings.label, settings.group, settings.time)
    label, group, time = (None if name is None else header.find(name) for name in roles)
    features = [header.find(name) for name in settings.columns]
    taken = {header.find(name) for name in (*roles, *settings.ignore) if name is not None}
    if label in features or len(set(features)) < len(features):
        raise BnnError("--columns holds the label, or a column twice. Name each feature once.")
    sheet = Sheet(path, layout, [column for column in (label, group) if column is not None])
    if not features:
        features = _choose(layout, sort_columns(sheet, taken), inputs)
        if inputs is None:
            for column in features:
                header.find(layout.names[column])  # later files are matched by these names
    check_size("Its numbers", (len(sheet), len(features)), 8)
    values = np.empty((len(sheet), len(features)))
    for place, column in enumerate(features):
        values[:, place] = sheet.numbers(column)
    sheet.refuse_totals(values)
    recording = Recording(
        tuple(layout.names[column] for column in features),
        values,
        np.arange(len(sheet)),
        None if label is None else sheet.labels(label, "a label"),
        None if group is None else _merged(sheet.labels(group, "a group")),
        None if time is None else sheet.times(time),
    )
    return _untangled(recording) if settings.window else recording


def sample_starts(recording: Recording, settings: TableSettings) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's first row, and how far through its stretch of rows that is, from 0 to 1.

    A stretch ends where the group changes or the time falls, and no window leaves its own.
    """
    count, window = len(recording.values), settings.window or 1
    ends = np.zeros(count - 1, bool)
    if recording.groups:
        ends |= np.diff(recording.groups[0]) != 0
    if recording.times is not None and settings.window:
        falls = (np.diff(recording.times) < 0) & ~ends
        if falls.sum() > max(1, count / 4):
            raise BnnError("Its rows are not in order of time, as windows need. Sort them.")
        ends |= falls
    edges = np.concatenate([[0], np.flatnonzero(ends) + 1, [count]])
    lengths = np.diff(edges).repeat(np.diff(edges))
    offsets = np.arange(count) - edges[:-1].repeat(np.diff(edges))
    starts = np.flatnonzero(
        (offsets % (settings.hop or window) == 0) & (offsets + window <= lengths)
    )
    return starts, offsets[starts] / lengths[starts]


def samples_at(values: np.ndarray, starts: np.ndarray, window: int | None) -> np.ndarray:
    if window is None:
        return values[starts]
    if not len(starts):
        raise BnnError(
            f"No {window} rows in a row belong to one file, group and label. Use a shorter window "
            "or longer recordings."
        )
    check_size("Its windows", (len(starts), window, values.shape[1]), 8)
    return np.lib.stride_tricks.sliding_window_view(values, (window, values.shape[1]))[starts, 0]


def input_count(shape: tuple[int | None, ...]) -> int:
    if None in shape:
        raise BnnError("The network has a free input size, which a row cannot fill. Use an array.")
    return math.prod(size or 1 for size in shape)


def _choose(layout: Layout, objections: dict[int, str | None], inputs: int | None) -> list[int]:
    names = [name or f"column{n + 1}" for n, name in enumerate(layout.names)]
    features = [column for column, objection in objections.items() if not objection]
    if inputs is not None and len(features) != inputs:
        # A feature may be named like a time, or happen to rise.
        unsure = [n for n, why in objections.items() if why in (None, "a time", "a count")]
        if len(unsure) != inputs:
            raise BnnError(
                f"The network takes {inputs:,} values, and the table has {len(features):,} columns "
                f"of features: {listed(names[n] for n in features)}. Give it a column for each "
                "input, and name any label's column 'label'."
            )
        features = unsure
    left_out = [f"{names[n]} ({why})" for n, why in objections.items() if n not in features]
    if not features:
        raise BnnError(
            f"It has no column of features, only {listed(left_out) or 'the label'}. Separate the "
            "fields with commas, semicolons or tabs, or name the features with --columns."
        )
    note(f"Features ({len(features):,}): {listed(names[n] for n in features)}.")
    if left_out:
        note(f"Not features: {listed(left_out, 400)}.")
    return features


def _merged(names: Names) -> Names:
    """With one index for each name."""
    distinct = {name: index for index, name in enumerate(dict.fromkeys(names[1]))}
    return np.array([distinct[name] for name in names[1]])[names[0]], list(distinct)


def _untangled(recording: Recording) -> Recording:
    """Where groups take turns row by row, as in a log of several sensors, each gets its own run."""
    groups, labels, times = recording.groups, recording.labels, recording.times
    if not groups or 2 * np.count_nonzero(np.diff(groups[0])) < len(groups[0]):
        return recording
    order = np.argsort(groups[0], kind="stable")
    return replace(
        recording,
        values=recording.values[order],
        rows=order,
        labels=labels and (labels[0][order], labels[1]),
        groups=(groups[0][order], groups[1]),
        times=None if times is None else times[order],
    )
