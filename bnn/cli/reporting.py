"""The command that writes a report."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import bnn
from bnn.cli import common
from bnn.cli.common import DATA_HELP, Json, Simulator


def report(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="SUBJECT", help="A network, or a folder from `bnn build` or `bnn explore`."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PATH", help="An .html file, or a folder.")
    ],
    data: Annotated[str | None, typer.Option(help=DATA_HELP)] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's label column, if not the usual.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Synthesise a build for this device.")
    ] = None,
    route: Annotated[bool, typer.Option("--route", help="Also place and route it.")] = False,
    simulate: Annotated[
        int | None, typer.Option(metavar="N", help="Simulate a build on N samples.")
    ] = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page on a network, a build or a sweep, with CSV and LaTeX tables."""
    result = bnn.report(
        subject,
        output,
        data=data,
        label=label,
        device=device,
        route=route,
        simulate=simulate,
        simulator=simulator,
    )
    lines = [
        f"Wrote {result.page}, with its tables in {result.files[-1].parent}.",
        f"Sections: {', '.join(result.sections)}.",
        *(f"Left out: {title}. {remedy}" for title, remedy in result.missing.items()),
    ]
    common.report(result, as_json, lines)
    if result.problems:
        raise bnn.CheckError(result.problems[0])


COMMANDS = (report,)
