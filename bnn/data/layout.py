"""Where a CSV file's table starts, and how it is written, from its first lines."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from bnn.data.cells import MISSING, folded, looks_numeric, number_in, plain
from bnn.errors import BnnError

MAX_COLUMNS = 20_000

_HEAD_LINES = 120
_LINE_LENGTH = 2**20
# A comma comes last, because it may be a decimal mark.
_SEPARATORS = "\t;|,"
# 1,234 and 1.234 are a fraction to some, and over a thousand to others.
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

_Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The rows follow `skipped` lines. `decimal` is None where the first rows show no sure mark.

    A column without a name has the name "". `fields` counts empty ones after the last, too.
    """

    separator: str
    decimal: str | None
    skipped: int
    names: tuple[str, ...]
    fields: int


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise BnnError("It is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except csv.Error as error:
        raise BnnError("A field is too long, or its quote is never closed. Correct it.") from error


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, _Row]]:
    """Each row, after the number of the line on which it ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def read_layout(path: Path, expected: Collection[str]) -> Layout:
    """`expected` holds folded names that mark a row as the header."""
    with opened(path) as file:
        lines = list(itertools.islice(_bounded_lines(file), _HEAD_LINES))
        separator = max(_SEPARATORS, key=partial(_regularity, lines))
        found = [(line, row) for line, row in records(lines, separator) if _trimmed(row)]
    if not found:
        raise BnnError("It is empty. Save the table again.")
    fields = max(len(row) for _, row in found)
    if fields > MAX_COLUMNS:
        raise BnnError(f"It has more than the limit of {MAX_COLUMNS:,} columns. Use an .npz.")
    rows = [_trimmed(row) for _, row in found]
    start, has_header = _start(rows, expected)
    if has_header:
        # In files that were joined, the rows above a repeated header are no title.
        start = rows.index(rows[start])
        names, skipped = tuple(map(plain, rows[start])), found[start][0]
    else:
        names = tuple(f"column{n + 1}" for n in range(_usual_width(rows[start:])))
        skipped = found[start - 1][0] if start else 0
    return Layout(
        separator, _decimal(rows[start + has_header :], separator), skipped, names, fields
    )


def _bounded_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(_LINE_LENGTH):
        if len(line) == _LINE_LENGTH:
            raise BnnError(f"A line is past the limit of {_LINE_LENGTH:,} characters. Use an .npz.")
        yield line


def _trimmed(row: _Row) -> _Row:
    """Without the empty fields at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def _regularity(lines: list[str], separator: str) -> float:
    """The greatest share of the rows that this separator cuts into one number of fields."""
    try:
        widths = Counter(len(row) for _, row in records(lines, separator) if _trimmed(row))
    except csv.Error:
        return -1
    return max((n / widths.total() for width, n in widths.items() if width > 1), default=0)


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(map(len, rows[len(rows) // 2 :]))
    return max(widths, key=lambda width: (widths[width], width))


def _start(rows: list[_Row], expected: Collection[str]) -> tuple[int, bool]:
    """The row on which the table starts, below any title, and whether that row is a header."""
    width, tail = _usual_width(rows), rows[max(len(rows) // 2, len(rows) - 9) :]
    votes = Counter(n for row in tail for n, cell in enumerate(row) if looks_numeric(cell))
    numeric = [n for n, count in votes.items() if 2 * count >= len(tail)]

    def holds_data(row: _Row) -> bool:
        cells = [row[n].strip() for n in numeric if n < len(row)]
        numbers = sum(looks_numeric(c) or c.lower() in MISSING - {""} for c in cells)
        return 2 * len(row) > width and 2 * numbers > len(numeric)

    def expected_names(index: int) -> int:
        """A label such as "y" comes again further down, and a column's name does not."""
        return sum(
            not any(row[n : n + 1] == [cell] for row in rows[index + 1 :])
            for n, cell in enumerate(rows[index])
            if folded(cell) in expected and not looks_numeric(cell)
        )

    def merit(index: int) -> tuple[bool, int, int]:
        distinct = {cell for cell in rows[index] if cell.strip()}
        return len(rows[index]) >= width, expected_names(index), len(distinct)

    # Export details, such as a sample rate, can look like data, but the header is below them.
    wide = (n for n, row in enumerate(rows) if len(row) >= width and not holds_data(row))
    sure = next((n for n in wide if expected_names(n) and all(map(_is_word, rows[n]))), 0)
    first = next((n for n in range(sure, len(rows)) if holds_data(rows[n])), len(rows))
    if first < len(rows):
        row = rows[first]
        words = (row[n].strip() for n in numeric if n < len(row) and not looks_numeric(row[n]))
        named = first == 0 and any(word.lower() not in MISSING for word in words)
        # Columns may be named by numbers, such as wavelengths.
        if named or _counts_columns(row) or (expected_names(first) and first < len(rows) - 1):
            return first, True
    above = [index for index in range(first) if 2 * merit(index)[2] >= width]
    return (max(above, key=merit), True) if above else (min(first, len(rows) - 1), False)


def _is_word(cell: str) -> bool:
    return not looks_numeric(cell) and cell.strip().lower() not in ("nan", "n/a")


def _counts_columns(row: _Row) -> bool:
    """Whether it is 0, 1, 2 and so on, as pandas heads an array."""
    cells = [cell.strip() for cell in row if looks_numeric(cell)]
    return len(cells) > 2 and cells == [str(n) for n in range(len(cells))]


def _decimal(rows: list[_Row], separator: str) -> str | None:
    cells = {cell.strip() for row in rows for cell in row}
    marked = {
        mark: [cell for cell in cells if mark in cell and not math.isnan(number_in(cell, mark))]
        for mark in ".,"
    }
    points, commas = (sum(not _EITHER_WAY.fullmatch(c) for c in marked[mark]) for mark in ".,")
    if commas > points or (separator == ";" and marked[","] and not points):
        return ","
    return "." if points or (marked["."] and separator != ";") else None


def points_are_decimal(cells: Iterable[object]) -> bool:
    """For one column between semicolons, where 1.234 beside 987 may be over a thousand."""
    pointed, plain_number = [], False
    for cell in cells:
        if isinstance(cell, str) and "." in cell:
            pointed.append(cell.strip().replace("−", "-"))
        else:
            plain_number |= not isinstance(cell, str) or looks_numeric(cell)
    sure = any(not _EITHER_WAY.fullmatch(c) and not math.isnan(number_in(c)) for c in pointed)
    return sure or (bool(pointed) and not plain_number)
