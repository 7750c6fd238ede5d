"""The layers that count thresholds: the input's encoding, and activations."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from bnn.network.layer import Layer, TooWideError
from bnn.network.values import BINARY, Tensor, ValueSet
from bnn.words import plural

MAX_ACTIVATION_BITS = 8
_MAX_SHIFT = 52
_FAR = 2**61


@dataclass(frozen=True, eq=False)
class Input(Layer):
    """Encodes raw data: a value's level is the number of its thresholds that it exceeds.

    `thresholds` has one row, or one for each channel. Raw values outside `raw_range` are refused,
    and with `whole` so are fractions. A `thermometer` gives ±1 for each threshold instead of a
    level: channel `c · T + t` is +1 where raw channel `c` exceeds the `t`-th of its `T`.

    `shape` is that of a raw sample. With `channels_first`, the result has its first axis last.
    `spans` holds, for each row of thresholds in turn, the least and the greatest raw value that
    its levels stand for. Values beyond them are clipped, and commands report that.

    With `clips`, a raw sample is any number of frames, and `shape` is that of a frame.
    """

    kind = "input"
    arity = 0

    shape: tuple[int | None, ...]
    thresholds: np.ndarray
    raw_range: tuple[float, float] | None = None
    values: ValueSet = BINARY
    _: KW_ONLY
    thermometer: bool = False
    whole: bool = False
    channels_first: bool = False
    spans: tuple[float, ...] = ()
    clips: bool = False

    def __post_init__(self) -> None:
        self._freeze("thresholds", np.float64, 2)
        if np.shape(np.array(self.spans, float)) not in ((0,), (2 * len(self.thresholds),)):
            self.refuse("needs a least and a greatest value in spans for each row of thresholds")
        if self.thermometer and self.values != BINARY:
            self.refuse("is a thermometer code, so its values must be binary")
        _check_levels(
            self, self.thresholds.shape[1] if self.thermometer else self.values.levels - 1
        )

    @property
    def channels_last_shape(self) -> tuple[int | None, ...]:
        return (*self.shape[1:], self.shape[0]) if self.channels_first else self.shape

    def gives(self, *sources: Tensor) -> Tensor:
        if not self.shape or any(
            n is not None and (type(n) is not int or n < 1) for n in self.shape
        ):
            self.refuse(f"cannot have the shape {self.shape}")
        if self.clips and (None in self.shape or self.thermometer):
            self.refuse("takes clips, so it needs a fixed size and no thermometer code")
        *outer, channels = self.channels_last_shape
        if channels is None:
            self.refuse("needs a fixed number of channels")
        if len(self.thresholds) not in (1, channels):
            self.refuse(f"has thresholds for {len(self.thresholds)} channels, not {channels}")
        if self.raw_range is not None:
            low, high = self.raw_range
            if not -math.inf < low <= high < math.inf:
                self.refuse(f"cannot have the raw range {low} to {high}")
        codes = self.thresholds.shape[1] if self.thermometer else 1
        return Tensor((*outer, channels * codes), self.values)


@dataclass(frozen=True, eq=False)
class Threshold(Layer):
    """A sum's level is the number of its channel's thresholds that it reaches.

    With one threshold, the result is +1 when `sum >= threshold`, so a tie gives +1.
    """

    kind = "threshold"

    thresholds: np.ndarray
    values: ValueSet = BINARY

    def __post_init__(self) -> None:
        self._freeze("thresholds", np.int64, 2)
        _check_levels(self, self.values.levels - 1)

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        self._need_channels(source, len(self.thresholds))
        return Tensor(source.shape, self._within_63_bits(self.values))


@dataclass(frozen=True, eq=False, kw_only=True)
class Requantise(Threshold):
    """A sum's level is `(scale[c] · sum + offset[c]) >> shift`, held within the levels.

    Scales are never negative. The `thresholds` that give the same levels follow from the rest.
    """

    kind = "requantise"

    thresholds: np.ndarray = field(init=False)
    scale: np.ndarray
    offset: np.ndarray
    shift: int

    def __post_init__(self) -> None:
        self._freeze("scale", np.int64, 1)
        self._freeze("offset", np.int64, 1)
        if self.scale.shape != self.offset.shape or self.scale.min() < 0:
            self.refuse("needs one offset, and one scale of 0 or more, for each channel")
        if type(self.shift) is not int or not 0 <= self.shift <= _MAX_SHIFT:
            self.refuse(f"cannot shift by {self.shift}; the most is {_MAX_SHIFT}")
        if max(int(self.offset.max()), -int(self.offset.min())) >= _FAR:
            self.refuse("has an offset past 61 bits")
        _check_count(self, self.values.levels - 1)
        short = (np.arange(1, self.values.levels) << self.shift) - self.offset[:, None]
        scale = self.scale[:, None]
        never_or_always = np.where(short > 0, _FAR, -_FAR)
        least = np.where(scale > 0, -(-short // scale.clip(1)), never_or_always)
        object.__setattr__(self, "thresholds", least)
        super().__post_init__()

    def gives(self, *sources: Tensor) -> Tensor:
        if sources[0].values.magnitude * max(1, int(self.scale.max())) >= _FAR:
            raise TooWideError(f"Layer {self.name!r} can reach a product past 61 bits.")
        return super().gives(*sources)


def _check_count(layer: Layer, count: int) -> None:
    if count >= 2**MAX_ACTIVATION_BITS:
        layer.refuse(f"has {count + 1} levels; activations have 1 to {MAX_ACTIVATION_BITS} bits")


def _check_levels(layer: Input | Threshold, count: int) -> None:
    _check_count(layer, count)
    if layer.thresholds.shape[1] != count:
        layer.refuse(f"needs {plural(count, 'threshold')} a channel")
    if (layer.thresholds[:, 1:] < layer.thresholds[:, :-1]).any():
        layer.refuse("needs its thresholds in rising order")
