"""Counting the logic of a build's serial port and DMA wrappers."""

from __future__ import annotations

from pathlib import Path

from bnn.build.cost import Resources
from bnn.build.devices import Device
from bnn.build.dma import wrapper_sources
from bnn.build.folder import Build
from bnn.build.uart import uart_source_names
from bnn.progress import working
from bnn.synth.stages import synthesise_stages


def synthesise_wrappers(design: Build, device: Device, work: Path) -> dict[str, Resources]:
    """What each wrapper in the folder adds to the design, by its entity."""
    found = {}
    for sources in (uart_source_names, wrapper_sources):
        logic, top = (Path(name) for name in sources(design.name, ".v"))
        if (design.folder / logic).is_file():
            verilog = design.read(logic.name).decode(errors="replace")
            with working(f"Synthesising {logic} for {device.name}"):
                synthesis = synthesise_stages(verilog, top.stem, device, work)
            found[top.stem] = synthesis.resources(top.stem)
    return found
