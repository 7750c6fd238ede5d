"""The heads that apply weights: folded over several clocks, or unrolled into logic.

All leave `totals − shared = start + Σ multiplier · level` in the engine's accumulators. A sign's
threshold is part of `start`, so the sign of that difference is the result. Otherwise the difference
is twice or once the sum's level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network import TERNARY
from bnn.pack.shape import ceil_div, power_of_two
from bnn.pack.spec import tree_cycles
from bnn.plan.parts import Format, Head
from bnn.plan.product import Product
from bnn.plan.schedule import Schedule, at
from bnn.plan.shifter import Shifter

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
class Reused(Matrix):
    """For each beat, each pass of `neurons` takes it in slices of `inputs`, one a clock."""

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
    def row_bits(self) -> int:
        raise NotImplementedError

    @property
    def rom_depth(self) -> int:
        return self.rows

    @property
    def selects(self) -> bool:
        return self.slices > 1 or self.product.groups > 1

    @property
    def lead(self) -> int:
        """Clocks from a step until its inputs and weights meet."""
        partial = self.source.channels % self.source.lanes
        holds = self.passes * self.slices > 1 or partial or self.rows > ROWS_IN_LOGIC
        return bool(holds) + self.selects

    def input_places(self) -> np.ndarray:
        """By (group, slice, input, bit), the bit of the beat that is read, or -1 for none."""
        product, bits = self.product, self.source.values.bits
        taps = product.taps if self.source.pixels == 1 else 1
        lanes = np.arange(self.source.lanes).reshape(taps, product.groups, -1)
        lanes = self._sliced(lanes.transpose(1, 0, 2).reshape(product.groups, -1), -1)[..., None]
        return np.where(lanes < 0, -1, lanes * bits + np.arange(bits))

    def starts(self) -> np.ndarray:
        """By (row class, column class, pass, neuron)."""
        wanted, at_zero = self.product.starts(self.doubled), self._at_zero()
        places = np.arange(at_zero.size).reshape(at_zero.shape) % self.product.neurons
        return wanted[..., places] - at_zero

    def _at_zero(self) -> np.ndarray:
        """By (pass, neuron), what the trees add up while all levels are 0."""
        raise NotImplementedError

    def _in_rows(self, parts: np.ndarray) -> np.ndarray:
        """By (beat, pass, slice, neuron, part, input), from (neuron, part, input of its group)."""
        product, source, count = self.product, self.source, parts.shape[1]
        by_pixel = parts.reshape(product.neurons, count, source.pixels, -1)
        spare_inputs = source.pixel_beats * self.beat_inputs - by_pixel.shape[-1]
        spare_neurons = self.passes * self.neurons - product.neurons
        whole = np.pad(by_pixel, ((0, spare_neurons), (0, 0), (0, 0), (0, spare_inputs)))
        beats = whole.reshape(self.passes, self.neurons, count, source.beats, self.beat_inputs)
        return self._sliced(beats, 0).transpose(3, 0, 4, 1, 2, 5)

    def _sliced(self, array: np.ndarray, fill: int) -> np.ndarray:
        """The last axis in slices."""
        spare = (0, self.slices * self.inputs - array.shape[-1])
        slices = np.pad(array, [*[(0, 0)] * (array.ndim - 1), spare], constant_values=fill)
        return slices.reshape(*array.shape[:-1], self.slices, self.inputs)


@dataclass(frozen=True, eq=False)
class Folded(Reused):
    """Weights and levels are planes of ±1, and every pair of planes has a tree of its own."""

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
    def row_bits(self) -> int:
        return self.neurons * len(self.plane_factors) * 2 * self.pairs

    @property
    def rom_depth(self) -> int:
        return power_of_two(self.rows)

    @property
    def is_one_tree(self) -> bool:
        return self.plane_factors == (1,) and self.source.values.bits == self.product.gain == 1

    @property
    def latency(self) -> int:
        weighing = 0 if self.is_one_tree else 1 + (self.source.values.bits - 1).bit_length()
        return self.lead + tree_cycles(self.pairs) + weighing + 1

    def input_places(self) -> np.ndarray:
        """Plane by plane."""
        return super().input_places().swapaxes(2, 3)

    @cached_property
    def planes(self) -> np.ndarray:
        """Weight bits by (beat, pass, slice, neuron, plane, input)."""
        product, code = self.product, self.product.code
        if self.plane_factors == (1, 1):
            bits = [product.weights >= 0, product.weights > 0]
        else:
            bits = [
                *code.bits(product.weights, True),
                *[np.zeros(product.weights.shape, bool)] * code.signed,
            ]
        return self._in_rows(np.stack(bits, axis=1))

    def _at_zero(self) -> np.ndarray:
        """At level 0, a pair bit is set where both of its weight bits are clear."""
        planes = self.planes
        clear = (~planes[..., : self.pairs] & ~planes[..., self.pairs :]).sum(axis=(0, 2, 5))
        counted = (clear @ np.array(self.plane_factors)).astype(object)
        return 2 * counted * self.product.gain * (2**self.source.values.bits - 1)

    def _sliced(self, array: np.ndarray, fill: int) -> np.ndarray:
        """Each slice is filled up to whole pairs."""
        spare = [*[(0, 0)] * array.ndim, (0, self.inputs % 2)]
        return np.pad(super()._sliced(array, fill), spare, constant_values=fill)


@dataclass(frozen=True, eq=False)
class ShiftAdd(Reused):
    """Every term of a weight has a shifter, and every neuron one tree of adders."""

    @property
    def doubled(self) -> bool:
        return False

    @property
    def shifter(self) -> Shifter:
        assert self.product.powers
        return Shifter(self.source.values.bits, self.product.powers.exponents)

    @property
    def terms(self) -> int:
        """That one neuron adds in a clock."""
        assert self.product.powers
        return self.inputs * self.product.powers.terms

    @property
    def row_bits(self) -> int:
        return self.neurons * self.terms * self.shifter.code_bits

    @property
    def latency(self) -> int:
        return self.lead + self.shifter.latency + (self.terms - 1).bit_length() + 1

    @cached_property
    def factors(self) -> np.ndarray:
        """Signed powers of two, or 0, by (beat, pass, slice, input, term, neuron)."""
        assert self.product.powers
        terms = self.product.powers.split(self.product.weights).swapaxes(1, 2)
        return self._in_rows(terms).swapaxes(3, 5)

    def _at_zero(self) -> np.ndarray:
        return (self.factors < 0).sum(axis=(0, 2, 3, 4)).astype(object) * self.shifter.excess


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
