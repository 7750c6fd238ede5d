"""Everything that goes into a build folder."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from typing import Any

from bnn.build.convert import VHDL_PACKAGE, to_verilog, to_vhdl
from bnn.build.devices import Device
from bnn.build.dma import dma_files
from bnn.build.folder import IMAGE, MANIFEST, MANIFEST_VERSION, NETWORK, engine_design, patience
from bnn.build.script import Script, synthetic_samples
from bnn.build.templating import render
from bnn.build.uart import uart_files
from bnn.build.vendor import check_clock, vendor_files
from bnn.errors import BnnError
from bnn.files import digest
from bnn.network import Graph, Input, dense_chain, storage
from bnn.pack.image import load_image
from bnn.pack.packets import is_one_bit_each
from bnn.pack.program import pack_network
from bnn.pack.romfiles import FORMATS
from bnn.pack.schedule import sample_beats, timing
from bnn.pack.spec import IMAGE_VERSION, EngineSpec
from bnn.pack.words import as_words, rom_files
from bnn.rtl.link.spec import bit_cycles, link_spec
from bnn.rtl.top import elaborate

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


def build_files(graph: Graph, spec: EngineSpec, target: Target) -> dict[str, str | bytes]:
    """The folder's contents: the same bytes for the same arguments."""
    name, hdl = target.name, target.hdl
    program = pack_network(dense_chain(graph), spec)
    design = engine_design(spec, None if spec.loadable else program)
    manifest = _manifest(graph, spec, target)
    facts = manifest | {"spec": spec, "patience": patience(manifest["latency_cycles"])}
    script = Script(spec)
    if spec.loadable:
        script.load(graph)
    script.send_samples(graph, synthetic_samples(graph, _BENCH_SAMPLES * spec.batch))

    files: dict[str, str | bytes] = {}
    if hdl == "vhdl":
        files[f"{name}.vhd"] = render("header.j2", facts, comment="--") + to_vhdl(
            elaborate(design).top, name
        )
        files[f"{VHDL_PACKAGE}.vhd"] = render("support.vhd.j2", facts)
        files[f"{name}_tb.vhd"] = render("bench.vhd.j2", facts)
    files[f"{name}.v"] = render("header.j2", facts, comment="//") + to_verilog(
        elaborate(design).top, name
    )
    files[f"{name}_tb.v"] = render("bench.v.j2", facts)
    files["stimulus.txt"] = script.stimulus_text()
    files["expected.txt"] = script.expected_text()
    files["Makefile"] = render("Makefile.j2", facts, sources=".")
    for rom, content in rom_files(as_words(program), FORMATS["mem"], name).items():
        files[f"rom/{rom}"] = content
    if spec.loadable:
        files[IMAGE] = load_image(program, spec)
    manifest["sha256"] = {
        file: digest(content)
        for file, content in files.items()
        if file.endswith((".vhd", ".v", ".mem", ".bin")) and "_tb." not in file
    }
    if target.axi_dma is not None:
        files |= dma_files(name, hdl, spec, graph, target.axi_dma)
    if target.baud is not None:
        link = link_spec(spec, graph, target.clock_hz, target.baud, starts_empty=spec.loadable)
        files |= uart_files(name, hdl, spec, link)
    clock_mhz, dma = target.clock_mhz or _USUAL_CLOCK_MHZ, target.axi_dma is not None
    files |= vendor_files(name, hdl, clock_mhz=clock_mhz, device=target.device, dma=dma)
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


def _manifest(graph: Graph, spec: EngineSpec, target: Target) -> dict[str, Any]:
    chain = dense_chain(graph)
    cycles, inputs = timing(chain, spec), chain.dense_layers[0].fan_in
    return {
        # Older releases can read all others.
        "version": 1 if is_one_bit_each(chain.input) and not spec.multi_bit else MANIFEST_VERSION,
        "image_version": IMAGE_VERSION,
        "name": target.name,
        "hdl": target.hdl,
        "device": target.device and target.device.name,
        "clock_mhz": target.clock_mhz,
        "axi_dma": target.axi_dma,
        "architecture": "engine",
        "cycles_per_sample": cycles.cycles_per_sample,
        "latency_cycles": cycles.latency_cycles,
        "layer_sizes": [inputs, *(layer.neurons for layer in chain.dense_layers)],
        "input_stream": {
            "width": spec.stream_width,
            "values_per_beat": spec.stream_width,
            "beats": sample_beats(chain, spec),
            "byte_order": "little",
            "shape": graph.input.shape,
            **_encoding(chain.input),
        },
        "output_stream": {
            "width": spec.output_width,
            "values_per_beat": 1,
            "beats": graph.classes + 1,
            "byte_order": "little",
            "class_names": graph.class_names,
        },
        "engine": spec.to_json(),
    }


def _encoding(layer: Input) -> dict[str, Any]:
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
