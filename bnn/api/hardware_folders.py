"""Writing the folder of each architecture, once `build_design` has chosen one."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bnn.build.balance import PipelineWishes, balance
from bnn.build.choose import Wishes, choose_engine
from bnn.build.contents import Contents, Target, build_files
from bnn.build.dma import built_sample_bytes
from bnn.build.engine_contents import engine_contents
from bnn.build.names import network_entity
from bnn.build.pipeline_contents import StageSummary, pipeline_contents, summarise
from bnn.build.sensing_contents import SensingSummary, with_sensing
from bnn.build.spiking_contents import LayerLoad, loads, spiking_contents
from bnn.build.spiking_lanes import Laned
from bnn.files import StrPath, write_folder
from bnn.network import Graph, dense_chain
from bnn.pack.shape import ceil_div
from bnn.plan.designs import Spec
from bnn.progress import note, working
from bnn.rtl.sensing.spec import Sensor
from bnn.words import plural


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


def build_engine(
    graph: Graph, wishes: Wishes, target: Target, sensor: Sensor | None, output: StrPath
) -> BuildResult:
    spec = choose_engine(dense_chain(graph), wishes)
    contents = engine_contents(graph, spec, network_entity(target.name) if sensor else target.name)
    outline = (target.name, str(spec.shape), spec.shape.lanes, spec.batch, spec.loadable)
    return BuildResult(*outline, **_write(contents, target, sensor, output))


def build_pipeline(
    graph: Graph, wishes: PipelineWishes, target: Target, sensor: Sensor | None, output: StrPath
) -> BuildResult:
    design, name = balance(graph, wishes), network_entity(target.name) if sensor else target.name
    with working(f"Converting {plural(len(design.pipeline.stages), 'stage')}"):
        written = _write(pipeline_contents(graph, design, name), target, sensor, output)
    outline = (target.name, "pipeline", ceil_div(graph.macs, design.timing.cycles), 1, False)
    return BuildResult(*outline, **written, stages=summarise(design, name))


def build_spiking(design: Laned, target: Target, output: StrPath) -> BuildResult:
    with working(f"Converting {plural(len(design.layout.stages), 'stage')}"):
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
