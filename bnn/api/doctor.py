"""`doctor`: which tools are found, and how to get the rest."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from bnn.sim.cores import RUNNERS
from bnn.sim.ghdl import GHDL, GHDL_TOOL
from bnn.sim.verilator import VERILATOR, find_verilator
from bnn.synth.toolchain import PACKAGES, REMEDY, find_tool
from bnn.tools import Tool

_TRAIN_REMEDY = (
    'Install the `train` extra, on Python 3.11 or 3.12: in a clone, pip install ".[train]"'
)


@dataclass(frozen=True)
class ToolStatus:
    name: str
    needed_for: str
    found: bool
    version: str | None
    remedy: str | None


def doctor() -> list[ToolStatus]:
    """Each optional tool, with its version or the way to install it."""
    statuses = [_package(name, "bnn train", _TRAIN_REMEDY) for name in ("tensorflow", "larq")]
    for simulator, tool in ((VERILATOR, find_verilator()), (GHDL, GHDL_TOOL)):
        remedy = simulator.missing()
        version = _version(tool) if tool and not remedy else None
        statuses.append(ToolStatus(simulator.name, "bnn sim", not remedy, version, remedy))
    for name in ("yosys", "nextpnr-ecp5", "nextpnr-ice40"):
        use, tool = "bnn synth" if name == "yosys" else "bnn synth --route", find_tool(name)
        if tool and shutil.which(name):
            statuses.append(ToolStatus(name, use, True, _version(tool), None))
        else:
            # A WebAssembly tool would take a minute to compile itself before it gave its version.
            statuses.append(replace(_package(PACKAGES[name], use, REMEDY), name=name))
    for runner in RUNNERS.values():
        remedy = runner.missing()
        version = None if remedy else _version(runner.compiler)
        statuses.append(ToolStatus(runner.name, "bnn sim, of C", not remedy, version, remedy))
    return statuses


def _package(name: str, use: str, remedy: str) -> ToolStatus:
    try:
        return ToolStatus(name, use, True, f"{name} {metadata.version(name)}", None)
    except metadata.PackageNotFoundError:
        return ToolStatus(name, use, False, None, remedy)


def _version(tool: Tool) -> str:
    if "VERILATOR_ROOT" in tool.environment:  # the pip package's program does not know its own
        return f"verilator {metadata.version('verilator')}"
    line = tool.attempt(["--version"], Path.cwd())[1].strip().split("\n")[0]
    # Yosys goes on with its compiler's path.
    return re.sub(r"(git sha1 \S+), .*", r"\1)", line)
