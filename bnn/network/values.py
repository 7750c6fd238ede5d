"""Number formats: which integers a weight or an activation may hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_TENSOR_VALUES = 2**27


@dataclass(frozen=True)
class ValueSet:
    """The integers `low`, `low + step`, ... up to `high`."""

    low: int
    high: int
    step: int = 1

    def __post_init__(self) -> None:
        whole = all(type(number) is int for number in (self.low, self.high, self.step))
        if not whole or self.step < 1 or self.high < self.low or (self.high - self.low) % self.step:
            raise ValueError(f"no value set runs from {self.low} to {self.high} by {self.step}")

    @classmethod
    def covering(cls, numbers: Sequence[int], step: int = 0) -> ValueSet:
        """The least set that holds the numbers, with a step that divides `step`."""
        low = min(numbers)
        return cls(low, max(numbers), math.gcd(step, *(n - low for n in numbers)) or 1)

    @classmethod
    def signed(cls, bits: int) -> ValueSet:
        """All that so many bits hold in two's complement."""
        return cls(-(1 << bits - 1), (1 << bits - 1) - 1)

    def including(self, number: int) -> ValueSet:
        return ValueSet.covering((self.low, self.high, number), self.step)

    def within(self, magnitude: int) -> ValueSet:
        """Cut down to the members that span from `-magnitude` to `magnitude`."""
        below = max(0, -magnitude - self.low) // self.step * self.step
        above = max(0, self.high - magnitude) // self.step * self.step
        return ValueSet(self.low + below, self.high - above, self.step)

    def covers(self, other: ValueSet) -> bool:
        ends = (self.low, self.high, other.low, other.high)
        return ValueSet.covering(ends, math.gcd(self.step, other.step * (other.levels > 1))) == self

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def levels(self) -> int:
        return (self.high - self.low) // self.step + 1

    @property
    def bits(self) -> int:
        """Bits that one value takes in storage."""
        return max(1, (self.levels - 1).bit_length())

    @property
    def signed_bits(self) -> int:
        """Bits that hold every value in two's complement."""
        return max(self.high, ~self.low, 0).bit_length() + 1

    @property
    def signed_type(self) -> type:
        """The narrowest signed NumPy integer that holds every value."""
        return np.min_scalar_type(-(1 << self.signed_bits - 1)).type

    @property
    def plain_bits(self) -> int:
        """Bits that hold every value as it is: in two's complement only if one is negative."""
        return self.signed_bits if self.low < 0 else max(1, self.high.bit_length())

    def holds(self, array: np.ndarray) -> bool:
        if array.min() < self.low or array.max() > self.high:
            return False
        if self.step == 2:  # NumPy's remainder is slow, and this is the usual case
            return not ((array ^ self.low) & 1).any()
        return self.step == 1 or not (array % self.step != self.low % self.step).any()

    def members(self) -> np.ndarray:
        return np.arange(self.low, self.high + 1, self.step, dtype=np.int64)

    def __str__(self) -> str:
        span = f"{self.low} to {self.high}" + (f" by {self.step}" if self.step > 1 else "")
        return {BINARY: "binary", TERNARY: "ternary"}.get(self, span)


BINARY = ValueSet(-1, 1, 2)
TERNARY = ValueSet(-1, 1)


@dataclass(frozen=True)
class Tensor:
    """What a layer gives for one sample. Channels come last, and None is a free size."""

    shape: tuple[int | None, ...]
    values: ValueSet

    @property
    def channels(self) -> int:
        return self.shape[-1] or 0

    @property
    def sizes(self) -> tuple[int, ...]:
        """The shape, with 1 for a free size."""
        return tuple(size or 1 for size in self.shape)

    @property
    def size(self) -> int | None:
        sizes = [size for size in self.shape if size is not None]
        return math.prod(sizes) if len(sizes) == len(self.shape) else None
