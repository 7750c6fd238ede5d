"""Folding what stands between dense layers into its neighbours, with no change to any score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from bnn.network import reference
from bnn.network.layer import Layer
from bnn.network.levels import MAX_ACTIVATION_BITS, Input, Threshold
from bnn.network.scaling import Ranks, Rescale, Scores
from bnn.network.values import Tensor, ValueSet
from bnn.network.weighted import Dense

Activation = Input | Threshold

_INT64 = np.iinfo(np.int64)
_MAX_TABLE_VALUES = 2**24


@dataclass(frozen=True)
class Owed:
    """`scale · x + offset`, which the next layer is yet to apply, on behalf of `layer`.

    The arrays hold Python integers, and repeat along the flat tensor as channels do.
    """

    layer: Layer
    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, layer: Layer, scale: np.ndarray, offset: np.ndarray) -> Owed:
        return cls(layer, scale.astype(object), offset.astype(object))

    def then(self, later: Owed) -> Owed:
        size = np.lcm(len(self.scale), len(later.scale))
        first, second = self.over(size), later.over(size)
        scale = second.scale * first.scale
        return Owed(later.layer, scale, second.scale * first.offset + second.offset)

    def over(self, size: int) -> Owed:
        return Owed(self.layer, np.resize(self.scale, size), np.resize(self.offset, size))

    def refuse(self, cause: str) -> NoReturn:
        self.layer.refuse(f"cannot be folded into a chain of dense layers, as {cause}")


def nothing_owed(layer: Layer) -> Owed:
    return Owed.of(layer, np.ones(1, int), np.zeros(1, int))


def owed_by(layer: Rescale | Scores) -> Owed:
    return Owed.of(layer, layer.scale, layer.offset)


def is_nothing(owed: Owed) -> bool:
    return bool((owed.scale == 1).all()) and not owed.offset.any()


def into_weights(owed: Owed, dense: Dense) -> tuple[Dense, Owed]:
    """The dense layer for inputs that still owe something, and what its sums then owe."""
    if is_nothing(owed):
        return dense, owed
    owed = owed.over(dense.fan_in)
    common = np.gcd.reduce(owed.scale, initial=0) or 1
    largest = max(*np.abs(owed.offset), *np.abs(owed.scale // common))
    if largest * dense.fan_in * max(1, dense.values.magnitude) > _INT64.max:
        owed.refuse("its sums would pass 63 bits")
    bias = dense.weights @ owed.offset.astype(np.int64)
    scaled = _reweighted(dense, (owed.scale // common).astype(np.int64), owed)
    return scaled, Owed.of(owed.layer, np.full(dense.neurons, common, object), bias)


def rising(owed: Owed, dense: Dense) -> tuple[Dense, Owed]:
    """Negate the weights of the neurons that owe a negative scale."""
    owed = owed.over(dense.neurons)
    signs = np.where(owed.scale < 0, -1, 1)
    return _reweighted(dense, signs[:, None], owed), replace(owed, scale=np.abs(owed.scale))


def into_threshold(owed: Owed, clamp: Rescale | None, layer: Threshold) -> Threshold:
    """For sums that owe a rising scale, and are then held within the `clamp`'s bounds."""
    if is_nothing(owed) and clamp is None and len(layer.thresholds) == len(owed.scale):
        return layer
    wanted = _rows(layer.thresholds, len(owed.scale)).astype(object)
    scale, short = owed.scale[:, None], wanted - owed.offset[:, None]
    least = (-(-short // np.maximum(scale, 1))).clip(_INT64.min, _INT64.max).astype(np.int64)
    always, never = (scale == 0) & (short <= 0), (scale == 0) & (short > 0)
    if clamp is not None and clamp.least is not None:
        always |= wanted <= clamp.least
    if clamp is not None and clamp.most is not None:
        always &= wanted <= clamp.most
        never |= wanted > clamp.most
    thresholds = np.select([always, never], [_INT64.min, _INT64.max], least)
    return Threshold(layer.name, layer.sources, thresholds, layer.values)


def into_scores(owed: Owed, sums: Tensor, layer: Scores | Ranks) -> Scores | Ranks:
    """For sums that owe a rising scale."""
    classes, values = sums.channels, sums.values
    if isinstance(layer, Scores):
        if is_nothing(owed) and len(layer.scale) == classes:
            return layer
        both = owed.then(owed_by(layer))
        if max(*both.scale, *np.abs(both.offset)) > _INT64.max:
            owed.refuse("its scores would pass 63 bits")
        return replace(
            layer, scale=both.scale.astype(np.int64), offset=both.offset.astype(np.int64)
        )
    if is_nothing(owed) and len(layer.ranks) == classes and layer.sums.covers(values):
        return layer
    if classes * values.levels > _MAX_TABLE_VALUES:
        owed.refuse("its table of scores would be too large")
    # Sums outside the old table, or between its columns, cannot occur.
    moved = owed.scale[:, None] * values.members() + owed.offset[:, None]
    columns = (moved.clip(layer.sums.low, layer.sums.high) - layer.sums.low) // layer.sums.step
    ranks = np.take_along_axis(_rows(layer.ranks, classes), columns.astype(np.int64), axis=1)
    return replace(layer, sums=values, ranks=ranks)


def requantised(
    source: Activation, owed: Owed, layer: Threshold | Rescale, values: ValueSet
) -> tuple[Activation, Owed]:
    """One activation that gives what `layer` makes of `source`: one of `values`.

    A channel that falls is turned around, and owes the way back.
    """
    owed = replace(owed, layer=layer)
    if values.bits > MAX_ACTIVATION_BITS:
        owed.refuse(f"its values have more than {MAX_ACTIVATION_BITS} bits")
    if isinstance(source, Input) and source.thermometer:
        owed.refuse("it changes the levels of a thermometer code")
    channels = len(layer.scale if isinstance(layer, Rescale) else layer.thresholds)
    size = int(np.lcm.reduce([channels, len(owed.scale), len(source.thresholds)]))
    if size * max(source.values.levels, values.levels) > _MAX_TABLE_VALUES:
        owed.refuse("it has too many thresholds")
    owed = owed.over(size)
    given = owed.scale * source.values.members()[:, None] + owed.offset
    results = reference.apply(layer, given.astype(np.int64).reshape(-1, channels))
    levels = ((results - values.low) // values.step).reshape(-1, size).T
    values = values if values.levels > 1 else ValueSet(values.low, values.low + 1)
    falls = levels[:, -1] < levels[:, 0]
    levels = np.where(falls[:, None], values.levels - 1 - levels, levels)
    # The first of the source's levels that reaches each new one, if any does.
    firsts = np.stack([row.searchsorted(np.arange(1, values.levels)) for row in levels])
    ends = (-np.inf, np.inf) if isinstance(source, Input) else (_INT64.min, _INT64.max)
    limits = np.pad(_rows(source.thresholds, size), ((0, 0), (1, 1)), constant_values=ends)
    thresholds = np.take_along_axis(limits, firsts, axis=1)
    back = Owed.of(layer, np.where(falls, -1, 1), falls.astype(object) * (values.low + values.high))
    if isinstance(source, Threshold):
        return Threshold(source.name, source.sources, thresholds, values), back
    lengths = (len(source.thresholds), source.channels_last_shape[-1] or 1)
    fitting = [n for n in lengths if np.array_equal(_rows(thresholds[:n], size), thresholds)]
    if not fitting:
        owed.refuse("it treats the values of one input channel differently")
    spans = source.spans * (fitting[0] // len(source.thresholds))
    return replace(
        source, thresholds=_rows(thresholds, fitting[0]), values=values, spans=spans
    ), back


def _rows(table: np.ndarray, count: int) -> np.ndarray:
    return np.resize(table, (count, table.shape[1]))


def _reweighted(dense: Dense, factors: np.ndarray, owed: Owed) -> Dense:
    """The set of values grows only as far as the new weights need."""
    if (factors == 1).all():
        return dense
    weights, values = dense.weights * factors, dense.values
    values = ValueSet.covering([values.low, values.high, *np.unique(weights).tolist()], values.step)
    if values.signed_bits > 16:
        owed.refuse("the weights would pass 16 bits")
    return replace(dense, weights=weights, values=values, terms=0)
