"""Samples and replies on a pipeline's streams. See docs/pipeline.md."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from bnn.network import Graph, ValueSet, reference
from bnn.network.raw import checked_batch
from bnn.pack.packets import Packet, request
from bnn.pack.shape import ceil_div
from bnn.pack.spec import Reply, Request
from bnn.plan.spec import PipelineSpec


def sample_packets(graph: Graph, raw: ArrayLike, spec: PipelineSpec) -> list[Packet]:
    """The levels in row-major order, as many in a beat as fit whole."""
    layer, width = graph.input, spec.stream_width
    values, packets = layer.values, []
    lanes = width // values.bits
    for sample in checked_batch(layer, raw):
        levels = (reference.apply(layer, sample[None]).ravel() - values.low) // values.step
        filled = np.pad(levels.astype(np.uint8), (0, -len(levels) % lanes))
        bits = np.unpackbits(filled[:, None], axis=1, count=values.bits, bitorder="little")
        beats = np.pad(bits.reshape(-1, lanes * values.bits), ((0, 0), (0, width % values.bits)))
        packets.append(
            request(Request.SAMPLE, np.packbits(beats, bitorder="little").tobytes(), width)
        )
    return packets


def reply_shapes(graph: Graph, spec: PipelineSpec) -> dict[str, tuple[int, int]]:
    """For each output in turn, its beats and the values in each."""
    shapes = {}
    for name in graph.outputs:
        *outer, channels = graph.tensors[name].sizes
        channels += has_label(graph) and name == graph.outputs[0]
        pixels = math.prod(outer)
        shapes[name] = (pixels, channels) if spec.whole_pixels else (pixels * channels, 1)
    return shapes


def has_label(graph: Graph) -> bool:
    """A spiking network's counts may be a map of one pixel."""
    first = graph.tensors[graph.outputs[0]]
    return len(first.shape) == 1 or (
        graph.spiking and not graph.boxes and first.size == graph.classes
    )


def reply_packets(graph: Graph, raw: ArrayLike, spec: PipelineSpec) -> list[Packet]:
    """What the reference says that the replies must be."""
    outputs, first = reference.outputs(graph, raw), graph.outputs[0]
    if has_label(graph):
        outputs[first] = np.column_stack([outputs[first], outputs[first].argmax(axis=1)])
    size, packets = spec.value_bits // 8, []
    for sample in range(len(outputs[first])):
        beats: tuple[int, ...] = ()
        for name, (_, lanes) in reply_shapes(graph, spec).items():
            content = outputs[name][sample].astype("<i8").reshape(-1, 1).view(np.uint8)[:, :size]
            beats += request(Reply.SCORES, content.tobytes(), lanes * spec.value_bits).beats
        packets.append(Packet(Reply.SCORES, beats))
    return packets


def reply_values(graph: Graph, packet: Packet, spec: PipelineSpec) -> dict[str, np.ndarray]:
    """Each output's values, flat, from a whole reply. A first row ends in its label."""
    values, first, size = {}, 0, spec.value_bits // 8
    for name, (beats, lanes) in reply_shapes(graph, spec).items():
        own, first = packet.beats[first : first + beats], first + beats
        content = b"".join(
            beat.to_bytes(spec.output_width // 8, "little")[: lanes * size] for beat in own
        )
        top = np.pad(np.frombuffer(content, np.uint8).reshape(-1, size), ((0, 0), (8 - size, 0)))
        values[name] = top.view("<i8")[:, 0] >> 64 - spec.value_bits
    return values


def value_bits(graph: Graph) -> int:
    """Whole bytes that hold every score and label in two's complement."""
    sets = [ValueSet(0, graph.classes), *(graph.tensors[name].values for name in graph.outputs)]
    return 8 * ceil_div(max(values.signed_bits for values in sets), 8)
