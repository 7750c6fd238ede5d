"""Things to report on, and ways to read a report back."""

import csv
import itertools
from dataclasses import replace

import numpy as np

import bnn
from bnn.data import Dataset, Split
from bnn.network import chain_graph
from bnn.sweep.record import RECORD, Point, Sweep, to_json
from tests.networks import random_bytes, random_graph

NAMES = (
    "<script>document.title='ran'</script>",
    '"><img src=x.png onerror=alert(1)>',
    "</title></svg><h1 id='intruder'>",
    "{{ 7 * 7 }} &amp; `a` 'b'",
    r"\input{other} 5% $x^2_i$ #1 ~ & |",
    "[2cm]*",
    "=1+1",
    "+cmd",
    "-2",
    "@SUM(A1)",
    "two\nlines, one name",
    "Größe 猫",
)


def marked_up():
    """Its classes, layers and training steps have `NAMES`."""
    plain = random_graph([64, 16, 16, 16, 16, 16, len(NAMES)])
    names = itertools.chain(NAMES, ["scores"])
    layers = [
        replace(n, name=name, sources=()) for n, name in zip(plain.layers, names, strict=True)
    ]
    history = [{"epoch": n, "step": NAMES[n // 2], "loss": 1 / (n + 1)} for n in range(6)]
    graph = replace(chain_graph(layers), class_names=NAMES, notes={"history": history})
    return bnn.Network(graph, NAMES[2])


def labelled(graph, count, seed=0, x=None):
    x = random_bytes(graph, count, seed) if x is None else x
    y = np.random.default_rng(seed).integers(0, graph.classes, count)
    return Dataset("random", None, Split(x, y), graph.class_names)


def point(network, status="done", basis="synthesised", **facts):
    figures = {"cycles_per_sample": "simulated", "luts": basis, "validation_accuracy": "measured"}
    bases = {key: how for key, how in figures.items() if key in facts}
    return Point(network, "engine 4x16", status, basis=bases, **facts)


def write_sweep(folder, points=None):
    """By default, made-up figures with each status, and `NAMES` in every text."""
    speeds = [{"cycles_per_sample": 900.0 / 2**n, "luts": 300 * 2**n} for n in range(4)]
    points = points or [
        point(NAMES[0], pareto=True, validation_accuracy=0.9, command=NAMES[4], **speeds[0]),
        point(NAMES[1], validation_accuracy=0.8, **speeds[0]),
        point(NAMES[2], pareto=True, validation_accuracy=0.95, **speeds[1]),
        point(NAMES[3], "failed", cause="It does not route. " + NAMES[1], **speeds[2]),
        point(NAMES[4], "failed", "estimated", cause=NAMES[6], **speeds[3]),
        point(NAMES[5], "error", cause="The worker was lost."),
        point(NAMES[6], "pruned", "estimated", cause="It cannot fit.", **speeds[3]),
        point(NAMES[7], "waiting"),
    ]
    tools = {"yosys": "0.1\n" + NAMES[4]}
    sweep = Sweep(NAMES[0], "ecp5-25f", NAMES[1], "cycles_per_sample", False, tools, points)
    folder.mkdir()
    (folder / RECORD).write_text(to_json(sweep))
    return folder


def rows(report, table):
    (path,) = (path for path in report.files if path.name == f"{table}.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def column(report, table, heading, kind=str):
    return [kind(row[heading]) for row in rows(report, table) if row[heading]]
