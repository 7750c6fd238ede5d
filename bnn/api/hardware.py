"""`build_design` and `pack_weights`: from a network to HDL and ROM files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from bnn.api.network import NetworkLike, load
from bnn.build.choose import Wishes, choose_engine
from bnn.build.contents import Target, build_files
from bnn.build.devices import find_device
from bnn.build.dma import built_sample_bytes
from bnn.build.folder import open_build
from bnn.build.names import identifier
from bnn.errors import BnnError
from bnn.files import StrPath, write_folder
from bnn.host.protocol import USUAL_BAUD
from bnn.network import dense_chain
from bnn.pack.bits import Rows
from bnn.pack.image import load_image
from bnn.pack.program import pack_network
from bnn.pack.romfiles import rom_format
from bnn.pack.schedule import timing
from bnn.pack.shape import ceil_div
from bnn.pack.words import as_words, rom_files
from bnn.progress import note

# Room that is left for the DMA wrapper or the serial link.
_WRAPPER_LUTS, _WRAPPER_BRAMS = 700, 3


@dataclass(frozen=True)
class BuildResult:
    """The cycles are exact for streams that never stall."""

    name: str
    shape: str
    lanes: int
    batch: int
    loadable: bool
    cycles_per_sample: float
    latency_cycles: int
    files: list[Path]


@dataclass(frozen=True)
class PackResult:
    """`words` counts the 1024-bit words of weights."""

    shape: str
    words: int
    files: list[Path]


def build_design(
    network: NetworkLike,
    output: StrPath,
    *,
    arch: str = "engine",
    shape: str | None = None,
    lanes: int | None = None,
    batch: int | None = None,
    cycles: float | None = None,
    device: str | None = None,
    max_luts: int | None = None,
    max_brams: float | None = None,
    loadable: bool = False,
    stream_width: int | None = None,
    hdl: str = "vhdl",
    name: str | None = None,
    clock_mhz: float | None = None,
    axi_dma: int | None = None,
    uart: bool | int = False,
) -> BuildResult:
    """Write a folder that stands alone: HDL, ROM files, a test bench and a README.

    `shape` is like `"16x64"`: neurons by inputs, each cycle. `batch` samples share each read of
    the weights. A `loadable` engine gets its network at run time. `name` names the entity.

    What these leave open is chosen: the smallest engine that takes at most `cycles` a sample, or
    else the fastest that fits the `device`, of which `max_luts` and `max_brams` may be left.
    `clock_mhz` goes into the constraints, and `axi_dma` adds a wrapper of that width for Zynq.
    `uart` adds one for `bnn run`, and may be its baud rate.
    """
    if arch.lower() != "engine":
        raise BnnError(f"There is no architecture {arch!r} in this release. Use engine.")
    network = load(network)
    chip = find_device(device) if device else None
    baud = USUAL_BAUD if uart is True else None if uart is False else uart
    target = Target(identifier(name or network.name), hdl.lower(), chip, clock_mhz, axi_dma, baud)
    budget = (chip or find_device("xc7")).within(max_luts, max_brams)
    if (axi_dma or baud) and not budget.unlimited:
        budget = budget.within(
            max(0, budget.luts - _WRAPPER_LUTS), max(0, budget.brams - _WRAPPER_BRAMS)
        )
    chain = dense_chain(network.graph)
    spec = choose_engine(chain, Wishes(shape, lanes, batch, loadable, stream_width, cycles, budget))
    files = write_folder(output, build_files(network.graph, spec, target), "build")
    pace = timing(chain, spec)
    if axi_dma:
        words = ceil_div(8 * built_sample_bytes(chain, spec), axi_dma) + 1
        if words > pace.cycles_per_sample:
            note(f"Through a {axi_dma}-bit DMA, a sample takes at least {words} cycles.")
    if baud and not clock_mhz:
        note(f"The UART needs a {target.clock_hz / 1e6:g} MHz clock. Name another with --clock.")
    return BuildResult(
        target.name,
        str(spec.shape),
        spec.shape.lanes,
        spec.batch,
        spec.loadable,
        pace.cycles_per_sample,
        pace.latency_cycles,
        files,
    )


def pack_weights(
    network: NetworkLike,
    output: StrPath,
    *,
    format: str = "mem",
    for_build: StrPath | None = None,
    shape: str | None = None,
    lanes: int | None = None,
) -> PackResult:
    """Write the contents of an engine's memories, one file for each.

    The engine is the one in the folder `for_build`, or else the default one.
    For a loadable engine, the load image is written too.
    """
    form, network = rom_format(format), load(network)
    chain = dense_chain(network.graph)
    if for_build is None:
        spec = choose_engine(chain, Wishes(shape, lanes))
    elif shape is None and lanes is None:
        spec = open_build(for_build).spec
    else:
        raise BnnError("A build already fixes the shape and the lanes. Give one or the other.")
    program = pack_network(chain, spec)
    memories = as_words(program)
    if spec.loadable:
        memories["image"] = Rows.of_bytes(spec.stream_width, load_image(program, spec))
    files = rom_files(memories, form, identifier(network.name))
    layout = {
        "memories": {name: {"rows": len(r), "width": r.width} for name, r in memories.items()},
        "layer_fields": spec.layer_fields.widths,
        "score_fields": spec.score_fields.widths,
        "setting_fields": spec.setting_fields.widths,
        "engine": spec.to_json(),
    }
    files["layout.json"] = json.dumps(layout, indent=2) + "\n"
    return PackResult(
        str(spec.shape), len(memories["weights"]), write_folder(output, files, "pack")
    )
