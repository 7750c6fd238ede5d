"""The heads that apply weights: folded over several clocks, or unrolled into logic.

Both leave `totals − shared = start + Σ multiplier · level` in the engine's accumulators. A sign's
threshold is part of `start`, so the sign of that difference is the result. Otherwise the difference
is twice or once the sum's level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network import TERNARY
from bnn.pack.shape import ceil_div
from bnn.pack.spec import tree_cycles
from bnn.plan.parts import Format, Head
from bnn.plan.product import Product
from bnn.plan.schedule import Schedule, at

ROWS_IN_LOGIC = 16
"""Up to here, a weight is a function of four address bits, and shares the LUT of its pair bit."""

ROWS_IN_LUTS = 32
"""Deeper weights go into block RAM."""


@dataclass(frozen=True, eq=False)
class Matrix(Head):
    """`source` is one round: a window, or all of a dense layer's input."""

    product: Product
    source: Format
    neurons: int
    """How many are worked on at once, and so the lanes of the result."""

    @property
    def doubled(self) -> bool:
        """Whether the accumulators hold twice the level, as weights that are not odd need."""
        return self.product.code.signed

    @property
    def passes(self) -> int:
        return ceil_div(self.product.neurons, self.neurons)

    @property
    def slices(self) -> int:
        return 1

    @property
    def schedule(self) -> Schedule:
        places = map(len, self.product.edges)
        loops = (*places, self.source.pixels, self.source.pixel_beats, self.passes, self.slices)
        takes, gives = at(loops, *[None] * 4, 0, 0), at(loops, None, None, -1, -1, None, -1)
        return Schedule(loops, (takes,), gives)


@dataclass(frozen=True, eq=False)
class Folded(Matrix):
    """For each beat, each pass of `neurons` takes it in slices of `inputs`, one a clock.

    Weights and levels are planes of ±1, and every pair of planes has a tree of its own.
    """

    inputs: int

    @property
    def beat_inputs(self) -> int:
        """The values of a beat that one neuron reads."""
        return self.source.lanes // self.product.groups

    @property
    def slices(self) -> int:
        return ceil_div(self.beat_inputs, self.inputs)

    @property
    def rows(self) -> int:
        return self.source.beats * self.passes * self.slices

    @property
    def pairs(self) -> int:
        return ceil_div(self.inputs, 2)

    @property
    def plane_factors(self) -> tuple[int, ...]:
        """A whole weight, or twice it if `doubled`, is `Σ factor · ±1` over these planes."""
        code = self.product.code
        if code.signed and TERNARY.covers(code.whole):
            return (1, 1)
        # Bits of two's complement stand for half a step too much, so a last plane is always −1.
        return (*(1 << n for n in reversed(range(code.planes))), *[1] * code.signed)

    @property
    def is_one_tree(self) -> bool:
        return self.plane_factors == (1,) and self.source.values.bits == self.product.gain == 1

    @property
    def selects(self) -> bool:
        return self.slices > 1 or self.product.groups > 1

    @property
    def lead(self) -> int:
        """Clocks from a step until its inputs and weights meet."""
        partial = self.source.channels % self.source.lanes
        holds = self.passes * self.slices > 1 or partial or self.rows > ROWS_IN_LOGIC
        return bool(holds) + self.selects

    @property
    def latency(self) -> int:
        weighing = 0 if self.is_one_tree else 1 + (self.source.values.bits - 1).bit_length()
        return self.lead + tree_cycles(self.pairs) + weighing + 1

    def slice_places(self) -> np.ndarray:
        """By (group, slice, input), the lane of the beat that is read, or -1 for none."""
        product = self.product
        lanes = np.arange(self.source.lanes).reshape(product.taps, product.groups, -1)
        return self._sliced(lanes.transpose(1, 0, 2).reshape(product.groups, -1), -1)

    @cached_property
    def planes(self) -> np.ndarray:
        """Weight bits by (beat, pass, slice, neuron, plane, input)."""
        product, source, code = self.product, self.source, self.product.code
        if self.plane_factors == (1, 1):
            bits = [product.weights >= 0, product.weights > 0]
        else:
            bits = [
                *code.bits(product.weights, True),
                *[np.zeros(product.weights.shape, bool)] * code.signed,
            ]
        by_pixel = np.stack(bits, axis=1).reshape(product.neurons, len(bits), source.pixels, -1)
        spare_inputs = source.pixel_beats * self.beat_inputs - by_pixel.shape[-1]
        spare_neurons = self.passes * self.neurons - product.neurons
        whole = np.pad(by_pixel, ((0, spare_neurons), (0, 0), (0, 0), (0, spare_inputs)))
        beats = whole.reshape(self.passes, self.neurons, len(bits), source.beats, self.beat_inputs)
        return self._sliced(beats, False).transpose(3, 0, 4, 1, 2, 5)

    def starts(self) -> np.ndarray:
        """By (row class, column class, pass, neuron). At level 0, a pair bit is set where both of
        its weight bits are clear."""
        planes, product = self.planes, self.product
        clear = (~planes[..., : self.pairs] & ~planes[..., self.pairs :]).sum(axis=(0, 2, 5))
        counted = (clear @ np.array(self.plane_factors)).astype(object)
        at_zero = 2 * counted * product.gain * (2**self.source.values.bits - 1)
        wanted = product.starts(self.doubled)
        places = np.arange(at_zero.size).reshape(at_zero.shape) % product.neurons
        return wanted[..., places] - at_zero

    def _sliced(self, array: np.ndarray, fill: int) -> np.ndarray:
        """The last axis in slices, each filled up to whole pairs."""
        outer = [(0, 0)] * (array.ndim - 1)
        spare = self.slices * self.inputs - array.shape[-1]
        slices = np.pad(array, [*outer, (0, spare)], constant_values=fill)
        slices = slices.reshape(*array.shape[:-1], self.slices, self.inputs)
        return np.pad(slices, [*outer, (0, 0), (0, self.inputs % 2)], constant_values=fill)


@dataclass(frozen=True, eq=False)
class Unrolled(Matrix):
    """Every neuron, every clock. Each adds just the input bits that its weights pick."""

    @property
    def doubled(self) -> bool:
        return self.product.code.signed or self.product.groups > 1

    @cached_property
    def multipliers(self) -> np.ndarray:
        """By (row, lane). A neuron's total is twice its row, and the last row is `shared`.

        An odd weight `w` is `2·(w + 1)/2 − 1`, so binary weights pick half of the inputs.
        """
        product = self.product
        whole = product.weights // product.code.unit
        if product.groups > 1:
            by_tap = whole.reshape(product.groups, -1, product.taps, whole.shape[1] // product.taps)
            whole = np.einsum("gntc,gh->gnthc", by_tap, np.eye(product.groups, dtype=np.int64))
            whole = whole.reshape(product.neurons, -1)
        last = np.full((1, whole.shape[1]), not self.doubled, np.int64)
        return np.concatenate([whole if self.doubled else (whole + 1) // 2, last])

    @property
    def latency(self) -> int:
        """Shared adders, the tree, the weighing of its columns, and the accumulators."""
        return 1 + tree_cycles(self.most_bits + 1) + 1 + 1

    @property
    def most_bits(self) -> int:
        """A bound on the bits of one weight that a row adds."""
        planes, digits = self.source.values.bits, (self.product.code.planes + 1) // 2
        # A column also takes the carries of shared adders, each in place of three bits below it.
        return self.source.lanes * (
            1 if planes == digits == 1 and not self.doubled else 2 * min(planes, digits + 1)
        )
