"""Whether a float model and a data set belong together."""

from __future__ import annotations

import numpy as np

from bnn.data import Dataset, Split
from bnn.errors import BnnError
from bnn.teaching.teacher import Teacher
from bnn.train.job import answers


def some_of_each(split: Split, count: int | None, rng: np.random.Generator) -> Split:
    """About as many of each class."""
    if count is None or count >= len(split):
        return split
    order = rng.permutation(len(split))
    by_class = order[np.argsort(split.y[order], kind="stable")]
    turns = np.arange(len(split)) - np.searchsorted(split.y[by_class], split.y[by_class])
    return split.take(np.sort(by_class[np.argsort(turns, kind="stable")[:count]]))


def agreed_names(teacher: Teacher, data: Dataset | None, given: tuple[str, ...]) -> tuple[str, ...]:
    noun = teacher.model.noun
    if teacher.output_shape:
        raise BnnError(f"The {noun} labels each pixel. Give a folder of images and masks as data.")
    names = given or (data.class_names if data else ())
    if data and given and data.class_names not in ((), given):
        raise BnnError(f"The data names its classes, in the {noun}'s order. Leave out --classes.")
    if len(set(names)) < len(names):
        raise BnnError("Two of the class names are the same. Rename one.")
    if (names and len(names) != teacher.classes) or (data and data.classes > teacher.classes):
        raise BnnError(
            f"The {noun} has {teacher.classes} classes, and the data or --classes "
            f"{len(names) or (data.classes if data else 0)}. Use the {noun}'s own."
        )
    return names or tuple(map(str, range(teacher.classes)))


def check_sense(teacher: Teacher, split: Split) -> None:
    """A teacher that is fed wrongly would pass its nonsense on, and nothing would show it."""
    true, taught = answers(split, teacher, len(split))
    classes = np.unique(true)
    recall = np.mean([np.mean(taught[true == label] == label) for label in classes])
    chance = 1 / max(2, len(classes))
    if len(true) >= 20 and recall < chance + (1 - chance) / 10:
        raise BnnError(
            f"The {teacher.model.noun} finds only {recall:.0%} of each class in the training "
            "data. Check --input-scale and --input-offset, and that the classes are in its order."
        )
