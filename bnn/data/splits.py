"""Which samples of a data set train a network, and which may test it."""

from __future__ import annotations

import textwrap

import numpy as np

from bnn.data import provenance
from bnn.data.dataset import Dataset, Split
from bnn.data.sources import DataLike, load_data
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.network.raw import checked_batch

TEST_SHARE = 0.2

# Public test sets repeat a few of their training samples.
_TOLERATED_OVERLAP = 0.05


def training_splits(data: Dataset) -> tuple[Split, Split]:
    """The samples to train on and to test on. Without a true test split, one is set aside."""
    if data.train is None:
        raise BnnError(f"{data.name} holds only a test split. Add training samples.")
    if len(np.unique(data.train.y)) < 2:
        raise BnnError(f"All training samples of {data.name} have one label. Add another class.")
    if data.test and not provenance.is_copied_from(data.test, data.train):
        return data.train, data.test
    train, test = provenance.set_aside(data.train, TEST_SHARE)
    if not test:
        raise BnnError(f"{data.name} has too few different samples to hold some out. Add more.")
    return train, test


def validation_split(data: Dataset, train: Split, share: float) -> tuple[Split, Split]:
    """The rest of `train`, and a share of it that is set aside as the test samples were."""
    return provenance.set_aside(train, share)


def held_out(source: DataLike, graph: Graph) -> Split:
    """Samples that the network was not trained on, in its input's shape and with its labels."""
    split, objection = _best_split(load_data(source), graph)
    if objection:
        raise BnnError(objection)
    return split


def simulation_samples(source: DataLike, graph: Graph) -> tuple[Split, bool]:
    """As `held_out`, but training samples will do. The flag says whether they are held out."""
    split, objection = _best_split(load_data(source), graph)
    return split, objection is None


def _best_split(data: Dataset, graph: Graph) -> tuple[Split, str | None]:
    """The samples most fit for a test, and why they are not fit, if so."""
    split = data.test or data.train
    assert split is not None
    objection = _objection(data, split, graph)
    if objection and data.train:
        # If the network was trained with this very data, part of it was held out then.
        aside = provenance.set_aside(data.train, TEST_SHARE)[1]
        if provenance.is_recorded_test(aside, graph):
            split, objection = aside, None
    flat = graph.input.shape == (split.x[0].size,)
    x = checked_batch(graph.input, split.x.reshape(len(split), -1) if flat else split.x)
    if len(x) != len(split):
        raise BnnError(f"The network takes samples of shape {graph.input.shape}. Save one a row.")
    return Split(x, _network_labels(data, split.y, graph)), objection


def _objection(data: Dataset, split: Split, graph: Graph) -> str | None:
    if provenance.is_recorded_test(split, graph):
        return None
    if not data.test and not data.undivided:
        return f"{data.name} holds only training samples. Give data with a test split."
    if provenance.trained_share(split, graph) > _TOLERATED_OVERLAP:
        return (
            f"The network was trained on samples that {data.name} holds, so they cannot test it. "
            f"Give the data that it was trained with, {provenance.source_name(graph)}, whose "
            "held-out part is then used, or give new samples."
        )
    return None


def _network_labels(data: Dataset, y: np.ndarray, graph: Graph) -> np.ndarray:
    """Classes are matched by name. Where one side has only numbers, failing that, by position."""
    known = {graph.class_name(label): label for label in range(graph.classes)}
    present, rows = np.unique(y, return_inverse=True)
    names = [data.class_names[label] if data.class_names else str(label) for label in present]
    unknown = [name for name in names if name not in known]
    if not unknown:
        return np.array([known[name] for name in names])[rows]
    if data.class_names:
        by_position = not graph.class_names and data.classes == graph.classes
    else:
        by_position = present[-1] < graph.classes
    if not by_position:
        raise BnnError(
            f"{data.name} has the class {unknown[-1]!r}, but the network's {graph.classes} classes "
            f"are {textwrap.shorten(', '.join(known), 80)}. Use the data that it was made for."
        )
    return y
