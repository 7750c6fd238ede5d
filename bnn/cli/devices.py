"""Commands about devices and tools."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli.common import (
    Activity,
    Architecture,
    BuildFolder,
    Clock,
    Cycles,
    DeviceName,
    Json,
    Loadable,
    MaxBrams,
    MaxLuts,
    Net,
    Tile,
    number,
    report,
    table,
)
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.synthesis import SynthesisResult


def fit(
    network: Net,
    device: DeviceName = None,
    arch: Architecture = None,
    cycles: Cycles = None,
    loadable: Loadable = False,
    max_luts: MaxLuts = None,
    max_brams: MaxBrams = None,
    activity: Activity = None,
    tile: Tile = None,
    as_json: Json = False,
) -> None:
    """Say which FPGAs hold a network, and how fast it runs there."""
    results = bnn.fit(
        network,
        device,
        arch=arch,
        cycles=cycles,
        loadable=loadable,
        max_luts=max_luts,
        max_brams=max_brams,
        activity=activity,
        tile=tile,
    )
    rows = [
        (r.name, "yes", r.shape, r.batch, r.cycles_per_sample, r.luts, r.brams)
        if r.fits
        else (r.name, "no", *[None] * 5)
        for r in results
    ]
    lines = [
        *table(("Device", "Fits", "Shape", "Batch", "Cycles", "LUTs", "Block RAMs"), rows),
        (
            "Cycles are for a frame, and all is estimated."
            if results[0].architecture == "spiking"
            else "Cycles a sample are exact; the rest is estimated."
        )
        + " `bnn build --device NAME` builds one.",
        *(
            f"{r.name}: the weights are loaded into its large RAM."
            for r in results
            if r.fits and r.sprams
        ),
        *(f"{r.name}: {r.reason}. Try {r.advice}." for r in results if not r.fits),
    ]
    report({"devices": results}, as_json, lines)
    if device and not results[0].fits:
        raise bnn.CheckError(f"The network does not fit {results[0].name}.")


def synth(
    folder: BuildFolder,
    device: DeviceName = None,
    route: Annotated[bool, typer.Option("--route", help="Place and route, for Fmax.")] = False,
    clock: Clock = None,
    seed: Annotated[int, typer.Option(help="Seeds the placer.")] = 1,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Save logs and netlist.")] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Synthesise a pipeline in one piece.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Count a build's logic with Yosys, and route it with nextpnr."""
    result = bnn.synthesise(
        folder, device, route=route, clock_mhz=clock, seed=seed, keep=keep, whole=whole
    )
    report(result, as_json, _synthesis_lines(result))
    if result.timing_met is False:
        raise bnn.CheckError(
            f"Timing is missed: the design reaches {result.fmax_mhz:g} MHz, not "
            f"{result.clock_mhz:g}. Use a slower clock, a smaller design or another --seed."
        )


def doctor(as_json: Json = False) -> None:
    """List the tools that are found, and how to get the rest."""
    tools = bnn.doctor()
    rows = [
        (tool.name, tool.needed_for, tool.version or f"MISSING. {tool.remedy}") for tool in tools
    ]
    report({"tools": tools}, as_json, table(("Tool", "For", "Found"), rows))


def _synthesis_lines(result: SynthesisResult) -> list[str]:
    large = f", {plural(result.sprams, 'large RAM')}" if result.sprams else ""
    lines = [
        f"The Verilog, synthesised for {result.device} by {result.tool}:",
        f"  {result.luts:,} LUTs, {result.ffs:,} flip-flops, {plural(result.brams, 'block RAM')}"
        f"{large}, {plural(result.dsps, 'DSP')}",
        f"  {number(result.cycles_per_sample)} cycles a sample; {result.logic_efficiency:.2f} LUTs "
        "for each multiply-accumulate a cycle",
    ]
    lines += [
        f"  {name} adds {n.luts:,} LUTs, {n.ffs:,} flip-flops and {plural(n.brams, 'block RAM')}"
        for name, n in result.wrappers.items()
    ]
    if result.stages:
        rows = ((name, n.luts, n.ffs, n.brams) for name, n in result.stages.items())
        lines = [*table(("Stage", "LUTs", "Flip-flops", "Block RAMs"), rows), *lines]
    if result.harness and (path := result.critical_path):
        lines += [
            f"Routed in {result.logic_cells:,} logic cells, with a harness of "
            f"{result.harness.luts} LUTs and {result.harness.ffs} flip-flops:",
            f"  Fmax {result.fmax_mhz:g} MHz, {result.samples_per_second:,} samples a second",
            f"  Critical path: {path.logic_ns:g} ns of logic and {path.routing_ns:g} ns of routing",
            f"    from {path.start}",
            f"    to   {path.end}",
        ]
    return lines


COMMANDS = (fit, synth, doctor)
