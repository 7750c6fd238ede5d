"""Options and printing that the commands share."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bnn.api.analysis import Prediction

DATA_HELP = (
    "mnist-5k, mnist, fashion-mnist, an .npz or .csv, or a folder of IDX, CSV, recordings, classes "
    "or GeoTIFFs."
)
_MOST_SHOWN = 64

Net = Annotated[str, typer.Argument(metavar="NET", help="A .bnn file, or a name like mnist-lfc.")]
BuildFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder from `bnn build`.")]
Data = Annotated[str, typer.Option(help=DATA_HELP)]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
DeviceName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Like xc7a35t, ecp5-85f or ice40-up5k; or xc7.")
]
Architecture = Annotated[
    str | None, typer.Option(help="engine or pipeline. Default: the engine, where it can.")
]
Cycles = Annotated[
    float | None, typer.Option(metavar="N", help="The smallest design within N cycles a sample.")
]
Activity = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Of spiking neurons that fire. Default: as trained."),
]
Tile = Annotated[str | None, typer.Option(metavar="HxW", help="For tiles of a larger image.")]
MaxLuts = Annotated[int | None, typer.Option(help="The LUTs left on a partly used chip.")]
MaxBrams = Annotated[float | None, typer.Option(help="The block RAMs left on it.")]
Loadable = Annotated[bool, typer.Option("--loadable", help="Take the network at run time.")]
Clock = Annotated[float | None, typer.Option(metavar="MHZ", help="The clock to be met.")]
Simulator = Annotated[
    str | None, typer.Option(help="myhdl, ghdl or verilator. Default: the fastest present.")
]


def report(result: Any, as_json: bool, lines: Iterable[str]) -> None:
    if as_json:
        print(json.dumps(result, default=_plain))
    else:
        typer.echo("\n".join(lines))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Aligned columns, with numbers to the right."""
    rows = list(rows)
    cells = [header, *([number(c) if _is_number(c) else printable(c) for c in row] for row in rows)]
    columns = [
        (str.rjust if any(_is_number(row[n]) for row in rows) else str.ljust, max(map(len, column)))
        for n, column in enumerate(zip(*cells, strict=True))
    ]
    return [
        "  ".join(
            align(cell, width) for cell, (align, width) in zip(row, columns, strict=True)
        ).rstrip()
        for row in cells
    ]


def prediction_table(files: Sequence[Path], predictions: Sequence[Prediction]) -> list[str]:
    if not predictions:
        return []
    samples = files if len(files) == len(predictions) else range(len(predictions))
    first = predictions[0]
    rows = (
        (
            found.sample or str(sample),
            found.name,
            _values(found.scores if found.label_map is None else found.label_map),
            *map(_values, found.outputs.values()),
        )
        for sample, found in zip(samples, predictions, strict=True)
    )
    header = ("Class", "Scores") if first.label_map is None else ("Commonest class", "Label map")
    lines = table(("Sample", *header, *map(printable, first.outputs)), rows)
    if len(predictions) == 1 and first.label_map and isinstance(first.label_map[0], list):
        lines += _drawn(first.label_map)
    return lines


def shortened(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else ""
    return printable(", ".join(names[:_MOST_SHOWN])) + rest


def number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def printable(text: str | None) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text or "")


def _values(values: list[Any]) -> str:
    """A short row in full, and anything else by its shape."""
    shape, inner = [], values
    while isinstance(inner, list):
        shape.append(len(inner))
        inner = inner[0]
    if len(shape) == 1 and shape[0] <= _MOST_SHOWN:
        return " ".join(map(str, values))
    return f"{'x'.join(map(str, shape))} values; see --json"


def _drawn(label_map: list[list[Any]]) -> list[str]:
    if max(len(label_map), len(label_map[0])) > _MOST_SHOWN:
        return []
    width = max(len(str(label)) for row in label_map for label in row)
    return ["", *(" ".join(str(label).rjust(width) for label in row) for row in label_map)]


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float)


def _plain(value: Any) -> Any:
    if not dataclasses.is_dataclass(value):
        return os.fspath(value)
    optional = {field.name for field in dataclasses.fields(value) if field.metadata.get("optional")}
    return {name: item for name, item in vars(value).items() if item or name not in optional}


def pace_text(per_sample: float, latency: int, unit: str = "sample") -> str:
    return f"{number(per_sample)} cycles a {unit}, latency {latency:,} cycles"
