"""Everything that fixes one engine's hardware. The packer and the RTL both derive from it."""

from __future__ import annotations

import json
import math
import zlib
from dataclasses import asdict, astuple, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

from bnn.network.levels import MAX_ACTIVATION_BITS
from bnn.pack.bits import Fields
from bnn.pack.capacity import Capacity, MultiBit
from bnn.pack.descriptor import descriptor_fields
from bnn.pack.shape import Shape, ceil_div, index_bits, power_of_two

# Goes up with any change to the layout of a load image, or to the timing that it encodes.
IMAGE_VERSION = 1


class Request(IntEnum):
    """`s_axis_tuser`: what a packet holds."""

    SAMPLE = 0
    LOAD = 1
    CLEAR = 2


class Reply(IntEnum):
    """`m_axis_tuser`. Every packet gets one reply, in order."""

    SCORES = 0
    ERROR = 1
    DONE = 2


class Status(IntEnum):
    """What became of a packet. An ERROR or DONE reply is one beat that holds this."""

    SCORED = 0
    DONE = 1
    WRONG_LENGTH = 2
    NO_NETWORK = 3
    BAD_IMAGE = 4
    FOREIGN_IMAGE = 5
    UNKNOWN_REQUEST = 6


@dataclass(frozen=True)
class EngineSpec:
    """`banks` are the depths of the weight memories.

    A score is `offset + (matches << score_shift)`, or `offset + scale · matches` where
    `score_shift` is None. With `capacity.table_rows`, that is the address of the score instead.
    An engine without `multi_bit` has activations of two levels, and binary or ternary weights.
    """

    shape: Shape
    batch: int
    stream_width: int
    loadable: bool
    banks: tuple[int, ...]
    score_shift: int | None
    capacity: Capacity
    multi_bit: MultiBit | None = None

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        if not self.multi_bit:
            del data["multi_bit"]  # a load image holds a checksum of this
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> EngineSpec:
        parts: dict[str, Any] = {
            "shape": Shape(**data["shape"]),
            "banks": tuple(data["banks"]),
            "capacity": Capacity(**data["capacity"]),
            "multi_bit": MultiBit(**data["multi_bit"]) if "multi_bit" in data else None,
        }
        spec = cls(**data | parts)
        counts = (*asdict(spec.shape).values(), spec.batch, spec.stream_width, *spec.banks)
        *limits, table_rows = asdict(spec.capacity).values()
        if spec.multi_bit:
            limits += astuple(spec.multi_bit)
            widest = max(spec.input_bits, spec.activation_bits)
            if spec.shape.rotating or widest > MAX_ACTIVATION_BITS or spec.capacity.planes > 16:
                raise ValueError("not the specification of an engine")
        whole = all(type(n) is int and 0 < n <= 2**30 for n in (*counts, *limits))
        optional = all(
            type(n) is int and 0 <= n <= 2**30 for n in (table_rows, spec.score_shift or 0)
        )
        banked = spec.banks and all(depth & depth - 1 == 0 for depth in spec.banks)
        if not (whole and optional and banked and spec.stream_width % 8 == 0):
            raise ValueError("not the specification of an engine")
        return spec

    @property
    def limits(self) -> dict[str, int]:
        """The most of each resource, the widths first."""
        return (asdict(self.multi_bit) if self.multi_bit else {}) | asdict(self.capacity)

    # Streams and buffers

    @property
    def input_bits(self) -> int:
        return self.multi_bit.input_bits if self.multi_bit else 1

    @property
    def activation_bits(self) -> int:
        return self.multi_bit.activation_bits if self.multi_bit else 1

    def plane_beats(self, inputs: int) -> int:
        return ceil_div(inputs, self.stream_width)

    @property
    def output_width(self) -> int:
        needed = max(self.capacity.score_bits, index_bits(self.capacity.classes) + 1)
        return max(self.stream_width, power_of_two(needed))

    @cached_property
    def buffer_bits(self) -> int:
        """The width of the activation buffers: whole beats, groups of neurons and slices."""
        return math.lcm(self.stream_width, self.shape.neurons, self.shape.slice_bits)

    @property
    def input_words(self) -> int:
        """The low bits of a word's address choose its plane, here and in the hidden buffers."""
        return ceil_div(self.capacity.inputs, self.buffer_bits) * power_of_two(self.input_bits)

    @property
    def hidden_words(self) -> int:
        words = ceil_div(self.capacity.hidden_neurons, self.buffer_bits)
        return words * power_of_two(self.activation_bits)

    @property
    def input_ring(self) -> int:
        """The rotating shape's period in the first layer: no longer than the input."""
        return self.shape.ring_for(self.capacity.inputs)

    @property
    def bank_rows(self) -> tuple[int, ...]:
        """Usable rows. Several banks are ORed, so each keeps a last row of zeros to rest on."""
        return tuple(depth - (len(self.banks) > 1) for depth in self.banks)

    @property
    def threshold_rows(self) -> int:
        return self.multi_bit.threshold_rows if self.multi_bit else self.capacity.neuron_groups

    @property
    def thresholds_in_blocks(self) -> bool:
        """A very few rows are cheaper as logic."""
        return self.threshold_rows > 4

    @property
    def scores_in_logic(self) -> bool:
        """A tiny RAM of score terms is not worth a block, where there is no LUT RAM."""
        return self.loadable and self.capacity.classes * self.score_fields.width <= 160

    @property
    def value_bits(self) -> int:
        """The width of `offset + scale · matches`."""
        rows = self.capacity.table_rows
        return index_bits(rows) if rows else self.capacity.score_bits

    # The pipeline, in cycles

    @property
    def weights_registered(self) -> bool:
        """Whether the one register near the pair bits stands before them, or after.

        After, the OR of two banks shares a 6-input LUT with the pair bit, and costs nothing.
        """
        return self.shape.rotating or self.batch > 1 or len(self.banks) != 2

    @property
    def fetch_cycles(self) -> int:
        """From a step to its weights and activations at the datapath."""
        return 2 + self.weights_registered

    @property
    def count_cycles(self) -> int:
        """From there to its counts at the accumulators."""
        if self.shape.rotating:
            return 0
        tree = tree_cycles(self.shape.inputs // 2) + (not self.weights_registered)
        return tree + bool(self.multi_bit)

    @property
    def feedback_cycles(self) -> int:
        """From a group's last step to the first step that may read its results.

        Accumulate, compare, write, and the two cycles by which a read precedes the datapath.
        A multi-bit engine writes every plane, and adds a cycle for each of the layer's thresholds.
        """
        return self.count_cycles + 4 + self.activation_bits

    # Rows of the small memories

    @property
    def layer_fields(self) -> Fields:
        return descriptor_fields(self)

    @property
    def score_fields(self) -> Fields:
        scale = {"scale": self.value_bits} if self.score_shift is None else {}
        return Fields(offset=self.value_bits, **scale)

    @property
    def setting_fields(self) -> Fields:
        """What the streams' ends need to know. Counts are less one, but for `classes`."""
        beats = self.plane_beats(self.capacity.inputs)
        return Fields(
            input_beats=index_bits(beats * self.input_bits),
            last_beat_mask=self.stream_width,
            classes=self.capacity.classes.bit_length(),
            **({"plane_beats": index_bits(beats), "doubled": 1} if self.multi_bit else {}),
        )

    @cached_property
    def memories(self) -> dict[str, tuple[int, int]]:
        """The most rows and the width of each memory that a network fills, in load order."""
        capacity = self.capacity
        table = {"table": (capacity.table_rows, capacity.score_bits)} if capacity.table_rows else {}
        return {
            "settings": (1, self.setting_fields.width),
            "layers": (capacity.layers, self.layer_fields.width),
            "thresholds": (self.threshold_rows, self.shape.neurons * capacity.sum_bits),
            "scores": (capacity.classes, self.score_fields.width),
            **table,
            "weights": (capacity.weight_rows, self.shape.lanes),
        }

    # The head of a load image

    @property
    def identity(self) -> bytes:
        """Magic, version, shape, and a checksum of this whole specification."""
        signature = zlib.crc32(json.dumps(self.to_json(), sort_keys=True).encode())
        sides = (self.shape.neurons, self.shape.inputs)
        shape = b"".join(side.to_bytes(2, "little") for side in sides)
        return b"BNN" + bytes([IMAGE_VERSION]) + shape + signature.to_bytes(4, "little")

    @property
    def length_bits(self) -> int:
        """The width of a row's address in any memory, and of each length in an image."""
        return index_bits(max(rows for rows, _ in self.memories.values()))


LEAF_BITS = 8


def tree_cycles(bits: int) -> int:
    """The depth of the adder tree that counts `bits` bits: its leaves, then pairs."""
    return 1 + (ceil_div(bits, LEAF_BITS) - 1).bit_length()
