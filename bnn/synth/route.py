"""Running nextpnr, and reading its report."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnn.build.devices import Device
from bnn.errors import BnnError, CheckError
from bnn.synth.toolchain import need_tool
from bnn.synth.yosys import NETLIST
from bnn.tools import Tool, first_error

LOG = "nextpnr.log"
_REPORT = "report.json"
_LOGIC_CELLS = {"ecp5": "TRELLIS_COMB", "ice40": "ICESTORM_LC"}


@dataclass(frozen=True)
class CriticalPath:
    """From a register or RAM, through these named signals, to the next."""

    start: str
    end: str
    signals: list[str]
    logic_ns: float
    routing_ns: float


@dataclass(frozen=True)
class ClockTiming:
    clock: str
    fmax_mhz: float
    target_mhz: float
    critical_path: CriticalPath | None


@dataclass(frozen=True)
class Routing:
    """`logic_cells` counts the placed LUT sites, those that only pass a signal on included."""

    clocks: list[ClockTiming]
    logic_cells: int


def router_for(device: Device) -> Tool:
    if device.family.name not in _LOGIC_CELLS or not device.part:
        raise BnnError(
            f"nextpnr cannot route {device.name}. Name an ECP5 or iCE40 device, such as ecp5-85f, "
            "or leave out --route."
        )
    return need_tool(f"nextpnr-{device.family.name}")


def run_nextpnr(
    work: Path, device: Device, mhz: float, seed: int, more: Sequence[str] = ()
) -> Routing:
    """Place and route the netlist in `work`, aiming at `mhz` on clocks with no constraint."""
    router = router_for(device)
    assert device.part
    if not 0 <= seed < 2**31:
        raise BnnError(f"A seed of {seed} is impossible. Use a whole number from 0.")
    size, package = device.part.split("-")
    arguments = [f"--{size}", "--package", package, "--json", NETLIST, "--report", _REPORT]
    arguments += ["--freq", f"{mhz:g}", "--seed", str(seed), "--timing-allow-fail", "-l", LOG]
    routed, log = router.attempt([*arguments, *more], work)
    if not routed:
        # Without its own report of an error, it crashed or was killed: no verdict on the design.
        if "ERROR" not in log:
            raise BnnError(f"{router.name} stopped early: {first_error(log)}")
        overfull = [
            f"{used} {cell} are needed and {there} are available"
            for cell, used, there in re.findall(r"(\w+):\s+(\d+)/\s*(\d+)\s+\d+%", log)
            if int(used) > int(there)
        ]
        raise CheckError(
            f"The design cannot be placed and routed on {device.name}: "
            f"{'; '.join(overfull) or first_error(log)}. Use a smaller design or a larger device."
        )
    report = json.loads((work / _REPORT).read_bytes())
    clocks = [
        ClockTiming(
            clock, round(f["achieved"], 2), round(f["constraint"], 2), _critical_path(report, clock)
        )
        for clock, f in report["fmax"].items()
    ]
    return Routing(clocks, report["utilization"][_LOGIC_CELLS[device.family.name]]["used"])


def _critical_path(report: dict[str, Any], clock: str) -> CriticalPath | None:
    for path in report["critical_paths"]:
        if path["from"].endswith(clock) and path["to"].endswith(clock):
            steps = path["path"]
            wires = [step for step in steps if step["type"] == "routing"]
            routing = sum(step["delay"] for step in wires)
            return CriticalPath(
                start=_source_name(steps[0]["to"]["cell"]),
                end=_source_name(steps[-1]["to"]["cell"]),
                signals=list(dict.fromkeys(_source_name(step["net"]) for step in wires)),
                logic_ns=round(sum(step["delay"] for step in steps) - routing, 2),
                routing_ns=round(routing, 2),
            )
    return None


def _source_name(name: str) -> str:
    """Yosys names a cell after a signal near it, then adds the kinds of the cells between."""
    return (
        re.split(r"_(?:SB_|LUT4|CCU2C|TRELLIS_|PFUMX|L6MUX)|\$", name.removeprefix("dut."))[0]
        or "a carry"
    )
