"""Which samples of a data set train a network, and which are held out."""

from __future__ import annotations

import numpy as np

from bnn.data import dividing, provenance
from bnn.data.dataset import Dataset, Split
from bnn.errors import BnnError
from bnn.progress import note

TEST_SHARE = 0.2
# Public test sets repeat a few of their training samples.
TOLERATED_OVERLAP = 0.05

_SHORTAGES = {
    "file": "no file that can be held out without losing a class. Add files, or use --split time",
    "group": "no group that can be held out without losing a class. Add groups, or split otherwise",
    "time": "too few moments to hold the latest out. Add rows, or use a shorter window",
    "random": "too few different samples to hold some out. Add more",
}


def training_splits(data: Dataset) -> tuple[Split, Split]:
    """The samples to train on and to test on. Without a true test split, one is set aside."""
    if data.train is None:
        raise BnnError(f"{data.name} holds only a test split. Add training samples.")
    if len(np.unique(data.train.y)) < 2:
        raise BnnError(f"All training samples of {data.name} have one label. Add another class.")
    if data.test and not provenance.is_copied_from(data.test, data.train):
        return data.train, data.test
    train, test = set_aside(data, data.train, TEST_SHARE)
    if not test:
        raise BnnError(f"{data.name} has {_SHORTAGES[_method(data)]}.")
    return train, test


def validation_split(data: Dataset, train: Split, share: float) -> tuple[Split, Split]:
    """The rest of `train`, and a share of it that is set aside as the test samples were."""
    rest, validation = set_aside(data, train, share)
    if not validation and train.origins is not None and _method(data) in ("file", "group"):
        note(f"No further {_method(data)} can be spared, so the latest samples validate.")
        return dividing.divide(train, "time", share)
    return rest, validation


def set_aside(data: Dataset, split: Split, share: float) -> tuple[Split, Split]:
    if split.origins is None:
        return provenance.set_aside(split, share)
    return dividing.divide(split, _method(data), share)


def _method(data: Dataset) -> str:
    return data.front_end.get("split") or "random"
