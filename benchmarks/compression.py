"""The tables of docs/compression.md.

Run from the repository root: python -m benchmarks.compression FOLDER [search paper ideas large]
The float model is trained into FOLDER, unless it is there, on the first 50,000 training pictures.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import bnn
from benchmarks.tables import row
from benchmarks.teachers import residual, train_teacher
from bnn.backend import keras
from bnn.compression.assembly import assemble
from bnn.compression.encodings import ENCODINGS
from bnn.compression.subject import prepare, source_of
from bnn.compression.weights import Fitter
from bnn.convert.inputs import given_scaling
from bnn.data import Dataset, Split, load_data
from bnn.teaching.opening import open_model

IDEAS = {
    "signed": "Signed digits, at the best scale",
    "per_channel": "A scale for each neuron",
    "bias_corrected": "Corrected biases",
    "compensated": "Compensated rounding",
    "refitted": "A refit to earlier layers",
}


def fashion(options):
    data = load_data(options.fashion)
    if not (path := options.folder / "residual.h5").exists():
        train_teacher("residual", data.train.take(slice(50_000)), path)
    return path, {"data": data, "input_scale": 1 / 255}


def timed(name, model, **options):
    start, used = time.perf_counter(), time.process_time()
    try:
        found = bnn.compress(model, **options)
    except bnn.CheckError as error:
        row(name, error)
        return
    seconds = (round(n) for n in (time.perf_counter() - start, time.process_time() - used))
    shares = (f"{share:.2%}" for share in (found.float_accuracy, found.accuracy))
    terms = " ".join(map(str, found.terms.values()))
    row(name, terms, f"{found.bits_per_weight:.2f}", *shares, f"{found.loss:.2f}", *seconds)


def search(options):
    model, given = fashion(options)
    row("Search", "Terms", "Bits", "Float", "Compressed", "Points lost", "Seconds", "CPU seconds")
    timed("Default", model, **given)


def paper(options):
    model, given = fashion(options)
    timed("`--encoding paper`", model, encoding="paper", **given)


def ideas(options):
    """Each row adds an idea. A cell has the points lost, and the test labels that change."""
    path, given = fashion(options)
    data, model, scaling = (
        given["data"],
        open_model(path),
        given_scaling(None, False, 1 / 255, None, None),
    )
    source = source_of(path, model, (28, 28))
    subject = prepare(source, model, scaling, data, data.train, data.test)
    test, theirs = subject.test, subject.original(subject.test.x).argmax(axis=1)

    def cell(encoding, count):
        terms = {layer.name: count for layer in subject.model.weighted}
        graph = assemble(subject.model, Fitter(subject.calibration, encoding), terms)
        ours = bnn.Network(graph).predict(test.x)
        loss = 100 * (np.mean(theirs == test.y) - np.mean(ours == test.y))
        return f"{loss:.2f} ({np.mean(ours != theirs):.2%})"

    row("Encoding", "1 term", "2 terms", "3 terms")
    encoding = ENCODINGS["paper"]
    with threadpool_limits(1, "blas"):
        row("The paper's", *(cell(encoding, count) for count in (1, 2, 3)))
        for field, name in IDEAS.items():
            encoding = replace(encoding, **{field: True})
            row(name, *(cell(encoding, count) for count in (1, 2, 3)))


def large(_):
    """The paper's size, with random weights and its own labels: only time and memory count."""
    keras.utils.set_random_seed(0)
    model = residual((256, 11, 1), (64, 7, 2, 3), (64, 64, 128, 128, 256, 256), 3, "same")
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(3000, 256, 11, 1)) * rng.uniform(0.2, 1, (3000, 1, 11, 1)))
    logits = model.predict(x, verbose=0)
    model.layers[-1].bias.assign(-logits.mean(axis=0))
    whole = Split(x, (logits - logits.mean(axis=0)).argmax(axis=1))
    given = {"data": Dataset("noise", whole.take(slice(2500)), whole.take(slice(2500, None)))}
    timed("`--terms 2`", model, terms=2, max_loss=100, input_scale=1, **given)
    timed("A search", model, max_loss=10, input_scale=1, **given)
    row("Peak memory, MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)


def main():
    parts = {part.__name__: part for part in (search, paper, ideas, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--fashion", default="fashion-mnist", help="a folder of IDX files")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
