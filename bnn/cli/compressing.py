"""The command that compresses a float model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import Data, DeviceName, Json, number, printable, report, table
from bnn.cli.training import Output

if TYPE_CHECKING:
    from bnn.api.compressing import Compressed, Row

# With more, the classes' columns are left to --json.
_MOST_CLASSES = 12


def compress(
    model: Annotated[Path, typer.Argument(help="An .h5, .keras or ONNX file.")],
    data: Data,
    output: Output,
    terms: Annotated[
        int | None, typer.Option(metavar="N", help="Powers of two a weight. Default: a search.")
    ] = None,
    max_loss: Annotated[
        float, typer.Option(metavar="POINTS", help="The accuracy that may be lost.")
    ] = 0.2,
    device: DeviceName = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="signed, or paper for comparison.")
    ] = "signed",
    input_scale: options.InputScale = None,
    input_offset: options.InputOffset = None,
    input_threshold: options.InputThreshold = None,
    input_range: options.InputRange = None,
    classes: options.Classes = None,
    label: options.Label = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    window: options.Window = None,
    hop: options.Hop = None,
    decimate: options.Decimate = None,
    step: options.Step = None,
    split: options.Split = None,
    group: options.Group = None,
    time: options.Time = None,
    as_json: Json = False,
) -> None:
    """Write a float model's weights as a few powers of two each, with no retraining."""
    result = bnn.compress(
        model,
        output,
        data=data,
        terms=terms,
        max_loss=max_loss,
        device=device,
        encoding=encoding,
        **options.input_keywords(input_scale, input_offset, input_threshold, input_range, classes),
        **options.table_keywords(
            label, columns, ignore, window, hop, decimate, step, split, group, time
        ),
    )
    figures = {key: value for key, value in vars(result).items() if key != "network"}
    report(figures | {"files": [output]}, as_json, [*_lines(result), f"Wrote {output}."])


def _lines(result: Compressed) -> list[str]:
    lines = [
        f"The same terms in all layers, in % of {result.validation_count:,} validation samples:",
        *_table("Terms", result.uniform, result.class_names),
        "",
    ]
    if result.lowered:
        fewer = result.lowered[0].terms or 0
        lines.append(f"One layer at {fewer}, and the others at {fewer + 1}:")
        lines += [*_table("Layer", result.lowered, result.class_names), ""]
    chosen = ", ".join(f"{printable(name)} {count}" for name, count in result.terms.items())
    lines += [f"Terms: {chosen}.", f"Bits a weight: {number(result.bits_per_weight)}"]
    if result.brams is not None:
        lines.append(f"Block RAMs for the weights: about {number(result.brams)}")
    return [
        *lines,
        f"Accuracy on {result.count:,} held-out samples: {result.accuracy:.2%}; the float model "
        f"has {result.float_accuracy:.2%}",
    ]


def _table(first: str, rows: list[Row], names: list[str]) -> list[str]:
    names = names if len(names) <= _MOST_CLASSES else []

    def cells(row: Row) -> list[str]:
        shares = (*row.by_class[: len(names)], row.accuracy, row.changed, row.risk)
        percents = ("-" if share is None else f"{100 * share:.2f}" for share in shares)
        figures = (f"{row.bits_per_weight:.2f}", *percents)
        return [row.layer or str(row.terms or "float"), *(text.rjust(6) for text in figures)]

    header = ("Bits", *map(printable, names), "All", "Changed", "Risk")
    return table((first, *(text.rjust(6) for text in header)), map(cells, rows))


COMMANDS = (compress,)
