"""Small networks that take windows."""

from dataclasses import replace

import numpy as np

from bnn.data import TableSettings, front_end
from bnn.network import BINARY, Dense, Input, Scores, ValueSet, chain_graph


def input_layer(shape, thresholds, **options):
    thresholds = np.atleast_2d(thresholds)
    count = thresholds.shape[1]
    values = BINARY if count == 1 or options.get("thermometer") else ValueSet(0, count)
    return Input("input", (), shape, thresholds, None, values, **options)


def stating(graph, channels, **cut):
    """With the front end that training would have stored."""
    columns = tuple(f"column{n + 1}" for n in range(channels))
    return replace(graph, front_end=front_end.describe(TableSettings(columns=columns, **cut)))


def classifier(layer, classes=3):
    """Every level of every value counts in every score."""
    size = int(np.prod(layer.gives().sizes))
    weights = np.random.default_rng(0).choice([-1, 1], (classes, size))
    scores = Scores("scores", ("dense",), [1] * classes, [0] * classes)
    return chain_graph([layer, Dense("dense", ("input",), weights, BINARY), scores])
