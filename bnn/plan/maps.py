"""The maps of one beat to one beat, which follow a stage's head."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.plan.parts import Format


@dataclass(frozen=True, eq=False)
class Map:
    """Turns each beat into one of the format `result`, `latency` clocks later.

    Its tables are by (row, lane), and it goes on to the next row with every beat.
    """

    result: Format

    @property
    def latency(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Affine(Map):
    """`scale · level + offset`, which wraps. With `signed_bits`, it is worked out in so many bits,
    and then shifted right by `shift` and held within the result's levels."""

    scale: np.ndarray
    offset: np.ndarray
    signed_bits: int | None = None
    shift: int = 0

    @property
    def line_bits(self) -> int:
        return self.signed_bits or self.result.values.bits

    @property
    def latency(self) -> int:
        return 1 + (self.signed_bits is not None)


@dataclass(frozen=True, eq=False)
class AffineByAdders(Affine):
    """Adds the offset and a shifted level for each digit of the scale."""

    @property
    def in_blocks(self) -> bool:
        """Whether the table of digits and offsets is too deep for one LUT a bit."""
        return len(self.scale) > 64

    @cached_property
    def digits(self) -> dict[int, np.ndarray]:
        """The scale in digits from −2 to 2, by their shift, without those that are always 0."""
        digits, rest = {}, self.scale
        for shift in range(0, self.line_bits, 2):
            digit = np.where(rest % 8 == 2, 2, (rest + 2) % 4 - 2)
            if digit.any():
                digits[shift] = digit.astype(np.int64)
            rest = (rest - digit) // 4
        return digits

    @property
    def latency(self) -> int:
        """The table, the shifters, the tree and the clamp."""
        return 1 + super().latency + len(self.digits).bit_length()


@dataclass(frozen=True, eq=False)
class Search(Map):
    """The number of rising thresholds that a level reaches, found one bit a clock."""

    thresholds: np.ndarray

    @property
    def latency(self) -> int:
        return self.result.values.bits


@dataclass(frozen=True, eq=False)
class Table(Map):
    """`entries[row, lane, level]`."""

    entries: np.ndarray


@dataclass(frozen=True, eq=False)
class Combine(Map):
    """Each channel's greatest level, or sum of levels, over the taps of a window."""

    taps: int
    greatest: bool

    @property
    def latency(self) -> int:
        return (self.taps - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Winner(Map):
    """Adds a lane with the number of the first of the greatest scores."""

    @property
    def latency(self) -> int:
        return (self.result.lanes - 2).bit_length()
