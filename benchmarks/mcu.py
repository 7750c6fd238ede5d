"""Instructions, flash and RAM of exported C on simulated cores, and what each idea gives.

python -m benchmarks.mcu [networks] [dense] [ideas] [levels]
"""

import sys
import tempfile
from dataclasses import fields, replace
from pathlib import Path
from unittest import mock

import bnn
from benchmarks.tables import row
from bnn.mcu.fusing import Tuning
from bnn.mcu.program import plan_program
from bnn.mcu.sources import c_sources
from bnn.sim.cores import RUNNERS
from tests.networks import random_graph

ARM = ("cortex-m0", "cortex-m4")


def run(network, core, tuning=None, data="mnist-5k"):
    with tempfile.TemporaryDirectory() as folder:
        name = bnn.export(network, folder, to="c").name
        for file, text in c_sources(plan_program(bnn.load(network).graph, tuning), name).items():
            (Path(folder) / file).write_text(text)
        result = bnn.simulate(folder, data, count=10, simulator=core)
    assert not result.mismatches
    return result


def instructions(*arguments, **options):
    return round(run(*arguments, **options).instructions_per_sample)


def networks():
    row("Network", "MACs", "Weights", "Flash", "RAM", "Cortex-M0", "Cortex-M4", "AVR")
    for name in (
        "mnist-mcu",
        "mnist-mcu-fast",
        "mnist-tfc",
        "mnist-sfc",
        "mnist-lfc",
        "mnist-conv",
    ):
        graph, small = bnn.load(name).graph, run(name, ARM[0])
        try:
            avr = instructions(name, "avr")
        except bnn.BnnError:
            avr = "Too large"
        sizes = plan_program(graph).weight_bytes, small.flash_bytes, small.ram_bytes
        counts = round(small.instructions_per_sample), instructions(name, ARM[1]), avr
        row(f"`{name}`", graph.macs, *sizes, *counts)


def dense():
    """The cost of one more layer of each size, with its thresholds."""
    row("Binary layer", *ARM)
    for size in (64, 256, 512, 1024):
        shallow, deep = (bnn.Network(random_graph([size] * n + [10])) for n in (2, 3))
        more = (instructions(deep, c, data=None) - instructions(shallow, c, data=None) for c in ARM)
        row(f"{size} × {size}", *(f"{count / size**2:.3f}" for count in more))


def ideas():
    row("Without", "Network", *ARM, "Flash", "RAM")
    for idea in (field.name for field in fields(Tuning)):
        name = "mnist-lfc" if idea in ("carry_save", "pairs") else "mnist-mcu"
        usual, plain = ([run(name, c, t) for c in ARM] for t in (None, Tuning(**{idea: False})))
        figures = [
            (a.instructions_per_sample, b.instructions_per_sample)
            for a, b in zip(usual, plain, strict=True)
        ]
        figures += [
            (getattr(usual[0], k), getattr(plain[0], k)) for k in ("flash_bytes", "ram_bytes")
        ]
        row(idea, f"`{name}`", *(f"{without / tuned - 1:+.0%}" for tuned, without in figures))


def levels():
    row("`mnist-mcu` on a Cortex-M0, at", "Instructions", "RAM")
    usual = RUNNERS[ARM[0]]
    for level in ("-O2", "-Os", "-O0"):
        core = replace(usual.core, flags=(*usual.core.flags, level))
        with mock.patch.dict(RUNNERS, {ARM[0]: replace(usual, core=core)}):
            result = run("mnist-mcu", ARM[0])
        row(level, round(result.instructions_per_sample), result.ram_bytes)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("networks", "dense", "ideas", "levels"):
        globals()[part]()
