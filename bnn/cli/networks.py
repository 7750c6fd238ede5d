"""Commands that examine networks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import Data, Json, Net, prediction_table, report
from bnn.cli.detecting import precision_lines
from bnn.cli.evaluation_text import clipping_lines, evaluation_lines
from bnn.cli.scene_text import scene_lines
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
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    unlabelled: options.Unlabelled = None,
    as_json: Json = False,
) -> None:
    """Measure accuracy, or a detector's mAP, on held-out data, overall and for each class."""
    result = bnn.evaluate(
        network, data, label=label, bands=bands or (), sensor=sensor, unlabelled=unlabelled
    )
    from bnn.api.evaluation import Evaluation

    lines = evaluation_lines(result) if isinstance(result, Evaluation) else precision_lines(result)
    report(result, as_json, lines)


def predict(
    network: Net,
    files: Annotated[
        list[Path], typer.Argument(help="Pictures, tables, recordings, .npy batches or GeoTIFFs.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For scenes. Default: predictions."),
    ] = None,
    detect: Annotated[
        list[str] | None, options.raster_option("CLASS", "List its patches. May be repeated.")
    ] = None,
    min_pixels: Annotated[
        int | None, options.raster_option("N", "The least patch to list.")
    ] = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    input_scale: options.InputScale = None,
    input_offset: options.InputOffset = None,
    as_json: Json = False,
) -> None:
    """Classify pictures, tables, recordings or arrays, or label every pixel of a scene."""
    from bnn.api.analysis import are_scenes

    given: dict[str, Any] = {"output": output, "detect": detect, "min_pixels": min_pixels}
    given |= {"bands": bands, "sensor": sensor}
    given |= {"input_scale": options.numbers("scale", input_scale)}
    given |= {"input_offset": options.numbers("offset", input_offset)}
    given = {key: value for key, value in given.items() if value is not None}
    if given or are_scenes(network, files):
        return _segment(network, files, given, as_json)
    predictions = bnn.predict(network, files)
    lines = [] if as_json else prediction_table(files, predictions)
    result = {"predictions": predictions, "clipped": predictions.clipped}
    report(result, as_json, [*lines, *clipping_lines(predictions.clipped)])


def _segment(name: str, scenes: list[Path], keywords: dict[str, Any], as_json: bool) -> None:
    if len({scene.stem.lower() for scene in scenes}) < len(scenes):
        raise bnn.BnnError("Two scenes have one name, so their masks would too. Rename one.")
    network = bnn.load(name)
    results = [bnn.segment(network, scene, **keywords) for scene in scenes]
    names = [network.graph.class_name(label) for label in range(network.graph.classes)]
    report(
        {"predictions": results, "files": [path for result in results for path in result.files]},
        as_json,
        (line for result in results for line in scene_lines(result, names)),
    )


COMMANDS = (inspect, eval, predict)
