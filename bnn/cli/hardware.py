"""Commands that make hardware."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import (
    Activity,
    Architecture,
    Clock,
    Cycles,
    DeviceName,
    Folder,
    Json,
    Loadable,
    MaxBrams,
    MaxLuts,
    Net,
    Tile,
    pace_text,
    report,
    table,
)
from bnn.cli.sensing_text import sensing_text
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.hardware_folders import BuildResult

ShapeOption = Annotated[
    str | None,
    typer.Option(metavar="PxS", help="P neurons take S inputs a cycle. 1024x1 is the baseline."),
]
Lanes = Annotated[int | None, typer.Option(help="Weight bits read a cycle. Default: 1024.")]


def pack(
    network: Net,
    output: Folder,
    format: Annotated[str, typer.Option(help="mem, coe, mif, hex, bin, vhdl or c.")] = "mem",
    for_build: Annotated[
        Path | None, typer.Option("--for", metavar="BUILD", help="Pack for this build's engine.")
    ] = None,
    shape: ShapeOption = None,
    lanes: Lanes = None,
    as_json: Json = False,
) -> None:
    """Lay a network out in 1024-bit words, as ROM files."""
    result = bnn.pack_weights(
        network, output, format=format, for_build=for_build, shape=shape, lanes=lanes
    )
    lines = [
        f"Words of 1,024 bits: {result.words:,}, for the shape {result.shape}.",
        f"Wrote {', '.join(path.name for path in result.files)} to {output}.",
    ]
    report(result, as_json, lines)


def build(
    network: Net,
    output: Folder,
    arch: Architecture = None,
    shape: ShapeOption = None,
    lanes: Lanes = None,
    batch: Annotated[int | None, typer.Option(help="Samples that share each read.")] = None,
    cycles: Cycles = None,
    device: DeviceName = None,
    max_luts: MaxLuts = None,
    max_brams: MaxBrams = None,
    loadable: Loadable = False,
    stream_width: Annotated[
        int | None, typer.Option(metavar="BITS", help="Default: wide enough to keep up.")
    ] = None,
    hdl: Annotated[str, typer.Option(help="vhdl (with a Verilog twin) or verilog.")] = "vhdl",
    name: Annotated[str | None, typer.Option(help="The entity is bnn_NAME.")] = None,
    clock: Clock = None,
    axi_dma: Annotated[
        int | None, typer.Option(metavar="32|64", help="Add a wrapper for AXI DMA.")
    ] = None,
    uart: Annotated[bool, typer.Option("--uart", help="Add a wrapper for `bnn run`.")] = False,
    baud: Annotated[int | None, typer.Option(help="Its rate. Default: 115200.")] = None,
    overrides: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Set a pipeline's layers one by one.")
    ] = None,
    tile: Tile = None,
    sensing: options.Sensing = False,
    sample_bits: options.SampleBits = None,
    hop: options.SensingHop = None,
    decimate: options.SensingDecimate = None,
    step: options.SensingStep = None,
    activity: Activity = None,
    as_json: Json = False,
) -> None:
    """Write an engine or a pipeline as HDL, with a test bench."""
    result = bnn.build_design(
        network,
        output,
        arch=arch,
        shape=shape,
        lanes=lanes,
        batch=batch,
        cycles=cycles,
        device=device,
        max_luts=max_luts,
        max_brams=max_brams,
        loadable=loadable,
        stream_width=stream_width,
        hdl=hdl,
        name=name,
        clock_mhz=clock,
        axi_dma=axi_dma,
        uart=uart if baud is None else baud,
        overrides=overrides,
        tile=tile,
        sensing=sensing if sample_bits is None else sample_bits,
        hop=hop,
        decimate=decimate,
        step=options.number("step", step),
        activity=activity,
    )
    lines = [
        *(_spiking_lines(result) if result.loads else _design_lines(result)),
        f"Wrote {result.files[0]}. {output / 'README.md'} describes its ports and the rest.",
    ]
    if result.loadable:
        lines.append(f"The engine starts empty: after reset, send it {output / 'image.bin'}.")
    report(result, as_json, lines)


def _spiking_lines(result: BuildResult) -> list[str]:
    rows = [(n.layer, f"{n.activity:.1%}", n.cycles, n.lanes, n.updates) for n in result.loads]
    pace = pace_text(result.cycles_per_sample, result.latency_cycles, "frame")
    return [
        *table(("Layer", "Input activity", "Cycles", "Lanes", "Neurons a clock"), rows),
        f"An event-driven pipeline of {plural(len(rows), 'stage')}: an estimated {pace}",
    ]


def _design_lines(result: BuildResult) -> list[str]:
    rows = [
        (n.layer, n.kind, n.cycles, n.fold, n.reuse, n.lanes, n.fifo_bits) for n in result.stages
    ]
    engine = f"Shape {result.shape} ({result.lanes:,} lanes), batch {result.batch}: "
    return [
        *(
            table(("Layer", "Stage", "Cycles", "Fold", "Reuse", "Lanes", "FIFO bits"), rows)
            if rows
            else []
        ),
        (f"A pipeline of {plural(len(rows), 'stage')}: " if rows else engine)
        + (
            sensing_text(result.sensing, result.cycles_per_sample)
            if result.sensing
            else pace_text(result.cycles_per_sample, result.latency_cycles)
        ),
    ]


COMMANDS = (pack, build)
