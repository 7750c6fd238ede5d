"""Mean average precision, by pycocotools."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bnn.detection.boxes import MAX_BOXES, Boxes


@dataclass(frozen=True)
class ClassPrecision:
    """The average precisions of a class that has `count` true boxes."""

    label: int
    name: str
    count: int
    ap: float
    ap_50: float


@dataclass(frozen=True)
class DetectionEvaluation:
    """`map` is COCO's mean over the IoUs 0.5 to 0.95, and `map_50` that at 0.5, from 0 to 1.

    `count` is the number of labelled frames. Both means are over `classes`: those that occur.
    """

    map: float
    map_50: float
    count: int
    classes: list[ClassPrecision]


def mean_precision(
    truths: Sequence[Boxes], found: Sequence[Boxes], names: Sequence[str]
) -> DetectionEvaluation:
    """From each frame's true boxes and detections. There must be a true box."""
    labels, counts = np.unique(np.concatenate([each.labels for each in truths]), return_counts=True)
    # pycocotools prints its progress, and standard output is for the result.
    with contextlib.redirect_stdout(io.StringIO()):
        job = COCOeval(_coco(truths, labels), _coco(found, labels), "bbox")
        job.params.areaRng, job.params.maxDets = [[0, np.inf]], [MAX_BOXES]
        job.evaluate()
        job.accumulate()
    # By (IoU, class), from (IoU, recall, class, range of areas, most boxes).
    precision = job.eval["precision"].mean(axis=(1, 3, 4))
    classes = [
        ClassPrecision(label, names[label], count, float(each.mean()), float(each[0]))
        for label, count, each in zip(labels.tolist(), counts.tolist(), precision.T, strict=True)
    ]
    return DetectionEvaluation(
        float(precision.mean()), float(precision[0].mean()), len(truths), classes
    )


def _coco(frames: Sequence[Boxes], labels: np.ndarray) -> COCO:
    """Also for detections, as `COCO.loadRes` fails where there is none."""
    annotations: list[dict[str, object]] = []
    for frame, boxes in enumerate(frames):
        columns = (boxes.corners, boxes.sides, boxes.labels, boxes.scores)
        for corners, (width, height), label, score in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            annotations.append(
                {
                    "id": len(annotations) + 1,  # 0 would stand for no match
                    "image_id": frame,
                    "category_id": label,
                    "bbox": [*corners[:2], width, height],
                    "area": width * height,
                    "score": score,
                    "iscrowd": 0,
                }
            )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": frame} for frame in range(len(frames))],
        "categories": [{"id": label} for label in labels.tolist()],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco
