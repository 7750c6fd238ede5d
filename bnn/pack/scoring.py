"""Sums restated as the counts that the engine has.

A binary engine counts matching bits. With `n` inputs of ±1, a binary sum is `2 · matches − n`,
and a ternary sum is `matches − n`, counted over both planes.

A multi-bit engine's total is a constant plus `Σ level · w`, or twice that for signed weights. Its
count is the total without that doubling. See `bnn.rtl.weighted`.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network import Dense, DenseChain, Scores, Threshold, ValueSet, reference
from bnn.pack.planes import WeightCode
from bnn.pack.shape import Shape, ceil_div


@dataclass(frozen=True)
class Counting:
    """How one layer is counted: `gain · sum[n] = origins[n] + step · count[n]`."""

    dense: Dense
    inputs: ValueSet
    shape: Shape
    multi_bit: bool

    @cached_property
    def code(self) -> WeightCode:
        return WeightCode.of(self.dense.values)

    @property
    def step(self) -> int:
        return self.code.unit * self.inputs.step

    @property
    def gain(self) -> int:
        return 1 if self.multi_bit else self.code.planes

    @property
    def doubled(self) -> bool:
        """Whether the engine's total is twice the count."""
        return self.multi_bit and self.code.signed

    @property
    def most_total(self) -> int:
        if not self.multi_bit:
            return self.dense.fan_in * self.code.planes
        return most_total(self.dense.fan_in, self.shape, self.inputs.bits, self.code.planes)

    @property
    def origins(self) -> np.ndarray:
        dense, inputs = self.dense, self.inputs
        if self.multi_bit:
            return inputs.low * self._weight_sums() - self.step * self._resting_counts
        # The search for an engine asks often, and ±1 inputs need no pass over the weights.
        centre = inputs.low + inputs.high
        centred = centre * self._weight_sums() if centre else np.zeros(dense.neurons, np.int64)
        return self.gain * (centred - self.step * dense.fan_in) // 2

    def least_totals(self, threshold: Threshold) -> np.ndarray:
        """The total at which each neuron reaches each level; past the greatest if it never does."""
        beyond = self.dense.fan_in * self.dense.values.magnitude * self.inputs.magnitude + 1
        beyond += self.step
        wanted = self.gain * threshold.thresholds.clip(-beyond, beyond) - self.origins[:, None]
        return (-(-wanted // self.step) << self.doubled).clip(0, self.most_total + 1)

    @property
    def table_columns(self) -> int:
        """How many counts a neuron's row of a table must span."""
        if not self.multi_bit:
            return self.most_total + 1
        spans = np.abs(self.dense.weights.astype(np.int64)).sum(axis=1) // self.code.unit
        return (self.inputs.levels - 1) * int(spans.max()) + 1

    @property
    def first_counts(self) -> np.ndarray:
        """The count in each row's first column."""
        if not self.multi_bit:
            return np.zeros(self.dense.neurons, np.int64)
        falling = np.minimum(self.dense.weights, 0).sum(axis=1, dtype=np.int64) // self.code.unit
        return self._resting_counts + (self.inputs.levels - 1) * falling

    def _weight_sums(self) -> np.ndarray:
        return self.dense.weights.sum(axis=1, dtype=np.int64)

    @cached_property
    def _resting_counts(self) -> np.ndarray:
        """With every level 0, a pair of lanes adds 1, and 2 more if both its weight bits are 0."""
        dense, width = self.dense, self.shape.inputs
        pairs = ceil_div(dense.fan_in, width) * width // 2
        totals = np.zeros(dense.neurons, np.int64)
        for plane in self.code.bits(dense.weights, True):
            lanes = np.pad(plane, ((0, 0), (0, 2 * pairs - dense.fan_in)), constant_values=True)
            either = lanes.reshape(dense.neurons, -1, 2, width // 2).any(axis=2)
            totals = 2 * totals + 3 * pairs - 2 * either.sum(axis=(1, 2))
        totals += pairs * self.doubled
        return ((1 << self.inputs.bits) - 1) * totals >> self.doubled


def most_total(inputs: int, shape: Shape, input_bits: int, weight_planes: int) -> int:
    """On a multi-bit engine, a pair of lanes adds up to 3, or 4 in the lowest signed plane."""
    pairs = ceil_div(inputs, shape.inputs) * shape.inputs // 2
    return pairs * ((1 << input_bits) - 1) * (3 * ((1 << weight_planes) - 1) + 1)


def countings(chain: DenseChain, shape: Shape, multi_bit: bool) -> list[Counting]:
    pairs = zip(chain.dense_layers, chain.activations, strict=True)
    return [Counting(dense, source.values, shape, multi_bit) for dense, source in pairs]


def score_scales(chain: DenseChain, last: Counting) -> list[int]:
    """For each class, what one more count adds to its score."""
    assert isinstance(chain.scores, Scores)
    return [scale * last.step // last.gain for scale in chain.scores.scale.tolist()]


def score_offsets(chain: DenseChain, last: Counting) -> list[int]:
    """For each class, its score at a count of 0."""
    assert isinstance(chain.scores, Scores)
    columns = (chain.scores.scale, chain.scores.offset, last.origins // last.gain)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [offset + scale * origin for scale, offset, origin in rows]


def score_table(chain: DenseChain, last: Counting) -> np.ndarray:
    """`table[c, k]`, the score of class `c` at `k` above its first count."""
    counts = last.first_counts + np.arange(last.table_columns)[:, None]
    sums = (last.origins + last.step * counts) // last.gain
    reach = chain.last_sums.values
    return reference.apply(chain.scores, sums.clip(reach.low, reach.high)).T
