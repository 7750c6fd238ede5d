"""Instructions a sample and flash on a Cortex-M4, beside emlearn and qualia-codegen-core.

Run from the repository root: python -m benchmarks.mcu_peers FOLDER [NETWORK]
It needs: pip install emlearn==0.23.2 qualia-codegen-core==2.6.0
The peers' networks are trained into FOLDER, unless they are there. Each runs once, with seed 0.
With --validate they learn from 50,000 digits and are scored on the other 10,000 training digits.
"""

import argparse
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Qualia shifts negative numbers left, which the sanitizer allows only with this flag.
os.environ["CC"] = os.environ.get("CC", "cc") + " -fwrapv"

# Qualia reads only Keras 3, so this is not the Keras of `bnn.backend`.
import keras
import numpy as np
import tensorflow as tf

import bnn
from benchmarks.mcu_peer_code import emlearn_code, qualia_code, shrunk, write_subject
from benchmarks.tables import row
from bnn.data import load_data
from bnn.sim.cores import RUNNERS
from bnn.train import augment
from bnn.train.recipe import Recipe

MARGIN = 0.003
BATCH = 250
# Digits whose instructions are counted. Accuracy is that of all 10,000.
COUNTED = 200
MOVES = Recipe(shift=1, rotation=8, zoom=0.08, warp=0.35)


class Candidate(NamedTuple):
    """It sees `side` × `side` means of `block` × `block` pixels, from the middle of the picture.

    Of the `layers`, `c8k4s2` is 8 filters of 4 × 4 at stride 2 with no padding, and `32` is dense.
    """

    side: int
    block: int
    layers: str
    epochs: int

    def __str__(self):
        means = f" means of {self.block}×{self.block}" * (self.block > 1)
        return f"{self.side}×{self.side}{means}, `{self.layers}`"


class Result(NamedTuple):
    kit: str
    network: str
    number: str
    accuracy: float
    instructions: int
    flash: int


MLPS = [Candidate(12, 2, layers, 100) for layers in ("40,20", "48,24", "64,32")]
# In Qualia's loops, a second convolution costs more instructions than its accuracy is worth.
CNNS = [Candidate(12, 2, layers, 70) for layers in ("c6k5s2,24", "c8k5s2,32")]
PEERS = {
    "emlearn": (emlearn_code, ("float32",), MLPS),
    "qualia-codegen-core": (qualia_code, ("int8", "int16", "float32"), MLPS + CNNS),
}


def build(candidate, normalised):
    layers = keras.layers
    x = first = keras.Input((candidate.side, candidate.side, 1))
    options = {"use_bias": False} if normalised else {"activation": "relu"}
    for word in [*candidate.layers.split(","), None]:
        if word and (sizes := re.fullmatch(r"c(\d+)k(\d+)s(\d+)", word)):
            x = layers.Conv2D(*map(int, sizes.groups()), **options)(x)
        else:
            x = layers.Flatten()(x) if x.ndim > 2 else x
            x = layers.Dense(int(word), **options)(x) if word else layers.Dense(10)(x)
        if word and normalised:
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return keras.Model(first, x)


def folded(model):
    """The weights of the same network with no batch norm."""
    *hidden, last = (layer for layer in model.layers if layer.weights)
    for layer, norm in zip(hidden[::2], hidden[1::2], strict=True):
        gamma, beta, mean, variance = norm.get_weights()
        factor = gamma / np.sqrt(variance + norm.epsilon)
        yield from (layer.get_weights()[0] * factor, beta - mean * factor)
    yield from last.get_weights()


def learn(candidate, train):
    keras.utils.set_random_seed(0)
    model, rng = build(candidate, normalised=True), np.random.default_rng(0)
    batches = len(train) // BATCH
    steps = candidate.epochs * batches
    rates = keras.optimizers.schedules.CosineDecay(
        1e-3, steps - steps // 20, warmup_target=1e-2, warmup_steps=steps // 20
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.AdamW(rates, weight_decay=0.05), loss)
    step = tf.function(model.train_step, jit_compile=True)
    for _ in range(candidate.epochs):
        x = augment.moved(train.x, augment.random_moves(MOVES, (28, 28), len(train), rng))
        x = shrunk(x, candidate.side, candidate.block)
        for batch in rng.permutation(len(train))[: batches * BATCH].reshape(batches, BATCH):
            step((x[batch], train.y[batch]))
    return folded(model)


def trained(candidate, train, folder):
    path = folder / f"{'-'.join(map(str, candidate))}-{len(train)}.npz"
    if not path.exists():
        np.savez(path, *learn(candidate, train))
    model = build(candidate, normalised=False)
    with np.load(path) as weights:
        model.set_weights(list(weights.values()))
    return model


def measure(kit, candidate, model, number, train, test):
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        subject = write_subject(work, PEERS[kit][0], model, number, candidate.block, train.x[:2000])
        labels = RUNNERS["host"].run(work, subject, test.x).labels
        core = RUNNERS["cortex-m4"].run(work, subject, test.x[:COUNTED])
    assert (core.labels == labels[:COUNTED]).all(), "The host and the core disagree."
    accuracy, instructions = np.mean(labels == test.y), round(core.instructions.mean())
    return Result(kit, str(candidate), number, accuracy, instructions, core.flash)


def ladder(kit, train, test, folder):
    _, numbers, candidates = PEERS[kit]
    for candidate in candidates:
        model = trained(candidate, train, folder)
        for number in numbers:
            found = measure(kit, candidate, model, number, train, test)
            row(*found._replace(accuracy=f"{found.accuracy:.2%}"))
            yield found


def measure_ours(network, data):
    with tempfile.TemporaryDirectory() as folder:
        bnn.export(network, folder, to="c")
        host = bnn.simulate(folder, data, simulator="host", count=len(data.test))
        core = bnn.simulate(folder, data, simulator="cortex-m4", count=COUNTED)
    assert not host.mismatches and not core.mismatches, "The C and the reference disagree."
    name, instructions = f"`{Path(network).stem}`", round(core.instructions_per_sample)
    return Result("bnn-kit", name, "low-bit", host.accuracy, instructions, core.flash_bytes)


def chosen(results, mark):
    """The cheapest that reaches the mark, or else the most accurate."""
    if close := [each for each in results if each.accuracy > mark - 1e-9]:
        return min(close, key=lambda each: each.instructions)
    return max(results, key=lambda each: (each.accuracy, -each.instructions))


def heading(*cells):
    row("Kit", "Network", "Numbers", *cells)
    row(*["---"] * (3 + len(cells)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("network", nargs="?", default="mnist-mcu-fast")
    parser.add_argument("--validate", action="store_true", help="print only the ladders")
    parser.add_argument("--mnist", default="mnist", help="a folder of IDX files")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    data = load_data(options.mnist)
    if options.validate:
        train, test = data.train.take(slice(-10_000)), data.train.take(slice(-10_000, None))
    else:
        train, test, ours = data.train, data.test, measure_ours(options.network, data)
    heading("Accuracy", "Instructions", "Flash")
    ladders = [list(ladder(kit, train, test, options.folder)) for kit in PEERS]
    if options.validate:
        return
    print()
    heading("Test accuracy", "Instructions", "Flash", "Instructions ÷ ours", "Flash ÷ ours")
    for each in (ours, *(chosen(results, ours.accuracy - MARGIN) for results in ladders)):
        ratios = (each.instructions / ours.instructions, each.flash / ours.flash)
        row(*each._replace(accuracy=f"{each.accuracy:.2%}"), *(f"{n:.2f}" for n in ratios))


if __name__ == "__main__":
    main()
