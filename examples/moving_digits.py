"""Detection in synthetic scenes: real N-MNIST recordings that move over a larger canvas.

    python examples/moving_digits.py NMNIST -o moving_digits

NMNIST is the folder NMNISTsmall of SLAYER's repository: .bs2 recordings, with train1K.txt and
test100.txt. The scenes are written as Prophesee's GEN1 is, and every later step would be the same
for that data set. The device is simulated.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import bnn
from bnn.data import read_events
from bnn.detection.synthetic import Digit, write_scenes

VALIDATION_RECORDINGS = 100
# The number of scenes, and the frames of each. Held-out scenes outlast every training clip.
SCENES = {"train": (3000, 6), "val": (100, 12), "test": (200, 12)}
CYCLES = 100_000
LINK_FRAMES = 6


def read_digits(folder, listing):
    rows = np.loadtxt(folder / listing, int).tolist()
    return [Digit.of(label, read_events(folder / f"{number}.bs2")) for number, label in rows]


def make_scenes(source, folder):
    """No recording is in the scenes of two splits."""
    known = read_digits(source, "train1K.txt")
    digits = {
        "train": known[:-VALIDATION_RECORDINGS],
        "val": known[-VALIDATION_RECORDINGS:],
        "test": read_digits(source, "test100.txt"),
    }
    for seed, (split, (count, frames)) in enumerate(SCENES.items()):
        write_scenes(folder / split, digits[split], count, frames, seed)


def train(scenes, network):
    result = bnn.train_network("detector", data=scenes, output=network)
    print(
        f"Synthetic validation scenes: COCO mAP {result.validation_map:.4f}, and "
        f"{result.validation_map_50:.4f} at IoU 0.5.\nSynthetic test scenes, real-valued: COCO "
        f"mAP {result.real_map:.4f}, and {result.real_map_50:.4f} at IoU 0.5.\nActivity: "
        + ", ".join(f"{name} {share:.1%}" for name, share in result.activity.items())
    )


def run_over_link(network, recording, folder):
    """Whether the simulated device gives the CPU's boxes."""
    built = bnn.build_design(network, folder / "design", cycles=CYCLES)
    print(f"The backbone is planned for {built.cycles_per_sample:,} cycles a frame.")
    with bnn.listen(folder / "design") as device, ThreadPoolExecutor() as background:
        background.submit(device.serve)
        try:
            linked = bnn.detect(
                network, recording, device.url, count=LINK_FRAMES, picture=folder / "boxes.png"
            )
        finally:
            device.stop()
    same = linked.frames == bnn.detect(network, recording, count=LINK_FRAMES).frames
    print(
        f"Over the simulated link: {sum(len(frame.boxes) for frame in linked.frames)} boxes in "
        f"{len(linked.frames)} frames, {'equal to' if same else 'UNLIKE'} the CPU's. Wrote "
        f"{linked.files[0]}."
    )
    return same


def main(source, folder, network):
    scenes = folder / "scenes"
    make_scenes(source, scenes)
    if network is None:
        train(scenes, network := folder / "detector.bnn")
    result = bnn.evaluate(network, scenes)
    print(
        f"Synthetic test scenes, in fixed point: COCO mAP {result.map:.4f}, and "
        f"{result.map_50:.4f} at IoU 0.5, on {result.count:,} frames."
    )
    return run_over_link(network, min((scenes / "test").glob("*.dat")), folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nmnist", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--network", type=Path, help="a trained detector, to skip the training")
    arguments = parser.parse_args()
    lists = sorted(arguments.nmnist.rglob("train1K.txt"))
    if not lists:
        parser.error(f"{arguments.nmnist} holds no train1K.txt")
    raise SystemExit(not main(lists[0].parent, arguments.output, arguments.network))
