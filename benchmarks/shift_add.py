"""Cycles and logic of the vibration paper's network: ResNet-18's stem and first three stages.

Run from the repository root: python -m benchmarks.shift_add FOLDER [--terms N] [--cycles N]
The weights are random and the windows synthetic, so there is no accuracy. The network and its
build stay in FOLDER.
"""

import argparse
from pathlib import Path

import numpy as np

import bnn
from benchmarks.tables import row
from benchmarks.teachers import residual
from bnn.backend import keras
from bnn.build.balance import PipelineWishes, balance

SHAPE = (256, 11, 1)


def compressed(folder, terms):
    keras.utils.set_random_seed(0)
    model = residual(SHAPE, (64, 7, 2, 3), (64, 64, 128, 128, 256, 256), 3, pool="same")
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (96, *SHAPE)) * rng.uniform(200, 2000, (96, 1, 1, 1))
    x = x.round().clip(-8192, 8191).astype(np.int16)
    # Batch norm gets statistics of its own, so that every channel has another scale and offset.
    for _ in range(30):
        model(x[:8] / 2048, training=True)
    y = np.arange(len(x)) % 3
    np.savez(folder / "windows.npz", x_train=x[:64], y_train=y[:64], x_test=x[64:], y_test=y[64:])
    options = {"data": folder / "windows.npz", "input_scale": 1 / 2048, "max_loss": 100}
    network = bnn.compress(model, folder / "resnet.bnn", terms=terms, **options).network
    trained = sum(np.prod(weights.shape) for weights in model.trainable_weights)
    print(f"{trained:,} parameters, {network.graph.macs:,} MACs")
    return network


def main(folder, terms, cycles):
    folder.mkdir(parents=True, exist_ok=True)
    network, design = compressed(folder, terms), folder / "design"
    guess = balance(network.graph, PipelineWishes(cycles)).resources
    bnn.build_design(network, design, arch="pipeline", cycles=cycles)
    run = bnn.simulate(design, folder / "windows.npz", count=3, simulator="verilator")
    assert not run.mismatches
    row("Cycles", "Latency", "LUTs", "Estimate", "Flip-flops", "Block RAMs", "Estimate", "DSPs")
    used = bnn.synthesise(design, "xc7")
    pace = int(run.cycles_per_sample), run.latency_cycles
    row(*pace, used.luts, guess.luts, used.ffs, used.brams, guess.brams, used.dsps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--terms", type=int, default=2)
    parser.add_argument("--cycles", type=int, default=500_000)
    main(**vars(parser.parse_args()))
