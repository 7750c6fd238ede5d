"""The camera demo's command."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

import bnn
from bnn.cli.common import Folder, Json, Net, number, report, table
from bnn.words import plural


def demo(
    network: Net,
    board: Annotated[str, typer.Option(help="ulx3s, icebreaker, basys3, de2-115, or a TOML file.")],
    output: Folder,
    more_pictures: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    simulate: Annotated[
        list[Path] | None,
        typer.Option(metavar="PICTURE...", help="Play these to the pins, and read the display."),
    ] = None,
    bitstream: Annotated[bool, typer.Option("--bitstream", help="Place and route it.")] = False,
    rotate: Annotated[int, typer.Option(help="Turn the picture by 0, 90, 180 or 270.")] = 0,
    mirror: Annotated[bool, typer.Option("--mirror", help="Mirror the picture.")] = False,
    device: Annotated[str | None, typer.Option(help="For a board sold in several sizes.")] = None,
    simulator: Annotated[str | None, typer.Option(help="verilator or ghdl.")] = None,
    frame: Annotated[str, typer.Option(help="A smaller one shortens a simulation.")] = "640x480",
    seed: Annotated[int, typer.Option(help="Seeds the placer.")] = 1,
    as_json: Json = False,
) -> None:
    """Write the camera-to-display system for a board."""
    if more_pictures and len(simulate or ()) != 1:
        raise bnn.BnnError("List the pictures after one --simulate, or give each its own.")
    size = re.fullmatch(r"\s*([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})\s*", frame)
    if not size:
        raise bnn.BnnError(f"The frame {frame!r} is not WIDTHxHEIGHT. Write it like 160x120.")
    pictures = [*(simulate or ()), *(more_pictures or ())]
    result = bnn.build_demo(
        network,
        board,
        output,
        simulate=pictures,
        bitstream=bitstream,
        rotate=rotate,
        mirror=mirror,
        device=device,
        simulator=simulator,
        frame=(int(size[1]), int(size[2])),
        seed=seed,
    )
    lines = []
    if pictures:
        shown = ("no digit" if digit is None else str(digit) for digit in result.shown)
        lines += table(
            ("Picture", f"Shown in {result.simulator}"), zip(map(str, pictures), shown, strict=True)
        )
    if result.resources and result.fmax_mhz:
        clocks = ", ".join(f"{name} {mhz:g} MHz" for name, mhz in result.fmax_mhz.items())
        lines.append(
            f"Routed in {result.logic_cells:,} logic cells and {number(result.resources.brams)} "
            f"block RAMs. Timing is met; Fmax: {clocks}."
        )
    lines.append(f"Wrote {output}. Its README.md has the wiring, and the commands that flash it.")
    report(result, as_json, lines)
    if result.mismatches:
        raise bnn.CheckError(
            f"The display differs from the integer model on {plural(result.mismatches, 'picture')}."
        )


COMMANDS = (demo,)
