"""A report's tables as CSV and LaTeX, in which names stay text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable

from bnn.build.templating import templates
from bnn.reporting.document import Page
from bnn.reporting.tables import Cell, Matrix, Table, cell_text, legible

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")  # noqa: RUF001
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "#$%&_{}"}
    # After a row's end, LaTeX would read [ and * as options. The others form ligatures.
    | {special: f"{{{special}}}" for special in "[]*"}
    | {special: f"{special}{{}}" for special in "-'"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\texttt{\char18}",
        '"': r"\texttt{\char34}",
        "\n": " ",
    }
)
# A longer table must break across pages, and a wider cell across lines.
_ROWS_A_PAGE = 30
_CHARACTERS_A_LINE = 32


def table_files(page: Page) -> dict[str, str | bytes]:
    tables, environment = page.tables, templates("bnn.reporting")
    tools = "; ".join(f"{name} {version}" for name, version in page.tools.items())
    tools = " ".join(legible(tools).split())
    files: dict[str, str | bytes] = {}
    for table in tables:
        files[f"{table.name}.csv"] = as_csv(table)
        files[f"{table.name}.tex"] = f"% Made with {tools}.\n{as_latex(table)}"
    captions = [(table.name, latex_text(table.full_caption)) for table in tables]
    document = environment.get_template("all.tex.j2")
    files["all.tex"] = document.render(title=latex_text(page.title), tables=captions)
    return files


def as_csv(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    for row in ([column.heading for column in table.columns], *table.rows):
        writer.writerow([_no_formula(cell) if isinstance(cell, str) else cell for cell in row])
    # Without the byte order mark, Excel garbles all that is not ASCII.
    return text.getvalue().encode("utf-8-sig")


def as_latex(table: Table) -> str:
    long = len(table.shown_rows) > _ROWS_A_PAGE
    return (
        templates("bnn.reporting")
        .get_template("table.tex.j2")
        .render(
            environment="longtable" if long else "tabular",
            caption=latex_text(table.full_caption),
            alignments="".join(_alignment(table, n) for n in range(len(table.columns))),
            head=_head(table),
            turned=isinstance(table, Matrix),
            rows=map(_latex_row, table.shown_rows),
        )
    )


def latex_text(cell: Cell) -> str:
    text = cell_text(cell)
    return text.translate(_LATEX) if isinstance(cell, str) else text.replace("%", r"\%")


def _no_formula(text: str) -> str:
    """A spreadsheet takes what follows an apostrophe as text."""
    text = legible(text)
    return f"'{text}" if _FORMULA.match(text) else text


def _latex_row(cells: Iterable[Cell]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


def _head(table: Table) -> list[str]:
    if isinstance(table, Matrix):
        corner, *names = (latex_text(column.heading) for column in table.columns)
        return [" & ".join([corner, *(rf"\rotatebox{{90}}{{{name}}}" for name in names)]) + r" \\"]
    bases = [column.basis and f"({column.basis})" for column in table.columns]
    titles = _latex_row(column.title for column in table.columns)
    return [titles, _latex_row(bases)] if any(bases) else [titles]


def _alignment(table: Table, column: int) -> str:
    if table.is_numeric(column):
        return "r"
    widest = max((len(cell_text(row[column])) for row in table.shown_rows), default=0)
    return "p{5cm}" if widest > _CHARACTERS_A_LINE else "l"
