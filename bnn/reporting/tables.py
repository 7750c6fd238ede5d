"""Tables as plain data, from which the page, the CSV and the LaTeX are all made."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

MOST_CHARACTERS = 300
MOST_ROWS = 200


class Basis(StrEnum):
    """How a figure was obtained."""

    COUNTED = "counted"
    RECORDED = "recorded"
    MEASURED = "measured"
    ESTIMATED = "estimated"
    SIMULATED = "simulated"
    SYNTHESISED = "synthesised"
    ROUTED = "routed"


MEANINGS = {
    Basis.COUNTED: "Read off the network, the design's plan or the device's data sheet.",
    Basis.RECORDED: "Stored in the network's file when it was made, and not checked here.",
    Basis.MEASURED: "From running the integer network on the CPU.",
    Basis.ESTIMATED: "From bnn-kit's models of logic and timing. No tool has confirmed it.",
    Basis.SIMULATED: "From running the design in a simulator.",
    Basis.SYNTHESISED: "Counted in the netlist that Yosys made.",
    Basis.ROUTED: "From nextpnr, after placing and routing. Not measured on a board.",
}


class Share(float):
    """From 0 to 1 in CSV, and a percentage elsewhere."""


Cell = str | float | None


@dataclass(frozen=True)
class Column:
    """With `bar`, the page draws each share, or each number against the column's greatest."""

    title: str
    basis: Basis | None = None
    bar: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.basis})" if self.basis else self.title


@dataclass(frozen=True)
class Table:
    """`name` is its files'. CSV has all `rows`, and the page and LaTeX the first `most`.

    The page stresses the rows whose numbers are `marked`, and hides a `folded` table until it is
    asked for.
    """

    name: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    most: int = MOST_ROWS
    marked: Collection[int] = ()
    folded: bool = False

    @property
    def shown_rows(self) -> Sequence[Sequence[Cell]]:
        return self.rows[: self.most]

    @property
    def full_caption(self) -> str:
        cut = f" The first {self.most:,} of {len(self.rows):,} rows; {self.name}.csv has all."
        return self.caption + cut * (len(self.rows) > self.most)

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | float) for row in self.shown_rows)

    def greatest(self, column: int) -> float:
        """What a full bar stands for."""
        cells = [cell for row in self.rows if isinstance(cell := row[column], int | float)]
        return 1 if any(isinstance(cell, Share) for cell in cells) else max(cells, default=0) or 1


class Matrix(Table):
    """Counts, with a class's name before each row. The page shades them."""


def cell_text(cell: Cell) -> str:
    if isinstance(cell, Share):
        return f"{cell:.2%}"
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:,.2f}".rstrip("0").rstrip(".") if 10 <= abs(cell) < 1e15 else f"{cell:.4g}"
    return legible(cell or "")


def legible(text: str) -> str:
    """Of bounded length, with escapes for what would not show or would reorder its neighbours."""
    text = text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
