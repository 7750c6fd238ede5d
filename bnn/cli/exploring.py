"""The command that sweeps designs."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bnn
from bnn.cli.common import (
    DATA_HELP,
    Activity,
    Clock,
    Folder,
    Json,
    MaxBrams,
    MaxLuts,
    Simulator,
    printable,
    report,
    table,
)

if TYPE_CHECKING:
    from bnn.api.exploring import ExploreResult
    from bnn.sweep.record import Point

_MOST_PRUNED_SHOWN = 30
_COLUMNS = {
    "validation_accuracy": "Validation",
    "accuracy": "Test",
    "cycles_per_sample": "Cycles",
    "luts": "LUTs",
    "brams": "Block RAMs",
    "fmax_mhz": "MHz",
    "samples_per_second": "Samples a second",
}

Texts = list[str] | None


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def explore(
    output: Folder,
    device: Annotated[str, _option("NAME", "Like xc7a35t, ecp5-85f or ice40-up5k; or xc7.")],
    source: Annotated[
        str | None, typer.Argument(metavar="NET", help="A network, or a recipe to train.")
    ] = None,
    data: Annotated[str | None, typer.Option(help=DATA_HELP)] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Run on your Dask cluster.")] = None,
    workers: Annotated[int | None, _option("N", "Local processes. Default: up to 8 cores.")] = None,
    arch: Annotated[str | None, typer.Option(help="engine or pipeline. Default: both.")] = None,
    shape: Annotated[Texts, _option("A,B", "The engine's shapes, like 8x32,16x64.")] = None,
    lanes: Annotated[Texts, _option("A,B", "The engine's lanes, like 256,1024.")] = None,
    batch: Annotated[Texts, _option("A,B", "The engine's batches, like 1,4.")] = None,
    cycles: Annotated[Texts, _option("A,B", "Budgets of cycles a sample.")] = None,
    points: Annotated[int | None, _option("N", "The most designs to try for a network.")] = None,
    no_prune: Annotated[
        bool, typer.Option("--no-prune", help="Try even what the cost model rejects.")
    ] = False,
    route: Annotated[bool, typer.Option("--route", help="Place and route, for Fmax.")] = False,
    clock: Clock = None,
    max_luts: MaxLuts = None,
    max_brams: MaxBrams = None,
    activity: Activity = None,
    tile: Annotated[str | None, _option("SIZE", "The input's size, like 64x48.")] = None,
    simulator: Simulator = None,
    count: Annotated[int | None, _option("N", "Samples to verify each design on.")] = None,
    layers: Annotated[Texts, _option("LAYERS", "One network, like 64,64. Repeat it.")] = None,
    bits: Annotated[Texts, _option("A,B", "Widths to train, like 1,2,ternary.")] = None,
    formats: Annotated[Texts, _option("A,B", "Spiking formats, like Q8.8,Q2.6/Q8.8.")] = None,
    epochs: Annotated[int | None, _option("N", "For each network. Default: the recipe's.")] = None,
    seed: Annotated[int | None, _option("N", "Seeds the training.")] = None,
    validation: Annotated[
        float | None, _option("SHARE", "Set aside to pick the front. Default: 0.1.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Sweep designs, and find the best trades of accuracy, throughput and logic."""
    if source is None and data is None:
        raise bnn.BnnError("Name a network, such as mnist-tfc, or give --data to train some.")
    result = bnn.explore(
        source,
        output,
        device=device,
        data=data,
        scheduler=scheduler,
        workers=workers,
        arch=arch,
        shapes=_split("--shape", shape, str),
        lanes=_split("--lanes", lanes, int),
        batches=_split("--batch", batch, int),
        cycles=_split("--cycles", cycles, _number),
        points=points,
        prune=not no_prune,
        route=route,
        clock_mhz=clock,
        max_luts=max_luts,
        max_brams=max_brams,
        activity=activity,
        tile=tile,
        simulator=simulator,
        count=count,
        layers=layers or (),
        bits=_split("--bits", bits, lambda word: word if word == "ternary" else int(word)),
        formats=_split("--formats", formats, str),
        epochs=epochs,
        seed=seed,
        validation=validation,
    )
    report(result, as_json, _lines(result))
    if any(point.mismatches for point in result.points):
        raise bnn.CheckError("A design differs from the reference. Please report it.")
    if any(point.status == "error" for point in result.points):
        raise bnn.CheckError("Some points could not be judged. Run the command again to retry.")
    if not result.front:
        raise bnn.CheckError(f"No design suits {result.device}. `bnn fit` shows what would.")


def _split(option: str, lists: Texts, parse: Callable[[str], Any]) -> list[Any]:
    """The option may be repeated."""
    text = ",".join(lists or ())
    try:
        return [parse(word) for word in re.findall(r"[^,;\s]+", text)]
    except ValueError as error:
        raise bnn.BnnError(f"{option} {text!r} is not numbers. Write them like 1,2,4.") from error


def _number(word: str) -> float:
    return int(value) if (value := float(word)).is_integer() else value


def _lines(result: ExploreResult) -> list[str]:
    pruned = [point for point in result.points if point.status == "pruned"]
    lines = [_with_cause(point) for point in pruned[:_MOST_PRUNED_SHOWN]]
    if len(pruned) > _MOST_PRUNED_SHOWN:
        lines.append(f"{len(pruned) - _MOST_PRUNED_SHOWN} more were pruned: see the record.")
    lines += [_with_cause(point) for point in result.points if point.status in ("failed", "error")]
    if done := [point for point in result.points if point.status == "done"]:
        lines += [*[""] * bool(lines), *_table(done, result)]
    tools = (v if name in v.lower() else f"{name} {v}" for name, v in result.tools.items())
    return [
        *lines,
        printable(f"Tools: {'; '.join(tools)}."),
        f"{result.files[0]} has every point, with the command that builds it.",
    ]


def _with_cause(point: Point) -> str:
    return printable(f"{point.status.title()}: {point.network}, {point.design}. {point.cause}")


def _table(done: list[Point], result: ExploreResult) -> list[str]:
    """The points of a sweep come by their figures in the same way."""
    basis = {name: done[0].basis[name] for name in _COLUMNS if name in done[0].basis}
    rows = (
        (
            "*" * point.pareto,
            point.network,
            point.design,
            *(
                f"{getattr(point, name):.2%}" if "accuracy" in name else getattr(point, name)
                for name in basis
            ),
        )
        for point in sorted(done, key=lambda point: point.luts or 0)
    )
    picks = "validation accuracy, " * ("validation_accuracy" in basis)
    return [
        *table(("", "Network", "Design", *map(_COLUMNS.__getitem__, basis)), rows),
        f"* The front of {picks}throughput and LUTs on {result.device}."
        + " Cycles are a frame's." * result.spiking,
        "; ".join(f"{_COLUMNS[name]}: {how}" for name, how in basis.items()) + ".",
    ]


COMMANDS = (explore,)
