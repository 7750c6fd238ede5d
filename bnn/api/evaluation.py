"""The figures of `evaluate`, from true and predicted labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

MAX_MATRIX_CLASSES = 1024


@dataclass(frozen=True)
class ClassFigures:
    """`count` samples belong to the class, and `predicted` were given it. 0 ÷ 0 counts as 0."""

    label: int
    name: str
    count: int
    predicted: int
    precision: float
    recall: float
    f1: float
    iou: float


@dataclass(frozen=True)
class Mistake:
    """`count` samples of the class `label` were taken for `predicted`."""

    label: int
    predicted: int
    count: int


@dataclass(frozen=True)
class Evaluation:
    """`macro_f1` and `mean_iou` are means over the classes that are in the data or were predicted.

    `confusion[label][predicted]` counts samples, and is None past 1,024 classes. `mistakes` holds
    its filled cells off the diagonal for any number of classes, the commonest first. `clipped`
    gives, for each column or channel that has any, the share of values beyond the input's span.
    The `majority_` figures are those of always answering the commonest class. For a spiking
    network, `activity` is as `Network.activity` gives it.
    """

    accuracy: float
    count: int
    macro_f1: float
    classes: list[ClassFigures]
    confusion: list[list[int]] | None
    mistakes: list[Mistake]
    clipped: dict[str, float]
    mean_iou: float
    majority_accuracy: float
    majority_macro_f1: float
    activity: dict[str, float] = field(default_factory=dict, metadata={"optional": True})


def compare(
    labels: np.ndarray, predicted: np.ndarray, names: Sequence[str], clipped: dict[str, float]
) -> Evaluation:
    size, right = len(names), labels == predicted
    counts, chosen, hits = (
        np.bincount(y, minlength=size) for y in (labels, predicted, labels[right])
    )
    precision, recall = hits / np.maximum(1, chosen), hits / np.maximum(1, counts)
    f1 = 2 * hits / np.maximum(1, counts + chosen)
    iou, commonest = hits / np.maximum(1, counts + chosen - hits), int(counts.max())
    columns = (column.tolist() for column in (counts, chosen, precision, recall, f1, iou))
    cells = labels.astype(np.int64) * size + predicted
    wrong, times = np.unique(cells[~right], return_counts=True)
    confusion = None
    if size <= MAX_MATRIX_CLASSES:
        confusion = np.bincount(cells, minlength=size**2).reshape(size, size).tolist()
    return Evaluation(
        float(right.mean()),
        len(labels),
        float(f1[counts + chosen > 0].mean()),
        [ClassFigures(*row) for row in zip(range(size), names, *columns, strict=True)],
        confusion,
        [
            Mistake(*divmod(int(wrong[n]), size), int(times[n]))
            for n in np.argsort(-times, kind="stable")
        ],
        clipped,
        float(iou[counts + chosen > 0].mean()),
        commonest / len(labels),
        2 * commonest / (commonest + len(labels)) / int(np.count_nonzero(counts)),
    )
