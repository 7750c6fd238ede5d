"""Seeded synthetic inputs for `benchmarks.commands`, of shapes that no shipped network has.

python -m benchmarks.command_inputs small|large writes them into the working folder.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

import bnn
from benchmarks import spiking_networks
from benchmarks.command_rows import LARGE, SMALL
from bnn.build.script import synthetic_samples
from bnn.data.clips.gen1 import BOX
from bnn.network import Conv, Dense, Pool, Reshape, Threshold, chain_graph
from tests.compression.models import Floats, run
from tests.detectors import random_detector
from tests.event_files import written
from tests.networks import byte_input, random_graph
from tests.raster.files import NAMES, landscape, u_network, write

SIDE, CLASSES = 30, 12
SENSOR = (60, 80)
rng = np.random.default_rng(11)


def dense(neurons, shape=(SIDE, SIDE), classes=CLASSES):
    graph = random_graph([shape[0] * shape[1], neurons, neurons, neurons, classes], seed=neurons)
    return replace(graph, layers=(byte_input(*shape), *graph.layers[1:]))


def convolutional(channels):
    layers, inputs = [byte_input(SIDE, SIDE, 1)], 1
    for n, outputs in enumerate((channels, channels, 2 * channels, 2 * channels)):
        layers.append(Conv(f"conv{n}", (), rng.choice([-1, 1], (outputs, 3, 3, inputs))))
        layers += [Pool(f"pool{n}", (), "max", (2, 2), (2, 2))] * (n % 2)
        layers.append(Threshold(f"sign{n}", (), rng.integers(-3, 4, (outputs, 1))))
        inputs = outputs
    weights = rng.choice([-1, 1], (CLASSES, 16 * inputs))
    return chain_graph([*layers, Reshape("flat", (), (16 * inputs,)), Dense("last", (), weights)])


def spiking(channels):
    first = spiking_networks.keyword().input
    return spiking_networks.stack(first, [(channels, 3, 1)] * 3 + [(CLASSES, 1, 1)], 0.2, 2)


def write_networks(sizes):
    graphs = {
        "dense": dense(sizes["neurons"]),
        "usual": dense(250),
        "digits": dense(sizes["neurons"], (28, 28), 10),
        "conv": convolutional(sizes["channels"]),
        "spiking": spiking(sizes["spiking channels"]),
        "keyword": spiking_networks.keyword(),
        "detector": random_detector(shape=(*SENSOR, 2)),
        "scene": u_network().graph,
    }
    for name, graph in graphs.items():
        bnn.Network(graph).save(f"{name}.bnn")
    # Kernels are compiled on their first use, which no row should pay for.
    for name in ("usual", "keyword", "detector", "scene"):
        bnn.Network(graphs[name]).scores(synthetic_samples(graphs[name], 2))
    bnn.fit(bnn.Network(convolutional(2)), "xc7")
    model = Floats(1, SIDE, SIDE)
    features = model.unit(model.unit("x", 1, 8, 3, 2), 8, 16, 3, 2)
    model.save(Path(), model.dense(features, 16 * 8 * 8, CLASSES))
    bnn.build_design("usual.bnn", "usual")


def pictures(count):
    """Noise, in which each class brightens a row of its own."""
    x, y = rng.integers(0, 160, (count, SIDE, SIDE), np.uint8), np.arange(count) % CLASSES
    x[np.arange(count), 2 * y] += 90
    return x, y


def write_samples(sizes):
    for name in ("training", "simulated"):
        x, y = pictures(sizes[f"{name} samples"])
        np.savez(f"{name}.npz", x=x, y=y)
    x, y = pictures(sizes["samples"])
    np.save("samples.npy", x)
    np.savez("samples.npz", x_train=x[:60], y_train=y[:60], x_test=x[60:], y_test=y[60:])
    np.save("sent.npy", pictures(sizes["clips"])[0])
    np.save("clips.npy", rng.integers(-99, 99, (sizes["clips"], 10, 24, 10), np.int8))
    for number, (picture, label) in enumerate(zip(*pictures(sizes["files"]), strict=True)):
        Image.fromarray(picture).save(written(Path(f"pictures/{label}/{number}.png"), b""))
    rows = np.c_[rng.normal(size=(sizes["rows"], 20)), np.arange(sizes["rows"]) % CLASSES]
    header = ",".join([*(f"f{n}" for n in range(20)), "label"])
    np.savetxt("table.csv", rows, "%.5g", ",", header=header, comments="")
    write(Path("scene.tif"), landscape(sizes["side"], sizes["side"])[0], NAMES)
    width = sizes["photo side"]
    Image.fromarray(x[0]).resize((width, width * 3 // 4)).convert("RGB").save("photo.jpg")


def write_taught(sizes):
    """Labelled by the teacher, as `distill` refuses one that misses the labels."""
    x, teacher = pictures(sizes["training samples"])[0], onnx.load("model.onnx")
    logits = np.concatenate([run(teacher, part[:, None] / 255) for part in np.array_split(x, 20)])
    np.savez("taught.npz", x=x, y=logits.argmax(axis=1))


def recording(count, microseconds, height, width):
    """A Prophesee DAT file."""
    x, y, on = (rng.integers(0, most, count, np.uint32) for most in (width, height, 2))
    times = np.sort(rng.integers(0, microseconds, count, np.uint32))
    header = f"% Version 2\n% Height {height}\n% Width {width}\n\0\x08"
    return header.encode() + np.c_[times, on << 28 | y << 14 | x].astype("<u4").tobytes()


def write_events(sizes):
    written(Path("events.dat"), recording(sizes["events"], 10 * sizes["events"], *SENSOR))
    for number in range(sizes["recordings"]):
        written(Path(f"recordings/{number % 4}/{number}.dat"), recording(2000, 300_000, 32, 32))
    boxes = np.ones(sizes["boxes"], BOX)
    boxes["t"] = rng.integers(0, 10**8, len(boxes))
    np.save("boxes.npy", boxes)


if __name__ == "__main__":
    for writer in (write_networks, write_samples, write_events, write_taught):
        writer({"small": SMALL, "large": LARGE}[sys.argv[1]])
