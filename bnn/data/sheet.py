"""The cells of one CSV file, column by column."""

from __future__ import annotations

import io
import itertools
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import NoReturn, TextIO

import numpy as np
import pandas as pd

from bnn.data.cells import MISSING, folded, label_in, looks_numeric, number_in, quoted
from bnn.data.layout import Layout, opened, points_are_decimal, records
from bnn.errors import BnnError

_SAMPLED_CELLS = 1000
_TOTALS = ("total", "totals", "grand total", "sum")
_FEWEST_SUMMED = 8
# Training and the hashes of samples use 32-bit floats.
_LARGEST = float(np.finfo(np.float32).max)


class _WithoutNul(io.StringIO):
    """Loggers that lose power leave NULs, at which pandas would cut a number short."""

    def __init__(self, file: TextIO) -> None:
        super().__init__()
        self._file = file

    def read(self, size: int | None = -1) -> str:
        return self._file.read(-1 if size is None else size).replace("\0", " ")


class Sheet:
    """Empty rows are left out. Columns go by their index, and `texts` are never read as numbers."""

    def __init__(self, path: Path, layout: Layout, texts: Collection[int] = ()) -> None:
        self._path, self._layout = path, layout
        self.names = layout.names
        cells = self._parse(texts)
        filled = cells.notna().to_numpy()
        if filled[:, len(self.names) :].any():
            self._refuse_shape()
        kept = filled[:, 1:].any(axis=1)
        lone = np.flatnonzero(filled[:, 0] & ~kept)
        kept[lone] = [bool(str(cell).strip()) for cell in cells[0].iloc[lone]]
        # Which of the file's records each row is.
        self._records = np.flatnonzero(kept)
        if not len(self):
            raise BnnError("It has no rows below its header. Save the table again.")
        self._cells = cells if len(self) == len(cells) else cells.iloc[self._records]

    def __len__(self) -> int:
        return len(self._records)

    def is_numeric(self, column: int) -> bool:
        """Whether it is meant to hold numbers, although some cells may not."""
        cells = self._cells[column].dropna()
        if cells.dtype.kind in "biuf":
            return len(cells) > 0
        texts = [str(cell).strip() for cell in cells.iloc[:: len(cells) // _SAMPLED_CELLS + 1]]
        numeric = [looks_numeric(text) for text in texts if text.lower() not in MISSING]
        return 4 * sum(numeric) >= len(numeric) and len(texts) > 0

    def numbers_or_nan(self, column: int) -> np.ndarray:
        cells = self._cells[column]
        if cells.dtype.kind in "biuf":
            return cells.to_numpy(np.float64)
        codes, distinct = pd.factorize(cells)
        mark = self._mark(column)
        numbers = [number_in(c, mark) if isinstance(c, str) else _float(c) for c in distinct]
        return np.array([*numbers, np.nan])[codes]

    def numbers(self, column: int) -> np.ndarray:
        numbers = self.numbers_or_nan(column)
        sound = np.abs(numbers) <= _LARGEST
        if not sound.all():
            mark = "comma" if self._mark(column) == "," else "point"
            remedy = (
                f"Write a finite number, with a decimal {mark} and no thousands marks; or remove "
                "the row, or train with --ignore"
            )
            self._refuse_cell(int(sound.argmin()), column, "a number", remedy)
        return numbers

    def labels(self, column: int, what: str) -> tuple[np.ndarray, list[str]]:
        """For each row an index into the names. A name may come more than once."""
        codes, distinct = pd.factorize(self._cells[column])
        mark = self._mark(column)
        names = [label_in(cell, mark) for cell in distinct]
        missing = np.array([not name for name in names] + [True])[codes]
        if missing.any():
            self._refuse_cell(int(missing.argmax()), column, what, "Fill it in, or remove the row")
        return codes, names

    def times(self, column: int) -> np.ndarray:
        """Numbers as they are; dates and times of day in seconds."""
        cells = self._cells[column]
        first = str(cells.iloc[0]).strip()
        if not np.isnan(number_in(first, self._mark(column))) or cells.dtype.kind in "biuf":
            return self.numbers(column)
        texts = cells.astype(str).str.strip().str.replace(",", ".")
        if ":" in first[:3]:
            texts = "1970-01-01 " + texts
        moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        if np.isnan(seconds).any():
            remedy = "Write times as numbers, or like 2024-01-31 14:05:00"
            self._refuse_cell(int(np.isnan(seconds).argmax()), column, "a time", remedy)
        return seconds

    def refuse_totals(self, values: np.ndarray) -> None:
        """With numbers as labels, a spreadsheet's last row would pass for a class of its own."""
        first = self._cells[0]
        named = folded(str(first.iloc[-1])) in _TOTALS and (first == first.iloc[-1]).sum() == 1
        telling = len(values) > _FEWEST_SUMMED and np.count_nonzero(values[-1]) > 1
        if named or (telling and np.allclose(values[:-1].sum(axis=0), values[-1], 1e-4, 0)):
            line, _ = self._record(int(self._records[-1]))
            raise BnnError(f"Line {line} holds totals, not a sample. Remove it.")

    @property
    def _decimal(self) -> str:
        return self._layout.decimal or ("," if self._layout.separator == ";" else ".")

    def _mark(self, column: int) -> str:
        """Where the first rows leave the decimal mark open, the whole column decides."""
        unsettled = self._layout.decimal is None and self._layout.separator == ";"
        if unsettled and points_are_decimal(self._cells[column].dropna().unique()):
            return "."
        return self._decimal

    def _parse(self, texts: Collection[int]) -> pd.DataFrame:
        layout = self._layout
        # pandas warns of columns that mix text and numbers, which are dealt with above.
        with opened(self._path) as file, warnings.catch_warnings(action="ignore"):
            for _ in range(layout.skipped):
                file.readline()
            try:
                return pd.read_csv(
                    _WithoutNul(file),
                    sep=layout.separator,
                    decimal=self._decimal,
                    header=None,
                    # The spare column shows rows that are too long.
                    names=range(layout.fields + 1),
                    index_col=False,
                    dtype=dict.fromkeys(texts, object),
                    na_values=[""],
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    float_precision="round_trip",
                )
            except (pd.errors.ParserError, OverflowError):
                self._refuse_shape()

    def _record(self, index: int) -> tuple[int, list[str]]:
        with opened(self._path) as file:
            rows = records(
                itertools.islice(file, self._layout.skipped, None), self._layout.separator
            )
            line, row = next(itertools.islice(rows, index, None), (index + 1, []))
        return self._layout.skipped + line, row

    def _refuse_cell(self, row: int, column: int, what: str, remedy: str) -> NoReturn:
        line, cells = self._record(int(self._records[row]))
        cell = "".join(cells[column : column + 1]).strip()
        raise BnnError(
            f"Line {line}, column {quoted(self.names[column])} "
            f"{f'holds {quoted(cell)}' if cell else 'is empty'}, where {what} is needed. {remedy}."
        )

    def _refuse_shape(self) -> NoReturn:
        with opened(self._path) as file:
            for line, row in records(file, self._layout.separator):
                if line > self._layout.skipped and "".join(row[len(self.names) :]).strip():
                    raise BnnError(
                        f"Line {line} has {len(row)} fields, but the table has {len(self.names)} "
                        "columns. Name every column, and quote text and decimal commas that hold "
                        "the separator."
                    )
        raise BnnError("A quote is never closed, or a row or number is far too long. Correct it.")


def _float(cell: float) -> float:
    """pandas keeps whole numbers of any length."""
    return float(cell) if abs(cell) <= _LARGEST else np.inf
