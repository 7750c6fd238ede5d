"""Sparing Yosys the second that it takes to lay out the contents of each Xilinx block RAM.

By then the blocks are chosen, so their contents change no count. Yosys's map calls two slow Verilog
functions for them, from a header that it seeks in the working folder first. A copy there, whose
loops are empty, leaves every cell and name as it was. Dropping the contents in the script does
not: names then change, and ABC's result with them.
"""

from __future__ import annotations

import re
import tempfile
from functools import cache
from pathlib import Path

from bnn.synth.toolchain import need_tool

_HEADER = "brams_defs.vh"


def leave_blocks_blank(work: Path) -> None:
    """A netlist that is then made in `work` serves only for counting."""
    (work / _HEADER).write_text(_header(), "utf-8")


@cache
def _header() -> str:
    with tempfile.TemporaryDirectory(prefix="bnn-synth-") as folder:
        copying = f"write_file {_HEADER} +/xilinx/{_HEADER}"
        need_tool("yosys").run(["-q", "-p", copying], Path(folder))
        text = Path(folder, _HEADER).read_text("utf-8")
    return re.sub(r"i < \d+(?=; i = i \+ 1\)\s+slice_initp?\[)", "i < 0", text)
