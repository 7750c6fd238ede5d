"""What each part of training gives, and the time to 97.5% beside a plain Larq script.

Run from the repository root: python -m benchmarks.training [methods teacher speed race]
All train on MNIST's first 50,000 training digits, and measure on the other 10,000.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import bnn
from benchmarks.tables import row, spread
from benchmarks.teachers import train_teacher
from bnn.backend import keras, larq
from bnn.data import Dataset, load_data
from bnn.train.recipe import Recipe

SMALL = Recipe(layers=(64, 64, 64), epochs=16, batch_size=200)
METHODS = {
    "The defaults": {},
    "No real-valued step": {"real_share": 0},
    "No augmentation": {"shift": 0},
    "Signs hard from the start": {"gradual": 0},
    "The flat gradient": {"peaked_gradient": False},
    "Neither of those two": {"gradual": 0, "peaked_gradient": False},
    "Batch norm not measured again": {"recalibrate": False},
    "Bop for the weights": {"bop": True},
}
TARGET = 0.975
LADDER = (6, 9, 13, 20, 30, 45, 68)


def methods(data):
    row("Training", "Accuracy")
    for name, changes in METHODS.items():
        recipes = (replace(SMALL, seed=seed, **changes) for seed in range(3))
        row(name, spread([bnn.train_network(each, data=data).accuracy for each in recipes], 2))


def teacher(data):
    with tempfile.TemporaryDirectory() as folder:
        train_teacher("mnist", data.train, path := Path(folder) / "teacher.h5")
        learn = partial(bnn.distill, path, SMALL, data=data, input_scale=1 / 255)
        row("A convolutional teacher", spread([learn(seed=n).accuracy for n in range(3)], 2))


def speed(data):
    """An epoch is timed between two checkpoints, so compiling is left out."""
    from bnn.train.checkpoint import Checkpoint

    row("Network", "Neither", "XLA", "bfloat16")
    part, stamps = Dataset("part", data.train.take(slice(34_000)), data.test.take(slice(100))), []
    Checkpoint.save = lambda *_: stamps.append(time.process_time())
    for layers in ("256,256,256", "c32,p,c64,p,128"):
        seconds = []
        for xla, bfloat16 in ((False, False), (True, False), (False, True)):
            recipe = Recipe(layers=layers, epochs=3, real_share=0, xla=xla, bfloat16=bfloat16)
            stamps.clear()
            bnn.train_network(recipe, data=part, checkpoint="unwritten")
            seconds.append(f"{statistics.mean(np.diff(stamps)):.2f}")
        row(f"`{layers}`", *seconds)


def plain_larq(data, epochs):
    """As Larq's guides build a network, with shifts of a pixel and a cosine schedule from 0.01."""
    keras.utils.set_random_seed(0)
    options = {
        "kernel_quantizer": "ste_sign",
        "kernel_constraint": "weight_clip",
        "use_bias": False,
    }
    stack = [keras.Input((28, 28)), keras.layers.Flatten()]
    for neurons in (256, 256, 256, 10):
        stack.append(larq.layers.QuantDense(neurons, input_quantizer="ste_sign", **options))
        stack.append(keras.layers.BatchNormalization(momentum=0.9))
    model, rng = keras.Sequential(stack), np.random.default_rng(0)
    rates = keras.optimizers.schedules.CosineDecay(0.01, epochs * len(data.train) // 200)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rates), loss)
    x = data.train.x.astype(np.float32) - 127.5
    for _ in range(epochs):
        shifted, moves = np.empty_like(x), rng.integers(0, 9, len(x))
        for move in range(9):
            shifted[moves == move] = np.roll(
                x[moves == move], (move // 3 - 1, move % 3 - 1), (1, 2)
            )
        model.fit(shifted, data.train.y, 200, verbose=0)
    return np.mean(model(data.test.x - 127.5).numpy().argmax(axis=1) == data.test.y)


def ours(data, epochs):
    return bnn.train_network("short", data=data, epochs=epochs).accuracy


def race(data):
    """Each side runs whole schedules of rising length. Only the first that is enough counts."""
    row("Training", "Epochs", "Accuracy", "Seconds")
    for name, train in (("`bnn train short`", ours), ("Plain Larq", plain_larq)):
        for epochs in LADDER:
            start = time.process_time()
            accuracy = train(data, epochs)
            row(name, epochs, f"{accuracy:.2%}", round(time.process_time() - start))
            if accuracy >= TARGET:
                break


def main():
    parts = {part.__name__: part for part in (methods, teacher, speed, race)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--mnist", default="mnist", help="a folder of MNIST's IDX files")
    options = parser.parse_args()
    digits = load_data(options.mnist).train
    data = Dataset("validation", digits.take(slice(50_000)), digits.take(slice(50_000, None)))
    for name in options.parts:
        parts[name](data)


if __name__ == "__main__":
    main()
