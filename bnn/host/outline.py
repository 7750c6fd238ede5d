"""A network without its weights, as JSON data: enough to send it samples and read its replies."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from bnn.data.provenance import NOTES_KEY, knows_scenes, source_name
from bnn.files import digest
from bnn.network import (
    BINARY,
    Dense,
    Graph,
    Input,
    Layer,
    Reshape,
    Scores,
    Threshold,
    ValueSet,
    dense_chain,
    storage,
)
from bnn.pack.packets import is_one_bit_each
from bnn.pack.spec import EngineSpec
from bnn.plan.designs import Spec
from bnn.plan.spiking.spec import SpikingSpec

MAX_COUNT = 2**24
MAX_OUTPUTS = 64
_MAX_AXES = _MAX_NAME_LENGTH = 32
# What a table's front end holds only to find its test samples again. It can take 20 KB.
_TRAINING_KEYS = ("training_sketch", "held_out", "held_out_from")


@dataclass(frozen=True)
class Outline:
    """`graph` has the network's input, classes and shapes of outputs, but not its scores.

    Unless `named`, the network has class names for which the device had no room.
    `fingerprint` is that of a spiking network, so that a host's half can be matched with it.
    """

    graph: Graph
    named: bool = True
    fingerprint: str | None = None


def engine_outlines(graph: Graph) -> list[dict[str, Any]]:
    """The whole outline, and then a smaller one for a device with less room."""
    return _namings(graph, _for_inference(_outline(graph, dense_chain(graph).input)))


def pipeline_outlines(graph: Graph) -> list[dict[str, Any]]:
    """Unlike the engine, a pipeline folds no layer into its input."""
    outline = _for_inference(_outline(graph, graph.input)) | {
        "scenes": knows_scenes(graph),
        "outputs": [[name, graph.tensors[name].shape] for name in graph.outputs],
    }
    if graph.spiking:
        names = (graph.input.name, *graph.outputs)
        outline["values"] = [astuple(graph.tensors[name].values) for name in names]
        outline["fingerprint"] = fingerprint(graph)
        outline["backbone"] = bool(graph.notes.get("backbone"))
    return _namings(graph, outline)


def fingerprint(graph: Graph) -> str:
    """Of all that decides a network's outputs."""
    return digest(storage.to_bytes(Graph(tuple(graph.used_layers()), graph.outputs)))[:32]


def read_outline(data: dict[str, Any], spec: Spec) -> Outline:
    """The data comes from a device, so any of `MALFORMED` may be raised."""
    first = _input(data)
    shapes: dict[str, tuple[int, ...]]
    if isinstance(spec, EngineSpec):
        within(first.values.bits, 1, spec.input_bits)
        within(first.gives().size, 1, spec.capacity.inputs)
        shapes = {"scores": (within(data["classes"], 1, spec.capacity.classes),)}
    else:
        within(first.gives().size, 1, MAX_COUNT)
        shapes = {str(name): _shape(shape) for name, shape in data["outputs"]}
        within(len(shapes), 1, MAX_OUTPUTS)
        within(sum(map(math.prod, shapes.values())), 1, MAX_COUNT)
    names = data["names"]
    notes: dict[str, Any] = {} if data["data"] is None else {NOTES_KEY: {"name": str(data["data"])}}
    if data.get("scenes"):
        notes["recipe"] = {"scenes": True}
    if data.get("backbone"):
        notes["backbone"] = True
    front_end = dict(data.get("front_end", {}))
    given = [BINARY] * len(shapes)
    if isinstance(spec, SpikingSpec):
        taken, *given = (ValueSet(*values) for values in data["values"])
        first = replace(first, values=taken, clips=True)
        within(taken.plain_bits, 1, spec.stream_width)
        within(max(values.plain_bits for values in given), 1, spec.output_width)
    layers = _stand_ins(first, shapes, given)
    graph = Graph(layers, tuple(shapes), tuple(names or ()), notes, front_end)
    return Outline(graph, names is not None, data.get("fingerprint"))


def within(value: Any, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError("a count is out of range")
    return value


def _outline(graph: Graph, layer: Input) -> dict[str, Any]:
    outline = {
        "shape": layer.shape,
        **_encoding(layer),
        "range": layer.raw_range,
        "classes": graph.classes,
        # Pictures are prepared to suit the data that a network was trained on.
        "data": source_name(graph)[:_MAX_NAME_LENGTH] if NOTES_KEY in graph.notes else None,
    }
    extras = {"whole": layer.whole, "spans": layer.spans, "front_end": dict(graph.front_end)}
    return outline | {key: value for key, value in extras.items() if value}


def _namings(graph: Graph, outline: dict[str, Any]) -> list[dict[str, Any]]:
    return [outline | {"names": graph.class_names}, outline | {"names": None}]


def _for_inference(outline: dict[str, Any]) -> dict[str, Any]:
    front_end = {k: v for k, v in outline.get("front_end", {}).items() if k not in _TRAINING_KEYS}
    return outline | {"front_end": front_end} if front_end else outline


def _encoding(layer: Input) -> dict[str, Any]:
    """A client that knows only `thresholds` refuses the other form, and so cannot misread it."""
    if is_one_bit_each(layer):
        return {"thresholds": layer.thresholds[:, 0].tolist()}
    return {
        "levels": layer.thresholds.tolist(),
        "thermometer": layer.thermometer,
        "channels_first": layer.channels_first,
    }


def _input(data: dict[str, Any]) -> Input:
    if "levels" in data:
        thresholds = np.array(data["levels"], float)
    else:
        thresholds = np.array(data["thresholds"], float)[:, None]
    thermometer, steps = bool(data.get("thermometer")), thresholds.shape[1]
    return Input(
        "input",
        (),
        _shape(data["shape"]),
        thresholds,
        None if data["range"] is None else tuple(data["range"]),
        BINARY if thermometer or steps == 1 else ValueSet(0, steps),
        thermometer=thermometer,
        whole=bool(data.get("whole")),
        channels_first=bool(data.get("channels_first")),
        spans=tuple(map(float, data.get("spans", ()))),
    )


def _shape(sizes: Any) -> tuple[int, ...]:
    within(len(sizes), 1, _MAX_AXES)
    return tuple(within(size, 1, MAX_COUNT) for size in sizes)


def _stand_ins(
    first: Input, shapes: dict[str, tuple[int, ...]], given: list[ValueSet]
) -> tuple[Layer, ...]:
    """Readers of samples and replies take a whole graph, so one neuron stands in for the rest."""
    # No output can have a name that starts with this.
    own = "_" * (max(map(len, shapes)) + 1)
    layers: list[Layer] = [
        replace(first, name=own),
        Dense(f"{own}hidden", (own,), np.ones((1, first.gives().size or 0), np.int8)),
        Threshold(f"{own}sign", (f"{own}hidden",), np.zeros((1, 1), int)),
    ]
    for n, ((name, shape), values) in enumerate(zip(shapes.items(), given, strict=True)):
        sums, shaped = f"{own}sums{n}", f"{own}shaped{n}"
        span, ones = max(1, values.high - values.low), np.ones(shape[-1], np.int8)
        ends = ValueSet(values.low, values.low + span, span)
        layers += [
            Dense(sums, (f"{own}sign",), np.ones((math.prod(shape), 1), np.int8)),
            Reshape(shaped, (sums,), shape),
            # A spiking network's replies are packed by the range of each output.
            Threshold(name, (shaped,), ones[:, None], ends)
            if first.clips
            else Scores(name, (shaped,), ones, ones),
        ]
    return tuple(layers)
