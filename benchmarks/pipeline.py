"""The pipeline's figures: logic, the unrolled layer beside alkaid, FIFO memory, and build time.

Run from the repository root: python -m benchmarks.pipeline [logic unrolled fifos scaling]
`unrolled` needs `pip install alkaid`. All weights but the shipped networks' are random.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bnn
from benchmarks.tables import row
from bnn.build.balance import PipelineWishes, balance
from bnn.build.devices import find_device
from bnn.network import Dense, Threshold, chain_graph
from bnn.plan.timing import timing
from bnn.synth.yosys import run_yosys
from tests.networks import byte_input
from tests.pipeline.graphs import conv_stack, u_shaped

XC7 = find_device("xc7")


def logic(work, whole):
    row(
        "Design",
        "Cycles",
        "Latency",
        "LUTs",
        "Estimate",
        "Flip-flops",
        "Block RAMs",
        "DSPs",
        "Efficiency",
    )
    wide = bnn.Network(conv_stack(16, [64, 64, 64]), "conv")
    for network, cycles in (
        ("mnist-sfc", 16),
        ("mnist-tfc", 1),
        (wide, 4096),
        ("mnist-conv", 4000),
    ):
        network = bnn.load(network)
        # Verilator takes minutes to compile a layer that is unrolled.
        folder, name = work / network.name, "ghdl" if cycles == 1 else "verilator"
        built = bnn.build_design(network, folder, arch="pipeline", cycles=cycles)
        run, used = (
            bnn.simulate(folder, count=4, simulator=name),
            bnn.synthesise(folder, "xc7", whole=whole),
        )
        assert not run.mismatches and run.cycles_per_sample == built.cycles_per_sample
        guess = balance(network.graph, PipelineWishes(cycles)).resources.luts
        pace = (int(run.cycles_per_sample), run.latency_cycles)
        row(
            f"{network.name}, {built.lanes:,} a cycle",
            *pace,
            used.luts,
            guess,
            used.ffs,
            used.brams,
            used.dsps,
            used.logic_efficiency,
        )


def unrolled(work, whole):
    row("Layer", "Result", "Ours", "alkaid", "Ratio")
    for inputs, neurons in ((64, 32), (256, 64)):
        rng = np.random.default_rng(inputs)
        weights, thresholds = rng.choice([-1, 1], (neurons, inputs)), rng.integers(-8, 9, neurons)
        for signs in (True, False):
            folder = work / f"{inputs}{signs}"
            layers = [byte_input(inputs), Dense("dense", (), weights)]
            layers += [Threshold("sign", (), thresholds[:, None])] * signs
            # A reader keeps the layer's stage apart from the reply's arithmetic.
            layers.append(Dense("reader", (), np.ones((2, neurons))))
            settings = {"arch": "pipeline", "cycles": 1}
            built = bnn.build_design(bnn.Network(chain_graph(layers)), folder, **settings)
            assert not bnn.simulate(folder, count=4, simulator="ghdl").mismatches
            ours = bnn.synthesise(folder, "xc7").stages[built.stages[1].entity].luts
            theirs = alkaid_luts(folder / "alkaid", weights, thresholds if signs else None)
            row(
                f"{inputs} × {neurons}",
                "Signs" if signs else "Sums",
                ours,
                theirs,
                f"{ours / theirs:.2f}",
            )


def alkaid_luts(folder, weights, thresholds):
    """Pipelined, as ours is. Its inputs of 0 and 1 spare it the ±1 sums' doubling and offset."""
    from alkaid.codegen import RTLModel
    from alkaid.trace import FVArray, trace

    zeros = np.zeros(weights.shape[1], int)
    bits = FVArray.from_kif(zeros, zeros + 1, zeros)
    result = bits @ weights.T.astype(float)
    if thresholds is not None:
        result = result >= np.ceil((thresholds + weights.sum(axis=1)) / 2)
    RTLModel(trace(bits, result), folder, "layer", latency_cutoff=2).write()
    sources = [path for path in (folder / "src").rglob("*.v") if "wrapper" not in path.name]
    (folder / "all.v").write_text("\n".join(path.read_text() for path in sources))
    return run_yosys(folder, XC7, ["all.v"], "layer").resources("layer").luts


def fifos(work, whole):
    row("Picture", "Cycles", "Sized FIFOs, bits", "One frame each, bits", "Ratio")
    for side in (32, 128):
        design = balance(u_shaped(side), PipelineWishes(cycles=8 * side * side))
        links = design.pipeline.links
        frames = [max(2, link.format.beats) for link in links]
        assert (
            timing(design.pipeline, frames).cycles >= design.timing.cycles == design.pipeline.cycles
        )
        sized, roomy = (
            sum(depth * link.format.width for depth, link in zip(depths, links, strict=True))
            for depths in (design.spec.depths, frames)
        )
        row(f"{side} × {side}", design.timing.cycles, sized, roomy, f"{roomy / sized:.0f}")


def scaling(work, whole):
    row("Network", "Weights", "Seconds", "Peak MB")
    cases = {
        "3 layers of 32": [32] * 3,
        "30 layers": [32] * 30,
        "3 layers of 101": [101] * 3,
        "Again, unchanged": [101] * 3,
    }
    for number, (name, channels) in enumerate(cases.items()):
        network = bnn.Network(conv_stack(16, channels))
        network.save(path := work / "net.bnn")
        command = [
            sys.executable,
            "-m",
            "bnn",
            "build",
            path,
            "--cycles",
            "16384",
            "-o",
            work / f"scale{number}",
        ]
        process = subprocess.Popen(
            command,
            env=os.environ | {"BNN_CACHE": str(work / f"cache{min(number, 2)}")},
            stdout=subprocess.PIPE,
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert not status
        row(
            name,
            bnn.inspect(network).parameters,
            f"{usage.ru_utime + usage.ru_stime:.1f}",
            usage.ru_maxrss >> 10,
        )


def main():
    parts = {part.__name__: part for part in (logic, unrolled, fifos, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--whole", action="store_true", help="Synthesise each design in one piece.")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), arguments.whole)


if __name__ == "__main__":
    main()
