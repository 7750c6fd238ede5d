"""`synthesise`: a build through Yosys, and on through nextpnr."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from operator import add
from pathlib import Path

from bnn.build.cost import Resources, estimate
from bnn.build.devices import Device, find_device
from bnn.build.folder import Build, open_build
from bnn.build.stage_cost import weight_blocks
from bnn.build.vendor import check_clock
from bnn.errors import BnnError, CheckError
from bnn.files import StrPath, check_folder, write_folder
from bnn.plan.spec import PipelineSpec
from bnn.plan.spiking.spec import SpikingSpec
from bnn.progress import working
from bnn.synth.harness import HARNESS, write_harness
from bnn.synth.route import CriticalPath, router_for, run_nextpnr
from bnn.synth.stages import synthesise_stages
from bnn.synth.toolchain import need_tool
from bnn.synth.wrappers import synthesise_wrappers
from bnn.synth.yosys import Synthesis, flow_for, run_yosys

# With no clock to meet, the router aims higher than it can reach.
_AMBITIOUS_MHZ = {"ecp5": 150.0, "ice40": 100.0}

_KEPT = ("synth.ys", "yosys.log", "netlist.json", "nextpnr.log", "report.json")


@dataclass(frozen=True)
class SynthesisResult:
    """The counts are Yosys's, for the design alone; `harness` is what routing added around it.

    The fields from `fmax_mhz` on come only from place and route. `stages` has each entity's counts,
    where a pipeline was synthesised stage by stage. `wrappers` has what the serial port or the DMA
    wrapper adds to the counts; they are not routed.
    """

    device: str
    hdl: str
    tool: str
    luts: int
    ffs: int
    brams: float
    sprams: int
    dsps: int
    cells: dict[str, int]
    cycles_per_sample: float
    logic_efficiency: float
    fmax_mhz: float | None = None
    clock_mhz: float | None = None
    timing_met: bool | None = None
    samples_per_second: int | None = None
    critical_path: CriticalPath | None = None
    logic_cells: int | None = None
    harness: Resources | None = None
    stages: dict[str, Resources] = field(default_factory=dict)
    wrappers: dict[str, Resources] = field(default_factory=dict)


def synthesise(
    build: StrPath,
    device: str | None = None,
    *,
    route: bool = False,
    clock_mhz: float | None = None,
    seed: int = 1,
    keep: StrPath | None = None,
    whole: bool = False,
) -> SynthesisResult:
    """Synthesise a build's Verilog, and with `route` place and route it.

    `device` and `clock_mhz` default to the build's. A design that does not fit raises
    `CheckError`. The tools' logs and the netlist are saved in the folder `keep`.

    A pipeline is synthesised stage by stage, and stages are remembered, unless it is routed, kept
    or asked for `whole`.
    """
    design = open_build(build)
    if not (device or design.device):
        raise BnnError("Name a device with --device, such as xc7, ecp5-85f or ice40-up5k.")
    target = find_device(device or design.device or "")
    check_clock(clock_mhz)
    if clock_mhz and not route:
        raise BnnError("Only place and route can tell whether a clock is met. Add --route.")
    if keep is not None:
        check_folder(keep, dict.fromkeys(_KEPT), "synth")
    check_flow(target, route)
    need_tool("yosys")
    memories = _certain_memories(design, target)
    _check_fit(memories, target)
    counts_only = not route and keep is None
    # An edit may have put logic into the top level.
    whole = whole or not counts_only or bool(design.edited_files())
    with tempfile.TemporaryDirectory(prefix="bnn-synth-") as folder:
        work = Path(folder)
        try:
            yosys = partial(run_yosys, large_ram=memories.sprams > 0, counts_only=counts_only)
            result = _synthesise(design, target, work, route, whole, yosys)
            if route:
                result = _route(result, target, work, clock_mhz or design.clock_mhz, seed)
        finally:
            if keep is not None:
                kept = [work / name for name in _KEPT if (work / name).exists()]
                write_folder(keep, {path.name: path.read_bytes() for path in kept}, "synth")
    return result


def _certain_memories(design: Build, device: Device) -> Resources:
    """Counts that are sure enough to spare the wait for a design that cannot fit."""
    if isinstance(design.spec, PipelineSpec):
        return Resources(0, 0, weight_blocks(design.pipeline, device.family))
    if isinstance(design.spec, SpikingSpec):
        return Resources(0, 0, 0)
    return replace(estimate(design.spec, device), luts=0, ffs=0)


def _synthesise(
    design: Build,
    device: Device,
    work: Path,
    in_harness: bool,
    whole: bool,
    yosys: Callable[..., Synthesis],
) -> SynthesisResult:
    name, sources = design.name, [f"{design.name}.v"]
    design.copy(sources, work)
    if in_harness:
        sources.append(write_harness(design, work))
    with working(f"Synthesising {sources[0]} for {device.name}"):
        if isinstance(design.spec, PipelineSpec) and not whole:
            synthesis = synthesise_stages(design.read(sources[0]).decode(), name, device, work)
        else:
            top, apart = (HARNESS, name) if in_harness else (name, None)
            synthesis = yosys(work, device, sources, top, apart=apart)
    used = synthesis.resources(name)
    _check_fit(used, device)
    wrappers = synthesise_wrappers(design, device, work)
    for added in wrappers.values():
        _check_fit(Resources(*map(add, astuple(used), astuple(added))), device)
    return SynthesisResult(
        device=device.name,
        hdl="verilog",
        tool=synthesis.version,
        **vars(used),
        cells=dict(sorted(synthesis.cells[name].items())),
        cycles_per_sample=design.cycles_per_sample,
        logic_efficiency=round(used.luts * design.cycles_per_sample / max(1, design.graph.macs), 3),
        harness=synthesis.resources(HARNESS) if in_harness else None,
        stages={n: synthesis.resources(n) for n in synthesis.cells if n not in (name, HARNESS)},
        wrappers=wrappers,
    )


def _route(
    result: SynthesisResult, device: Device, work: Path, clock_mhz: float | None, seed: int
) -> SynthesisResult:
    with working(f"Placing and routing on {device.name}"):
        routing = run_nextpnr(work, device, clock_mhz or _AMBITIOUS_MHZ[device.family.name], seed)
    (clock,) = routing.clocks
    return replace(
        result,
        fmax_mhz=clock.fmax_mhz,
        clock_mhz=clock_mhz,
        timing_met=None if clock_mhz is None else clock.fmax_mhz >= clock_mhz,
        samples_per_second=int(clock.fmax_mhz * 1e6 / result.cycles_per_sample),
        critical_path=clock.critical_path,
        logic_cells=routing.logic_cells,
    )


def _check_fit(used: Resources, device: Device) -> None:
    if lacking := used.shortfalls(device, room_to_route=False):
        raise CheckError(
            f"The design does not fit {device.name}: {'; '.join(lacking)}. Build it with "
            f"`--device {device.name}`, or see `bnn fit`."
        )


def check_flow(device: Device, route: bool) -> None:
    """Refuse a device that the open tools cannot synthesise, or route, before any long work."""
    flow_for(device)
    if route:
        router_for(device)
