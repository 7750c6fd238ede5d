"""Everything that, with its network, fixes an event-driven pipeline's hardware."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

from bnn.network import ValueSet

MAX_LANES = 512
MAX_CYCLES = 2**28


@dataclass(frozen=True)
class SpikingSpec:
    """By layer, a spike is added to `lanes` sums at once, and `updates` neurons are updated a
    clock. The input has `updates` too: the values that it gives a clock.

    No frame takes more than `most_cycles` to get through, even if every neuron fires.
    """

    loadable: ClassVar[bool] = False
    batch: ClassVar[int] = 1

    stream_width: int
    output_width: int
    lanes: Mapping[str, int] = field(default_factory=dict)
    updates: Mapping[str, int] = field(default_factory=dict)
    most_cycles: int = 1

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> SpikingSpec:
        spec = cls(**given)
        sizes = (spec.stream_width, spec.output_width, spec.most_cycles)
        counts = (*spec.lanes.values(), *spec.updates.values())
        for numbers, most in ((sizes, MAX_CYCLES), (counts, MAX_LANES)):
            if not all(type(n) is int and 0 < n <= most for n in numbers):
                raise ValueError("a size is out of range")
        if spec.stream_width % 8 or spec.output_width % 8:
            raise ValueError("a stream has part of a byte")
        return spec


def values_a_beat(width: int, values: ValueSet) -> int:
    """On the design's own streams: the largest power of two that fits."""
    return 1 << (width // values.plain_bits).bit_length() - 1
