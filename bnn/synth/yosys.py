"""Running Yosys, and counting what it made."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bnn.build.cost import Resources
from bnn.build.devices import Device
from bnn.build.rom_contents import move_rom_contents
from bnn.errors import BnnError
from bnn.synth.blank_blocks import leave_blocks_blank
from bnn.synth.toolchain import need_tool

NETLIST = "netlist.json"
LOG = "yosys.log"


@dataclass(frozen=True)
class Flow:
    """A family's command, and what each kind of cell counts as, by patterns of their names."""

    command: str
    luts: Mapping[str, int]
    ffs: Mapping[str, int]
    brams: Mapping[str, float]
    dsps: Mapping[str, int]


FLOWS = {
    "xc7": Flow(
        "synth_xilinx -family xc7 -flatten",
        luts={
            "LUT[1-6]|INV|SRLC?(16|32)E|RAM(32|64)X1S": 1,
            "RAM(32|64)X1D|RAM128X1S": 2,
            "RAM(32|64)M|RAM128X1D|RAM256X1S": 4,
        },
        ffs={"FD[RSCP]E(_1)?": 1},
        brams={"RAMB18E1": 0.5, "RAMB36E1": 1},
        dsps={"DSP48E1": 1},
    ),
    # A carry cell is two LUTs. A LUT RAM is four, and its write port takes two more.
    # Wide LUTs would double the logic for a little speed.
    "ecp5": Flow(
        "synth_ecp5 -nowidelut",
        luts={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        ffs={"TRELLIS_FF": 1},
        brams={"DP16KD|PDPW16KD": 1},
        dsps={"MULT18X18D": 1},
    ),
    "ice40": Flow(
        "synth_ice40",
        luts={"SB_LUT4": 1},
        ffs={"SB_DFF.*": 1},
        brams={"SB_RAM40_4K.*": 1},
        dsps={"SB_MAC16": 1},
    ),
}


@dataclass(frozen=True)
class Synthesis:
    """The cells in each module of the result."""

    flow: Flow
    cells: Mapping[str, Counter[str]]
    version: str

    def resources(self, module: str) -> Resources:
        def total(weights: Mapping[str, float]) -> float:
            return sum(
                weight * count
                for pattern, weight in weights.items()
                for cell, count in self.cells[module].items()
                if re.fullmatch(pattern, cell)
            )

        flow, brams = self.flow, total(self.flow.brams)
        return Resources(
            luts=int(total(flow.luts)),
            ffs=int(total(flow.ffs)),
            brams=brams if brams % 1 else int(brams),
            sprams=self.cells[module]["SB_SPRAM256KA"],
            dsps=int(total(flow.dsps)),
        )


def flow_for(device: Device) -> Flow:
    if device.family.name not in FLOWS:
        raise BnnError(
            f"There is no open synthesis flow here for {device.name}. Use its vendor's tool, or "
            "`bnn fit` for an estimate."
        )
    return FLOWS[device.family.name]


def run_yosys(
    work: Path,
    device: Device,
    sources: Sequence[str],
    top: str,
    *,
    apart: str | None = None,
    large_ram: bool = False,
    counts_only: bool = False,
) -> Synthesis:
    """Synthesise files in `work`, and leave a netlist there.

    The module `apart` is optimised and counted as if it stood alone. With `large_ram`, the
    engine's weights go to the UP5K's single-port RAM. With `counts_only`, the netlist's block RAMs
    may be blank.
    """
    flow = flow_for(device)
    command = flow.command + " -spram" * large_ram
    for source in sources:
        move_rom_contents(work / source)
    if counts_only and device.family.name == "xc7":
        leave_blocks_blank(work)
    script = [f"read_verilog {' '.join(sources)}"]
    # Yosys 0.72 stops with an assertion when it encodes the digit finder's states anew.
    script.append('setattr -set fsm_encoding "none" w:*searcher_state')
    if apart:
        script.append(f"setattr -mod -set keep_hierarchy 1 {apart}")
    if large_ram:
        script.append('setattr -set ram_style "huge" m:*weight_memory*')
    script += [f"{command} -top {top}", f"write_json {NETLIST}"]
    (work / "synth.ys").write_text("\n".join(script) + "\n", "ascii")
    need_tool("yosys").run(["-q", "-l", LOG, "synth.ys"], work)
    netlist = json.loads((work / NETLIST).read_bytes())
    cells = {
        name: Counter(cell["type"] for cell in netlist["modules"][name]["cells"].values())
        for name in filter(None, (top, apart))
    }
    return Synthesis(flow, cells, netlist["creator"].split(" (")[0])
