"""Everything that fixes one link's hardware."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bnn.errors import BnnError
from bnn.host.description import MAX_RECORD_BYTES, design_record, note_record
from bnn.host.outline import MAX_COUNT, MAX_OUTPUTS
from bnn.host.protocol import BITS_PER_BYTE, MAX_FRAME_BYTES, USUAL_BAUD, reply_beat_bytes
from bnn.network import Graph
from bnn.pack.shape import ceil_div, power_of_two
from bnn.plan.designs import Spec, reply_beats
from bnn.plan.packets import value_bits
from bnn.plan.spec import PipelineSpec

# A receiver finds a start bit to within a cycle, and then drifts by the error for ten bits.
_MIN_BIT_CYCLES, _MAX_RATE_ERROR = 8, 0.02
_MIN_BAUD = 300
_MIN_NOTE_BYTES = 512  # one block RAM on iCE40
_RETRIES_AWAITED = 4
MAX_QUEUE_BITS = 2**21


@dataclass(frozen=True)
class LinkSpec:
    """A host that is silent in mid-packet for `patience_bits` bit times, a power of two, has gone.

    `description` is the record that the host reads. The note holds that of a loaded network.
    `queued_requests` and `queued_replies` are the beats that wait between link and design.
    """

    bit_cycles: int
    patience_bits: int
    reply_beat_bytes: int
    description: bytes
    note_bytes: int
    queued_requests: int = 0
    queued_replies: int = 0


def link_spec(
    design: Spec,
    graph: Graph,
    clock_hz: float,
    baud: int = USUAL_BAUD,
    *,
    starts_empty: bool = False,
    picture: tuple[int, int] | None = None,
) -> LinkSpec:
    """The link to a design that runs `graph` after reset, unless it `starts_empty`.

    `picture` is the (height, width) of the bits behind the link's `peek` port, if it has one.
    """
    note_bytes = 0
    if design.loadable:
        own_note = note_record(graph, MAX_RECORD_BYTES) or b""
        note_bytes = max(_MIN_NOTE_BYTES, power_of_two(len(own_note)))
    requests, replies = _queues(design, graph) if isinstance(design, PipelineSpec) else (0, 0)
    return LinkSpec(
        bit_cycles=bit_cycles(clock_hz, baud),
        patience_bits=power_of_two(max(baud, _RETRIES_AWAITED * MAX_FRAME_BYTES * BITS_PER_BYTE)),
        reply_beat_bytes=reply_beat_bytes(design),
        description=design_record(design, None if starts_empty else graph, note_bytes, picture),
        note_bytes=note_bytes,
        queued_requests=requests,
        queued_replies=replies,
    )


def queue_bits(graph: Graph) -> int:
    """About what the link to a pipeline must hold. Refuses a network that no link can carry.

    The link reads no reply until it has sent a sample, and a pipeline holds back only the last
    pixel of its last output until then. Any more needs room for the whole sample, or the reply.
    An event-driven pipeline has that room itself.
    """
    sizes = {name: math.prod(graph.tensors[name].sizes) for name in graph.outputs}
    largest, inputs = max(sizes, key=lambda name: sizes[name]), math.prod(graph.input.gives().sizes)
    bits = min(inputs * graph.input.values.bits, sum(sizes.values()) * value_bits(graph))
    if list(sizes.values()) == [graph.classes] or graph.spiking:
        bits = 0
    if bits > MAX_QUEUE_BITS:
        raise BnnError(
            f"The output {largest!r} begins before a sample has ended, so a host link would hold "
            f"{bits:,} bits, past its limit of {MAX_QUEUE_BITS:,}. Build for a smaller picture."
        )
    if len(sizes) > MAX_OUTPUTS or max(inputs, sum(sizes.values())) > MAX_COUNT:
        raise BnnError(
            f"A host link carries up to {MAX_OUTPUTS} outputs, and {MAX_COUNT:,} values each way; "
            f"the input has {inputs:,} and the output {largest!r} has {sizes[largest]:,}. "
            "Use the design's own streams."
        )
    return bits


def _queues(design: PipelineSpec, graph: Graph) -> tuple[int, int]:
    if not queue_bits(graph):
        return 0, 0
    lanes = design.stream_width // graph.input.values.bits
    requests = ceil_div(math.prod(graph.input.gives().sizes), lanes)
    replies = reply_beats(graph, design)
    if requests * design.stream_width < replies * design.output_width:
        return requests, 0
    return 0, replies


def bit_cycles(clock_hz: float, baud: int) -> int:
    """Refuses a rate that the clock cannot make."""
    if baud < _MIN_BAUD:
        raise BnnError(f"A rate of {baud} baud is too low. Use {_MIN_BAUD} or more.")
    cycles = round(clock_hz / baud)
    if cycles < _MIN_BIT_CYCLES or abs(clock_hz / cycles / baud - 1) > _MAX_RATE_ERROR:
        raise BnnError(
            f"A clock of {clock_hz / 1e6:g} MHz cannot make {baud:,} baud. Use a rate within "
            f"{_MAX_RATE_ERROR:.0%} of the clock divided by {_MIN_BIT_CYCLES} or a larger integer."
        )
    return cycles
