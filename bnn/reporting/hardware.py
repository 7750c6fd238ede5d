"""The sections on a build: its logic and speed, its memory map, and each stage's load."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.build.devices import Device
from bnn.build.folder import Build
from bnn.pack.spec import EngineSpec
from bnn.plan.spiking.spec import SpikingSpec
from bnn.reporting.anatomy import Anatomy
from bnn.reporting.document import Block, Figure, Section, Strip
from bnn.reporting.tables import Basis, Cell, Column, Share, Table
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.simulation_results import SimulationResult
    from bnn.api.synthesis import SynthesisResult

_RESOURCES = {
    "luts": "LUTs",
    "ffs": "Flip-flops",
    "brams": "Block RAMs",
    "sprams": "Large RAMs",
    "dsps": "DSPs",
}


def speed_figures(build: Build, run: SimulationResult | None) -> Section:
    pace, basis = (run, Basis.SIMULATED) if run else (build, Basis.ESTIMATED)
    source = f"by {run.simulator}" if run else "without stalls"
    figures = [
        Figure(f"Cycles a {_unit(build)}", pace.cycles_per_sample, basis, source),
        Figure("Latency, cycles", pace.latency_cycles, basis),
    ]
    if run:
        samples = "of " + plural(run.count, "synthetic sample" if run.synthetic else "sample")
        figures.append(Figure("Mismatches", run.mismatches, basis, samples))
    return Section("Speed", [], figures)


def logic_section(
    build: Build, anatomy: Anatomy, device: Device, synthesis: SynthesisResult | None
) -> Section:
    counts = {Basis.ESTIMATED: anatomy.logic} | (
        {Basis.SYNTHESISED: synthesis} if synthesis else {}
    )
    basis, best = list(counts.items())[-1]
    columns = [Column("Resource"), *(Column("Needed", each) for each in counts)]
    if not device.unlimited:
        columns += [Column("Available", Basis.COUNTED), Column("Used", basis, bar=True)]
    rows = []
    for key, name in _RESOURCES.items():
        row: list[Cell] = [name, *(getattr(each, key) for each in counts.values())]
        if not device.unlimited:
            there = getattr(device, key)
            row += [there, Share(getattr(best, key) / there) if there else None]
        if key != "sprams" or device.sprams:
            rows.append(row)
    caption = f"On {device.name}, without any wrapper for DMA or a serial link."
    caption += " The estimate leaves out the sensing block." * bool(build.sensor)
    blocks: list[Block] = [Table("logic", caption, columns, rows)]
    if build.edited_files():
        blocks.append("The design was edited after the build. Estimates are of the original.")
    where = f"on {device.name}"
    source = where + ", without the sensing block" * bool(build.sensor and not synthesis)
    figures = [Figure(_RESOURCES[n], getattr(best, n), basis, source) for n in ("luts", "brams")]
    if synthesis and (path := synthesis.critical_path):
        # A spiking design's cycles are estimated, so its rate is no better than that.
        certain = Basis.ESTIMATED if isinstance(build.spec, SpikingSpec) else Basis.ROUTED
        rate = f"{_unit(build).capitalize()}s a second"
        figures.append(Figure("Fmax, MHz", synthesis.fmax_mhz, Basis.ROUTED, where))
        figures.append(Figure(rate, synthesis.samples_per_second, certain, "at Fmax"))
        blocks.append(
            f"The routed critical path has {path.logic_ns:g} ns of logic and "
            f"{path.routing_ns:g} ns of routing."
        )
    return Section("Logic", blocks, figures)


def memory_map_section(build: Build, anatomy: Anatomy) -> Section:
    engine, memories = isinstance(build.spec, EngineSpec), anatomy.memories
    titles = (*["First row"] * engine, "Rows", "Width", "Bits")
    columns = (
        *map(Column, ("Part", "Memory")),
        *(Column(title, Basis.COUNTED, bar=title == "Bits") for title in titles),
    )
    rows = [
        (n.owner, n.holds, *[n.first_row] * engine, n.rows, n.width, n.rows * n.width)
        for n in memories
    ]
    caption = "The memories as planned. Synthesis puts each into block RAMs or logic."
    if engine:
        caption += " The layers follow each other in one weight memory."
    elif not isinstance(build.spec, SpikingSpec):
        caption += " An unrolled stage's weights are wiring. A FIFO holds a stage's results."
    parts = [(f"{n.owner}: {n.holds}", n.rows * n.width) for n in memories]
    return Section(
        "Memory map", [Strip("Bits, by memory.", parts), Table("memory", caption, columns, rows)]
    )


def load_section(build: Build, anatomy: Anatomy, synthesis: SynthesisResult | None) -> Section:
    engine, loads = isinstance(build.spec, EngineSpec), anatomy.loads
    columns = [
        *map(Column, ("Layer", "Work")),
        Column("Cycles", Basis.ESTIMATED),
        Column("Load", Basis.ESTIMATED, bar=True),
    ]
    rows: list[list[Cell]] = [
        [n.layer, n.work, n.cycles, Share(n.cycles / build.cycles_per_sample)] for n in loads
    ]
    if not engine:
        columns.append(Column("LUTs", Basis.ESTIMATED))
        rows = [[*row, load.luts] for row, load in zip(rows, loads, strict=True)]
    if synthesis and synthesis.stages:
        columns.append(Column("LUTs with FIFOs", Basis.SYNTHESISED))
        found = (synthesis.stages.get(load.entity) for load in loads)
        rows = [[*row, n.luts if n else None] for row, n in zip(rows, found, strict=True)]
    caption = f"The share of a {_unit(build)}'s cycles for which each works. " + (
        "The layers take turns on one datapath." if engine else "The busiest stage is in bold."
    )
    most = max((load.cycles for load in loads), default=0)
    marked = {n for n, load in enumerate(loads) if load.cycles == most and not engine}
    return Section("Stage load", [Table("load", caption, columns, rows, marked=marked)])


def _unit(build: Build) -> str:
    return (
        "frame" if isinstance(build.spec, SpikingSpec) else "window" if build.sensor else "sample"
    )
