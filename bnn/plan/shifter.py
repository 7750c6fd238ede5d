"""Multiplying a level by a signed power of two, which takes no multiplier."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bnn.network import Powers


@dataclass(frozen=True)
class Shifter:
    """Shifts a level of `bits` by less than `exponents`, or gives 0.

    For a negative factor it inverts the result, which is then `excess` too great. So no adder
    needs a sign or a carry in, and one constant puts a whole sum right.
    """

    latency: ClassVar[int] = 1

    bits: int
    exponents: int

    @property
    def width(self) -> int:
        return self.bits + self.exponents - 1

    @property
    def excess(self) -> int:
        return (1 << self.width) - 1

    @property
    def code_bits(self) -> int:
        return Powers(1, self.exponents).bits

    def codes(self, factors: np.ndarray) -> np.ndarray:
        """The bits of each factor's code, along a new last axis."""
        exponents = np.where(factors == 0, self.exponents, np.frexp(np.abs(factors))[1] - 1)
        codes = (exponents + ((factors < 0) << self.code_bits - 1)).astype(np.uint8)
        return np.unpackbits(codes[..., None], axis=-1, count=self.code_bits, bitorder="little")
