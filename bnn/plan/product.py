"""A layer with weights, restated on the levels that its stream carries."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network import Conv, Powers, Threshold, ValueSet, Weighted
from bnn.pack.planes import WeightCode


@dataclass(frozen=True, eq=False)
class Product:
    """A layer's arithmetic. `weights` is by (neuron, input of its group), in the stream's order.

    Padding arrives as level 0. `edges` gives each output row and column a class by the taps that it
    has in the padding, and `blank` is by (row class, column class, neuron) the sum at level 0.
    """

    weights: np.ndarray
    weight_values: ValueSet
    groups: int
    taps: int
    inputs: ValueSet
    sums: ValueSet
    edges: tuple[np.ndarray, np.ndarray]
    blank: np.ndarray
    fires_from: np.ndarray | None
    powers: Powers | None

    @classmethod
    def of(
        cls,
        layer: Weighted,
        shape: tuple[int, ...],
        inputs: ValueSet,
        sums: ValueSet,
        sign: Threshold | None,
    ) -> Product:
        weights, groups = layer.weights.astype(np.int64), 1
        blank = weights.reshape(1, 1, layer.neurons, -1).sum(axis=-1) * inputs.low
        edges, taps = (np.zeros(1, int), np.zeros(1, int)), 1
        if isinstance(layer, Conv):
            window, groups, taps = layer.window.as_2d(), layer.groups, layer.window.taps
            weights = weights.reshape(layer.neurons, *window.size, -1)
            if window.padded and layer.pad_value != inputs.low:
                lengths = (1, *shape[:-1])[-2:]
                (rows, down), (columns, across) = (
                    np.unique(window.padding_taps(axis, n), axis=0, return_inverse=True)
                    for axis, n in enumerate(lengths)
                )
                padded = rows[:, None, :, None] | columns[None, :, None, :]
                lacking = np.einsum("abrc,nrc->abn", padded.astype(np.int64), weights.sum(axis=-1))
                edges, blank = (
                    (down.ravel(), across.ravel()),
                    blank + lacking * (layer.pad_value - inputs.low),
                )
            weights = weights.transpose(0, 2, 1, 3)
        fires_from = None if sign is None else sign.thresholds[:, 0].clip(sums.low, sums.high + 1)
        flat = weights.reshape(layer.neurons, -1)
        return cls(
            flat, layer.values, groups, taps, inputs, sums, edges, blank, fires_from, layer.powers
        )

    @property
    def neurons(self) -> int:
        return len(self.weights)

    @cached_property
    def code(self) -> WeightCode:
        return WeightCode.of(self.weight_values)

    @property
    def gain(self) -> int:
        """What a whole weight of 1 and one level add to the result. A sign needs no scale."""
        return (
            1
            if self.fires_from is not None
            else self.code.unit * self.inputs.step // self.sums.step
        )

    @property
    def shifts(self) -> bool:
        """Whether the weights' own powers of two, applied to levels, give the result."""
        return self.powers is not None and self.code.unit == self.gain == 1

    def starts(self, doubled: bool) -> np.ndarray:
        """By (row class, column class, neuron), the difference that levels of 0 must give."""
        blank, factor = self.blank.astype(object), 1 + doubled
        if self.fires_from is None:
            return (blank - self.sums.low) // self.sums.step * factor
        return (blank - self.fires_from) * factor // (self.code.unit * self.inputs.step)

    def total_bits(self, doubled: bool) -> int:
        if self.fires_from is None:
            return self.sums.bits + doubled
        whole = self.weights // self.code.unit * (1 + doubled)
        down, up = (
            w.sum(axis=1).astype(object) * (self.inputs.levels - 1)
            for w in (whole.clip(None, 0), whole.clip(0))
        )
        starts = self.starts(doubled)
        return ValueSet(
            min(int((starts + down).min()), -1), max(int((starts + up).max()), 0)
        ).signed_bits
