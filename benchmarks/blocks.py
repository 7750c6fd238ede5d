"""The logic of the blocks around a design, each synthesised alone.

Run from the repository root: python -m benchmarks.blocks [link dma finder]
"""

import sys
import tempfile
from pathlib import Path

import bnn
from benchmarks.tables import row
from bnn.build.convert import to_verilog
from bnn.build.devices import find_device
from bnn.build.dma import wrapper_sources
from bnn.synth.yosys import run_yosys
from bnn.vision import Framing
from tests.vision.hardware import new_finder

SMALL_ENGINE = {"loadable": True, "lanes": 64, "hdl": "verilog", "name": "small"}


def link(work):
    bnn.build_design("mnist-tfc", work, stream_width=16, uart=True, clock_mhz=25, **SMALL_ENGINE)
    return "bnn_small_uart_link.v", "ice40-up5k"


def dma(work):
    bnn.build_design("mnist-tfc", work, axi_dma=32, **SMALL_ENGINE)
    return wrapper_sources("bnn_small", ".v")[0], "xc7"


def finder(work):
    (work / "finder.v").write_text(to_verilog(new_finder(Framing(), 16), "finder"))
    return "finder.v", "ice40-up5k"


if __name__ == "__main__":
    row("Block", "Device", "LUTs", "Flip-flops", "Block RAMs")
    blocks = {block.__name__: block for block in (link, dma, finder)}
    for name in sys.argv[1:] or blocks:
        with tempfile.TemporaryDirectory() as folder:
            source, device = blocks[name](work := Path(folder))
            top = Path(source).stem
            used = run_yosys(work, find_device(device), [source], top).resources(top)
        row(name, device, used.luts, used.ffs, used.brams)
