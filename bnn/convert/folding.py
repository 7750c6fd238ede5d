"""Folding a source's real-valued functions into integers.

Nothing is solved for. The source's own float32 function is evaluated at the sums that the layer
can reach, which settles falling and constant neurons, rounding, and the sign of zero together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bnn.convert.grid import common_unit
from bnn.network import ValueSet

Response = Callable[[np.ndarray], np.ndarray]
"""Maps values, with a column for each channel, to results. No column falls."""

SCORE_BITS = 32
MAX_TABLE = 2**22
"""The most pairs of channel and sum at which a function is evaluated one by one."""

LARGEST_RAW = 2.0**60
_SCREENED_PAIRS = 2048


class Line(NamedTuple):
    """`scale · sum + offset` is about the logit divided by `unit`."""

    scale: np.ndarray
    offset: np.ndarray
    unit: float


def sum_thresholds(level: Response, sums: ValueSet, channels: int, levels: int) -> np.ndarray:
    """By (channel, level from 1), the least sum that reaches it; one step past the last if none."""
    first = _first_reaching(
        lambda place: level(sums.low + sums.step * place), 0, sums.levels, channels, levels
    )
    return sums.low + sums.step * first


def raw_thresholds(level: Response, channels: int, levels: int) -> np.ndarray:
    """By (channel, level from 1), the greatest real number that does not reach it."""
    end = int(np.float64(LARGEST_RAW).view(np.int64))

    def nth_float(place: np.ndarray) -> np.ndarray:
        return np.copysign(np.abs(place).view(np.float64), place)

    first = _first_reaching(lambda place: level(nth_float(place)), -end, end, channels, levels)
    return nth_float(first - 1)


def ordered_line(logits: np.ndarray, sums: ValueSet) -> Line | None:
    """The coarsest line that orders all pairs of class and sum as `logits` does, ties included."""
    order = np.argsort(logits.ravel())
    rises = np.diff(logits.ravel()[order]) > 0
    places, classes = np.divmod(order, logits.shape[1])
    members = sums.members()[places]

    def keeps_order(line: Line, pairs: np.ndarray) -> bool:
        lower, upper = (
            members[at] * line.scale[classes[at]] + line.offset[classes[at]]
            for at in (pairs, pairs + 1)
        )
        return np.array_equal(np.sign(upper - lower), rises[pairs])

    pairs = np.arange(len(rises))
    some = pairs[:: len(pairs) // _SCREENED_PAIRS + 1]
    lines = _integer_lines(logits, sums)
    return next((n for n in lines if keeps_order(n, some) and keeps_order(n, pairs)), None)


def nearest_line(slopes: np.ndarray, offsets: np.ndarray, sums: ValueSet) -> Line:
    """A line that is as near to the exact one as the source's float32 is."""
    if slopes.any() and not np.ptp(slopes) and not np.ptp(offsets):
        return Line(np.ones_like(slopes), np.rint(offsets / slopes), float(slopes[0]))
    terms = np.concatenate([slopes, offsets])[:, None]
    multipliers, unit = common_unit(terms, np.repeat([sums.magnitude, 1], len(slopes)), lean=True)
    scale, offset = np.split(multipliers[:, 0], 2)
    return Line(scale, offset, float(unit[0]))


def _first_reaching(level: Response, low: int, end: int, channels: int, levels: int) -> np.ndarray:
    """Bisects for every level at once. The answers lie from `low` to `end`, which means never."""
    wanted = np.arange(1, levels)[:, None]
    lows, highs = (np.full((levels - 1, channels), place, np.int64) for place in (low, end))
    while (unsettled := lows < highs).any():
        middle = np.minimum((lows & highs) + ((lows ^ highs) >> 1), end - 1)
        reached = level(middle) >= wanted
        highs = np.where(unsettled & reached, middle, highs)
        lows = np.where(unsettled & ~reached, middle + 1, lows)
    return lows.T


def _integer_lines(logits: np.ndarray, sums: ValueSet) -> Iterator[Line]:
    """Ever finer lines near the logits, while scores fit SCORE_BITS."""
    if sums.levels < 2:
        return
    slopes, intercepts = np.polyfit(sums.members(), logits.astype(np.float64), 1)
    slopes = np.where(logits[0] == logits[-1], 0, slopes.clip(0))
    steepest = float(slopes.max() or np.abs(intercepts).max() or 1)
    largest_scale = 1
    while True:
        unit = steepest / largest_scale
        scale, offset = np.round(slopes / unit), np.round(intercepts / unit)
        reach = (scale * sums.magnitude + np.abs(offset)).max()
        if max(largest_scale, reach) >= 2 ** (SCORE_BITS - 1):
            return
        yield Line(scale.astype(np.int64), offset.astype(np.int64), unit)
        # Every scale is tried up to 64. Beyond that, a few for each bit of width are enough.
        largest_scale += 1 if largest_scale < 64 else largest_scale // 8
