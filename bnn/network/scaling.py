"""The layers that map each value on its own, other than by thresholds."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.network.layer import Layer
from bnn.network.values import Tensor, ValueSet


@dataclass(frozen=True, eq=False)
class Affine(Layer):
    """`scale[c] · x + offset[c]`, for channel `c`."""

    scale: np.ndarray
    offset: np.ndarray

    def __post_init__(self) -> None:
        self._freeze("scale", np.int64, 1)
        self._freeze("offset", np.int64, 1)
        if self.scale.shape != self.offset.shape:
            self.refuse("needs one scale and one offset for each channel")

    def _reach(self, source: Tensor) -> ValueSet:
        self._need_channels(source, len(self.scale))
        values, scales = source.values, self.scale.tolist()
        ends = [
            scale * end + offset
            for scale, offset in zip(scales, self.offset.tolist(), strict=True)
            for end in (values.low, values.high)
        ]
        return self._within_63_bits(ValueSet.covering(ends, values.step * math.gcd(*scales)))


@dataclass(frozen=True, eq=False)
class Rescale(Affine):
    """`scale[c] · x + offset[c]`, then held between `least` and `most` where they are given.

    It brings channels or branches to one unit before they are summed, and turns falling channels
    around. With `least` 0 it is a ReLU.
    """

    kind = "rescale"

    least: int | None = None
    most: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._need_whole(self.least, self.most)
        if self.least is not None and self.most is not None and self.least > self.most:
            self.refuse(f"cannot hold values between {self.least} and {self.most}")

    @property
    def clamps(self) -> bool:
        return self.least is not None or self.most is not None

    @property
    def only_negates(self) -> bool:
        """Whether each channel is passed on as it is, or with its sign changed."""
        return not self.clamps and not self.offset.any() and bool((np.abs(self.scale) == 1).all())

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        values = self._reach(source)
        if self.clamps:
            ends = [values.low, values.high]
            ends = [end if self.least is None else max(end, self.least) for end in ends]
            ends = [end if self.most is None else min(end, self.most) for end in ends]
            values = ValueSet.covering(ends, math.gcd(values.step, ends[0] - values.low))
        return Tensor(source.shape, values)


@dataclass(frozen=True, eq=False)
class Scores(Affine):
    """`score[c] = scale[c] · sum[c] + offset[c]`; `score · unit` is the trained model's logit.

    Scales are never negative: a falling class has its sums negated instead.
    """

    kind = "scores"

    unit: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale.min() < 0:
            self.refuse("needs one offset, and one scale of 0 or more, for each class")
        if not 0 < self.unit < math.inf:
            self.refuse(f"cannot have the unit {self.unit}")

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        values = self._reach(source)
        return Tensor(source.shape, ValueSet(values.low, values.high))


@dataclass(frozen=True, eq=False)
class Ranks(Layer):
    """Scores by table, for models whose order no `scale · sum + offset` keeps.

    `ranks[c, k]` is the score of class `c` at the `k`-th member of `sums`, and `logits[score]`
    is the trained model's logit.
    """

    kind = "ranks"

    sums: ValueSet
    ranks: np.ndarray
    logits: np.ndarray

    def __post_init__(self) -> None:
        self._freeze("ranks", np.int32, 2)
        self._freeze("logits", np.float32, 1)
        if self.ranks.shape[1] != self.sums.levels:
            self.refuse(f"needs {self.sums.levels} ranks for each class")
        if not ValueSet(0, len(self.logits) - 1).holds(self.ranks):
            self.refuse("has ranks without a logit")

    def gives(self, *sources: Tensor) -> Tensor:
        (source,) = sources
        self._need_channels(source, len(self.ranks))
        if not self.sums.covers(source.values):
            self.refuse(f"ranks the sums {self.sums}, but its source gives {source.values}")
        return Tensor(source.shape, ValueSet(0, len(self.logits) - 1))
