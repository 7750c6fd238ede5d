"""Bearing faults from vibration: a float CNN is compressed, and runs as VHDL on a sample stream.

    python examples/vibration.py RECORDINGS -o vibration

RECORDINGS is a folder of .mat files from the Case Western Reserve University Bearing Data Center,
one for each class, as docs/sensing.md lists them. They are a motor bearing's vibrations, and not
fibre data. They hold accelerations in g, from which the 14-bit codes are derived by rounding.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import io, signal

import bnn
from bnn.backend import keras
from bnn.data import TableSettings, load_data, training_splits, validation_split

# The faults were recorded at this rate, and the healthy bearing at four times it.
SAMPLE_RATE = 12_000
# 14 bits then span ±4 g.
CUT = {"window": 64, "hop": 16, "decimate": 2, "step": 1 / 2048, "split": "time"}
# The part of the training windows on which `bnn.compress` searches, and which the model is spared.
VALIDATION = 0.4
EPOCHS = 30
CYCLES = 8000
GHDL_WINDOWS = 8


def write_recordings(source, folder):
    """The drive end's signal of each file, all at one rate."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(source.glob("*.mat")):
        variables = io.loadmat(path)
        name = next(name for name in variables if name.endswith("_DE_time"))
        values = variables[name].ravel()
        if name.startswith("X097"):
            values = signal.decimate(values, 4, ftype="fir")
        io.savemat(folder / path.name, {"acceleration": values, "fs": SAMPLE_RATE})


def train_float(train, classes):
    layers = keras.layers

    def conv(x, filters, size, stride=1):
        x = layers.Conv1D(filters, size, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization(momentum=0.9)(x)

    keras.utils.set_random_seed(0)
    window = keras.Input(train.x.shape[1:])
    stem = layers.ReLU()(conv(window, 16, 7, 2))
    branch = conv(layers.ReLU()(conv(stem, 16, 3)), 16, 3)
    x = layers.ReLU()(layers.Add()([stem, branch]))
    x = layers.ReLU()(conv(layers.MaxPooling1D()(x), 32, 3))
    model = keras.Model(window, layers.Dense(classes)(layers.GlobalAveragePooling1D()(x)))
    rates = keras.optimizers.schedules.CosineDecay(3e-3, EPOCHS * len(train) // 64)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rates), loss)
    model.fit(train.x.astype(np.float32), train.y, 64, EPOCHS, verbose=0)
    return model


def main(source, folder):
    recordings, network, design = folder / "recordings", folder / "vibration.bnn", folder / "design"
    write_recordings(source, recordings)
    data = load_data(recordings, TableSettings(**CUT))
    train, _ = validation_split(data, training_splits(data)[0], VALIDATION)
    model = train_float(train, data.classes)
    model.save(folder / "float.keras")

    small = bnn.compress(model, network, data=recordings, input_scale=1, max_loss=0.2, **CUT)
    print(
        f"{model.count_params():,} float parameters: {small.uniform[0].accuracy:.2%} of "
        f"{small.validation_count:,} validation windows, {small.float_accuracy:.2%} of "
        f"{small.count:,} test windows.\nAt {small.bits_per_weight:.2f} bits a weight: "
        f"{small.accuracy:.2%}, a loss of {small.loss:.2f} points."
    )

    built = bnn.build_design(network, design, sensing=14, cycles=CYCLES)
    print(
        f"At most {built.cycles_per_sample:,} cycles a window: up to "
        f"{built.sensing.fastest_sample_rate:,.0f} samples a second at 100 MHz."
    )
    mismatches = 0
    for simulator, count in (("ghdl", GHDL_WINDOWS), ("verilator", small.count)):
        run = bnn.simulate(design, recordings, count=count, simulator=simulator)
        mismatches += run.mismatches
        print(
            f"Simulated in {simulator}: {run.accuracy:.2%} of {run.count:,} test windows, "
            f"{run.mismatches} mismatches, {run.cycles_per_sample:,.0f} cycles a window."
        )

    whole = bnn.synthesise(design, "xc7")
    block = whole.stages[f"{built.name}_sensing"]
    for name, used in (("Synthesised for Xilinx 7", whole), ("Of which the sensing block", block)):
        print(
            f"{name}: {used.luts:,} LUTs, {used.ffs:,} flip-flops, {used.brams} block RAMs, "
            f"{used.dsps} DSPs."
        )
    return mismatches


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    if not any(arguments.recordings.glob("*.mat")):
        parser.error(f"{arguments.recordings} is not a folder of .mat files")
    raise SystemExit(bool(main(arguments.recordings, arguments.output)))
