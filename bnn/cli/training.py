"""Commands that train networks."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

import bnn
from bnn.cli.common import (
    Data,
    Folder,
    Json,
    Simulator,
    report,
)
from bnn.cli.hardware import fail_on_mismatch, simulation_lines

Epochs = Annotated[int | None, typer.Option(help="Epochs in all, over both steps.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same network.")]


def _width(what: str) -> Any:
    return typer.Option(metavar="N", help=f"{what}: 1 to 8, or ternary.", rich_help_panel="Widths")


def _encoding(text: str) -> Any:
    return typer.Option(metavar="N", help=text, rich_help_panel="Widths")


def _table(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Tables")


def quickstart(
    output: Folder = Path("quickstart"),
    data: Data = "mnist-5k",
    epochs: Epochs = None,
    seed: Seed = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Train a network, write its engine as VHDL, and verify it."""
    result = bnn.quickstart(output, data=data, epochs=epochs, seed=seed, simulator=simulator)
    lines = [
        _accuracies(result.real_accuracy, result.accuracy, result.count),
        *(line for simulation in result.simulations for line in simulation_lines(simulation)),
        f"The network is {result.files[-1]}.",
        f"The VHDL is {result.files[0]}. {output / 'README.md'} describes its ports and the rest.",
    ]
    report(result, as_json, lines)
    for simulation in result.simulations:
        fail_on_mismatch(simulation)


def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NET", help="The .bnn file.")],
    recipe: Annotated[str | None, typer.Argument(help="A TOML file or a built-in name.")] = None,
    layers: Annotated[
        str | None, typer.Option(help="Hidden layers, like 256,256 or c32,p,c64,p,128.")
    ] = None,
    epochs: Epochs = None,
    seed: Seed = None,
    sparsity: Annotated[
        float | None, typer.Option(help="Make the weights ternary, with this share of zeros.")
    ] = None,
    bits: Annotated[str | None, _width("Bits of weights and activations")] = None,
    weight_bits: Annotated[str | None, _width("Bits of weights")] = None,
    activation_bits: Annotated[str | None, _width("Bits of activations")] = None,
    input_bits: Annotated[int | None, _encoding("Round each input to a level of N bits.")] = None,
    thermometer: Annotated[int | None, _encoding("Compare each input with N thresholds.")] = None,
    label: Annotated[str | None, _table("COLUMN", "The column of the classes.")] = None,
    columns: Annotated[list[str] | None, _table("A,B", "The features. Default: the rest.")] = None,
    ignore: Annotated[list[str] | None, _table("A,B", "Columns that are no features.")] = None,
    window: Annotated[int | None, _table("ROWS", "The rows of one sample.")] = None,
    hop: Annotated[int | None, _table("ROWS", "The step between windows.")] = None,
    split: Annotated[str | None, _table("BY", "Hold out by file, time, group or random.")] = None,
    group: Annotated[str | None, _table("COLUMN", "Rows that stay together in a split.")] = None,
    time: Annotated[str | None, _table("COLUMN", "The column that orders the rows.")] = None,
    validation: Annotated[
        float | None, typer.Option(help="A share of the training samples to choose settings on.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Where to keep the state. Default: beside the output.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Refuse to start afresh if there is no checkpoint.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train a real-valued network, then a bitwise one from it."""
    result = bnn.train_network(
        recipe,
        data=data,
        layers=layers,
        epochs=epochs,
        seed=seed,
        sparsity=sparsity,
        bits=_bits(bits),
        weight_bits=_bits(weight_bits),
        activation_bits=_bits(activation_bits),
        input_bits=input_bits,
        thermometer=thermometer,
        validation=validation,
        label=label,
        columns=_names(columns),
        ignore=_names(ignore),
        window=window,
        hop=hop,
        split=split,
        group=group,
        time=time,
        output=output,
        checkpoint=checkpoint,
        resume=resume,
    )
    figures = ("accuracy", "real_accuracy", "validation_accuracy", "count")
    report(
        {name: getattr(result, name) for name in figures} | {"files": [output]},
        as_json,
        [_accuracies(result.real_accuracy, result.accuracy, result.count), f"Wrote {output}."],
    )


def _bits(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else text and text.lower()


def _names(lists: list[str] | None) -> list[str] | None:
    """The option may be repeated. A name that holds a comma goes in double quotes."""
    if not lists:
        return None
    rows = csv.reader((" ".join(text.splitlines()) for text in lists), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _accuracies(real: float, bitwise: float, count: int) -> str:
    return f"Accuracy on {count:,} held-out samples: {real:.2%} real-valued, {bitwise:.2%} bitwise"


COMMANDS = (quickstart, train)
