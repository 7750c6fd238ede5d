"""Everything that goes into a build folder."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bnn.build.convert import VHDL_PACKAGE
from bnn.build.devices import Device
from bnn.build.dma import dma_files
from bnn.build.folder import MANIFEST, MANIFEST_VERSION, NETWORK, patience
from bnn.build.script import Script, synthetic_rows, synthetic_samples
from bnn.build.templating import render
from bnn.build.uart import uart_files
from bnn.build.vendor import check_clock, vendor_files
from bnn.errors import BnnError
from bnn.files import digest
from bnn.network import Graph, Input, storage
from bnn.pack.packets import is_one_bit_each
from bnn.pack.spec import IMAGE_VERSION
from bnn.plan.designs import Spec
from bnn.rtl.link.spec import bit_cycles, link_spec
from bnn.rtl.sensing.spec import Sensor

HDLS = ("vhdl", "verilog")
_BENCH_SAMPLES = 3
_USUAL_CLOCK_MHZ = 100


@dataclass(frozen=True)
class Target:
    """What a design is written as, and for."""

    name: str
    hdl: str = "vhdl"
    device: Device | None = None
    clock_mhz: float | None = None
    axi_dma: int | None = None
    baud: int | None = None

    def __post_init__(self) -> None:
        if self.hdl not in HDLS:
            raise BnnError(f"There is no HDL {self.hdl!r}. Use {' or '.join(HDLS)}.")
        check_clock(self.clock_mhz)
        if self.baud is not None:
            bit_cycles(self.clock_hz, self.baud)

    @property
    def clock_hz(self) -> float:
        return 1e6 * (self.clock_mhz or _USUAL_CLOCK_MHZ)


@dataclass(frozen=True, eq=False)
class Contents:
    """What an architecture puts into a folder. `hdl` gives the design's text for a file suffix."""

    graph: Graph
    spec: Spec
    hdl: Callable[[str], str]
    memories: dict[str, str | bytes]
    manifest: dict[str, Any]
    sensor: Sensor | None = None


def build_files(contents: Contents, target: Target) -> dict[str, str | bytes]:
    """The folder's contents: the same bytes for the same arguments."""
    name, hdl, graph, spec = target.name, target.hdl, contents.graph, contents.spec
    manifest: dict[str, Any] = {
        "version": MANIFEST_VERSION,
        "image_version": IMAGE_VERSION,
        "name": name,
        "hdl": hdl,
        "device": target.device and target.device.name,
        "clock_mhz": target.clock_mhz,
        "axi_dma": target.axi_dma,
    } | contents.manifest
    facts = manifest | {"spec": spec, "patience": patience(manifest["latency_cycles"], spec)}
    facts["input_width"] = (contents.sensor or spec).stream_width
    script = Script(spec)
    if spec.loadable:
        script.load(graph)
    if sensor := contents.sensor:
        script.send_rows(graph, sensor, synthetic_rows(graph, sensor, _BENCH_SAMPLES))
    else:
        count = 1 if graph.spiking else _BENCH_SAMPLES * spec.batch
        script.send_samples(graph, synthetic_samples(graph, count))

    files: dict[str, str | bytes] = {}
    if hdl == "vhdl":
        files[f"{name}.vhd"] = render("header.j2", facts, comment="--") + contents.hdl(".vhd")
        files[f"{VHDL_PACKAGE}.vhd"] = render("support.vhd.j2", facts)
        files[f"{name}_tb.vhd"] = render("bench.vhd.j2", facts)
    files[f"{name}.v"] = render("header.j2", facts, comment="//") + contents.hdl(".v")
    files[f"{name}_tb.v"] = render("bench.v.j2", facts)
    files["stimulus.txt"] = script.stimulus_text()
    files["expected.txt"] = script.expected_text()
    files["Makefile"] = render("Makefile.j2", facts, sources=".")
    files |= contents.memories
    manifest["sha256"] = {
        file: digest(content)
        for file, content in files.items()
        if file.endswith((".vhd", ".v", ".mem", ".bin")) and "_tb." not in file
    }
    if target.axi_dma is not None:
        overlap = contents.manifest["latency_cycles"] / contents.manifest["cycles_per_sample"]
        files |= dma_files(name, hdl, spec, graph, target.axi_dma, overlap)
    if target.baud is not None:
        link = link_spec(spec, graph, target.clock_hz, target.baud, starts_empty=spec.loadable)
        files |= uart_files(name, hdl, spec, link)
    files |= vendor_files(
        name,
        hdl,
        clock_mhz=target.clock_mhz or _USUAL_CLOCK_MHZ,
        device=target.device,
        dma=target.axi_dma is not None,
        uart=target.baud is not None,
    )
    files[NETWORK] = storage.to_bytes(graph)
    files[MANIFEST] = json.dumps(manifest, indent=2) + "\n"
    files["README.md"] = render("README.md.j2", facts, baud=target.baud, clock_hz=target.clock_hz)
    return files


def usual_file_names(name: str) -> list[str]:
    """What a VHDL build of a preloaded engine writes, for a check before there is a network."""
    roms = (f"rom/{rom}.mem" for rom in ("settings", "layers", "thresholds", "scores", "weights"))
    vendor = vendor_files(name, "vhdl", clock_mhz=_USUAL_CLOCK_MHZ, device=None, dma=False)
    sources = (name + suffix for suffix in (".vhd", ".v", "_tb.vhd", "_tb.v"))
    others = ("stimulus.txt", "expected.txt", "Makefile", "README.md", NETWORK, MANIFEST)
    return [*sources, f"{VHDL_PACKAGE}.vhd", *roms, *vendor, *others]


def encoding_facts(layer: Input) -> dict[str, Any]:
    # JSON has no infinity.
    thresholds = layer.thresholds.clip(-sys.float_info.max, sys.float_info.max)
    if is_one_bit_each(layer):
        return {"one_if_raw_exceeds": thresholds[:, 0].tolist()}
    return {
        "planes": layer.values.bits,
        "thermometer": layer.thermometer,
        "channels_first": layer.channels_first,
        "thresholds": thresholds.tolist(),
    }
