"""Options that several commands share: a source model's input, tables, sensors and rasters."""

from __future__ import annotations

import csv
import re
from typing import Annotated, Any

import typer

import bnn


def _numbers_option(help: str) -> Any:
    text = f"{help} One number, or one for each channel."
    return typer.Option(metavar="X", help=text, rich_help_panel="Input")


def raster_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Rasters")


def _table(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Tables")


def _sensing(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Sensing")


InputScale = Annotated[
    str | None, _numbers_option("The model's input is raw * scale + offset. Like 1/255.")
]
InputOffset = Annotated[str | None, _numbers_option("Added after the scale.")]
InputThreshold = Annotated[
    str | None, _numbers_option("Raw values first become 1 above this, and else 0.")
]
InputRange = Annotated[
    str | None, typer.Option(metavar="LOW,HIGH", help="The raw values, if not 0,255.")
]
Classes = Annotated[
    str | None, typer.Option(metavar="NAMES", help="The class names, like cat,dog.")
]
Label = Annotated[str | None, _table("COLUMN", "The column of the classes.")]
Columns = Annotated[list[str] | None, _table("A,B", "The features. Default: the rest.")]
Ignore = Annotated[list[str] | None, _table("A,B", "Columns that are no features.")]
Window = Annotated[int | None, _table("ROWS", "The rows of one sample.")]
Hop = Annotated[int | None, _table("ROWS", "The step between windows.")]
Decimate = Annotated[int | None, _table("ROWS", "First average this many into one.")]
Step = Annotated[str | None, _table("X", "Round values to a sensor's step, like 1/2048.")]
Split = Annotated[str | None, _table("BY", "Hold out by file, time, group or random.")]
Group = Annotated[str | None, _table("COLUMN", "Rows that stay together in a split.")]
Time = Annotated[str | None, _table("COLUMN", "The column that orders the rows.")]
Sensing = Annotated[
    bool,
    typer.Option(
        "--sensing",
        help="Take a sensor's samples, and cut them into windows.",
        rich_help_panel="Sensing",
    ),
]
SampleBits = Annotated[int | None, _sensing("BITS", "The width of a sample. Default: 14.")]
SensingHop = Annotated[int | None, _sensing("ROWS", "Between windows. Default: the network's.")]
SensingDecimate = Annotated[
    int | None, _sensing("ROWS", "Average this many into one. Default: the network's.")
]
SensingStep = Annotated[
    str | None, _sensing("X", "The raw value of one code, like 1/2048. Default: the network's.")
]
Bands = Annotated[
    str | None, raster_option("A,B", "A GeoTIFF's bands, like B4,B8 or red,833nm or 3,4.")
]
Sensor = Annotated[
    str | None, raster_option("NAME", "sentinel-2, landsat-8 or -9, if the file does not say.")
]
Unlabelled = Annotated[int | None, raster_option("VALUE", "Marks pixels without a label.")]


def input_keywords(
    scale: str | None,
    offset: str | None,
    threshold: str | None,
    ends: str | None,
    names: str | None,
) -> dict[str, Any]:
    """For `import_model`, `compress` and `distill`."""
    if (pair := numbers("range", ends)) and len(pair) != 2:
        raise bnn.BnnError(f"The input range {ends!r} is not two numbers. Give it like 0,255.")
    return {
        "input_scale": numbers("scale", scale),
        "input_offset": numbers("offset", offset),
        "input_threshold": numbers("threshold", threshold),
        "input_range": tuple(pair) if pair else None,
        "class_names": [name.strip() for name in names.split(",")] if names else (),
    }


def table_keywords(
    label: str | None,
    columns: list[str] | None,
    ignore: list[str] | None,
    window: int | None,
    hop: int | None,
    decimate: int | None,
    step: str | None,
    split: str | None,
    group: str | None,
    time: str | None,
) -> dict[str, Any]:
    """For `train_network` and `compress`."""
    return {
        "label": label,
        "columns": _names(columns),
        "ignore": _names(ignore),
        "window": window,
        "hop": hop,
        "decimate": decimate,
        "step": number("step", step),
        "split": split,
        "group": group,
        "time": time,
    }


def _names(lists: list[str] | None) -> list[str] | None:
    """The option may be repeated. A name that holds a comma goes in double quotes."""
    if not lists:
        return None
    rows = csv.reader((" ".join(text.splitlines()) for text in lists), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def number(name: str, text: str | None) -> float | None:
    found = numbers(name, text)
    if found and len(found) > 1:
        raise bnn.BnnError(f"The input {name} {text!r} is not one number. Write it like 1/2048.")
    return found[0] if found else None


def numbers(name: str, text: str | None) -> list[float] | None:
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
