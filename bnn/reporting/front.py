"""The sections on a sweep: its Pareto front, and what became of every other point."""

from __future__ import annotations

from collections.abc import Sequence

from bnn.reporting import charts
from bnn.reporting.charts import Axis, Chart, Series
from bnn.reporting.document import Block, Figure, Missing, Part, Section
from bnn.reporting.tables import Basis, Cell, Column, Share, Table, cell_text
from bnn.sweep.record import FIGURES, Point, Sweep

_MOST_POINTS = 1000
_MOST_LABELS = 24
_SHARES = ("validation_accuracy", "accuracy")
_TITLES = {
    "validation_accuracy": "Validation accuracy",
    "accuracy": "Test accuracy",
    "latency_cycles": "Latency, cycles",
    "luts": "LUTs",
    "ffs": "Flip-flops",
    "brams": "Block RAMs",
    "dsps": "DSPs",
    "fmax_mhz": "Fmax, MHz",
    "samples_per_second": "Samples a second",
}
_ORDER = ("done", "failed", "error", "waiting", "pruned")

Numbered = Sequence[tuple[int, Point]]


def sweep_parts(sweep: Sweep) -> list[Part]:
    ranked = sorted(sweep.points, key=lambda n: (not n.pareto, _ORDER.index(n.status), n.luts or 0))
    points = list(enumerate(ranked, 1))
    front = [(number, point) for number, point in points if point.pareto]
    beaten, failed, waiting, pruned = (
        [(number, point) for number, point in points[len(front) :] if point.status in statuses]
        for statuses in (("done",), ("failed", "error"), ("waiting",), ("pruned",))
    )
    counts = {"Points": points, "On the front": front, "Failed": failed, "Pruned": pruned}
    figures = [Figure(label, len(each), Basis.COUNTED) for label, each in counts.items()]
    parts: list[Part] = [Section("Counts", [], figures), _front(sweep, front, beaten, failed)]
    for name, title, caption, group in (
        ("failed", "Failed points", "What failed. A resumed sweep tries each error again.", failed),
        ("waiting", "Unfinished points", "What a resumed sweep has yet to finish.", waiting),
        ("beaten", "Beaten points", "Finished, but no better than a point of the front.", beaten),
        ("pruned", "Pruned points", "What the cost model ruled out before synthesis.", pruned),
    ):
        parts.append(Section(title, [_table(sweep, name, caption, group)] if group else []))
    remedy = "Report one of the networks in the sweep's folder, or a build of it."
    return [*parts, Missing("Layers, curves, confusion, memory and load", remedy)]


def _front(sweep: Sweep, front: Numbered, beaten: Numbered, failed: Numbered) -> Section:
    if not front:
        return Section("Pareto front", [f"No point was finished on {sweep.device}."])
    pairs: list[tuple[str, str]] = [("luts", sweep.throughput)]
    if any(point.validation_accuracy is not None for _, point in front):
        pairs += [(x, "validation_accuracy") for x in pairs[0]]
    goals = "validation accuracy, " * (len(pairs) > 1) + "throughput and LUTs"
    data = f", trained on {sweep.data}" if sweep.data and len(pairs) > 1 else ""
    blocks: list[Block] = [f"For {sweep.device}{data}. No other point beats these in {goals}."]
    groups = {"on the front": front, "beaten": beaten, "failed": failed}
    blocks += [chart for x, y in pairs if (chart := _chart(sweep, x, y, groups))]
    blocks.append(_table(sweep, "front", "The front, the smallest design first.", front))
    commands = [(number, point.command) for number, point in front if point.command]
    if commands:
        caption, columns = "To build a point, run this in the sweep's folder.", ("#", "Command")
        blocks.append(Table("commands", caption, [*map(Column, columns)], commands))
    return Section("Pareto front", blocks)


def _chart(sweep: Sweep, x: str, y: str, groups: dict[str, Numbered]) -> Chart | None:
    series, drawn = [], []
    for (name, group), colour in zip(groups.items(), (0, 7, 5), strict=True):
        placed = [(n, point) for n, point in group if {x, y} <= point.basis.keys()][:_MOST_POINTS]
        marks = [_mark(n, point, x, y, len(placed) <= _MOST_LABELS) for n, point in placed]
        series += [Series(name, marks, "rings" if colour else "dots", colour)] if marks else []
        drawn += [point for _, point in placed]
    if not drawn:
        return None
    across, up = (_axis(sweep, figure, drawn) for figure in (x, y))
    description = f"{up.title} against {across.title}. The tables below list the points."
    return Chart(description, across, up, series)


def _mark(number: int, point: Point, x: str, y: str, labelled: bool) -> charts.Point:
    place = getattr(point, x), getattr(point, y)
    title = f"{number}: {cell_text(point.network)}, {cell_text(point.design)}"
    return charts.Point(*place, title, str(number) if labelled else "")


def _axis(sweep: Sweep, figure: str, points: Sequence[Point]) -> Axis:
    title = f"{_title(sweep, figure)} ({' or '.join(_bases(figure, points))})"
    values, share = [getattr(point, figure) for point in points], figure in _SHARES
    return Axis(title, values, share, whole=not share, may_be_logarithmic=not share)


def _table(sweep: Sweep, name: str, caption: str, group: Numbered) -> Table:
    points = [point for _, point in group]
    columns: list[tuple[Column, Sequence[Cell]]] = [
        (Column("#"), [number for number, _ in group]),
        (Column("Network"), [point.network for point in points]),
        (Column("Design"), [point.design for point in points]),
    ]
    if name == "failed":
        columns.append((Column("Status"), [point.status for point in points]))
    if any(point.cause for point in points):
        columns.append((Column("Cause"), [point.cause for point in points]))
    for figure in FIGURES:
        title, bases = _title(sweep, figure), _bases(figure, points)
        values = [getattr(point, figure) for point in points]
        cells = [Share(n) if figure in _SHARES and n is not None else n for n in values]
        if len(bases) == 1:
            columns.append((Column(title, bases[0]), cells))
        elif bases:
            each = [Basis(n.basis[figure]) if figure in n.basis else None for n in points]
            columns += [(Column(title), cells), (Column(f"{title}: basis"), each)]
    heads, cells_by_column = zip(*columns, strict=True)
    return Table(name, caption, heads, list(zip(*cells_by_column, strict=True)), _MOST_POINTS)


def _bases(figure: str, points: Sequence[Point]) -> list[Basis]:
    return sorted({Basis(point.basis[figure]) for point in points if figure in point.basis})


def _title(sweep: Sweep, figure: str) -> str:
    if figure == "cycles_per_sample":
        return "Cycles a frame" if sweep.spiking else "Cycles a sample"
    return _TITLES[figure]
