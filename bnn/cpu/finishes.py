"""What a kernel makes of its numbers before it stores them, and the tables for that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bnn.cpu.buffers import padded, tiled
from bnn.cpu.vectors import Value, Variable, repeat_while

# Up to this many thresholds, comparing with each is quicker than estimating the level.
FEW_THRESHOLDS = 15
# Of an estimated level. Up to 2^11 levels, a float32 then holds it exactly.
_FRACTION_BITS = 13


@dataclass(frozen=True)
class Finish:
    """Works on `lanes` numbers of `bits` each. This one leaves them as they are."""

    lanes: int
    bits: int

    def for_tile(self, tile: Value, table: Value) -> Callable[[Value], Value]:
        """Reads what a tile's cells share, and gives the work for one cell."""
        return lambda number: number

    def vectors(self, table: Value, tile: Value, count: int) -> list[Value]:
        """A tile's part of a table that has `count` vectors for each."""
        size = self.lanes * self.bits // 8
        places = (table + (tile * count + n) * size for n in range(count))
        return [place.load(self.bits, self.lanes) for place in places]


@dataclass(frozen=True)
class Clip(Finish):
    """The table holds the least number, the greatest, and the one that is stored as 0."""

    def for_tile(self, tile: Value, table: Value) -> Callable[[Value], Value]:
        least, most, low = ((table + 8 * n).load() for n in range(3))
        return lambda number: number.at_least(least).at_most(most) - low


@dataclass(frozen=True)
class Compare(Finish):
    """Counts the limits that a number exceeds."""

    limits: int

    def for_tile(self, tile: Value, table: Value) -> Callable[[Value], Value]:
        def count(number: Value) -> Value:
            passed = [(number > n).to(self.bits) for n in self.vectors(table, tile, self.limits)]
            return sum(passed[1:], passed[0])

        return count


@dataclass(frozen=True)
class Search(Finish):
    """Bounds the level by two straight lines, and bisects only where they disagree."""

    def for_tile(self, tile: Value, table: Value) -> Callable[[Value], Value]:
        def search(number: Value) -> Value:
            start, *narrow = self.vectors(table, tile, 8)
            slope, floor, ceiling, below, gap, most, row = (vector.to(32) for vector in narrow)
            lower = (number - start).times_float(slope, floor, ceiling) + below
            low, high = Variable(lower >> _FRACTION_BITS), Variable(lower + gap >> _FRACTION_BITS)
            with repeat_while(number.builder, lambda: (low.value < high.value).any()):
                top = high.value.at_most(most)
                middle = (low.value + top) >> 1
                passed = number > table.gather(row + middle, self.bits)
                low.value = passed.choose(middle + 1, low.value)
                high.value = passed.choose(top, middle)
            return low.value

        return search


def levels_finish(
    thresholds: np.ndarray, low: int, high: int, lanes: int, bits: int
) -> tuple[Finish, np.ndarray]:
    """Gives the level of each number from `low` to `high`. A search needs 32 bits or more."""
    limits = thresholds.clip(low, high + 1) - 1
    size = limits.shape[1]
    if size <= FEW_THRESHOLDS:
        # Counts such as 5 and 6 share the kernel for 7.
        size = size if size < 3 else 2 ** size.bit_length() - 1
        return Compare(lanes, bits, size), tiled(padded(limits, size, fill=high), lanes, bits)
    # A lane that has finished may read one limit further, and must not pass it.
    rows = padded(limits, size + 1, fill=high)
    first_row = 8 * (len(limits) + -len(limits) % lanes)
    columns = [*_lines(limits, low, high), first_row + np.arange(len(rows)) * (size + 1)]
    lines = tiled(np.stack(columns, axis=-1), lanes, bits)
    return Search(lanes, bits), np.concatenate([lines.ravel(), rows.astype(lines.dtype).ravel()])


def _lines(limits: np.ndarray, low: int, high: int) -> tuple[np.ndarray, ...]:
    """For each channel, two parallel lines that enclose the levels of numbers from `low` to `high`.

    The kernel's `rise` never falls as its number grows. So a bound that holds on both sides of
    each limit, in the kernel's own arithmetic, holds everywhere. Uneven limits only widen the gap.
    """
    size, one = limits.shape[1], 1 << _FRACTION_BITS
    least, most = (limits < low).sum(axis=1), (limits < high).sum(axis=1)
    inside = (limits >= low) & (limits < high)
    start = np.where(least < most, limits.min(axis=1, where=inside, initial=high), low)
    stop = limits.max(axis=1, where=inside, initial=low) + 1
    spans = np.where(inside, limits - start[:, None], 0)

    centred = inside * (np.arange(size) - (least + most - 1)[:, None] / 2)
    fitted = (centred**2).sum(axis=1) / np.maximum((centred * spans).sum(axis=1), 1)
    slope = (np.minimum(fitted, 2**9 / (stop - start)) * one).astype(np.float32)

    def rise(numbers: np.ndarray) -> np.ndarray:
        return (numbers.astype(np.float32) * slope[:, None]).astype(np.int64)

    passed = np.arange(1, size + 1) * one
    below = (passed - 1 - rise(spans)).min(axis=1, where=inside, initial=2**30)
    above = (passed - rise(spans + 1)).max(axis=1, where=inside, initial=0)
    below = np.where(least < most, below, 0)
    floor, ceiling = ((level * one - below).astype(np.float32) for level in (least, most))
    floats = (numbers.view(np.int32) for numbers in (slope, floor, ceiling))
    return start, *floats, below, np.maximum(above - below, 0), most
