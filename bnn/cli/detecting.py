"""`bnn detect`, and the text that `train` and `eval` give of a detector."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bnn
from bnn.cli.common import Json, Net, report, table
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.detecting import Detections
    from bnn.api.detector_training import DetectorResult
    from bnn.detection.scoring import DetectionEvaluation


def detect(
    network: Net,
    recording: Annotated[
        Path, typer.Argument(help="An event camera's file, or an .npy or .npz of frames.")
    ],
    port: Annotated[
        str | None,
        typer.Option("--port", metavar="PORT", help="Run the backbone in the device on this port."),
    ] = None,
    min_score: Annotated[float, typer.Option(help="Leave out less certain boxes.")] = 0.5,
    count: Annotated[int | None, typer.Option(metavar="N", help="Stop after N frames.")] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw a frame's events and boxes.")
    ] = None,
    picture_frame: Annotated[
        int | None, typer.Option(metavar="N", help="From 0. Default: the one with most to see.")
    ] = None,
    baud: Annotated[int, typer.Option(help="The rate that the design was built for.")] = 115_200,
    timeout: Annotated[float, typer.Option(help="Seconds for which a request is tried.")] = 3.0,
    as_json: Json = False,
) -> None:
    """Find boxes in each frame of an event camera's recording."""
    result = bnn.detect(
        network,
        recording,
        port,
        min_score=min_score,
        count=count,
        picture=picture,
        picture_frame=picture_frame,
        baud=baud,
        timeout=timeout,
    )
    report(result, as_json, _box_lines(result))


def precision_lines(result: DetectionEvaluation) -> Iterator[str]:
    yield f"On {plural(result.count, 'labelled frame')}: {_precisions(result.map, result.map_50)}"
    rows = ((c.name, c.count, f"{c.ap:.3f}", f"{c.ap_50:.3f}") for c in result.classes)
    yield from ["", *table(("Class", "Boxes", "AP", "AP at IoU 0.5"), rows)]


def training_lines(result: DetectorResult) -> Iterator[str]:
    yield f"On {plural(result.count, 'labelled frame')} of {result.split}:"
    yield f"  real-valued:    {_precisions(result.real_map, result.real_map_50)}"
    yield f"  in fixed point: {_precisions(result.map, result.map_50)}"


def _precisions(coco: float, at_half: float) -> str:
    return f"COCO mAP {coco:.3f}, and {at_half:.3f} at IoU 0.5"


def _box_lines(result: Detections) -> Iterator[str]:
    rows = [
        (
            each.frame,
            box.name,
            f"{box.score:.0%}",
            *map(round, (box.x, box.y, box.width, box.height)),
        )
        for each in result.frames
        for box in each.boxes
    ]
    if rows:
        yield from table(("Frame", "Class", "Score", "x", "y", "Width", "Height"), rows)
    yield f"Frames: {len(result.frames):,}. Boxes: {len(rows):,}."
    yield from (f"Wrote {path}, which shows frame {result.pictured}." for path in result.files)


COMMANDS = (detect,)
