"""A spiking network in real numbers. As in a `Graph`, channels come last."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, fields
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bnn.errors import BnnError
from bnn.network import SPIKES, TERNARY, Conv, Dense, Input, Layer, Pool, Reshape, Tensor, ValueSet
from bnn.network.graph import checked_result
from bnn.network.levels import MAX_ACTIVATION_BITS

INPUT = "input"
Shape = tuple[int, ...]


@dataclass(frozen=True)
class RealInput:
    """Frames of `shape`, of which the model takes `raw × scale`.

    In fixed point, `raw ÷ step` is rounded to the nearest of `values`. With `whole`, raw fractions
    are refused instead. With `channels_first`, `shape` and raw frames have their channels first.
    """

    shape: Shape
    values: ValueSet = SPIKES
    step: float = 1.0
    scale: float = 1.0
    whole: bool = True
    channels_first: bool = False

    @classmethod
    def spanning(cls, shape: Shape, low: float, high: float, bits: int = 8) -> RealInput:
        """For real values: the finest power-of-two step whose levels reach `low` and `high`."""
        if bits not in range(1, MAX_ACTIVATION_BITS + 1) or (low < 0 and bits < 2):
            raise BnnError(f"The input cannot have {bits} bits. Give up to {MAX_ACTIVATION_BITS}.")
        half = 1 << bits - 1
        values = ValueSet.signed(bits) if low < 0 else ValueSet(0, 2 * half - 1)
        least = max(high / values.high, -low / half) or 1.0
        return cls(shape, values, 2.0 ** math.ceil(math.log2(least)), whole=False)

    @property
    def layer(self) -> Input:
        levels = self.values.members() * self.step
        return Input(
            INPUT,
            (),
            self.shape,
            (levels[None, :-1] + levels[1:]) / 2,
            values=self.values,
            whole=self.whole,
            channels_first=self.channels_first,
            spans=(float(levels[0]), float(levels[-1])),
            clips=True,
        )


@dataclass(frozen=True, eq=False)
class RealLayer:
    name: str
    source: str

    def __post_init__(self) -> None:
        for entry in fields(self):
            if entry.type in ("ArrayLike", "np.ndarray", "float") and not (
                np.isfinite(getattr(self, entry.name)).all()
            ):
                self.refuse(f"has NaN or infinity in its {entry.name}")

    def outline(self, source: Tensor) -> Layer:
        """An integer layer that gives the same shape, and refuses the same sources."""
        return Reshape(self.name, (self.source,), source.sizes)

    def refuse(self, cause: str) -> NoReturn:
        raise BnnError(f"Layer {self.name!r} {cause}.")


@dataclass(frozen=True, eq=False)
class RealDense(RealLayer):
    """`weights` is (neurons, inputs), over the source flattened in row-major order."""

    weights: np.ndarray
    bias: ArrayLike = 0.0

    def integer(self, weights: np.ndarray, values: ValueSet) -> Dense:
        return Dense(self.name, (self.source,), weights, values)

    def outline(self, source: Tensor) -> Dense:
        return self.integer(np.zeros(self.weights.shape, np.int8), TERNARY)


@dataclass(frozen=True, eq=False)
class RealConv(RealLayer):
    """As `Conv`, with zeros as padding. `weights` is (neurons, *window, channels of a group)."""

    weights: np.ndarray
    bias: ArrayLike = 0.0
    stride: Shape = ()
    dilation: Shape = ()
    padding: Shape = ()
    groups: int = 1

    def integer(self, weights: np.ndarray, values: ValueSet) -> Conv:
        geometry = self.stride, self.dilation, self.padding
        return Conv(self.name, (self.source,), weights, values, *geometry, groups=self.groups)

    def outline(self, source: Tensor) -> Conv:
        return self.integer(np.zeros(self.weights.shape, np.int8), TERNARY)


@dataclass(frozen=True, eq=False)
class RealPool(RealLayer):
    """The `max` of each window of spikes, or its `sum` over `divisor`. Padding holds zeros."""

    mode: str
    size: Shape
    stride: Shape = ()
    padding: Shape = ()
    divisor: float = 1.0

    def outline(self, source: Tensor) -> Pool:
        mode = {"max": "max", "sum": "average"}[self.mode]
        return Pool(self.name, (self.source,), mode, self.size, self.stride, (), self.padding, 0)


@dataclass(frozen=True, eq=False)
class RealFlatten(RealLayer):
    """In row-major order."""

    def outline(self, source: Tensor) -> Reshape:
        return Reshape(self.name, (self.source,), (math.prod(source.sizes),))


@dataclass(frozen=True, eq=False)
class RealNorm(RealLayer):
    """`scale · x + offset`. Each is one number, or one for each channel."""

    scale: ArrayLike
    offset: ArrayLike = 0.0

    @classmethod
    def of_batch_norm(
        cls,
        name: str,
        source: str,
        gamma: ArrayLike,
        beta: ArrayLike,
        mean: ArrayLike,
        variance: ArrayLike,
        epsilon: float,
    ) -> RealNorm:
        scale = np.asarray(gamma, float) / np.sqrt(np.asarray(variance, float) + epsilon)
        return cls(name, source, scale, np.asarray(beta) - scale * np.asarray(mean))


@dataclass(frozen=True, eq=False)
class RealNeurons(RealLayer):
    """Each frame `v = decay · v + x + bias`; it then fires and resets as `Neurons` does.

    `decay` and `threshold` are one number or by channel, and `bias` may also be by position. With
    `strict` it fires at `v > threshold`, and otherwise at `v >= threshold`.
    """

    decay: ArrayLike = 1.0
    threshold: ArrayLike = 1.0
    reset: str = "hard"
    rest: float = 0.0
    bias: ArrayLike = 0.0
    strict: bool = False

    @property
    def fires(self) -> bool:
        return self.reset != "none"


@dataclass(frozen=True, eq=False)
class RealNetwork:
    """A tree of layers in the order they run. The root is the input, whose name is `input`."""

    input: RealInput
    layers: tuple[RealLayer, ...]
    outputs: tuple[str, ...]
    tensors: dict[str, Tensor] = field(init=False, repr=False)
    """Only their shapes mean anything."""

    def __post_init__(self) -> None:
        tensors = {INPUT: checked_result(self.input.layer, {})}
        for layer in self.layers:
            if layer.name in tensors or layer.source not in tensors:
                layer.refuse("needs a name of its own, and an earlier layer as its source")
            tensors[layer.name] = outlined(layer, tensors[layer.source])
        object.__setattr__(self, "tensors", tensors)

    def readers(self) -> Counter[str]:
        return Counter([*self.outputs, *(layer.source for layer in self.layers)])


def outlined(layer: RealLayer, source: Tensor) -> Tensor:
    """The shape that a layer gives."""
    return Tensor(checked_result(layer.outline(source), {layer.source: source}).shape, SPIKES)
