"""Which column of a table is the label, and which are features."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bnn.data.cells import folded, listed, quoted
from bnn.errors import BnnError

if TYPE_CHECKING:
    from bnn.data.sheet import Sheet

# The first set of which the table has a name decides.
_LABELS = ({"label", "labels", "class", "target"}, {"activity", "category", "species"}, {"y"})
USUAL_LABELS = frozenset().union(*_LABELS)

# These match a name's words, in lower case and joined by spaces.
_UNIT = r"( (in )?(s|ms|us|ns|sec|secs|seconds|utc|unix|local))?"
_TIME = re.compile(rf"((unix|utc|epoch) )?(time|time ?stamp|date|date ?time){_UNIT}")
_PERHAPS_TIME = re.compile(
    rf"(t|ts|ms|sec|secs|seconds|millis|micros|epoch|elapsed){_UNIT}|.*(time|date|elapsed).*"
)
_ID = re.compile(
    r"(.* )?(id|uuid|idx)|id .*|((row|sample) )?index|unnamed \d+|"
    r"(row|subject|person|user|participant|patient|session|trial|recording|group|fold)"
    r"( (no|nr|number))?"
)
_FEWEST_STEPS = 8
_FEWEST_RISES = 100


class Header:
    """Finds columns by name, whatever their case and padding."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._columns: dict[str, list[int]] = {}
        for column, name in enumerate(names):
            self._columns.setdefault(folded(name), []).append(column)

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._columns

    def find(self, name: str) -> int:
        columns = self._columns.get(folded(name), [])
        if len(columns) > 1:
            columns = [column for column in columns if self.names[column] == name.strip()]
            if len(columns) != 1:
                raise BnnError(f"Two of its columns are named {quoted(name)}. Rename one.")
        if not columns:
            raise BnnError(
                f"It has no column {quoted(name)}. Its columns are {listed(self.names)}. "
                "Add that one, or correct the name."
            )
        return columns[0]

    def usual_label(self, taken: Collection[str | None], in_class_folder: bool) -> str | None:
        """Beside an x, or in a recording whose folder names its class, y is an axis."""
        others = {folded(name) for name in taken if name}
        if "x" in self or in_class_folder:
            others.add("y")
        for usual in _LABELS:
            found = [name for name in self.names if folded(name) in usual - others]
            if len(found) > 1:
                raise BnnError(f"The label could be any of {listed(found)}. Name it with --label.")
            if found:
                return found[0]
        return None

    def usual_time(self) -> str | None:
        found = [name for name in self.names if _TIME.fullmatch(_words(name))]
        if len(found) > 1:
            raise BnnError(f"The time could be any of {listed(found)}. Name it with --time.")
        return found[0] if found else None


def sort_columns(sheet: Sheet, taken: Collection[int]) -> dict[int, str | None]:
    """For each column that is not `taken`: why it is no feature, or None if it is one."""
    return {n: _objection(sheet, n) for n in range(len(sheet.names)) if n not in taken}


def _objection(sheet: Sheet, column: int) -> str | None:
    name = sheet.names[column]
    if not sheet.is_numeric(column):
        return "no numbers"
    if not name or _ID.fullmatch(_words(name)):
        return "an index or id"
    if folded(name) in _LABELS[0]:
        return "a label"
    if _TIME.fullmatch(_words(name)):
        return "a time"
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(sheet.numbers_or_nan(column))
        if _PERHAPS_TIME.fullmatch(_words(name)) and (steps > 0).sum() > 4 * (steps < 0).sum():
            return "a time"
        if len(steps) >= _FEWEST_STEPS and (steps > 0).mean() > 0.9:
            # A count may start again with each recording.
            usual = np.median(steps[steps > 0])
            if (np.abs(steps - usual) < usual / 1000).mean() > 0.9:
                return "a count"
        if len(steps) >= _FEWEST_RISES and (steps > 0).all():
            return "a time"
    return None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))
