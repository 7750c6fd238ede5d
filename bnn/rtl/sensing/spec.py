"""Everything that fixes the sensing block's hardware."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnn.data.settings import TableSettings
from bnn.data.windows import averages
from bnn.errors import BnnError
from bnn.network import Input
from bnn.pack.shape import ceil_div

USUAL_SAMPLE_BITS = 14
MAX_SAMPLE_BITS = 32
MAX_RING_VALUES = 2**18
# No sample takes more clocks than this from the port to the ring, or from there to a beat.
TRANSIT_CYCLES = 16

_CUT_KEYS = ("window", "hop", "decimate", "step")


@dataclass(frozen=True)
class Sensor:
    """It gives signed codes of `bits`, its `channels` in turn. `cut` makes windows of those rows.

    A code stands for the raw value `code × cut.step`, or without a step for itself.
    """

    bits: int
    channels: int
    cut: TableSettings

    def __post_init__(self) -> None:
        if type(self.bits) is not int or not 2 <= self.bits <= MAX_SAMPLE_BITS:
            raise BnnError(f"A sample cannot have {self.bits!r} bits. Give 2 to {MAX_SAMPLE_BITS}.")

    @property
    def stream_width(self) -> int:
        return 8 * ceil_div(self.bits, 8)

    @property
    def codes(self) -> range:
        return range(-(1 << self.bits - 1), 1 << self.bits - 1)

    @property
    def sums(self) -> range:
        return range(self.codes[0] * self.cut.decimate, self.codes[-1] * self.cut.decimate + 1)

    @property
    def window_values(self) -> int:
        return self.cut.span // self.cut.decimate * self.channels

    @property
    def hop_values(self) -> int:
        """Those of a window that the one before did not have."""
        return min(self.window_values, self.hop_samples // self.cut.decimate)

    @property
    def hop_samples(self) -> int:
        return self.cut.stride * self.channels

    def codes_of(self, rows: np.ndarray) -> np.ndarray:
        """Raw values as the converter gives them. None is clipped, or rounded without a step."""
        step = self.cut.step
        codes = np.rint(rows / step if step else rows.astype(np.float64))
        if not step and (codes != rows).any():
            raise BnnError(
                f"The data holds {rows[codes != rows][0]:g}, and the design takes whole codes. "
                "Train or build with --step, the raw value of one code, like 1/2048."
            )
        if (beyond := (codes < self.codes[0]) | (codes > self.codes[-1])).any():
            raise BnnError(
                f"The data holds {rows[beyond][0]:g}, the code {codes[beyond][0]:,.0f}, and "
                f"{self.bits} bits hold {self.codes[0]:,} to {self.codes[-1]:,}. Build with more "
                "--sample-bits, or use a larger --step."
            )
        return codes.astype(np.int64)

    def least_sums(self, layer: Input) -> np.ndarray:
        """For each threshold, the least sum of codes whose average exceeds it, or one past all.

        The search runs the readers' own arithmetic, so their rounding is the hardware's too. There
        is a row for each channel, or one for all.
        """
        rows, channels = layer.thresholds, self.channels
        rows = rows[np.arange(channels) % len(rows)]
        low, high = (np.full(rows.shape, end) for end in (self.sums.start, self.sums.stop))
        while (unsettled := low < high).any():
            middle = (low + high) // 2
            exceeds = averages(middle.astype(np.float64), self.cut) > rows
            low = np.where(unsettled & ~exceeds, middle + 1, low)
            high = np.where(exceeds, middle, high)
        return low[:1] if (low == low[0]).all() else low

    def to_json(self) -> dict[str, Any]:
        cut = {key: getattr(self.cut, key) for key in _CUT_KEYS}
        return {"sample_bits": self.bits, "channels": self.channels} | cut

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Sensor:
        cut = TableSettings(**{key: given[key] for key in _CUT_KEYS})
        return cls(given["sample_bits"], int(given["channels"]), cut)


@dataclass(frozen=True)
class Packing:
    """A design's packet has `planes`, each from a new beat, of pieces of `bits`.

    A value gives each plane one piece of its level, or as a thermometer `pieces` of one bit.
    """

    planes: int
    pieces: int
    bits: int

    @classmethod
    def of(cls, layer: Input, in_planes: bool) -> Packing:
        if layer.thermometer:
            return cls(1, layer.thresholds.shape[1], 1)
        return cls(layer.values.bits, 1, 1) if in_planes else cls(1, 1, layer.values.bits)

    def cycles(self, sensor: Sensor) -> int:
        """To read one window from the ring and start on the next."""
        return math.prod((self.planes, sensor.window_values, self.pieces)) + 1


@dataclass(frozen=True, eq=False)
class SensingSpec:
    """`layer` encodes the averages, and the ring holds `ring_values` of its levels."""

    sensor: Sensor
    layer: Input
    packing: Packing
    ring_values: int

    @property
    def level_bits(self) -> int:
        return self.layer.thresholds.shape[1].bit_length()
