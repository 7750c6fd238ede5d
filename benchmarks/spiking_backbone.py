"""Simulated cycles and synthesised logic of the spiking paper's two networks.

python -m benchmarks.spiking_backbone [--no-synthesis]
python -m benchmarks.spiking_backbone --write DIR    saves backbone.bnn and frames.npz, and stops

The weights are random and the frames synthetic, so there is no accuracy.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import bnn
from benchmarks import spiking_networks as networks
from benchmarks.tables import row

USUAL, QUIET = 0.32, 0.05
CASES = {"backbone": (networks.backbone, 12), "keyword": (networks.keyword, 2)}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    graph = networks.backbone(USUAL)
    bnn.Network(graph).save(folder / "backbone.bnn")
    np.savez_compressed(folder / "frames.npz", x=networks.frames(graph, 4, USUAL))


def measure(name, activity, folder, synthesis):
    make, frames = CASES[name]
    # The lanes are those for the usual activity, whatever the network then does.
    network = bnn.Network(replace(make(activity), notes=make(USUAL).notes), name)
    np.savez(folder / "frames.npz", x=networks.frames(network.graph, frames, activity))
    built = bnn.build_design(network, folder / "build", hdl="verilog")
    run = bnn.simulate(folder / "build", folder / "frames.npz", simulator="verilator")
    cells = [name, f"{activity:.0%}", built.lanes, run.mismatches, round(run.cycles_per_sample)]
    cells += [run.latency_cycles, round(run.clip.cycles)]
    if synthesis:
        logic = bnn.synthesise(folder / "build", "xc7")
        cells += [logic.luts, logic.ffs, logic.brams, logic.dsps]
    row(*cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", type=Path, metavar="DIR")
    parser.add_argument("--no-synthesis", action="store_true")
    options = parser.parse_args()
    if options.write:
        return write(options.write)
    titles = "Network, Activity, Lanes, Mismatches, Cycles a frame, Latency, Cycles a clip"
    row(*titles.split(", "), "LUTs", "Flip-flops", "BRAMs", "DSPs")
    for name in CASES:
        for activity in (USUAL, QUIET):
            with tempfile.TemporaryDirectory() as folder:
                synthesis = activity == USUAL and not options.no_synthesis
                measure(name, activity, Path(folder), synthesis)


if __name__ == "__main__":
    main()
