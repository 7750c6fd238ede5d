"""Packets on a design's streams, as the host sends and expects them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bnn.network import Graph, Input, dense_chain, reference
from bnn.network.raw import checked_batch
from bnn.pack.spec import Reply, Request, Status

_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Packet:
    """`tlast` marks the last of the beats, and `tuser` is `kind` on each."""

    kind: int
    beats: tuple[int, ...]


def request(kind: int, content: bytes, width: int) -> Packet:
    """Bytes in stream order: the first is the least significant of the first beat."""
    size = width // 8
    starts = range(0, len(content), size)
    return Packet(kind, tuple(int.from_bytes(content[n : n + size], "little") for n in starts))


def is_one_bit_each(layer: Input) -> bool:
    """Whether a sample is simply one bit for each raw value, in the raw order."""
    return layer.thresholds.shape[1] == 1 and not layer.channels_first


def level_packets(levels: np.ndarray, bits: int, width: int) -> list[Packet]:
    """A plane for each bit of the levels, the lowest first. Each starts on a new beat."""
    planes = [np.packbits(levels >> n & 1, axis=1, bitorder="little") for n in range(bits)]
    spare = -planes[0].shape[1] % (width // 8)
    rows = np.pad(np.stack(planes, axis=1), ((0, 0), (0, 0), (0, spare)))
    return [request(Request.SAMPLE, row.tobytes(), width) for row in rows]


def sample_packets(graph: Graph, raw: ArrayLike, width: int) -> list[Packet]:
    """Raw samples, encoded for the engine. For ±1 values that is one bit each, set for +1."""
    # A threshold that follows the input is part of the encoding.
    layer, batch = dense_chain(graph).input, checked_batch(graph.input, raw)
    values, step = layer.values, max(1, _CHUNK_VALUES // math.prod(batch.shape[1:]))
    packets = []
    for first in range(0, len(batch), step):
        encoded = reference.apply(layer, batch[first : first + step])
        levels = ((encoded - values.low) // values.step).astype(np.uint8)
        packets += level_packets(levels.reshape(len(levels), -1), values.bits, width)
    return packets


def score_packets(scores: np.ndarray, width: int) -> list[Packet]:
    """Each class's score in two's complement, then the winning class."""
    rows = np.column_stack([scores, scores.argmax(axis=1)]).tolist()
    return [Packet(Reply.SCORES, tuple(value % (1 << width) for value in row)) for row in rows]


def status_packet(status: Status) -> Packet:
    return Packet(Reply.DONE if status == Status.DONE else Reply.ERROR, (int(status),))


def signed_beats(packet: Packet, width: int) -> list[int]:
    return [beat - (beat >> width - 1 << width) for beat in packet.beats]
