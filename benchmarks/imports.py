"""Imports random Larq and QONNX models, and compares their labels with the source's.

Run from the repository root: python -m benchmarks.imports [--count 200] [--first 0]
Every second model has exact float32 sums, so all of its labels must be equal. Each network is
also exported to QONNX, run by its executor, and imported again.
"""

import argparse
import logging
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import bnn
from bnn.data import Dataset, Split
from tests.convert.qonnx_models import RandomQonnx, executed

SAMPLES, EXPORTED_SAMPLES = 100, 8


def make(kind, seed, folder):
    exact = seed % 2 == 0
    if kind == "QONNX":
        case = RandomQonnx(seed, folder, exact)
        return case, case.path
    from tests.convert.larq_models import RandomLarq

    case = RandomLarq(seed, exact)
    if suffix := (None, "h5", "keras")[seed % 3]:
        case.model.save(path := folder / f"model.{suffix}")
    return case, path if suffix else case.model


def measure(kind, seed, folder):
    case, model = make(kind, seed, folder)
    raw = case.raw(SAMPLES)
    # The check then has to explain every difference on these very samples.
    data = Dataset("random", None, Split(raw, np.zeros(len(raw), int)))
    imported = bnn.import_model(model, data=data, **case.options)
    network, sums = imported.network, "exact" if case.exact else "inexact"
    differing = int((network.predict(raw) != case.labels(raw)).sum())
    if not imported.check.count or (case.exact and differing):
        print(f"{kind} {seed}: {differing} labels differ; checked {imported.checked}")
    counts = {"imported": 1, "checked": bool(imported.check.count)}
    counts |= {f"labels, {sums} sums": len(raw), f"differing labels, {sums} sums": differing}
    try:
        (path,) = bnn.export(network, folder / "exported.onnx").files
    except bnn.BnnError as error:
        print(f"{kind} {seed}: not exported: {error}")
        return counts
    scores, again = network.scores(raw), bnn.import_model(path, check=False).network
    few = slice(EXPORTED_SAMPLES)
    same = np.array_equal(executed(path, raw[few])[0], scores[few])
    same &= np.array_equal(again.scores(raw), scores)
    if not same:
        print(f"{kind} {seed}: the export differs")
    return counts | {"exported": 1, "exported and imported with the same scores": same}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="Models of each kind.")
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    parser.add_argument("--kinds", nargs="+", default=["Larq", "QONNX"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for kind in arguments.kinds:
        totals = Counter()
        for seed in range(arguments.first, arguments.first + arguments.count):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    totals.update(measure(kind, seed, Path(folder)))
                except bnn.BnnError as error:
                    print(f"{kind} {seed}: {error}")
        print(kind, dict(totals))


if __name__ == "__main__":
    main()
