"""The layers that change a tensor's size, or join several."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.network.layer import Layer
from bnn.network.values import Tensor, ValueSet
from bnn.network.window import Windowed


@dataclass(frozen=True, eq=False)
class Pool(Windowed):
    """The `max` or the `average` of each window, channel by channel.

    Padding holds `pad_value`, or with None does not count. An average is never rounded: it is
    given times `multiple`, so it is the window's plain sum wherever all cells count.
    """

    kind = "pool"

    mode: str
    size: tuple[int, ...]
    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()
    pad_value: int | None = None

    def __post_init__(self) -> None:
        if self.mode not in ("max", "average") or len(self.size) not in (1, 2):
            self.refuse(f"must be a 1-D or 2-D max or average, not {self.mode!r} of {self.size}")
        self._freeze_sizes("size", len(self.size))
        object.__setattr__(self, "stride", self.stride or self.size)
        self._freeze_window()
        self._need_whole(self.pad_value)

    def _kernel(self) -> tuple[int, ...]:
        return self.size

    def counts(self, lengths: tuple[int, ...]) -> np.ndarray:
        """The cells that count at each position, for a source of these spatial sizes."""
        along = [self.window.taps_inside(axis, length) for axis, length in enumerate(lengths)]
        inside = along[0] if len(along) == 1 else np.outer(*along)
        return inside if self.pad_value is None else np.full_like(inside, self.window.taps)

    def multiple(self, lengths: tuple[int | None, ...]) -> int:
        """The least number that makes every average whole."""
        if self.pad_value is not None or not any(self.padding):
            return self.window.taps
        known = tuple(length for length in lengths if length)
        if known != lengths:
            self.refuse("leaves padding out of its average, so its source needs a fixed size")
        return math.lcm(*np.unique(self.counts(known)).tolist())

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        shape, values = (*self._positions(source), source.channels), source.values
        lengths, padded = source.shape[:-1], any(self.padding)
        if padded and self.pad_value is not None:
            values = values.including(self.pad_value)
        elif padded and any(
            n and not self.window.taps_inside(a, n).all() for a, n in enumerate(lengths)
        ):
            self.refuse("has a window that holds only padding")
        if self.mode == "average":
            times = self.multiple(lengths)
            values = ValueSet(values.low * times, values.high * times, values.step)
        return Tensor(shape, self._within_63_bits(values))


@dataclass(frozen=True, eq=False)
class Upsample(Layer):
    """Repeats each cell `factor` times along each spatial axis."""

    kind = "upsample"

    factor: tuple[int, ...]

    def __post_init__(self) -> None:
        self._freeze_sizes("factor", len(self.factor))

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        if len(source.shape) != len(self.factor) + 1:
            self.refuse(f"is {len(self.factor)}-D, but its source has the shape {source.shape}")
        sizes = (n and n * factor for n, factor in zip(source.shape, self.factor, strict=False))
        return Tensor((*sizes, source.channels), source.values)


@dataclass(frozen=True, eq=False)
class Reshape(Layer):
    """The same values in the same row-major order."""

    kind = "reshape"

    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        self._freeze_sizes("shape", max(1, len(self.shape)))

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        if source.size != math.prod(self.shape):
            self.refuse(f"cannot give the shape {self.shape} to a source of shape {source.shape}")
        return Tensor(self.shape, source.values)


@dataclass(frozen=True, eq=False)
class Add(Layer):
    """The sum of sources of one shape."""

    kind = "add"
    arity = None

    def gives(self, *sources: Tensor) -> Tensor:
        if len({source.shape for source in sources}) > 1:
            self.refuse(f"cannot add the shapes {[source.shape for source in sources]}")
        sets = [source.values for source in sources]
        ends = sum(values.low for values in sets), sum(values.high for values in sets)
        step = math.gcd(*(values.step for values in sets))
        return Tensor(sources[0].shape, self._within_63_bits(ValueSet(*ends, step)))


@dataclass(frozen=True, eq=False)
class Concat(Layer):
    """The channels of each source in turn."""

    kind = "concat"
    arity = None

    def gives(self, *sources: Tensor) -> Tensor:
        if len({source.shape[:-1] for source in sources}) > 1:
            self.refuse(f"cannot join the shapes {[source.shape for source in sources]}")
        sets = [source.values for source in sources]
        ends = [end for values in sets for end in (values.low, values.high)]
        values = ValueSet.covering(ends, math.gcd(*(values.step for values in sets)))
        return Tensor((*sources[0].shape[:-1], sum(s.channels for s in sources)), values)
