"""Spiking neurons: the one kind of layer that remembers earlier frames."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.network.layer import Layer, TooWideError
from bnn.network.values import Tensor, ValueSet

SPIKES = ValueSet(0, 1)
RESETS = ("hard", "soft", "none", "late")
_MOST_BITS = 63


@dataclass(frozen=True, eq=False)
class Neurons(Layer):
    """A potential `v` of `bits` bits for each value of the source. It is 0 when a clip starts.

    Each frame, in this order:

    1. Leak: `v = v · decay[c] ÷ 2^decay_bits`, rounded toward zero.
    2. Add: `v = v + (((x << lift) + bias) >> shift)`, exactly, then held within `bits` bits.
    3. Fire: the result is 1 if `v >= threshold[c]`, and otherwise 0.
    4. Reset, if it fired: `hard` sets `v` to `rest`, and `soft` takes the threshold off it.

    A `late` reset takes the threshold off only after the next leak, as snnTorch does.
    With the reset `none` it never fires, and the result is `v`. `v · unit` is the trained model's
    potential.

    `bias` is by channel, or by zone along each spatial axis and then by channel: the first
    `edges[axis]` positions are a zone each, so are as many of the last as `bias` has room for, and
    one zone holds all between. That is what a batch norm in front of a padded convolution leaves.
    """

    kind = "neurons"

    bias: np.ndarray
    decay: np.ndarray
    threshold: np.ndarray
    reset: str = "hard"
    rest: int = 0
    bits: int = 16
    decay_bits: int = 8
    lift: int = 0
    shift: int = 0
    edges: tuple[int, ...] = ()
    unit: float = 1.0

    def __post_init__(self) -> None:
        self._freeze("bias", np.int64, 1, 2, 3)
        self._freeze("decay", np.int64, 1)
        self._freeze("threshold", np.int64, 1)
        self._freeze_sizes("edges", self.bias.ndim - 1, least=0)
        counts = (self.bits, self.decay_bits, self.lift, self.shift)
        if any(type(n) is not int or not 0 <= n <= _MOST_BITS for n in counts) or self.bits < 2:
            self.refuse(f"needs 2 to {_MOST_BITS} bits, and shifts of 0 to {_MOST_BITS}")
        if self.bits + self.decay_bits > _MOST_BITS:
            raise TooWideError(f"Layer {self.name!r} can reach a product past 63 bits in its leak.")
        if self.reset not in RESETS:
            self.refuse(f"has the reset {self.reset!r}; there are {', '.join(RESETS)}")
        if not self.decay.shape == self.threshold.shape == self.bias.shape[-1:]:
            self.refuse("needs one bias, one decay and one threshold for each channel")
        if not ValueSet(0, 1 << self.decay_bits).holds(self.decay):
            self.refuse(f"needs decays from 0 to {1 << self.decay_bits}")
        low, high = self.potentials.low, self.potentials.high
        if not ValueSet(0, high).holds(self.threshold):
            self.refuse(f"needs thresholds from 0 to {high}, which its {self.bits} bits can reach")
        if type(self.rest) is not int or not low <= self.rest <= high:
            self.refuse(f"cannot reset to {self.rest} with {self.bits} bits")
        if not 0 < self.unit < math.inf:
            self.refuse(f"cannot have the unit {self.unit}")

    @property
    def fires(self) -> bool:
        return self.reset != "none"

    @property
    def remembers(self) -> bool:
        return bool(self.decay.any()) or self.reset == "late"

    @property
    def potentials(self) -> ValueSet:
        return ValueSet.signed(self.bits)

    def zones(self, axis: int, length: int) -> np.ndarray:
        """For each position along a spatial axis, its place in `bias`."""
        if self.bias.ndim == 1:
            return np.zeros(length, np.int64)
        places, count = np.arange(length), self.bias.shape[axis]
        return np.maximum(np.minimum(places, self.edges[axis]), places - (length - count))

    def bias_at(self, lengths: tuple[int, ...]) -> np.ndarray:
        """The bias in a form that broadcasts to a source of these spatial sizes."""
        if self.bias.ndim == 1:
            return self.bias
        return self.bias[np.ix_(*(self.zones(axis, n) for axis, n in enumerate(lengths)))]

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        self._need_channels(source, len(self.decay))
        zoned = zip(self.edges, self.bias.shape, source.sizes, strict=False)
        if self.bias.ndim not in (1, len(source.shape)) or any(
            not edge < zones <= length for edge, zones, length in zoned
        ):
            self.refuse(f"has zones of bias that do not suit a source of shape {source.shape}")
        largest_bias = max(int(self.bias.max()), -int(self.bias.min()))
        reach = (source.values.magnitude << self.lift) + largest_bias + self.potentials.magnitude
        self._within_63_bits(ValueSet(-reach, reach))
        return Tensor(source.shape, SPIKES if self.fires else self.potentials)


def zoned(bias: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """A bias for each position and channel, as the least `bias` and `edges` that say the same."""
    edges = []
    for axis in range(bias.ndim - 1):
        rows = np.moveaxis(bias, axis, 0).reshape(bias.shape[axis], -1)
        starts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1), True])
        longest = int(np.diff(starts).argmax())
        first, end = starts[longest : longest + 2].tolist()
        bias = np.delete(bias, range(first + 1, end), axis)
        edges.append(first)
    return (bias.ravel(), ()) if bias.size == bias.shape[-1] else (bias, tuple(edges))
