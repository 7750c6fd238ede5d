"""What a device says of itself: its engine, and how to talk to the network on it.

A record is its length in two bytes, then JSON compressed by zlib. It comes from the device, so
everything in it is checked and bounded.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from bnn.data.provenance import NOTES_KEY, source_name
from bnn.errors import MALFORMED, BnnError
from bnn.host.protocol import MAX_PAGES, PAGE_BYTES, PROTOCOL_VERSION
from bnn.network import (
    BINARY,
    Dense,
    Graph,
    Input,
    Scores,
    Threshold,
    ValueSet,
    chain_graph,
    dense_chain,
)
from bnn.pack.packets import is_one_bit_each
from bnn.pack.sizing import MAX_BATCH, MAX_CLASSES, MAX_STREAM_WIDTH
from bnn.pack.spec import IMAGE_VERSION, EngineSpec

MAX_RECORD_BYTES = MAX_PAGES * PAGE_BYTES
_LENGTH_BYTES = 2
_MAX_JSON_BYTES = 2**20
_MAX_COUNT = 2**24
_MAX_VALUE_BITS = 64
_MAX_NAME_LENGTH = 32


@dataclass(frozen=True)
class Outline:
    """A network without its weights. `graph` has its input and classes, but not its scores.

    Unless `named`, the network has class names for which the device had no room.
    """

    graph: Graph
    named: bool = True


@dataclass(frozen=True)
class Description:
    """`network` is the one that runs after reset. `picture` is the shape behind the peek port."""

    engine: EngineSpec
    network: Outline | None
    note_bytes: int
    picture: tuple[int, int] | None


def design_record(
    engine: EngineSpec, graph: Graph | None, note_bytes: int, picture: tuple[int, int] | None
) -> bytes:
    design = {
        "protocol": PROTOCOL_VERSION,
        "image": IMAGE_VERSION,
        "engine": engine.to_json(),
        "note_bytes": note_bytes,
        "picture": picture,
    }
    for network in _outlines(graph) if graph else [None]:
        if record := _record(design | {"network": network}, MAX_RECORD_BYTES):
            return record
    raise BnnError(
        f"The network's input thresholds take more than the {MAX_RECORD_BYTES:,} bytes in which a "
        "link describes them. Use fewer channels."
    )


def note_record(graph: Graph, room: int) -> bytes | None:
    """A loaded network's outline, for later clients. None if there is no room for it."""
    return next(filter(None, (_record(outline, room) for outline in _outlines(graph))), None)


def record_bytes(start: bytes) -> int:
    """The size of the record that begins with `start`."""
    return min(MAX_RECORD_BYTES, _LENGTH_BYTES + int.from_bytes(start[:_LENGTH_BYTES], "little"))


def read_design(record: bytes) -> Description:
    with _distrusted():
        data = _content(record)
        if (data["protocol"], data["image"]) == (PROTOCOL_VERSION, IMAGE_VERSION):
            engine = _engine(data["engine"])
            network = None if data["network"] is None else _outline(data["network"], engine)
            note_bytes = _within(data["note_bytes"], 0, MAX_RECORD_BYTES)
            return Description(engine, network, note_bytes, _picture(data["picture"]))
    raise BnnError("The device was built by another release of bnn-kit. Use that, or build again.")


def read_note(record: bytes, engine: EngineSpec) -> Outline:
    with _distrusted():
        return _outline(_content(record), engine)


def _outlines(graph: Graph) -> list[dict[str, Any]]:
    """The whole outline, and then one without the class names."""
    layer = dense_chain(graph).input
    outline = {
        "shape": layer.shape,
        **_encoding(layer),
        "range": layer.raw_range,
        "classes": graph.classes,
        # Pictures are prepared to suit the data that a network was trained on.
        "data": source_name(graph)[:_MAX_NAME_LENGTH] if NOTES_KEY in graph.notes else None,
    }
    extras = {"whole": layer.whole, "spans": layer.spans, "front_end": dict(graph.front_end)}
    outline |= {key: value for key, value in extras.items() if value}
    return [outline | {"names": graph.class_names}, outline | {"names": None}]


def _encoding(layer: Input) -> dict[str, Any]:
    """A client that knows only `thresholds` refuses the other form, and so cannot misread it."""
    if is_one_bit_each(layer):
        return {"thresholds": layer.thresholds[:, 0].tolist()}
    return {
        "levels": layer.thresholds.tolist(),
        "thermometer": layer.thermometer,
        "channels_first": layer.channels_first,
    }


def _record(content: dict[str, Any], room: int) -> bytes | None:
    text = json.dumps(content, separators=(",", ":")).encode()
    packed = zlib.compress(text, 9)
    if len(text) > _MAX_JSON_BYTES or _LENGTH_BYTES + len(packed) > room:
        return None
    return len(packed).to_bytes(_LENGTH_BYTES, "little") + packed


def _content(record: bytes) -> Any:
    unpacker = zlib.decompressobj()
    text = unpacker.decompress(record[_LENGTH_BYTES:], _MAX_JSON_BYTES + 1)
    if not unpacker.eof:
        raise ValueError("the record is cut off or too long")
    return json.loads(text)


def _engine(data: dict[str, Any]) -> EngineSpec:
    engine = EngineSpec.from_json(data)
    capacity = engine.capacity
    for count in (*astuple(engine.shape), *engine.banks, *astuple(capacity)[:-1]):
        _within(count, 1, _MAX_COUNT)
    _within(engine.threshold_rows, 1, _MAX_COUNT)
    _within(capacity.table_rows, 0, _MAX_COUNT)
    _within(capacity.classes, 1, MAX_CLASSES)
    _within(engine.batch, 1, MAX_BATCH)
    for bits in (capacity.sum_bits, capacity.score_bits, engine.score_shift or 0):
        _within(bits, 0, _MAX_VALUE_BITS)
    if _within(engine.stream_width, 8, MAX_STREAM_WIDTH) % 8 or not engine.banks:
        raise ValueError("no engine is like this")
    return engine


def _outline(data: dict[str, Any], engine: EngineSpec) -> Outline:
    first = _input(data)
    _within(first.values.bits, 1, engine.input_bits)
    inputs = _within(first.gives().size, 1, engine.capacity.inputs)
    classes = _within(data["classes"], 1, engine.capacity.classes)
    # Readers of samples take a whole graph, so one neuron stands in for the hidden layers.
    layers = [
        first,
        Dense("hidden", (), np.ones((1, inputs), np.int8), BINARY),
        Threshold("sign", (), np.zeros((1, 1), int)),
        Dense("last", (), np.ones((classes, 1), np.int8), BINARY),
        Scores("scores", (), np.ones(classes, int), np.zeros(classes, int)),
    ]
    names = data["names"]
    notes = {} if data["data"] is None else {NOTES_KEY: {"name": str(data["data"])}}
    graph = chain_graph(layers, tuple(names or ()), notes)
    return Outline(replace(graph, front_end=dict(data.get("front_end", {}))), names is not None)


def _input(data: dict[str, Any]) -> Input:
    if "levels" in data:
        thresholds = np.array(data["levels"], float)
    else:
        thresholds = np.array(data["thresholds"], float)[:, None]
    thermometer, steps = bool(data.get("thermometer")), thresholds.shape[1]
    return Input(
        "input",
        (),
        tuple(_within(size, 1, _MAX_COUNT) for size in data["shape"]),
        thresholds,
        None if data["range"] is None else tuple(data["range"]),
        BINARY if thermometer or steps == 1 else ValueSet(0, steps),
        thermometer=thermometer,
        whole=bool(data.get("whole")),
        channels_first=bool(data.get("channels_first")),
        spans=tuple(map(float, data.get("spans", ()))),
    )


def _picture(shape: Any) -> tuple[int, int] | None:
    if shape is None:
        return None
    height, width = (_within(side, 1, _MAX_COUNT) for side in shape)
    _within(height * width, 1, 8 * MAX_RECORD_BYTES)
    return height, width


def _within(value: Any, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError("a count is out of range")
    return value


@contextmanager
def _distrusted() -> Iterator[None]:
    try:
        yield
    except (BnnError, zlib.error, *MALFORMED) as error:
        raise BnnError(
            "The device's description of itself is damaged. Reset it, or build it again."
        ) from error
