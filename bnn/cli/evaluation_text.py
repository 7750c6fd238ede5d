"""The text of `bnn eval`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bnn.cli.common import printable, shortened, table
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.evaluation import ClassFigures, Evaluation

_MOST_LISTED = 50
_WEAKEST = 20
# Up to this many classes, the matrix is taken in at a glance.
_FEW_CLASSES = 12
_MISTAKES = 10
_NAMES_WIDTH = 80


def evaluation_lines(result: Evaluation) -> Iterator[str]:
    yield f"Accuracy: {result.accuracy:.2%} on {plural(result.count, 'held-out sample')}"
    yield f"Macro F1: {result.macro_f1:.2%}"
    yield f"Mean IoU: {result.mean_iou:.2%}"
    yield (
        f"Always answering the commonest class: {result.majority_accuracy:.2%}, with a macro F1 "
        f"of {result.majority_macro_f1:.2%}"
    )
    yield from clipping_lines(result.clipped)
    if result.activity:
        shares = ((name, f"{share:8.1%}") for name, share in result.activity.items())
        yield from ["", *table(("Layer", "Activity"), shares)]
    seen = [figures for figures in result.classes if figures.count or figures.predicted]
    if untested := [figures.name for figures in result.classes if not figures.count]:
        yield f"Classes without a sample here: {shortened(untested)}"
    yield ""
    if len(seen) > _MOST_LISTED:
        tested = (figures for figures in seen if figures.count)
        yield f"The weakest of {len(seen):,} classes; --json gives all."
        yield from _figures(sorted(tested, key=lambda f: (f.f1, -f.count))[:_WEAKEST])
    else:
        yield from _figures(seen)
        yield from ["", "Confusion: a row for each true class, a column for each predicted one."]
        yield from _matrix(result, seen)
    if len(seen) > _FEW_CLASSES and result.mistakes:
        names = [figures.name for figures in result.classes]
        rows = ((names[m.label], names[m.predicted], m.count) for m in result.mistakes[:_MISTAKES])
        yield from ["", "The commonest mistakes:", *table(("Class", "Taken for", "Count"), rows)]


def clipping_lines(clipped: dict[str, float]) -> list[str]:
    worst = sorted(clipped, key=lambda name: -clipped[name])
    shares = [f"{name} {100 * clipped[name]:.3g}%" for name in worst]
    return [f"Clipped, as beyond the input's span: {shortened(shares)}"] if shares else []


def _figures(classes: list[ClassFigures]) -> list[str]:
    rows = (
        (
            f.label,
            f.name,
            f"{f.precision:9.1%}",
            *(f"{n:6.1%}" for n in (f.recall, f.f1, f.iou)),
            f.count,
        )
        for f in classes
    )
    return table(("#", "Class", "Precision", "Recall", "    F1", "   IoU", "Count"), rows)


def _matrix(result: Evaluation, seen: list[ClassFigures]) -> Iterator[str]:
    """Classes go by their numbers where their names would make the columns too wide."""
    counts = {(m.label, m.predicted): m.count for m in result.mistakes}
    for figures in seen:
        counts[figures.label, figures.label] = round(figures.recall * figures.count)
    heads = {figures.label: printable(figures.name) for figures in seen}
    named = sum(len(name) + 1 for name in heads.values()) <= _NAMES_WIDTH
    heads = heads if named else {label: str(label) for label in heads}
    rows = [["" if named else "#", *heads.values()]]
    rows += [[heads[row], *(str(counts.get((row, n)) or ".") for n in heads)] for row in heads]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if len(seen) <= _FEW_CLASSES else " "
    return (gap.join(map(str.rjust, row, widths)) for row in rows)
