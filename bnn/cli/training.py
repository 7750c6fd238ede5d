"""Commands that train networks."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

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
    layers: Annotated[str | None, typer.Option(help="Hidden sizes, like 256,256,256.")] = None,
    epochs: Epochs = None,
    seed: Seed = None,
    sparsity: Annotated[
        float | None, typer.Option(help="Make the weights ternary, with this share of zeros.")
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
        layers=None if layers is None else _sizes(layers),
        epochs=epochs,
        seed=seed,
        sparsity=sparsity,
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


def _sizes(text: str) -> list[int]:
    sizes = [size for size in re.split(r"[,;x\s]+|(?<=\d)-", text.lower()) if size]
    if not all(size.isdecimal() for size in sizes):
        raise bnn.BnnError(f"The layers {text!r} are not sizes. Write them like 256,256,256.")
    return [int(size) for size in sizes]


def _accuracies(real: float, bitwise: float, count: int) -> str:
    return f"Accuracy on {count:,} held-out samples: {real:.2%} real-valued, {bitwise:.2%} bitwise"


COMMANDS = (quickstart, train)
