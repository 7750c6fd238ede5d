"""The ways of writing a weight as powers of two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from bnn.errors import BnnError
from bnn.network import Powers

# Seven exponents and "none" fill three bits. From four terms on, the lowest would be the limit.
_FEW_EXPONENTS, _MANY_TERMS = 7, 4
_MOST_EXPONENTS = 15
_PAPER_TERM_BITS = 6
# Of a neuron's largest weight, the shares that the largest number is tried at.
_SCALE_SHARES = np.geomspace(1.4, 0.6, 13)


@dataclass(frozen=True)
class Encoding:
    """Each field is one idea that the paper's encoding lacks.

    Without `signed`, a weight keeps the top ones of its magnitude, at a scale that is a power of
    two. `compensated` weights make up for each other's rounding, and `refitted` ones for that of
    earlier layers.
    """

    signed: bool = True
    per_channel: bool = True
    bias_corrected: bool = True
    compensated: bool = True
    refitted: bool = True

    @property
    def most_terms(self) -> int:
        """The search goes no higher: the activations' rounding then outweighs the weights'."""
        return 4 if self.signed else 8

    def powers(self, terms: int, fan_in: int) -> Powers:
        if self.signed and terms < _MANY_TERMS:
            return Powers(terms, _FEW_EXPONENTS)
        # Sums of bytes then fit 31 bits, which the CPU kernels and small cores are quick at.
        fitting = (2**30 // (256 * fan_in)).bit_length() - 1
        return Powers(terms, min(_MOST_EXPONENTS, max(_FEW_EXPONENTS, fitting)))

    def bits(self, powers: Powers) -> int:
        """Of one weight. The paper's encoding is counted as the paper counts it."""
        return powers.bits if self.signed else powers.terms * _PAPER_TERM_BITS

    def round(self, weights: np.ndarray, powers: Powers) -> np.ndarray:
        table = _nearest(powers) if self.signed else _top_ones(powers)
        # Members are whole, so every boundary between two lies at a multiple of a half.
        halves = np.minimum(np.abs(weights) * 2, len(table) - 1).astype(np.intp)
        return np.copysign(table[halves], weights)

    def units(self, weights: np.ndarray, powers: Powers) -> np.ndarray:
        """For each neuron, what its integer 1 would best stand for."""
        largest = float(np.abs(weights).max()) or 1.0
        if not self.signed:
            return np.full(len(weights), 2.0 ** (np.frexp(largest)[1] - powers.exponents))
        rows = weights if self.per_channel else weights.reshape(1, -1)
        peaks = np.abs(rows).max(axis=1, keepdims=True).clip(largest * 2.0**-20)
        units = [peaks * np.float32(share / powers.members()[-1]) for share in _SCALE_SHARES]
        errors = [np.square(self.round(rows / u, powers) * u - rows).sum(axis=1) for u in units]
        best = np.array(units, float)[np.argmin(errors, axis=0), np.arange(len(rows)), 0]
        return np.resize(best, len(weights))


ENCODINGS = {"signed": Encoding(), "paper": Encoding(False, False, False, False, False)}


def find_encoding(given: Encoding | str) -> Encoding:
    if isinstance(given, Encoding):
        return given
    if given not in ENCODINGS:
        raise BnnError(f"There is no encoding {given!r}. Use {' or '.join(ENCODINGS)}.")
    return ENCODINGS[given]


@cache
def _nearest(powers: Powers) -> np.ndarray:
    members = powers.members()
    middles = (np.arange(2 * powers.magnitude + 2) + 0.5) / 2
    return members[np.searchsorted((members[1:] + members[:-1]) / 2, middles)].astype(np.float32)


@cache
def _top_ones(powers: Powers) -> np.ndarray:
    whole = rest = np.arange(2 * powers.magnitude + 2) // 2
    for _ in range(powers.terms):
        rest = rest - (1 << np.frexp(rest)[1].astype(np.int64) >> 1)
    return (whole - rest).astype(np.float32)
