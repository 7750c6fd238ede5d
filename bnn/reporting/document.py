"""What a report says, apart from how the page draws it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bnn.reporting.charts import Chart
from bnn.reporting.tables import MEANINGS, Basis, Cell, Column, Table

_MOST_SLICES = 8


@dataclass(frozen=True)
class Figure:
    """A headline figure. `source` names the tool, the device or the samples."""

    label: str
    value: Cell
    basis: Basis
    source: str = ""


@dataclass(frozen=True)
class Strip:
    """A whole, divided into named parts."""

    caption: str
    parts: Sequence[tuple[str, float]]

    @property
    def slices(self) -> list[tuple[str, float]]:
        """The shares of the largest parts in their order, and then that of the rest."""
        parts = [part for part in self.parts if part[1] > 0]
        total = sum(size for _, size in parts)
        ranked = sorted(range(len(parts)), key=lambda n: -parts[n][1])
        kept = _MOST_SLICES - (len(parts) > _MOST_SLICES)
        named = [parts[n] for n in sorted(ranked[:kept])]
        if rest := ranked[kept:]:
            named.append((f"{len(rest):,} others", sum(parts[n][1] for n in rest)))
        return [(name, size / total) for name, size in named]


@dataclass(frozen=True)
class Likeness:
    """A sample as one of: a PNG's data URI, lines within a square of 100, or its first values."""

    picture: str = ""
    traces: Sequence[str] = ()
    values: Sequence[tuple[str, float]] = ()


@dataclass(frozen=True)
class WrongSample:
    name: str
    true: str
    predicted: str
    likeness: Likeness


@dataclass(frozen=True)
class Gallery:
    """The page shows `samples`, and `listing` goes only into the files."""

    caption: str
    samples: Sequence[WrongSample]
    listing: Table


Block = str | Table | Chart | Strip | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    figures: Sequence[Figure] = ()


@dataclass(frozen=True)
class Missing:
    """A section that does not apply, and how to get it."""

    title: str
    remedy: str


Part = Section | Missing


@dataclass(frozen=True)
class Page:
    """`tools` gives each tool's version. `problems` are checks that failed."""

    title: str
    kind: str
    parts: Sequence[Part]
    tools: dict[str, str]
    problems: Sequence[str] = ()

    @property
    def sections(self) -> list[Section]:
        return [part for part in self.parts if isinstance(part, Section) and part.blocks]

    @property
    def missing(self) -> list[Missing]:
        return [part for part in self.parts if isinstance(part, Missing)]

    @property
    def figures(self) -> list[Figure]:
        return [each for part in self.parts if isinstance(part, Section) for each in part.figures]

    @property
    def tool_table(self) -> Table:
        columns = (Column("Tool"), Column("Version"))
        return Table("tools", "The tools behind this report.", columns, list(self.tools.items()))

    @property
    def tables(self) -> list[Table]:
        rows = [(n.label, n.value, n.basis, n.source) for n in self.figures]
        columns = [Column(title) for title in ("Figure", "Value", "Basis", "Source")]
        blocks = (block for section in self.sections for block in section.blocks)
        listed = (block.listing if isinstance(block, Gallery) else block for block in blocks)
        return [
            Table("summary", "The headline figures.", columns, rows),
            *(block for block in listed if isinstance(block, Table)),
            self.tool_table,
        ]

    @property
    def meanings(self) -> dict[Basis, str]:
        """Of the marks that are used."""
        tables = self.tables
        used = {column.basis for table in tables for column in table.columns}
        cells = (cell for table in tables for row in table.shown_rows for cell in row)
        used |= {cell for cell in cells if isinstance(cell, Basis)}
        return {basis: meaning for basis, meaning in MEANINGS.items() if basis in used}
