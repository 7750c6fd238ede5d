"""Files that hand a design over to FuseSoC, Vivado and Quartus. See docs/vendor.md."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from bnn.build.convert import VHDL_PACKAGE
from bnn.build.devices import CYCLONE4, XC7, Device, Family, find_device
from bnn.build.dma import wrapper_name, wrapper_sources
from bnn.build.templating import render
from bnn.build.uart import uart_name, uart_source_names
from bnn.errors import BnnError

_LEAST_MHZ, _MOST_MHZ = 1, 1000


@dataclass(frozen=True)
class VendorTool:
    """`usual_device` is the one that a script takes when the build names none of `family`."""

    name: str
    family: Family
    usual_device: str
    constraint_suffix: str

    def part(self, device: Device | None) -> str | None:
        suits = device and device.family.name == self.family.name and device.part
        return suits or find_device(self.usual_device).part


VIVADO = VendorTool("vivado", XC7, "xc7z020", ".xdc")
QUARTUS = VendorTool("quartus", CYCLONE4, "ep4ce115", ".sdc")


@dataclass(frozen=True)
class Project:
    """What a vendor tool builds. `sources` are in the order that they compile.

    `pin_files` holds, by tool name, a board's pin constraints: XDC for Vivado, and Tcl assignments
    for Quartus. With them a script writes a bitstream; without, it builds a core that has no pins.
    """

    top: str
    sources: tuple[str, ...]
    clock_port: str
    clock_mhz: float
    pin_files: Mapping[str, str]


def vendor_files(
    name: str, hdl: str, *, clock_mhz: float, device: Device | None, dma: bool, uart: bool = False
) -> dict[str, str]:
    """The core file, clock constraints and scripts of a build folder. The top is its wrapper."""
    suffix = ".vhd" if hdl == "vhdl" else ".v"
    sources = (
        *([VHDL_PACKAGE + suffix] if hdl == "vhdl" else []),
        name + suffix,
        *(wrapper_sources(name, suffix) if dma else []),
        *(uart_source_names(name, suffix) if uart else []),
    )
    top = wrapper_name(name) if dma else uart_name(name) if uart else name
    project = Project(top, sources, "aclk", clock_mhz, {})
    core = render("fusesoc.core.j2", vars(project), name=name, hdl=hdl, suffix=suffix)
    return {
        f"{name}.core": core,
        **tool_files(VIVADO, project, device),
        **tool_files(QUARTUS, project, device),
    }


def check_clock(mhz: float | None) -> None:
    if mhz is not None and not _LEAST_MHZ <= mhz <= _MOST_MHZ:
        raise BnnError(
            f"A clock of {mhz:g} MHz is impossible. "
            f"Give it in MHz, from {_LEAST_MHZ} to {_MOST_MHZ}."
        )


def tool_files(tool: VendorTool, project: Project, device: Device | None) -> dict[str, str]:
    """One tool's script and clock constraint."""
    check_clock(project.clock_mhz)
    clock_file = project.top + tool.constraint_suffix
    facts = vars(project) | {
        # Rounded down to the tools' picosecond, so that meeting it meets the frequency.
        "period_ns": f"{math.floor(1e6 / project.clock_mhz) / 1000:.3f}",
        "tool": tool.name,
        "part": tool.part(device),
        "clock_file": clock_file,
        "pin_file": project.pin_files.get(tool.name),
    }
    return {
        clock_file: render("clock.j2", facts),
        f"{tool.name}.tcl": render(f"{tool.name}.tcl.j2", facts),
    }
