"""One table's or recording's rows, with the columns that were asked for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bnn.data.cells import folded, listed, number_in
from bnn.data.columns import USUAL_LABELS, Header, sort_columns
from bnn.data.dataset import check_size
from bnn.data.folders import is_table
from bnn.data.layout import Layout, read_layout
from bnn.data.settings import TableSettings
from bnn.data.signals import Stated, are_positional, read_signal
from bnn.data.windows import starts_window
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
    stated: Stated = field(default_factory=Stated)


def layout_of(path: Path, settings: TableSettings) -> Layout:
    names = (settings.label, settings.group, settings.time, *settings.columns, *settings.ignore)
    return read_layout(path, USUAL_LABELS | {folded(name) for name in names if name})


def read_recording(path: Path, settings: TableSettings, inputs: int | None = None) -> Recording:
    """Every column that `settings` names must be there.

    Where it names no features they are chosen: any number of them, or exactly `inputs`.
    """
    if not is_table(path):
        return _from_signal(path, settings, inputs)
    layout, names = layout_of(path, settings), settings.columns
    if settings.window and are_positional(names) and names[0] not in Header(layout.names):
        # The channels had no names, so a table's features stand for them in order.
        recording = _from_table(path, layout, replace(settings, columns=()), len(names))
        if any(number_in(name) < 0 or number_in(name) % 1 > 0 for name in recording.columns):
            raise BnnError(
                f"Its first row, {listed(layout.names)}, is neither a header nor all numbers. "
                "Correct or remove it."
            )
        return replace(recording, columns=names)
    return _from_table(path, layout, settings, inputs)


def conformed(recording: Recording, known: Stated, whose: str) -> tuple[Recording, Stated]:
    """The recording on the scale that is `known`, and all that is known after it."""
    own = recording.stated
    if known.sample_rate and own.sample_rate not in (None, known.sample_rate):
        raise BnnError(
            f"Its sample rate is {own.sample_rate:,.10g} Hz, and that of {whose} is "
            f"{known.sample_rate:,.10g} Hz. Resample them to one rate."
        )
    if known.full_scale and own.full_scale and own.full_scale != known.full_scale:
        note(f"A WAV of another depth is scaled to ±{known.full_scale:,.0f}, as {whose}.")
        factor = known.full_scale / own.full_scale
        recording = replace(recording, values=recording.values * factor)
    return recording, Stated(
        known.sample_rate or own.sample_rate, known.full_scale or own.full_scale
    )


def _from_signal(path: Path, settings: TableSettings, inputs: int | None) -> Recording:
    if not settings.window:
        raise BnnError("A recording is cut into windows. Give their rows with --window.")
    if named := settings.label or settings.group or settings.time:
        raise BnnError(f"It has only channels, and no column {named!r}. Leave that setting out.")
    signal = read_signal(path, settings.columns, settings.ignore, settings.span)
    if inputs not in (None, len(signal.columns)):
        raise BnnError(
            f"The network takes windows of {settings.window:,} × {inputs:,} values, and the "
            f"recording's rows have {len(signal.columns):,}. Give it a channel for each."
        )
    rows = np.arange(len(signal.values))
    return Recording(signal.columns, signal.values, rows, None, None, None, signal.stated)


def _from_table(
    path: Path, layout: Layout, settings: TableSettings, inputs: int | None
) -> Recording:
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
        features = _choose(layout, sort_columns(sheet, taken), inputs, bool(settings.window))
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
    count = len(recording.values)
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
    starts = np.flatnonzero(starts_window(offsets, lengths, settings))
    return starts, offsets[starts] / lengths[starts]


def _choose(
    layout: Layout, objections: dict[int, str | None], inputs: int | None, series: bool
) -> list[int]:
    names = [name or f"column{n + 1}" for n, name in enumerate(layout.names)]
    features = [column for column, objection in objections.items() if not objection]
    if inputs is not None and len(features) != inputs:
        # A feature may be named like a time, or happen to rise. A series' channel is neither.
        unsure = [n for n, why in objections.items() if why in (None, "a time", "a count")]
        if series or len(unsure) != inputs:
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
