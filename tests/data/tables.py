"""Small synthetic tables, written without the readers' help, and networks that suit them."""

from dataclasses import replace

import numpy as np

from bnn.data import provenance, training_splits
from bnn.network import Input, chain_graph
from tests.networks import random_graph


def write_table(path, columns, separator=","):
    """`columns` maps each name to its cells."""
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (separator.join(map(str, row)) + "\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8")
    return path


def readings(rows, seed=0):
    """Two columns in which no value comes twice, so that a value tells its row."""
    a, b = np.random.default_rng(seed).normal(size=(2, rows))
    return {"a": a.tolist(), "b": b.tolist()}


def graph_for(shape, classes, **settings):
    thresholds = np.zeros((shape[-1], 1))
    layers = random_graph([int(np.prod(shape)), classes]).layers
    return chain_graph([Input("input", (), shape, thresholds, **settings), *layers[1:]])


def trained_on(data, **settings):
    """Random weights, with all that training records of its data."""
    return replace(
        graph_for(data.train.x.shape[1:], data.classes, **settings),
        class_names=data.class_names,
        notes={provenance.NOTES_KEY: provenance.describe(data.name, *training_splits(data))},
        front_end=data.front_end,
    )
