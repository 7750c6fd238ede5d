"""Commands that examine networks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import bnn
from bnn.cli.common import (
    Data,
    Json,
    Net,
    number,
    prediction_table,
    printable,
    report,
    table,
)


def inspect(network: Net, as_json: Json = False) -> None:
    """Show a network's layers and size."""
    result = bnn.inspect(network)
    rows = [
        (n.name, n.kind, "x".join(map(str, n.shape)), n.values, n.weights, n.macs or None)
        for n in result.layers
    ]
    lines = [
        *table(("Layer", "Kind", "Shape", "Values", "Weights", "MACs"), rows),
        f"{number(result.parameters)} weights in {number(result.weight_bits)} bits; "
        f"{number(result.macs)} multiply-accumulates a sample.",
        f"Classes: {printable(', '.join(result.class_names))}",
    ]
    if result.raw_range:
        lines.append("Raw input: {:g} to {:g}".format(*result.raw_range))
    report(result, as_json, lines)


def eval(network: Net, data: Data, as_json: Json = False) -> None:
    """Measure accuracy on held-out data."""
    result = bnn.evaluate(network, data)
    report(
        result, as_json, [f"Accuracy: {result.accuracy:.2%} on {result.count:,} held-out samples"]
    )


def predict(
    network: Net,
    files: Annotated[list[Path], typer.Argument(help="Pictures, or .npy batches.")],
    as_json: Json = False,
) -> None:
    """Classify pictures or arrays."""
    predictions = bnn.predict(network, files)
    report({"predictions": predictions}, as_json, prediction_table(files, predictions))


COMMANDS = (inspect, eval, predict)
