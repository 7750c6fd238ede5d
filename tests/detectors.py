"""A seeded random detector, small enough to simulate, and recordings in the form of GEN1."""

import numpy as np

from bnn.data import ClipSettings
from bnn.data.clips.gen1 import BOX
from bnn.data.clips.packets import EVENT
from bnn.detection.synthetic import gen1_files
from bnn.network import Conv, Graph, Neurons, ValueSet
from tests.spiking import clip_input

FRAME_US = 50_000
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
    front_end = ClipSettings(frames=4, frame_ms=FRAME_US / 1000, size=shape[:2]).record()
    return Graph(tuple(layers), ("head0", "head1"), CLASSES, notes, front_end, boxes)


def write_recording(folder, name, frames, boxes):
    """An event for each set value of the frames. A box is (t, x, y, width, height, class)."""
    index, y, x, on = np.nonzero(frames)
    events = np.array(list(zip(index * FRAME_US, x, y, on, strict=True)), EVENT)
    labels = np.array([(*box, 1) for box in boxes], BOX)
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in gen1_files(name, events, labels, frames.shape[1:3]).items():
        (folder / file).write_bytes(content)
    return folder / f"{name}_td.dat"
