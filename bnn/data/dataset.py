"""Labelled raw samples, and the checks that every reader shares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnn.errors import BnnError

MAX_ARRAY_BYTES = 2 * 2**30
MAX_CLASSES = 2**16
UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Split:
    """Raw samples `x`, one a row, and their class indices `y`.

    From a table, they have the names of their `columns`, and `origins`: where each one lies, so
    that a split can keep neighbours together. Clips have the paths of their recordings as `files`.
    """

    x: np.ndarray
    y: np.ndarray
    origins: np.ndarray | None = None
    columns: tuple[str, ...] = ()
    files: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def labelled(self) -> bool:
        """Only clips for a simulation may lack labels. Then `y` is all `UNLABELLED`."""
        return not (self.y == UNLABELLED).any()

    def take(self, rows: np.ndarray | slice) -> Split:
        origins = None if self.origins is None else self.origins[rows]
        files = None if self.files is None else self.files[rows]
        return Split(self.x[rows], self.y[rows], origins, self.columns, files)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data that does not say what it is for is `undivided`, and lies in `train`.

    `class_names` is empty where the labels are bare numbers. `front_end` is JSON data on how the
    samples were cut from a table, for `Graph.front_end`. Where they are windows, `rows` holds what
    they were cut from, for their `origins`.
    """

    name: str
    train: Split | None
    test: Split | None
    class_names: tuple[str, ...] = ()
    undivided: bool = False
    front_end: dict[str, Any] = field(default_factory=dict)
    rows: np.ndarray | None = None

    @property
    def classes(self) -> int:
        splits = [split for split in (self.train, self.test) if split]
        return len(self.class_names) or max(int(split.y.max()) for split in splits) + 1


def checked_dataset(
    name: str, parts: dict[str, tuple[np.ndarray, np.ndarray]], class_names: Sequence[str] = ()
) -> Dataset:
    """Join `(x, y)` pairs named `train`, `test` or `all`. Labels are numbers, one-hot or text."""
    labels = {part: _flat_labels(y) for part, (_, y) in parts.items()}
    texts = [y.astype(str) for y in labels.values() if y.dtype.kind in "SU"]
    if texts:
        if len(texts) != len(labels):
            raise BnnError("One split has names as labels, and the other numbers. Use one kind.")
        class_names = np.unique(np.concatenate(texts)).tolist()
        labels = {part: np.searchsorted(class_names, y.astype(str)) for part, y in labels.items()}
    splits = {part: _checked_split(x, labels[part]) for part, (x, _) in parts.items()}
    shapes = sorted({split.x.shape[1:] for split in splits.values()})
    if len(shapes) > 1:
        raise BnnError(f"Its splits have samples of {shapes[0]} and {shapes[1]}. Make them alike.")
    if len(set(class_names)) < len(class_names):
        raise BnnError("Two of its classes have the same name. Rename one.")
    if class_names and max(split.y.max() for split in splits.values()) >= len(class_names):
        raise BnnError(f"It has labels beyond its {len(class_names)} class names. Name them all.")
    train = splits.get("train") or splits.get("all")
    return Dataset(name, train, splits.get("test"), tuple(class_names), "all" in splits)


def check_size(what: str, shape: Sequence[int], item_bytes: int) -> None:
    """Refuse an array from its header, before any memory is taken."""
    if math.prod(shape) * item_bytes > MAX_ARRAY_BYTES:
        raise BnnError(
            f"{what} would take more than the limit of {MAX_ARRAY_BYTES >> 30} GB, with the shape "
            f"{tuple(shape)}. Use fewer or smaller samples."
        )


def _flat_labels(y: np.ndarray) -> np.ndarray:
    if y.ndim == 2 and y.shape[1] == 1:
        return y[:, 0]
    if y.ndim == 2 and y.dtype.kind in "biuf" and y.size:
        hot = y == 1
        if (hot.sum(axis=1) == 1).all() and (hot | (y == 0) | (y == -1)).all():
            return hot.argmax(axis=1)
    if y.ndim != 1:
        raise BnnError(f"Its labels have the shape {y.shape}. Give one a sample, or one-hot rows.")
    return y


def _checked_split(x: np.ndarray, y: np.ndarray) -> Split:
    if x.dtype.kind not in "biuf":
        raise BnnError(f"Its samples are {x.dtype}. Save them as real numbers.")
    if x.ndim == 0 or x.size == 0:
        raise BnnError(f"It holds no samples: their shape is {x.shape}. Save one sample a row.")
    if len(x) != len(y):
        raise BnnError(f"It has {len(x)} samples but {len(y)} labels. Save one sample a row.")
    if x.dtype.kind == "f" and not np.isfinite([x.min(), x.max()]).all():
        raise BnnError("Its samples hold NaN or infinity. Remove or fill those values.")
    if y.dtype.kind not in "biuf":
        raise BnnError(f"Its labels are {y.dtype}. Save them as whole numbers or as text.")
    numbers = y.astype(np.float64)
    wrong = y[~((numbers >= 0) & (numbers < MAX_CLASSES) & (numbers == numbers.round()))]
    if wrong.size:
        raise BnnError(
            f"It has the label {wrong[0]}. Number the classes from 0 to at most {MAX_CLASSES - 1}."
        )
    x = x.astype(np.uint8 if x.dtype.kind == "b" else x.dtype.newbyteorder("="), copy=False)
    return Split(x[:, None] if x.ndim == 1 else x, y.astype(np.int64))
