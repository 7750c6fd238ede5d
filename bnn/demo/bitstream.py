"""The demo through the open tools, to a bitstream."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bnn.build.cost import Resources
from bnn.demo.board import Board
from bnn.demo.folder import BITSTREAMS, TOP, VERILOG_SOURCES, Demo, write_files
from bnn.errors import BnnError, CheckError
from bnn.progress import working
from bnn.synth.route import Routing, router_for, run_nextpnr
from bnn.synth.toolchain import need_tool
from bnn.synth.yosys import run_yosys

_ROUTED = "routed.txt"
# nextpnr's options for the pins and for its output, and the packer with its own.
_FLOWS = {
    "ecp5": (("--lpf", f"{TOP}.lpf", "--textcfg", _ROUTED), "ecppack", ("--compress",)),
    "ice40": (("--pcf", f"{TOP}.pcf", "--asc", _ROUTED), "icepack", ()),
}


@dataclass(frozen=True)
class Bitstream:
    name: str
    content: bytes
    resources: Resources
    routing: Routing


def check_tools(board: Board) -> None:
    if board.device.family.name not in _FLOWS:
        raise BnnError(
            f"There is no open flow to a bitstream for {board.device.name}. Leave out --bitstream, "
            "and run the vendor's script in the folder."
        )
    router_for(board.device)
    for tool in ("yosys", _FLOWS[board.device.family.name][1]):
        need_tool(tool)


def make_bitstream(demo: Demo, files: Mapping[str, str | bytes], seed: int) -> Bitstream:
    """Refuses to give one that misses timing on any clock."""
    device = demo.board.device
    route_options, packer, pack_options = _FLOWS[device.family.name]
    name = BITSTREAMS[device.family.name]
    with tempfile.TemporaryDirectory(prefix="bnn-demo-") as folder:
        work = Path(folder)
        write_files(work, files)
        with working(f"Synthesising for {device.name}"):
            used = run_yosys(
                work, device, VERILOG_SOURCES, TOP, large_ram=bool(demo.image)
            ).resources(TOP)
        if lacking := used.shortfalls(device, room_to_route=False):
            raise CheckError(f"The demo does not fit {device.name}: {'; '.join(lacking)}.")
        with working("Placing and routing"):
            routing = run_nextpnr(work, device, demo.board.system_mhz, seed, route_options)
        # The tools name a clock after any pin or buffer that it reaches.
        named = [
            replace(c, clock="camera" if "pclk" in c.clock else "system") for c in routing.clocks
        ]
        routing = replace(routing, clocks=named)
        for clock in routing.clocks:
            if clock.fmax_mhz < clock.target_mhz:
                raise CheckError(
                    f"Timing is missed: the {clock.clock} clock reaches {clock.fmax_mhz:g} MHz, "
                    f"not {clock.target_mhz:g}. Try another --seed."
                )
        need_tool(packer).run([*pack_options, _ROUTED, name], work)
        return Bitstream(name, (work / name).read_bytes(), used, routing)
