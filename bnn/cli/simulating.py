"""The command that checks a build or a C export."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli.common import DATA_HELP, BuildFolder, Json, report
from bnn.cli.link import serve
from bnn.cli.simulation_text import simulation_lines

if TYPE_CHECKING:
    from bnn.api.simulation_results import ProgramResult, SimulationResult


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


def fail_on_mismatch(result: SimulationResult | ProgramResult) -> None:
    if result.mismatches:
        raise bnn.CheckError(f"The design differs from the reference at {result.first_mismatch}.")


COMMANDS = (sim,)
