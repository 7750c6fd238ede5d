"""Accuracy by the input's encoding, on two tables: docs/training.md.

Run from the repository root: python -m benchmarks.input_codes
BNN_TEST_DATA names the folder that holds floating_debris/ and vibration/.
"""

import os
import tempfile
from pathlib import Path

from scipy import io, signal

import bnn
from benchmarks.tables import row

ENCODINGS = ({"input_bits": 1}, {"input_bits": 8}, {"thermometer": 7}, {})
BANDS = ["B1", "B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12", "NDVI", "FDI"]
WINDOWS = {"window": 128, "split": "time", "epochs": 6, "validation": 0.25}


def compare(name, data, layers, **settings):
    runs = [bnn.train_network(data=data, layers=layers, **settings, **e) for e in ENCODINGS]
    row(name, f"`{layers}`", *(f"{run.validation_accuracy:.1%}" for run in runs))


def write_recordings(source, folder):
    """The healthy bearing was recorded at four times the others' rate."""
    for path in sorted(source.glob("*.mat")):
        name, values = next(item for item in io.loadmat(path).items() if "_DE_time" in item[0])
        if name.startswith("X097"):
            values = signal.decimate(values, 4, ftype="fir", axis=0)
        io.savemat(folder / path.name, {"acceleration": values})


if __name__ == "__main__":
    outside = Path(os.environ["BNN_TEST_DATA"])
    row("Data", "Layers", "1 bit", "8 bits", "Thermometer of 7", "Default")
    debris = outside / "floating_debris/BALANCED_data.csv"
    compare("Floating debris", debris, "128,128", columns=BANDS, validation=0.3)
    with tempfile.TemporaryDirectory() as scratch:
        write_recordings(outside / "vibration", Path(scratch))
        for layers in ("128,128", "c16k9s2,p,c32k5,p,ga"):
            compare("Bearing vibration", scratch, layers, **WINDOWS)
