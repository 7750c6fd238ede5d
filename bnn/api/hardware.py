"""`build_design`: from a network to a folder of HDL."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bnn.api.network import NetworkLike, load
from bnn.build.architecture import check_spiking_options, hardware_part, wants_engine
from bnn.build.balance import PipelineWishes, balance
from bnn.build.choose import Wishes, choose_engine
from bnn.build.contents import Contents, Target, build_files
from bnn.build.devices import find_device
from bnn.build.dma import built_sample_bytes, check_dma
from bnn.build.engine_contents import engine_contents
from bnn.build.names import identifier, network_entity
from bnn.build.overrides import read_overrides
from bnn.build.pipeline_contents import StageSummary, pipeline_contents, summarise
from bnn.build.sensing_contents import SensingSummary, with_sensing
from bnn.build.sensors import check_cycles, choose_sensor, wishes_left
from bnn.build.spiking_contents import LayerLoad, loads, spiking_contents
from bnn.build.spiking_lanes import LaneChooser, Laned
from bnn.errors import BnnError
from bnn.files import StrPath, write_folder
from bnn.host.protocol import USUAL_BAUD
from bnn.network import Graph, Weighted, dense_chain
from bnn.pack.shape import ceil_div
from bnn.plan.designs import Spec
from bnn.plan.tiles import TileLike, at_tile, check_tileable
from bnn.progress import note, working
from bnn.rtl.link.spec import queue_bits
from bnn.rtl.sensing.spec import USUAL_SAMPLE_BITS, Sensor

# Room that is left for the DMA wrapper or the serial link.
_WRAPPER_LUTS, _WRAPPER_BRAMS = 700, 3


@dataclass(frozen=True)
class BuildResult:
    """The cycles are exact for streams that never stall. With `sensing` they are upper bounds, and
    a sample is a window.

    A pipeline's `shape` is "pipeline", and its `lanes` are the multiply-accumulates a cycle.
    The cycles of a spiking network are estimated, for a frame; `loads` has each layer's.
    """

    name: str
    shape: str
    lanes: int
    batch: int
    loadable: bool
    cycles_per_sample: float
    latency_cycles: int
    files: list[Path]
    architecture: str = "engine"
    stages: list[StageSummary] = field(default_factory=list)
    sensing: SensingSummary | None = field(default=None, metadata={"optional": True})
    loads: list[LayerLoad] = field(default_factory=list, metadata={"optional": True})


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
    queued = queue_bits(graph) if baud else 0
    if (axi_dma or baud) and not budget.unlimited:
        block = budget.family.block_shapes[0]
        # Beside its data, a queue holds each beat's marks.
        brams = _WRAPPER_BRAMS + ceil_div(2 * queued, block.depth * block.width)
        budget = budget.within(max(0, budget.luts - _WRAPPER_LUTS), max(0, budget.brams - brams))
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
        result = _build_engine(graph, asked, target, sensor, output)
        if not arch and any(isinstance(n, Weighted) and n.terms for n in graph.layers):
            note("The engine holds plain integers. For shift-add stages, add --arch pipeline.")
    elif graph.spiking:
        design = LaneChooser(graph, activity, stream_width).choose(budget, cycles)
        result = _build_spiking(design, target, output)
    else:
        own, wrapped = read_overrides(overrides or {}), bool(axi_dma or baud)
        wishes = PipelineWishes(asked.cycles, asked.device, stream_width, wrapped, own)
        result = _build_pipeline(graph, wishes, target, sensor, output)
    if baud and not clock_mhz:
        note(f"The UART needs a {target.clock_hz / 1e6:g} MHz clock. Name another with --clock.")
    return result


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


def _build_engine(
    graph: Graph, wishes: Wishes, target: Target, sensor: Sensor | None, output: StrPath
) -> BuildResult:
    spec = choose_engine(dense_chain(graph), wishes)
    contents = engine_contents(graph, spec, network_entity(target.name) if sensor else target.name)
    outline = (target.name, str(spec.shape), spec.shape.lanes, spec.batch, spec.loadable)
    return BuildResult(*outline, **_write(contents, target, sensor, output))


def _build_pipeline(
    graph: Graph, wishes: PipelineWishes, target: Target, sensor: Sensor | None, output: StrPath
) -> BuildResult:
    design, name = balance(graph, wishes), network_entity(target.name) if sensor else target.name
    with working(f"Converting {len(design.pipeline.stages)} stages"):
        written = _write(pipeline_contents(graph, design, name), target, sensor, output)
    outline = (target.name, "pipeline", ceil_div(graph.macs, design.timing.cycles), 1, False)
    return BuildResult(*outline, **written, stages=summarise(design, name))


def _build_spiking(design: Laned, target: Target, output: StrPath) -> BuildResult:
    with working(f"Converting {len(design.layout.stages)} stages"):
        written = _write(spiking_contents(design, target.name), target, None, output)
    outline = (target.name, "pipeline", sum(design.layout.spec.lanes.values()), 1, False)
    return BuildResult(*outline, **written, loads=loads(design))


def _write(
    contents: Contents, target: Target, sensor: Sensor | None, output: StrPath
) -> dict[str, Any]:
    """Gives the fields of `BuildResult` that every architecture fills alike."""
    contents = with_sensing(contents, sensor, target) if sensor else contents
    facts = contents.manifest
    files = write_folder(output, build_files(contents, target), "build")
    _note_slow_dma(contents.graph, contents.spec, target, facts["cycles_per_sample"])
    shared = {key: facts[key] for key in ("cycles_per_sample", "latency_cycles", "architecture")}
    return shared | {"files": files, "sensing": sensor and SensingSummary(**facts["sensing"])}


def _note_slow_dma(graph: Graph, spec: Spec, target: Target, cycles: float) -> None:
    if target.axi_dma:
        words = ceil_div(8 * built_sample_bytes(graph, spec), target.axi_dma) + 1
        if words > cycles:
            note(f"Through a {target.axi_dma}-bit DMA, a sample takes at least {words} cycles.")
