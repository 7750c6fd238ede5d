"""How a table's rows become samples."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.errors import BnnError

SPLITS = ("random", "file", "time", "group")
MAX_DECIMATION = 2**16


@dataclass(frozen=True)
class TableSettings:
    """What is left out follows from the table. See docs/data.md.

    `label`, `group` and `time` name a column each. `columns` names the features, in order, and
    `ignore` the columns that are none. A sample is `window` rows, and one starts every `hop` rows.

    Before that, each value is rounded to a multiple of `step`, as a sensor's converter would, and
    every `decimate` rows are averaged into one.
    """

    label: str | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    window: int | None = None
    hop: int | None = None
    split: str | None = None
    group: str | None = None
    time: str | None = None
    decimate: int = 1
    step: float | None = None

    def __post_init__(self) -> None:
        for key in ("columns", "ignore"):
            names = getattr(self, key)
            if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
                raise BnnError(f"A table's {key} must be a list of column names, not {names!r}.")
            object.__setattr__(self, key, tuple(names))
        for key in ("label", "group", "time"):
            if not isinstance(name := getattr(self, key), str | None):
                raise BnnError(f"A table's {key} must be a column's name, not {name!r}.")
        for key in ("window", "hop"):
            rows = getattr(self, key)
            if rows is not None and (type(rows) is not int or not 1 <= rows < 2**31):
                raise BnnError(f"A table's {key} must be a number of rows from 1, not {rows!r}.")
        if self.hop and not self.window:
            raise BnnError("A hop is the step between windows. Give --window too.")
        if type(self.decimate) is not int or not 1 <= self.decimate <= MAX_DECIMATION:
            raise BnnError(
                f"A decimation must be a number of rows from 1 to {MAX_DECIMATION:,}, not "
                f"{self.decimate!r}."
            )
        if self.decimate > 1 and not self.window:
            raise BnnError("Decimation averages the rows of windows. Give --window too.")
        if self.step is not None:
            number = isinstance(self.step, int | float) and not isinstance(self.step, bool)
            if not number or not 1e-30 < self.step < 1e30:
                raise BnnError(f"A step must be a number above 0, like 1/2048, not {self.step!r}.")
            object.__setattr__(self, "step", float(self.step))
        if self.split not in (None, *SPLITS):
            raise BnnError(f"There is no split by {self.split!r}. Use {', '.join(SPLITS)}.")
        if self.split == "group" and self.group is None:
            raise BnnError("A split by group needs the groups' column. Name it with --group.")

    @property
    def span(self) -> int:
        """The file's rows that go into one sample."""
        return (self.window or 1) * self.decimate

    @property
    def stride(self) -> int:
        """The file's rows from one sample to the next."""
        return (self.hop or self.window or 1) * self.decimate
