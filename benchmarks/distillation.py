"""The tables of docs/distillation.md.

Run from the repository root: python -m benchmarks.distillation FOLDER [fashion scarce widths]
Teachers are trained into FOLDER, unless they are there. Each student runs once, with seed 0.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import bnn
from benchmarks.tables import row
from benchmarks.teachers import train_teacher
from bnn.data import Dataset, load_data
from bnn.train.recipe import load_recipe

FASHION = replace(
    load_recipe("student"),
    layers="c24,p,c32,c32,p,c32,p3s2",
    input_bits=4,
    epochs=64,
    mirror=True,
    shift=0.7,
    temperature=4,
    real_share=0.35,
)
SCARCE = {
    "1%: 600 digits, and blends of them": {"samples": 600},
    "None: recovered from the teacher": {"samples": 0},
    "None: generated": {"samples": 0, "synthesis": "generate"},
}


def teacher_for(name, data, folder):
    if not (path := folder / f"{name}.h5").exists():
        train_teacher(name, data.train, path)
    return path


def report(name, teacher, recipe, data, **options):
    start = time.process_time()
    found = bnn.distill(teacher, recipe, data=data, input_scale=1 / 255, **options)
    loss = 100 * (found.teacher_accuracy - found.accuracy)
    shares = (f"{share:.2%}" for share in (found.teacher_accuracy, found.accuracy))
    minutes = f"{(time.process_time() - start) / 60:.0f}"
    row(name, found.parameters, f"{found.size_ratio:.1f}", *shares, f"{loss:.2f}", minutes)


def fashion(options):
    data = load_data(options.fashion)
    teacher = teacher_for("fashion", data, options.folder)
    report("All, as 4-bit pixels", teacher, FASHION, data)
    report("The same, for half the epochs", teacher, FASHION, data, epochs=32)
    report("All, as 8-bit pixels", teacher, FASHION, data, input_bits=8, epochs=32)


def scarce(options):
    data = load_data(options.mnist)
    for name, shortage in SCARCE.items():
        report(name, teacher_for("mnist", data, options.folder), "student", data, **shortage)


def widths(options):
    """Both students get the same 20,000 pictures and epochs, and are measured on 10,000 more."""
    data = load_data(options.fashion)
    teacher = teacher_for("fashion", data, options.folder)
    part = Dataset("part", data.train.take(slice(20_000)), data.test)
    small = replace(load_recipe("student"), layers="c8,p,c16,p,c16", epochs=5, shift=0)
    row("Bits", "Real-valued, then rounded", "Quantised while it learns")
    for bits in range(8, 0, -1):
        recipes = (replace(small, real_share=1), small)
        found = (
            bnn.distill(teacher, n, data=part, bits=bits, input_scale=1 / 255) for n in recipes
        )
        row(bits, *(f"{each.accuracy:.1%}" for each in found))


def main():
    parts = {part.__name__: part for part in (fashion, scarce, widths)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--mnist", default="mnist", help="a folder of IDX files")
    parser.add_argument("--fashion", default="fashion-mnist", help="a folder of IDX files")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    row("Data", "Parameters", "Size ratio", "Teacher", "Student", "Points lost", "Minutes")
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
