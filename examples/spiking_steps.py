"""The steps that nmnist.py and spoken_digits.py share: train, evaluate, build and simulate."""

import argparse
from pathlib import Path

import bnn


def main(description, recipe, name, cycles):
    """`cycles` is the most that a frame may take in hardware. Returns the mismatches."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("recordings", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--count", type=int, default=20, help="test clips to simulate")
    arguments = parser.parse_args()
    if not arguments.recordings.is_dir():
        parser.error(f"{arguments.recordings} is not a folder; unpack the recordings first")
    data, folder = arguments.recordings, arguments.output
    folder.mkdir(parents=True, exist_ok=True)
    network, design = folder / f"{name}.bnn", folder / "design"

    trained = bnn.train_network(recipe, data=data, output=network)
    print(
        f"On {trained.count} test recordings: {trained.real_accuracy:.2%} in floats, "
        f"{trained.accuracy:.2%} in Q8.8."
    )
    print("Activity:", ", ".join(f"{k} {share:.1%}" for k, share in trained.activity.items()))
    print(f"The saved network in the CPU kernels: {bnn.evaluate(network, data).accuracy:.2%}.")

    bnn.build_design(network, design, cycles=cycles)
    run = bnn.simulate(design, data, count=arguments.count)
    print(
        f"Simulated in {run.simulator}: {run.count} test clips, {run.mismatches} mismatches, "
        f"{run.clip.cycles:,.0f} cycles for a clip of {run.clip.frames} frames."
    )
    return run.mismatches
