"""Plastic against all else afloat, from Sentinel-2 pixels: a teacher, a student and its VHDL.

    python examples/floating_debris.py BALANCED_data.csv -o debris

docs/segmentation.md describes the table. Its dates are dealt into four folds, and each fold is held
out in turn, so that no scene is on both sides.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import bnn
from bnn.api.evaluation import compare
from bnn.backend import keras
from bnn.data import TableSettings
from bnn.train.recipe import load_recipe

FOLDS = 4
PLASTIC = 2
BANDS = ["B1", "B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12"]
NAMES = ["other", "plastic"]
STUDENT = replace(
    load_recipe("student"),
    layers=(32, 16),
    epochs=10,
    shift=0,
    balance=0.5,
    table=TableSettings(label="kind", columns=BANDS),
)


def train_teacher(x, y):
    keras.utils.set_random_seed(0)
    stack = [
        keras.Input((len(BANDS),)),
        keras.layers.Normalization(mean=x.mean(0), variance=x.var(0)),
    ]
    stack += [
        keras.layers.Dense(256, "relu"),
        keras.layers.Dense(256, "relu"),
        keras.layers.Dense(2),
    ]
    model = keras.Sequential(stack)
    rates = keras.optimizers.schedules.CosineDecay(3e-3, 60 * len(x) // 32)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rates), loss)
    model.fit(
        x, y, 32, 60, class_weight=dict(enumerate((len(y) / np.bincount(y)) ** 0.5)), verbose=0
    )
    return model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    table = pd.read_csv(options.table)
    x, y = table[BANDS].to_numpy(), (table["label"] == PLASTIC).to_numpy().astype(int)
    table["kind"], folds = (
        np.take(NAMES, y),
        np.unique(table["Date"], return_inverse=True)[1] % FOLDS,
    )
    taught, learnt = np.zeros((2, len(y)), int)
    for fold in range(FOLDS):
        folder, held = options.output / f"fold{fold}", folds == fold
        (folder / "data").mkdir(parents=True, exist_ok=True)
        table[~held].to_csv(folder / "data/train.csv", index=False)
        table[held].to_csv(folder / "data/test.csv", index=False)
        teacher, student = train_teacher(x[~held], y[~held]), folder / "student.bnn"
        result = bnn.distill(teacher, STUDENT, data=folder / "data", input_scale=1, output=student)
        taught[held] = teacher(x[held]).numpy().argmax(axis=1)
        learnt[held] = result.network.predict(x[held])

    theirs, ours = (compare(y, labels, NAMES, {}) for labels in (taught, learnt))
    print("| | Parameters | Accuracy | Macro F1 | F1 of plastic |")
    print(f"| Majority | | {ours.majority_accuracy:.1%} | {ours.majority_macro_f1:.1%} | 0% |")
    for name, size, found in (
        ("Teacher", result.teacher_parameters, theirs),
        ("Student", result.parameters, ours),
    ):
        shares = (found.accuracy, found.macro_f1, found.classes[1].f1)
        print(f"| {name} | {size:,} |", *(f"{share:.1%} |" for share in shares))
    built = bnn.build_design(student, options.output / "design", arch="pipeline", cycles=64)
    run = bnn.simulate(options.output / "design", folder / "data", simulator="ghdl", count=20)
    print(
        f"{built.cycles_per_sample} cycles a pixel; {run.mismatches} of {run.count} differ in GHDL"
    )


if __name__ == "__main__":
    main()
