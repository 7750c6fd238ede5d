"""Weights and activations as planes of bits. See docs/packing.md.

An activation's planes are the bits of its level. A weight is `unit` times a whole number `w`:

- an odd `w` is `Σ ±2^j`, so its planes are the bits of `(w + 2^planes − 1) / 2`;
- any other is `signed`, and its planes are the bits of `w + 2^(planes − 1)`;
- on a binary engine, a signed `w` is ternary, and is the mean of the planes `w ≥ 0` and `w > 0`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.network import TERNARY, Dense, DenseChain, Layer, ValueSet


@dataclass(frozen=True)
class WeightCode:
    unit: int
    signed: bool
    planes: int
    whole: ValueSet

    @classmethod
    def of(cls, values: ValueSet) -> WeightCode:
        step = values.step if values.levels > 1 else 0
        unit = math.gcd(values.low, step) or 1
        whole = ValueSet(values.low // unit, values.high // unit, step // unit or 2)
        if whole.low % 2 and not whole.step % 2:
            return cls(unit, False, whole.magnitude.bit_length(), whole)
        return cls(unit, True, max(2, whole.signed_bits), whole)

    def bits(self, weights: np.ndarray, multi_bit: bool) -> list[np.ndarray]:
        """Each plane, in the order that the engine stores them: the most significant first."""
        if not multi_bit:
            return [weights >= plane for plane in range(self.planes)]
        whole = weights.astype(np.int32) // self.unit
        top = 1 << self.planes - 1
        code = (whole if self.signed else whole >> 1) + top
        return [code & top >> plane != 0 for plane in range(self.planes)]

    def weights(self, bits: np.ndarray, multi_bit: bool) -> np.ndarray:
        """The inverse of `bits`."""
        if not multi_bit:
            return self.unit * (2 * bits.sum(axis=0, dtype=np.int32) // self.planes - 1)
        code = sum(plane.astype(np.int32) << n for n, plane in enumerate(bits[::-1]))
        centred = np.asarray(code) - (1 << self.planes - 1)
        return self.unit * (centred if self.signed else 2 * centred + 1)


def wide_layer(chain: DenseChain) -> Layer | None:
    """The first layer that a binary engine cannot run."""
    for source, dense in zip(chain.activations, chain.dense_layers, strict=True):
        if source.values.levels > 2:
            return source
        if not _suits_binary_engine(dense, source.values, dense is chain.last):
            return dense
    return None


def _suits_binary_engine(dense: Dense, inputs: ValueSet, gives_scores: bool) -> bool:
    code = WeightCode.of(dense.values)
    # A ternary sum moves by half a step for each match, and a score's scale must be whole.
    halves = gives_scores and code.signed and code.unit * inputs.step % 2
    return TERNARY.covers(code.whole) and not halves
