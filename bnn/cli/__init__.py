"""The command line: parse, call the API, print."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from bnn.cli import (
    compressing,
    demo,
    detecting,
    devices,
    exchange,
    exploring,
    hardware,
    link,
    networks,
    reporting,
    simulating,
    training,
)
from bnn.errors import BnnError, CheckError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *training.COMMANDS,
    *compressing.COMMANDS,
    *exchange.COMMANDS,
    *networks.COMMANDS,
    *detecting.COMMANDS,
    *hardware.COMMANDS,
    *simulating.COMMANDS,
    *devices.COMMANDS,
    *exploring.COMMANDS,
    *reporting.COMMANDS,
    *demo.COMMANDS,
    *link.COMMANDS,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """From a binarized neural network to verified VHDL. Begin with `bnn quickstart`."""
    if version:
        from importlib import metadata

        print(f"bnn-kit {metadata.version('bnn-kit')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Unwinding, unlike the default action, ends the tools that a command started.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A Windows code page may lack the letters of a class name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="bnn")
    except (BnnError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckError) else 2)
    sys.exit(0)
