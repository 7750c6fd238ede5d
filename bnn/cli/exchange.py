"""Commands that take networks from other tools, and hand them on."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

import bnn
from bnn.cli.common import Json, Net, printable, report, table


def _numbers_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="X", help=f"{help} One number, or one for each channel.")


def import_(
    model: Annotated[Path, typer.Argument(help="An .h5, .keras or QONNX file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NET", help="The .bnn file.")],
    input_scale: Annotated[
        str | None, _numbers_option("The model's input is raw * scale + offset. Like 1/255.")
    ] = None,
    input_offset: Annotated[str | None, _numbers_option("Added after the scale.")] = None,
    input_threshold: Annotated[
        str | None, _numbers_option("Raw values first become 1 above this, and else 0.")
    ] = None,
    input_range: Annotated[
        str | None, typer.Option(metavar="LOW,HIGH", help="The raw values, if not 0,255.")
    ] = None,
    input_shape: Annotated[
        str | None, typer.Option(metavar="SIZES", help="Like 28,28,1, if the model leaves it open.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="NAMES", help="The class names, like cat,dog.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="Samples for the check. Default: random ones.")
    ] = None,
    quantise: Annotated[
        int | None,
        typer.Option(
            "--quantise",
            "--quantize",
            metavar="BITS",
            help="Round float layers. It loses accuracy.",
        ),
    ] = None,
    check: Annotated[bool, typer.Option(help="Run the source, and compare.")] = True,
    as_json: Json = False,
) -> None:
    """Turn a Larq, Keras or QONNX model into a network that gives its answers."""
    ends, sizes = _numbers("range", input_range), _numbers("shape", input_shape)
    if ends and len(ends) != 2:
        raise bnn.BnnError(
            f"The input range {input_range!r} is not two numbers. Give it like 0,255."
        )
    if sizes and any(size % 1 for size in sizes):
        raise bnn.BnnError(f"The input shape {input_shape!r} is not sizes. Give it like 28,28,1.")
    result = bnn.import_model(
        model,
        output,
        input_scale=_numbers("scale", input_scale),
        input_offset=_numbers("offset", input_offset),
        input_threshold=_numbers("threshold", input_threshold),
        input_range=(ends[0], ends[1]) if ends else None,
        input_shape=[int(size) for size in sizes] if sizes else None,
        class_names=[name.strip() for name in classes.split(",")] if classes else (),
        data=data,
        quantise=quantise,
        check=check,
    )
    rows = [
        (n.name, n.kind, "x".join(map(str, n.shape)), n.values, n.weights) for n in result.layers
    ]
    lines = [
        *table(("Layer", "Kind", "Shape", "Values", "Weights"), rows),
        f"Input: {result.input}.",
        *(f"Rounded: {printable(loss)}." for loss in result.losses),
        f"Checked: {printable(result.checked)}.",
    ]
    if result.accuracy is not None:
        lines.append(
            f"Accuracy there: {result.accuracy:.2%}; the source has {result.source_accuracy:.2%}."
        )
    figures = {key: value for key, value in vars(result).items() if key != "network"}
    report(figures | {"files": [output]}, as_json, [*lines, f"Wrote {output}."])


def export(
    network: Net,
    to: Annotated[str, typer.Option(metavar="FORMAT", help="qonnx, or hls4ml for its dialect.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write.")],
    as_json: Json = False,
) -> None:
    """Write a network for other tools."""
    result = bnn.export(network, output, to=to)
    report(result, as_json, [f"Wrote {path}." for path in result.files])


def _numbers(name: str, text: str | None) -> list[float] | None:
    """Numbers or quotients, such as `1/255` or `-0.5, 1/127.5`."""
    if text is None:
        return None
    parts = re.split(r"[,;x\s]+", re.sub(r"\s*/\s*", "/", text).lower().strip(" []()"))
    try:
        quotients = [part.partition("/") for part in parts]
        return [float(top) / float(bottom if over else 1) for top, over, bottom in quotients]
    except (ArithmeticError, ValueError) as error:
        raise bnn.BnnError(
            f"The input {name} {text!r} is not numbers. Write them like 0.5 or 1/255."
        ) from error


import_.__name__ = "import"
COMMANDS = (import_, export)
