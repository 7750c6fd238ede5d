"""The sensing block's logic, alone, for windows of 256 averages of four 14-bit samples.

Run from the repository root: python -m benchmarks.sensing
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.tables import row
from bnn.build.convert import to_verilog
from bnn.build.devices import find_device
from bnn.data import TableSettings
from bnn.pack.shape import power_of_two
from bnn.rtl.sensing.core import sensing_design
from bnn.rtl.sensing.spec import Packing, SensingSpec, Sensor
from bnn.rtl.top import elaborate
from bnn.synth.yosys import run_yosys
from tests.sensing.sensors import input_layer

CUT = TableSettings(window=256, hop=256, decimate=4)


def measure(channels, spacing, thresholds):
    layer = input_layer((256, channels), thresholds)
    ring = power_of_two(3 * 256 * channels)
    spec = SensingSpec(Sensor(14, channels, CUT), layer, Packing.of(layer, False), ring)
    with tempfile.TemporaryDirectory() as folder:
        text = to_verilog(elaborate(sensing_design(spec, 8)).top, "block")
        Path(folder, "block.v").write_text(text)
        used = run_yosys(Path(folder), find_device("xc7"), ["block.v"], "block").resources("block")
    row(channels, spacing, ring, used.luts, used.ffs, used.brams, used.dsps)


if __name__ == "__main__":
    rng, halfway = np.random.default_rng(0), np.arange(255) - 127.5
    row("Channels", "255 thresholds", "Ring", "LUTs", "Flip-flops", "Block RAMs", "DSPs")
    measure(1, "Even, 64 codes apart", 64 * halfway)
    measure(1, "Even, 53.7 codes apart", 53.7 * halfway)
    measure(1, "Random", np.sort(rng.uniform(-8000, 8000, 255)))
    measure(11, "Even, for all channels", 53.7 * halfway)
    measure(11, "Even, for each", rng.uniform(30, 60, (11, 1)) * halfway)
    measure(11, "Random, for each", np.sort(rng.uniform(-8000, 8000, (11, 255))))
