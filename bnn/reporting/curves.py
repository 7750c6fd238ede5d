"""The section on training, from a network's notes. They may hold anything."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bnn.reporting.charts import Axis, Chart, Point, Series
from bnn.reporting.document import Block, Figure, Missing, Part, Section
from bnn.reporting.tables import MOST_ROWS, Basis, Cell, Column, Share, Table, cell_text
from bnn.train.history import NOTES_KEY, History

_LOSS = "loss"
_CURVES = {
    _LOSS: "Training loss",
    "validation_accuracy": "Validation accuracy",
    "validation_map": "Validation mAP",
    "validation_map_50": "Validation mAP at IoU 0.5",
}
_RESULTS = {"accuracy": "Accuracy", "map": "mAP"}
_MOST_STEPS = 8
_LARGEST = 1e15


def recorded_figures(notes: Mapping[str, Any]) -> Section:
    figures = [
        Figure(label, Share(notes[key]), Basis.RECORDED, "held out in training")
        for key, label in _RESULTS.items()
        if _is_within(notes.get(key), 1)
    ]
    return Section("Recorded", [], figures)


def curves_section(notes: Mapping[str, Any]) -> Part:
    history = _sound_entries(notes.get(NOTES_KEY))
    keys = [key for key in _CURVES if any(_figure(entry, key) is not None for entry in history)]
    if not keys:
        remedy = "The network holds no history. `bnn train` and `bnn distill` record one."
        return Missing("Training curves", remedy)
    blocks: list[Block] = [_chart(history, key) for key in keys]
    if keys == [_LOSS]:
        blocks.append("For a curve of validation accuracy, train with --validation 0.1.")
    columns = [Column("Epoch"), Column("Step"), *(Column(_CURVES[n], Basis.RECORDED) for n in keys)]
    rows: list[list[Cell]] = [
        [entry["epoch"], entry["step"], *(_figure(entry, key) for key in keys)] for entry in history
    ]
    caption = "The model as it stood after each epoch, before it was lowered to integers."
    table = Table("history", caption, columns, rows, folded=True)
    return Section("Training curves", [*blocks, table])


def _sound_entries(history: Any) -> History:
    entries = [
        entry
        for entry in (history if isinstance(history, list) else [])
        if isinstance(entry, dict)
        and _is_within(entry.get("epoch"), _LARGEST)
        and isinstance(entry.get("step"), str)
    ]
    steps = list(dict.fromkeys(entry["step"] for entry in entries))[:_MOST_STEPS]
    entries = [entry for entry in entries if entry["step"] in steps]
    return entries[:: len(entries) // MOST_ROWS + 1]


def _figure(entry: Mapping[str, Any], key: str) -> float | None:
    if not _is_within(entry.get(key), _LARGEST if key == _LOSS else 1):
        return None
    return float(entry[key]) if key == _LOSS else Share(entry[key])


def _is_within(value: Any, most: float) -> bool:
    return type(value) in (int, float) and 0 <= value <= most


def _chart(history: History, key: str) -> Chart:
    steps: dict[str, list[Point]] = {}
    for entry in history:
        if (value := _figure(entry, key)) is not None:
            title = f"Epoch {cell_text(entry['epoch'])}: {cell_text(value)}"
            steps.setdefault(entry["step"], []).append(Point(entry["epoch"], value, title))
    points = [point for step in steps.values() for point in step]
    return Chart(
        f"{_CURVES[key]} by epoch. {points[0].title}. {points[-1].title}.",
        Axis("Epoch", [point.x for point in points], whole=True),
        Axis(f"{_CURVES[key]} (recorded)", [point.y for point in points], share=key != _LOSS),
        [Series(step, each, "line", n) for n, (step, each) in enumerate(steps.items())],
    )
