"""A seeded random detector, small enough to simulate."""

import numpy as np

from bnn.network import Conv, Graph, Neurons, ValueSet
from tests.spiking import clip_input

CLASSES = ("car", "person")
ANCHORS = ([[6, 6], [8, 4]], [[12, 12]])


def random_detector(seed=0, shape=(12, 16, 2)):
    """Two maps of spikes, `map0` and `map1`, each read by a head."""
    rng, layers, source, channels = np.random.default_rng(seed), [clip_input(shape)], "input", 2

    def add(name, source, channels, count, stride, *neurons, **settings):
        weights = rng.integers(-100, 101, (count, 3, 3, channels))
        geometry = {"stride": (stride, stride), "padding": (1, 1, 1, 1)}
        layers.append(Conv(f"{name}_sums", (source,), weights, ValueSet(-128, 127), **geometry))
        tables = (rng.integers(-60, 60, count), *(np.full(count, n) for n in neurons))
        layers.append(Neurons(name, (f"{name}_sums",), *tables, unit=1 / 256, **settings))

    for n, sizes in enumerate(ANCHORS):
        add(f"map{n}", source, channels, 4, 2, 128, 100)
        source, channels = f"map{n}", 4
        add(f"head{n}", source, 4, len(sizes) * (5 + len(CLASSES)), 1, 0, 0, reset="none")
    boxes = {"kind": "ssd", "anchors": list(ANCHORS)}
    notes = {"activity": {"input": 0.4, "map0": 0.3, "map1": 0.3}}
    return Graph(tuple(layers), ("head0", "head1"), CLASSES, notes, boxes=boxes)
