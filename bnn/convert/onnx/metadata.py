"""What an exported file says beside its graph. None of it takes part in computing a score."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from bnn.convert.inputs import Scaling
from bnn.convert.source import Known
from bnn.errors import MALFORMED, BnnError
from bnn.network import Graph, Ranks, Scores

KEY = "bnn-kit"


@dataclass(frozen=True, eq=False)
class Metadata:
    """`logits` holds, for each output, the logit of a score of 1 or a table of all logits."""

    channels_first: bool
    logits: Mapping[str, float | np.ndarray]
    known: Known

    @classmethod
    def of(cls, model: onnx.ModelProto, shape: tuple[int, ...]) -> Metadata | None:
        """None unless we wrote the file, and no tool has given it another input since."""
        text = next((entry.value for entry in model.metadata_props if entry.key == KEY), None)
        try:
            facts = text and json.loads(text)
            return _read(facts) if facts and tuple(facts["shape"]) == shape else None
        except MALFORMED as error:
            raise BnnError(f"Its metadata {KEY!r} is damaged. Export it again.") from error


def describe(graph: Graph) -> str:
    layer = graph.input
    facts = {
        "shape": layer.shape,
        "channels_first": layer.channels_first,
        "raw_range": layer.raw_range,
        "whole": layer.whole,
        "spans": layer.spans,
        "logits": {name: _logits(graph, name) for name in graph.outputs},
        "class_names": graph.class_names,
        "front_end": dict(graph.front_end),
    }
    return json.dumps(facts)


def _logits(graph: Graph, output: str) -> float | list[float]:
    layer = graph.layer(output)
    if isinstance(layer, Ranks):
        return layer.logits.tolist()
    return layer.unit if isinstance(layer, Scores) else 1.0


def _read(facts: dict[str, Any]) -> Metadata:
    spans, whole = tuple(map(float, facts["spans"])), bool(facts["whole"])
    front_end, names = dict(facts["front_end"]), tuple(facts["class_names"])
    raw_range = facts["raw_range"] and (float(facts["raw_range"][0]), float(facts["raw_range"][1]))

    def restore(graph: Graph) -> Graph:
        rows = max(len(graph.input.thresholds), len(spans) // 2)
        thresholds = np.resize(graph.input.thresholds, (rows, graph.input.thresholds.shape[1]))
        layer = replace(
            graph.input,
            thresholds=thresholds,
            raw_range=raw_range,
            whole=whole,
            spans=spans * (rows * 2 // len(spans)) if spans else (),
        )
        return replace(graph, layers=(layer, *graph.layers[1:]), front_end=front_end)

    logits: dict[str, float | np.ndarray] = {
        name: np.array(given, np.float32) if isinstance(given, list) else float(given)
        for name, given in facts["logits"].items()
    }
    return Metadata(bool(facts["channels_first"]), logits, Known(Scaling(), names, restore))
