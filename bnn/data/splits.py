"""Which samples of a data set may test a network."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnn.data import front_end, provenance
from bnn.data.cells import folded, listed, number_in
from bnn.data.dataset import UNLABELLED, Dataset, Split
from bnn.data.holdout import TEST_SHARE, TOLERATED_OVERLAP, set_aside
from bnn.data.sources import DataLike, load_for_network
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.network.raw import checked_batch
from bnn.progress import note


def held_out(source: DataLike, graph: Graph, label: str | None = None) -> Split:
    """Samples that the network was not trained on, in its input's shape and with its labels.

    `label` names a table's label column, where the network does not know it.
    """
    split, objection = best_split(load_for_network(source, graph, label), graph)
    if objection:
        raise BnnError(objection)
    return split


def simulation_samples(source: DataLike, graph: Graph) -> tuple[Split, bool]:
    """As `held_out`, but training samples will do. The flag says whether they are held out.

    For a spiking network, so will clips without labels: see `Split.labelled`.
    """
    split, objection = best_split(load_for_network(source, graph), graph)
    return split, objection is None


def best_split(data: Dataset, graph: Graph) -> tuple[Split, str | None]:
    """The samples most fit for a test, and why they are not fit, if so."""
    split = data.test or data.train
    assert split is not None
    if graph.boxes or not split.labelled:
        x = checked_batch(graph.input, split.x)
        return Split(x, np.full(len(x), UNLABELLED)), (
            f"{data.name} has no labels. Give each class a subfolder, or save y beside x."
        )
    objection = _objection(data, split, graph)
    if objection and (aside := next(_parts_held_out(data, graph), None)):
        split, objection = aside, None
    flat = not graph.spiking and graph.input.shape == (split.x[0].size,)
    x = checked_batch(graph.input, split.x.reshape(len(split), -1) if flat else split.x)
    if len(x) != len(split):
        raise BnnError(f"The network takes samples of shape {graph.input.shape}. Save one a row.")
    return replace(split, x=x, y=_network_labels(data, split.y, graph)), objection


def _parts_held_out(data: Dataset, graph: Graph) -> Iterator[Split]:
    """If the network was trained with this data, part of it was held out then."""
    if not data.train:
        return
    aside = set_aside(data, data.train, TEST_SHARE)[1]
    if provenance.is_recorded_test(aside, graph):
        yield aside
    keys = ("split", "group", "time")
    table = front_end.settings_in(data.front_end)
    if table and all(data.front_end[key] == graph.front_end.get(key) for key in keys):
        aside = front_end.stored_test(data.train, graph.front_end)
        if aside and not _objection(replace(data, undivided=True), aside, graph):
            yield aside


def _objection(data: Dataset, split: Split, graph: Graph) -> str | None:
    if provenance.is_recorded_test(split, graph):
        return None
    if not data.test and not data.undivided:
        return f"{data.name} holds only training samples. Give data with a test split."
    if (
        front_end.trained_share(split.x, graph.front_end) > TOLERATED_OVERLAP
        or provenance.trained_share(split, graph) > TOLERATED_OVERLAP
    ):
        return (
            f"The network was trained on samples that {data.name} holds, so they cannot test it. "
            f"Give the data that it was trained with, {listed([provenance.source_name(graph)])}, "
            "whose held-out part is then used, or give new samples."
        )
    return None


def _network_labels(data: Dataset, y: np.ndarray, graph: Graph) -> np.ndarray:
    """Classes are matched by name. Where one side has only numbers, failing that, by position."""
    ours = graph.label_names
    known = {folded(name): label for label, name in enumerate(ours)}
    known = (known if len(known) == len(ours) else {}) | {name: n for n, name in enumerate(ours)}
    present, rows = np.unique(y, return_inverse=True)
    names = [data.class_names[label] if data.class_names else str(label) for label in present]
    found = [known.get(name, known.get(folded(name))) for name in names]
    if None not in found:
        return np.array(found)[rows]
    if not data.class_names:
        if present[-1] < graph.classes:
            return y
    elif not graph.class_names:
        if data.classes == graph.classes:
            pairs = (f"{name}={label}" for label, name in enumerate(data.class_names))
            note(f"The network has no class names, so they are taken in order: {listed(pairs)}.")
            return y
    elif data.front_end and all(math.isnan(number_in(name)) for name in ours):
        places = {str(label): label for label in range(graph.classes)}
        if places.keys() >= set(names):
            return np.array([places[name] for name in names])[rows]
    unknown = [name for name, label in zip(names, found, strict=True) if label is None]
    raise BnnError(
        f"{data.name} has the class {unknown[-1]!r}, but the network's {graph.classes} classes "
        f"are {listed(ours, 80)}. Use the data that it was made for."
    )
