"""What a device says of itself: its design, and how to talk to the network on it.

A record is its length in two bytes, then JSON compressed by zlib. It comes from the device, so
everything in it is checked and bounded.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

from bnn.errors import MALFORMED, BnnError
from bnn.host.outline import (
    MAX_COUNT,
    Outline,
    engine_outlines,
    pipeline_outlines,
    read_outline,
    within,
)
from bnn.host.protocol import MAX_PAGES, PAGE_BYTES, PROTOCOL_VERSION
from bnn.network import Graph
from bnn.pack.sizing import MAX_BATCH, MAX_CLASSES, MAX_STREAM_WIDTH
from bnn.pack.spec import IMAGE_VERSION, EngineSpec
from bnn.plan.designs import Spec
from bnn.plan.packets import reply_shapes
from bnn.plan.spec import PipelineSpec
from bnn.plan.spiking.spec import SpikingSpec

MAX_RECORD_BYTES = MAX_PAGES * PAGE_BYTES
_LENGTH_BYTES = 2
_SPIKING = "spiking"
_MAX_JSON_BYTES = 2**20
_MAX_VALUE_BITS = 64
_MAX_PIPELINE_WIDTH = 2**16
# Of a pipeline, a host needs only the form of its streams.
_STREAM_FIELDS = ("stream_width", "whole_pixels", "value_bits", "output_width")


@dataclass(frozen=True)
class Description:
    """`network` is the one that runs after reset. `picture` is the shape behind the peek port."""

    spec: Spec
    network: Outline | None
    note_bytes: int
    picture: tuple[int, int] | None


def design_record(
    spec: Spec, graph: Graph | None, note_bytes: int, picture: tuple[int, int] | None
) -> bytes:
    """Each architecture has its own `image`, so that a client that lacks it refuses it."""
    design: dict[str, Any] = {"protocol": PROTOCOL_VERSION}
    if isinstance(spec, EngineSpec):
        design |= {"image": IMAGE_VERSION, "engine": spec.to_json()}
    elif isinstance(spec, SpikingSpec):
        design |= {"image": _SPIKING, "widths": [spec.stream_width, spec.output_width]}
    else:
        design |= {"image": None, "pipeline": {key: getattr(spec, key) for key in _STREAM_FIELDS}}
    design |= {"note_bytes": note_bytes, "picture": picture}
    outlines = engine_outlines if isinstance(spec, EngineSpec) else pipeline_outlines
    for network in outlines(graph) if graph else [None]:
        if record := _record(design | {"network": network}, MAX_RECORD_BYTES):
            return record
    raise BnnError(
        f"The network's input thresholds take more than the {MAX_RECORD_BYTES:,} bytes in which a "
        "link describes them. Use fewer channels."
    )


def note_record(graph: Graph, room: int) -> bytes | None:
    """A loaded network's outline, for later clients. None if there is no room for it."""
    records = (_record(outline, room) for outline in engine_outlines(graph))
    return next(filter(None, records), None)


def record_bytes(start: bytes) -> int:
    """The size of the record that begins with `start`."""
    return min(MAX_RECORD_BYTES, _LENGTH_BYTES + int.from_bytes(start[:_LENGTH_BYTES], "little"))


def read_design(record: bytes) -> Description:
    with _distrusted():
        data = _content(record)
        readers = {IMAGE_VERSION: _engine_of, None: _pipeline_of, _SPIKING: _spiking_of}
        if data["protocol"] == PROTOCOL_VERSION and data["image"] in readers:
            spec, network = readers[data["image"]](data)
            note_bytes = within(data["note_bytes"], 0, MAX_RECORD_BYTES)
            return Description(spec, network, note_bytes, _picture(data["picture"]))
    raise BnnError("The device was built by another release of bnn-kit. Use that, or build again.")


def read_note(record: bytes, engine: EngineSpec) -> Outline:
    with _distrusted():
        return read_outline(_content(record), engine)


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


def _engine_of(data: dict[str, Any]) -> tuple[Spec, Outline | None]:
    engine = EngineSpec.from_json(data["engine"])
    capacity = engine.capacity
    for count in (*astuple(engine.shape), *engine.banks, *astuple(capacity)[:-1]):
        within(count, 1, MAX_COUNT)
    within(engine.threshold_rows, 1, MAX_COUNT)
    within(capacity.table_rows, 0, MAX_COUNT)
    within(capacity.classes, 1, MAX_CLASSES)
    within(engine.batch, 1, MAX_BATCH)
    for bits in (capacity.sum_bits, capacity.score_bits, engine.score_shift or 0):
        within(bits, 0, _MAX_VALUE_BITS)
    if within(engine.stream_width, 8, MAX_STREAM_WIDTH) % 8 or not engine.banks:
        raise ValueError("no engine is like this")
    return engine, None if data["network"] is None else read_outline(data["network"], engine)


def _pipeline_of(data: dict[str, Any]) -> tuple[Spec, Outline]:
    spec = PipelineSpec(**{key: data["pipeline"][key] for key in _STREAM_FIELDS})
    widths = (spec.stream_width, spec.output_width, within(spec.value_bits, 8, _MAX_VALUE_BITS))
    outline = read_outline(data["network"], spec)
    lanes = max(lanes for _, lanes in reply_shapes(outline.graph, spec).values())
    odd = any(within(width, 8, _MAX_PIPELINE_WIDTH) % 8 for width in widths)
    if odd or lanes * spec.value_bits != spec.output_width:
        raise ValueError("no pipeline is like this")
    return spec, outline


def _spiking_of(data: dict[str, Any]) -> tuple[Spec, Outline]:
    stream_width, output_width = data["widths"]
    if any(within(width, 8, _MAX_PIPELINE_WIDTH) % 8 for width in data["widths"]):
        raise ValueError("no pipeline is like this")
    spec = SpikingSpec(stream_width, output_width)
    return spec, read_outline(data["network"], spec)


def _picture(shape: Any) -> tuple[int, int] | None:
    if shape is None:
        return None
    height, width = (within(side, 1, MAX_COUNT) for side in shape)
    within(height * width, 1, 8 * MAX_RECORD_BYTES)
    return height, width


@contextmanager
def _distrusted() -> Iterator[None]:
    try:
        yield
    except (BnnError, zlib.error, *MALFORMED) as error:
        raise BnnError(
            "The device's description of itself is damaged. Reset it, or build it again."
        ) from error
