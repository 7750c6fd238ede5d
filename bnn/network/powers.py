"""Weights that are sums of a few signed powers of two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

MAX_TERMS = 8


@dataclass(frozen=True)
class Powers:
    """The sums of at most `terms` numbers ±2⁰ to ±2^(exponents − 1).

    A term's code has its exponent, or `exponents` for none, and above that a bit for minus.
    """

    terms: int
    exponents: int

    @property
    def exponent_bits(self) -> int:
        return self.exponents.bit_length()

    @property
    def bits(self) -> int:
        """Of one weight's codes."""
        return self.terms * (self.exponent_bits + 1)

    @property
    def magnitude(self) -> int:
        return (1 << self.exponents) - 1

    def members(self) -> np.ndarray:
        """In rising order."""
        return np.flatnonzero(_shortest(self.exponents)[0] <= self.terms) - self.magnitude

    def holds(self, weights: np.ndarray) -> bool:
        counts = _shortest(self.exponents)[0]
        return bool((counts[weights.astype(np.int32) + self.magnitude] <= self.terms).all())

    def split(self, weights: np.ndarray) -> np.ndarray:
        """The terms of each weight along a new last axis. Those that it does not need are 0."""
        first = _shortest(self.exponents)[1]
        rest, terms = weights.astype(np.int32), []
        for _ in range(self.terms):
            terms.append(first[rest + self.magnitude])
            rest = rest - terms[-1]
        return np.stack(terms, axis=-1)


@cache
def _shortest(exponents: int) -> tuple[np.ndarray, np.ndarray]:
    """For each number from the least up, the fewest terms that make it, and one of those."""
    magnitude = (1 << exponents) - 1
    counts, first = np.full(2 * magnitude + 1, exponents + 1), np.zeros(2 * magnitude + 1, np.int32)
    counts[magnitude] = 0
    for count in range(exponents):
        known = np.flatnonzero(counts == count)
        for term in (sign << n for n in range(exponents) for sign in (1, -1)):
            reached = known + term
            reached = reached[(reached >= 0) & (reached < len(counts))]
            reached = reached[counts[reached] > count + 1]
            counts[reached], first[reached] = count + 1, term
    return counts, first
