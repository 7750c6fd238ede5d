"""The camera demo at its pins, and routed: the figures in docs/demo.md.

The scenes are synthetic, made from the first MNIST test digits. BNN_TEST_DATA names the folder
that holds mnist/ and photos/.
"""

import argparse
import os
import tempfile
from pathlib import Path

from PIL import Image

import bnn
from bnn.data import load_data
from bnn.vision.scenes import render_blank, render_scene

SCENES, BLANKS = 60, 6


def pin_level(data, folder):
    test = load_data(data / "mnist").test
    frames = [render_scene(digit, seed) for seed, digit in enumerate(test.x[:SCENES])]
    frames += [render_blank(seed) for seed in range(BLANKS)]
    paths = [folder / f"{n}.png" for n in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    photos = sorted(p for p in (data / "photos").iterdir() if p.suffix in (".png", ".jpg"))
    result = bnn.build_demo("camera-digits", "ulx3s", folder / "out", simulate=paths + photos)
    digits, blanks, taken = (
        result.shown[:SCENES],
        result.shown[SCENES : len(paths)],
        result.shown[len(paths) :],
    )
    right = sum(shown == int(path.name[0]) for shown, path in zip(taken, photos, strict=True))
    print("| Simulated at the ULX3S's pins, in Verilator | Result |\n| --- | ---: |")
    print(
        f"| Synthetic scenes of test digits, right | {sum(digits == test.y[:SCENES])} of {SCENES} |"
    )
    print(f"| Real photographs, right | {right} of {len(photos)} |")
    print(f"| Blank scenes with no digit shown | {blanks.count(None)} of {BLANKS} |")
    print(f"| Readings that differ from the integer model's | {result.mismatches} |")
    print(f"| Frames a second, all taken | {result.frames_per_second} |")
    print(f"| Frames from a first frame's last pixel to the reading | {result.latency_frames} |")


def routed(folder, boards):
    print(
        "\n| Routed | Logic cells | Block RAMs | Fmax by clock (MHz) |\n| --- | ---: | ---: | --- |"
    )
    for board in boards:
        result = bnn.build_demo("camera-digits", board, folder / board, bitstream=True)
        used = result.resources
        rams = f"{used.brams} + {used.sprams} large" if used.sprams else used.brams
        clocks = ", ".join(f"{clock} {mhz:g}" for clock, mhz in result.fmax_mhz.items())
        print(f"| `{board}` | {result.logic_cells:,} | {rams} | {clocks} |", flush=True)


if __name__ == "__main__":
    names = ["pins", "icebreaker", "ulx3s"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        if "pins" in chosen:
            pin_level(Path(os.environ["BNN_TEST_DATA"]), Path(scratch))
        routed(Path(scratch), [name for name in chosen if name != "pins"])
