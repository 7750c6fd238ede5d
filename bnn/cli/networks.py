"""Commands that examine networks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import bnn
from bnn.cli.common import Data, Json, Net, prediction_table, report
from bnn.cli.evaluation_text import clipping_lines, evaluation_lines
from bnn.cli.summary_text import summary_lines


def inspect(network: Net, as_json: Json = False) -> None:
    """Show a network's layers, bits, MACs and memory."""
    result = bnn.inspect(network)
    report(result, as_json, summary_lines(result))


def eval(
    network: Net,
    data: Data,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's label column, if not the usual.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure accuracy on held-out data, overall and for each class."""
    result = bnn.evaluate(network, data, label=label)
    report(result, as_json, evaluation_lines(result))


def predict(
    network: Net,
    files: Annotated[list[Path], typer.Argument(help="Pictures, CSV tables or .npy batches.")],
    as_json: Json = False,
) -> None:
    """Classify pictures, tables or arrays."""
    predictions = bnn.predict(network, files)
    lines = [] if as_json else prediction_table(files, predictions)
    result = {"predictions": predictions, "clipped": predictions.clipped}
    report(result, as_json, [*lines, *clipping_lines(predictions.clipped)])


COMMANDS = (inspect, eval, predict)
