"""The layers that have weights."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from bnn.network.layer import Layer
from bnn.network.powers import MAX_TERMS, Powers
from bnn.network.values import BINARY, Tensor, ValueSet
from bnn.network.window import Windowed


@dataclass(frozen=True, eq=False)
class Weighted(Layer):
    """`weights` has the neurons on its first axis. Its type is the narrowest that `values` fit.

    With `terms`, each weight is a sum of at most so many signed powers of two, none of them larger
    than the largest of `values`.
    """

    weights: np.ndarray
    values: ValueSet = BINARY
    terms: int = field(default=0, kw_only=True)

    @property
    def powers(self) -> Powers | None:
        return Powers(self.terms, self.values.magnitude.bit_length()) if self.terms else None

    @property
    def weight_bits(self) -> int:
        """Of one weight, in its own form."""
        return self.powers.bits if self.powers else self.values.bits

    @property
    def neurons(self) -> int:
        return self.weights.shape[0]

    @property
    def fan_in(self) -> int:
        return self.weights.size // self.neurons

    def _freeze_weights(self, *dimensions: int) -> None:
        if self.values.signed_bits > 62:
            self.refuse(f"has weights from {self.values}, which do not fit 62 bits")
        self._freeze("weights", self.values.signed_type, *dimensions)
        if not self.values.holds(self.weights):
            self.refuse(f"has weights that are not {self.values}")
        if type(self.terms) is not int or not 0 <= self.terms <= MAX_TERMS:
            self.refuse(f"cannot have {self.terms} terms a weight; the most is {MAX_TERMS}")
        if self.powers and not 0 < self.powers.exponents < 16:
            self.refuse(f"cannot make the weights {self.values} from powers of two")
        if self.powers and not self.powers.holds(self.weights):
            self.refuse(f"has weights that are not sums of {self.terms} signed powers of two")

    def _sums(self, inputs: ValueSet) -> ValueSet:
        """Symmetric, so that negating a neuron's weights keeps them."""
        reach = self.fan_in * self.values.magnitude * inputs.magnitude
        step = 2 if self.values == inputs == BINARY else 1
        return self._within_63_bits(ValueSet(-reach, reach, step))


@dataclass(frozen=True, eq=False)
class Dense(Weighted):
    """`sum[n] = Σ weights[n, i] · x[i]`, over the source flattened in row-major order."""

    kind = "dense"

    def __post_init__(self) -> None:
        self._freeze_weights(2)

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        if source.size != self.fan_in:
            self.refuse(f"takes {self.fan_in} inputs, but its source has the shape {source.shape}")
        return Tensor((self.neurons,), self._sums(source.values))


@dataclass(frozen=True, eq=False)
class Conv(Weighted, Windowed):
    """A 1-D or 2-D cross-correlation. `weights` is (neurons, *window, channels of a group).

    Padding holds `pad_value`, which need not be one of the source's values. Group `g` is the
    `g`-th equal share of the neurons, and reads the `g`-th share of the channels.
    """

    kind = "conv"

    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()
    pad_value: int = 0
    groups: int = 1

    def __post_init__(self) -> None:
        self._freeze_weights(3, 4)
        self._freeze_window()
        self._need_whole(self.pad_value, self.groups)
        if self.pad_value is None or self.groups < 1 or self.neurons % self.groups:
            self.refuse(f"cannot share {self.neurons} neurons among {self.groups} groups")

    def _kernel(self) -> tuple[int, ...]:
        return self.weights.shape[1:-1]

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        self._need_channels(source, self.weights.shape[-1] * self.groups)
        inputs = source.values.including(self.pad_value) if any(self.padding) else source.values
        return Tensor((*self._positions(source), self.neurons), self._sums(inputs))
