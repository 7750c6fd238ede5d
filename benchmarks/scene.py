"""Time and memory of `bnn predict` on synthetic scenes of four bands, up to Sentinel-2's size.

Run from the repository root: python -m benchmarks.scene
The network is the `unet` recipe, trained briefly on a small scene of the same kind.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import row
from tests.raster.files import NAMES, landscape, write

SIDES = (1098, 3660, 10_980)
# A child starts with its parent's peak memory, so all that takes memory runs in a child.
WRITE = "from benchmarks.scene import *; write_scene(Path(sys.argv[1]), int(sys.argv[2]))"


def write_scene(path, side):
    pixels = np.tile(landscape(SIDES[0], SIDES[0])[0], (10, 10, 1))[:side, :side]
    write(path, pixels, NAMES, nodata=0)


def main():
    command = [sys.executable, "-m", "bnn"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pixels, codes = landscape(120, 120)
        write(folder / "data/a.tif", pixels, NAMES)
        write(folder / "data/a_mask.tif", codes)
        network, scene = folder / "u.bnn", folder / "scene.tif"
        options = ["--data", folder / "data", "--epochs", "8", "-o", network]
        subprocess.run([*command, "train", "unet", *options], check=True, capture_output=True)
        row("Pixels a side", "Seconds", "Peak MB")
        for side in SIDES:
            subprocess.run([sys.executable, "-c", WRITE, scene, str(side)], check=True)
            options = ["-o", folder, "--detect", "7", "--min-pixels", "60"]
            start = time.monotonic()
            process = subprocess.Popen(
                [*command, "predict", network, scene, *options], stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert not status
            row(side, round(time.monotonic() - start), usage.ru_maxrss >> 10)


if __name__ == "__main__":
    main()
