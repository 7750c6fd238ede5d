"""Commands that make and check hardware."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import (
    DATA_HELP,
    Activity,
    Architecture,
    BuildFolder,
    Clock,
    Cycles,
    DeviceName,
    Folder,
    Json,
    Loadable,
    MaxBrams,
    MaxLuts,
    Net,
    number,
    printable,
    report,
    table,
)
from bnn.cli.link import serve
from bnn.cli.sensing_text import sensing_text

if TYPE_CHECKING:
    from bnn.api.hardware import BuildResult
    from bnn.api.simulation_results import NetworkRun, ProgramResult, SimulationResult
    from bnn.sim.tiled import TiledRun

ShapeOption = Annotated[
    str | None,
    typer.Option(metavar="PxS", help="P neurons take S inputs a cycle. 1024x1 is the baseline."),
]
Lanes = Annotated[int | None, typer.Option(help="Weight bits read a cycle. Default: 1024.")]

_HDL_NAMES = {"vhdl": "The VHDL", "verilog": "The Verilog", "myhdl": "The MyHDL design"}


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
    tile: Annotated[
        str | None, typer.Option(metavar="HxW", help="Build for tiles of a larger image.")
    ] = None,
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
    pace = _cycles(result.cycles_per_sample, result.latency_cycles, "frame")
    return [
        *table(("Layer", "Input activity", "Cycles", "Lanes", "Neurons a clock"), rows),
        f"An event-driven pipeline of {len(rows)} stages: an estimated {pace}",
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
        (f"A pipeline of {len(rows)} stages: " if rows else engine)
        + (
            sensing_text(result.sensing, result.cycles_per_sample)
            if result.sensing
            else _cycles(result.cycles_per_sample, result.latency_cycles)
        ),
    ]


def sim(
    folder: BuildFolder,
    port: Annotated[int | None, typer.Argument(help="For --listen. Default: a free one.")] = None,
    data: Annotated[str | None, typer.Option(help=f"{DATA_HELP} Default: synthetic.")] = None,
    image: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A large picture or .npy, to run in tiles.")
    ] = None,
    count: Annotated[int | None, typer.Option(help="Default: what ends in good time.")] = None,
    load: Annotated[
        list[str] | None,
        typer.Option(metavar="NET", help="Run this on a loadable engine. Repeat for several."),
    ] = None,
    simulator: Annotated[
        str | None,
        typer.Option(help="myhdl, ghdl or verilator; for C, host, cortex-m0, cortex-m4 or avr."),
    ] = None,
    stall: Annotated[float, typer.Option(help="The chance that a stream pauses.")] = 0.0,
    seed: Annotated[int, typer.Option(help="Seeds the pauses.")] = 1,
    waveform: Annotated[Path | None, typer.Option(help="Write a VCD file.")] = None,
    vhdl_standard: Annotated[str | None, typer.Option(help="Run GHDL, as 93 or 08.")] = None,
    listen: Annotated[
        bool, typer.Option("--listen", help="Serve the design to `bnn run`, on 127.0.0.1.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Simulate a build or a C export, and compare every score with the reference."""
    if listen:
        if data or image or count or load or stall or waveform:
            raise bnn.BnnError(
                "With --listen, samples and networks come from `bnn run`. Leave out --data, "
                "--image, --count, --load, --stall and --waveform."
            )
        from bnn.mcu.folder import is_export

        if is_export(folder):
            raise bnn.BnnError(
                f"{folder} is a C export, and only a build can listen. Drop --listen."
            )
        serve(folder, port or 0, simulator, as_json)
        return
    if port is not None:
        raise bnn.BnnError(f"The port {port} is of use only with --listen. Add that, or drop it.")
    result = bnn.simulate(
        folder,
        data,
        count=count,
        load=load or (),
        simulator=simulator,
        stall=stall,
        seed=seed,
        waveform=waveform,
        vhdl_standard=vhdl_standard,
        image=image,
    )
    report(result, as_json, simulation_lines(result))
    fail_on_mismatch(result)


def simulation_lines(result: SimulationResult | ProgramResult) -> list[str]:
    from bnn.api.simulation_results import ProgramResult

    if isinstance(result, ProgramResult):
        return _program_lines(result)
    lines = [f"{_HDL_NAMES[result.hdl]}, simulated in {result.simulator}:"]
    if result.tiling:
        pace = _cycles(result.cycles_per_sample, result.latency_cycles, "tile")
        return [*lines, *_tiling_lines(result.tiling), f"  {pace}"]
    if clip := result.clip:
        pace = _cycles(result.cycles_per_sample, result.latency_cycles, "frame")
        whole = f"  {number(clip.cycles)} cycles for a clip of {clip.frames:,} frames"
        return [*lines, _agreement(result, "clips"), f"  {pace}", whole]
    for run in result.runs:
        if len(result.runs) > 1:
            lines.append(printable(run.network))
        lines += [_agreement(run), f"  {_cycles(run.cycles_per_sample, run.latency_cycles)}"]
        if run.memory_bits_read is not None:
            lines.append(f"  {number(run.memory_bits_read)} bits read from memory a sample")
    return lines


def _program_lines(run: ProgramResult) -> list[str]:
    agreement = [_agreement(run, "clips" if run.frames else "samples")]
    if run.rounded:
        agreement.append(
            f"  Rounding to 32-bit floats changes the input levels of {run.rounded:,} of them, "
            "so `bnn eval` may differ"
        )
    if run.instructions_per_sample is None:
        return ["C, run on this computer with sanitizers:", *agreement]
    return [
        f"C, on a simulated {run.simulator}:",
        *agreement,
        f"  {run.instructions_per_sample / (run.frames or 1):,.0f} instructions a "
        + ("frame" if run.frames else "sample"),
        f"  {run.flash_bytes:,} bytes of flash, {run.ram_bytes:,} of RAM",
    ]


def _agreement(run: NetworkRun | ProgramResult, unit: str = "samples") -> str:
    # Samples without labels, as of a new recording, need not be from training.
    other = "given" if run.accuracy is None else "training"
    kind = "synthetic" if run.synthetic else "held-out" if run.held_out else other
    accuracy = "" if run.accuracy is None else f", accuracy {run.accuracy:.2%}"
    return f"  {run.count:,} {kind} {unit}, {run.mismatches:,} mismatches{accuracy}"


def _tiling_lines(run: TiledRun) -> list[str]:
    image, tile, grid = ("x".join(map(str, sizes)) for sizes in (run.image, run.tile, run.grid))
    return [
        f"  An image of {image} in {run.tiles:,} tiles of {tile} (a grid of {grid}), "
        f"overlap overhead {run.overhead:.1%}",
        f"  {run.values:,} stitched values, {run.wrong_values:,} mismatches with the untiled "
        f"reference, {run.wrong_tiles:,} wrong tiles",
    ]


def fail_on_mismatch(result: SimulationResult | ProgramResult) -> None:
    if result.mismatches:
        raise bnn.CheckError(f"The design differs from the reference at {result.first_mismatch}.")


def _cycles(per_sample: float, latency: int, unit: str = "sample") -> str:
    return f"{number(per_sample)} cycles a {unit}, latency {latency:,} cycles"


COMMANDS = (pack, build, sim)
