"""`build_design`: from a network to a folder of HDL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bnn.api.hardware_folders import BuildResult, build_engine, build_pipeline, build_spiking
from bnn.api.network import NetworkLike, load
from bnn.build.architecture import check_spiking_options, hardware_part, wants_engine
from bnn.build.balance import PipelineWishes
from bnn.build.choose import Wishes
from bnn.build.contents import Target
from bnn.build.devices import Device, find_device
from bnn.build.dma import check_dma
from bnn.build.names import identifier
from bnn.build.overrides import read_overrides
from bnn.build.sensors import check_cycles, choose_sensor, wishes_left
from bnn.build.spiking_lanes import LaneChooser
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.host.protocol import USUAL_BAUD
from bnn.network import Graph, Weighted
from bnn.pack.shape import ceil_div
from bnn.plan.tiles import TileLike, at_tile, check_tileable
from bnn.progress import note
from bnn.rtl.link.spec import queue_bits
from bnn.rtl.sensing.spec import USUAL_SAMPLE_BITS

# Room that is left for the DMA wrapper or the serial link.
_WRAPPER_LUTS, _WRAPPER_BRAMS = 700, 3


def build_design(
    network: NetworkLike,
    output: StrPath,
    *,
    arch: str | None = None,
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
    overrides: StrPath | Mapping[str, Any] | None = None,
    tile: TileLike | None = None,
    sensing: bool | int = False,
    hop: int | None = None,
    decimate: int | None = None,
    step: float | None = None,
    activity: float | None = None,
) -> BuildResult:
    """Write a folder that stands alone: HDL, ROM files, a test bench and a README.

    `arch` is "engine" or "pipeline". By default it is the engine, unless that cannot run the
    network, or not within `cycles`. `overrides` is a TOML file that sets a pipeline's layers.
    `tile` is like `"64x48"`: the size of input for which a fully convolutional network is built.

    `shape` is like `"16x64"`: neurons by inputs, each cycle. `batch` samples share each read of
    the weights. A `loadable` engine gets its network at run time. `name` names the entity.

    What these leave open is chosen: the smallest design that takes at most `cycles` a sample, or
    else the fastest that fits the `device`, of which `max_luts` and `max_brams` may be left.
    `clock_mhz` goes into the constraints, and `axi_dma` adds a wrapper of that width for Zynq.
    `uart` adds one for `bnn run`, and may be its baud rate.

    `sensing` puts a block in front that cuts a sensor's samples into windows, and may be their
    bits. `hop`, `decimate` and `step` are then those of `TableSettings`, by default the network's.

    A spiking network becomes an event-driven pipeline, and `cycles` are those of a frame in which
    a share `activity` of the neurons fire; by default, what was measured in training. Of a
    detector, the backbone is built.
    """
    network = load(network)
    graph = hardware_part(network.graph)
    engine_only = {"--shape": shape, "--lanes": lanes, "--batch": batch, "--loadable": loadable}
    not_spiking = {"--axi-dma": axi_dma, "--sensing": sensing, "--overrides": overrides}
    check_spiking_options(graph, activity, arch, {**engine_only, **not_spiking, "--tile": tile})
    graph = graph if tile is None else _for_tile(graph, tile)
    chip = find_device(device) if device else None
    baud = USUAL_BAUD if uart is True else None if uart is False else uart
    target = Target(identifier(name or network.name), hdl.lower(), chip, clock_mhz, axi_dma, baud)
    budget = (chip or find_device("xc7")).within(max_luts, max_brams)
    if axi_dma is not None:
        check_dma(graph, axi_dma)
    if axi_dma or baud:
        budget = _beside_wrapper(budget, queue_bits(graph) if baud else 0)
    engine_options = [option for option, given in engine_only.items() if given not in (None, False)]
    sensor = None
    if sensing is not False:
        others = {"--uart": baud, "--axi-dma": axi_dma, "--loadable": loadable}
        others["--batch"] = batch not in (None, 1)
        if clash := next((option for option, given in others.items() if given), None):
            raise BnnError(f"With --sensing, a sensor feeds the design. Leave out {clash}.")
        bits = USUAL_SAMPLE_BITS if sensing is True else sensing
        sensor = choose_sensor(graph, bits, hop, decimate, step)
    elif (hop, decimate, step) != (None, None, None):
        raise BnnError("--hop, --decimate and --step are for the sensing block. Add --sensing.")
    asked = Wishes(shape, lanes, batch, loadable, stream_width, cycles, budget)
    arch = arch or ("pipeline" if overrides else None)
    engine = wants_engine(graph, arch, engine_options, asked)
    if sensor:
        # The block leaves the engine fewer cycles, which may be too few.
        engine = engine and wants_engine(
            graph, arch, engine_options, wishes_left(graph, sensor, True, asked)
        )
        check_cycles(graph, sensor, engine, cycles)
        asked = wishes_left(graph, sensor, engine, asked)
    if engine:
        if overrides:
            raise BnnError("The engine has no stages to set. Use --arch pipeline.")
        result = build_engine(graph, asked, target, sensor, output)
        if not arch and any(isinstance(n, Weighted) and n.terms for n in graph.layers):
            note("The engine holds plain integers. For shift-add stages, add --arch pipeline.")
    elif graph.spiking:
        design = LaneChooser(graph, activity, stream_width).choose(budget, cycles)
        result = build_spiking(design, target, output)
    else:
        own, wrapped = read_overrides(overrides or {}), bool(axi_dma or baud)
        wishes = PipelineWishes(asked.cycles, asked.device, stream_width, wrapped, own)
        result = build_pipeline(graph, wishes, target, sensor, output)
    if baud and not clock_mhz:
        note(f"The UART needs a {target.clock_hz / 1e6:g} MHz clock. Name another with --clock.")
    return result


def _beside_wrapper(budget: Device, queued_bits: int) -> Device:
    if budget.unlimited:
        return budget
    block = budget.family.block_shapes[0]
    # Beside its data, a queue holds each beat's marks.
    brams = _WRAPPER_BRAMS + ceil_div(2 * queued_bits, block.depth * block.width)
    return budget.within(max(0, budget.luts - _WRAPPER_LUTS), max(0, budget.brams - brams))


def _for_tile(graph: Graph, tile: TileLike) -> Graph:
    fitted = at_tile(graph, tile)
    try:
        check_tileable(fitted)
    except BnnError as error:
        if None not in graph.input.shape:
            raise
        # A free size must be fixed somehow, also for images that need no tiling.
        note(f"The design will not serve for larger images. {error}")
    return fitted
