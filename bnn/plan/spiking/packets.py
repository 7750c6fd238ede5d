"""Frames and replies on an event-driven pipeline's streams."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from bnn.network import Graph, Tensor, reference
from bnn.network.raw import checked_batch
from bnn.pack.packets import Packet, request, status_packet
from bnn.pack.shape import ceil_div
from bnn.pack.spec import Reply, Request, Status
from bnn.plan.spiking.spec import SpikingSpec, values_a_beat

CLEAR = Packet(Request.CLEAR, (0,))


def beat_count(tensor: Tensor, width: int) -> int:
    return ceil_div(math.prod(tensor.sizes), values_a_beat(width, tensor.values))


def reply_beats(graph: Graph, spec: SpikingSpec) -> dict[str, int]:
    return {name: beat_count(graph.tensors[name], spec.output_width) for name in graph.outputs}


def frame_packet(graph: Graph, frame: np.ndarray, spec: SpikingSpec) -> Packet:
    """Of one checked raw frame."""
    values = reference.apply(graph.input, frame[None])
    return Packet(Request.SAMPLE, _beats(values, graph.input.gives(), spec.stream_width))


def sample_packets(graph: Graph, raw: ArrayLike, spec: SpikingSpec) -> list[Packet]:
    """For each clip, a clearing and then its frames."""
    packets = []
    for clip in checked_batch(graph.input, raw):
        packets += [CLEAR, *(frame_packet(graph, frame, spec) for frame in clip)]
    return packets


def reply_packets(graph: Graph, raw: ArrayLike, spec: SpikingSpec) -> list[Packet]:
    """What the reference says that the replies to `sample_packets` must be."""
    packets = []
    for clip in checked_batch(graph.input, raw):
        outputs = reference.frames(graph, clip[None])
        packets.append(status_packet(Status.DONE))
        for frame in range(len(clip)):
            beats: tuple[int, ...] = ()
            for name, values in outputs.items():
                beats += _beats(values[0, frame], graph.tensors[name], spec.output_width)
            packets.append(Packet(Reply.SCORES, beats))
    return packets


def reply_values(graph: Graph, packet: Packet, spec: SpikingSpec) -> dict[str, np.ndarray]:
    """Each output's values, flat, from a frame's whole reply."""
    found, first, width = {}, 0, spec.output_width
    for name, beats in reply_beats(graph, spec).items():
        tensor, own = graph.tensors[name], packet.beats[first : first + beats]
        bits, first = tensor.values.plain_bits, first + beats
        content = b"".join(beat.to_bytes(width // 8, "little") for beat in own)
        flags = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
        flags = flags.reshape(beats, width)[:, : values_a_beat(width, tensor.values) * bits]
        worth = 1 << np.arange(bits, dtype=np.int64)
        worth[-1] *= -1 if tensor.values.low < 0 else 1
        found[name] = flags.reshape(-1, bits)[: tensor.size] @ worth
    return found


def _beats(values: np.ndarray, tensor: Tensor, width: int) -> tuple[int, ...]:
    bits, count = tensor.values.plain_bits, values_a_beat(width, tensor.values)
    flat = np.pad(values.ravel(), (0, -values.size % count))
    flags = (flat[:, None] >> np.arange(bits) & 1).astype(np.uint8).reshape(-1, count * bits)
    flags = np.pad(flags, ((0, 0), (0, width - count * bits)))
    return request(0, np.packbits(flags, bitorder="little").tobytes(), width).beats
