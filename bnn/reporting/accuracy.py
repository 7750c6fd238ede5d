"""The sections on what a network gets right and wrong."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from bnn.data import Split
from bnn.detection.scoring import DetectionEvaluation
from bnn.network import Graph
from bnn.reporting.document import Block, Figure, Gallery, Section, WrongSample
from bnn.reporting.likeness import drawing_note, likeness
from bnn.reporting.tables import Basis, Cell, Column, Matrix, Share, Table
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.evaluation import Evaluation

_MATRIX_CLASSES = 24
_LISTED_CLASSES = 50
_LISTED_MISTAKES = 10
_SHOWN_SAMPLES = 36


def confusion_section(result: Evaluation, data: str, unit: str) -> Section:
    source = f"{plural(result.count, f'held-out {unit}')} of {data}"
    blocks: list[Block] = [_matrix(result), _classes(result)]
    if result.mistakes:
        names = [figures.name for figures in result.classes]
        rows = [(names[n.label], names[n.predicted], n.count) for n in result.mistakes]
        columns = (Column("Class"), Column("Taken for"), Column("Count", Basis.MEASURED, bar=True))
        caption = "Mistakes, the commonest first."
        blocks.append(Table("mistakes", caption, columns, rows, _LISTED_MISTAKES))
    figures = [
        Figure("Accuracy", Share(result.accuracy), Basis.MEASURED, source),
        Figure("Macro F1", Share(result.macro_f1), Basis.MEASURED),
    ]
    return Section("Confusion matrix", blocks, figures)


def precision_section(result: DetectionEvaluation, data: str) -> Section:
    source = f"{plural(result.count, 'labelled frame')} of {data}"
    columns = (
        Column("Class"),
        Column("Boxes", Basis.COUNTED),
        *(Column(title, Basis.MEASURED, bar=True) for title in ("AP", "AP at IoU 0.5")),
    )
    rows = [(n.name, n.count, Share(n.ap), Share(n.ap_50)) for n in result.classes]
    return Section(
        "Detection",
        [Table("classes", "Each class's average precision, as COCO defines it.", columns, rows)],
        [
            Figure("mAP", Share(result.map), Basis.MEASURED, source),
            Figure("mAP at IoU 0.5", Share(result.map_50), Basis.MEASURED),
        ],
    )


def wrong_section(graph: Graph, split: Split, predicted: np.ndarray) -> Section:
    wrong = np.flatnonzero(split.y != predicted)
    if not wrong.size:
        return Section("Wrong samples", ["Every sample was classed rightly."])

    def named(row: int) -> tuple[str, str, str]:
        name = f"#{row}" if split.files is None else _file_and_folder(str(split.files[row]))
        return name, graph.class_name(split.y[row]), graph.class_name(predicted[row])

    shown = wrong[_of_each_mistake(split.y[wrong] * graph.classes + predicted[wrong])].tolist()
    samples = [WrongSample(*named(n), likeness(graph, split.x[n], split.columns)) for n in shown]
    listing = Table(
        "wrong",
        "Every wrong sample. A number is its place among the held-out samples, from 0.",
        (Column("Sample"), Column("Class"), Column("Taken for", Basis.MEASURED)),
        [named(row) for row in wrong.tolist()],
    )
    caption = f"{len(shown):,} of {len(wrong):,}, from the commonest mistakes on. "
    return Section("Wrong samples", [Gallery(caption + drawing_note(graph), samples, listing)])


def _of_each_mistake(mistakes: np.ndarray) -> np.ndarray:
    """Places of one sample of each mistake, the commonest first; then of a second, and so on."""
    order = np.argsort(mistakes, kind="stable")
    _, firsts, counts = np.unique(mistakes[order], return_index=True, return_counts=True)
    turns = np.arange(len(order)) - np.repeat(firsts, counts)
    return order[np.lexsort((-np.repeat(counts, counts), turns))[:_SHOWN_SAMPLES]]


def _file_and_folder(path: str) -> str:
    """A page is passed around, and need not say where its maker keeps things."""
    return "/".join(path.replace("\\", "/").split("/")[-2:])


def _matrix(result: Evaluation) -> Matrix:
    seen = {n.label: n for n in result.classes if n.count or n.predicted}
    counts = Counter({(n.label, n.predicted): n.count for n in result.mistakes})
    counts.update({(label, label): round(n.recall * n.count) for label, n in seen.items()})
    confused = (label for n in result.mistakes for label in (n.label, n.predicted))
    labels = sorted(list(dict.fromkeys([*confused, *seen]))[:_MATRIX_CLASSES])
    caption = "Measured counts: a row for each true class, and a column for each predicted one."
    if len(labels) < len(seen):
        caption += (
            f" Of {len(seen):,} classes, these {len(labels)} have the commonest mistakes; "
            "mistakes.csv has all."
        )
    columns = [Column("Class"), *(Column(seen[n].name, Basis.MEASURED) for n in labels)]
    rows: list[list[Cell]] = [[seen[row].name, *(counts[row, n] for n in labels)] for row in labels]
    return Matrix("confusion", caption, columns, rows)


def _classes(result: Evaluation) -> Table:
    seen, caption = [n for n in result.classes if n.count or n.predicted], "Each class's figures"
    if len(seen) > _LISTED_CLASSES:
        seen, caption = (
            sorted(seen, key=lambda n: (n.f1, -n.count)),
            f"{caption}, the weakest first",
        )
    columns = (
        Column("Class"),
        Column("Count", Basis.COUNTED),
        *(Column(n, Basis.MEASURED, bar=n == "F1") for n in ("Precision", "Recall", "F1", "IoU")),
    )
    rows: list[list[Cell]] = [
        [n.name, n.count, *map(Share, (n.precision, n.recall, n.f1, n.iou))] for n in seen
    ]
    return Table("classes", f"{caption}.", columns, rows, _LISTED_CLASSES)
