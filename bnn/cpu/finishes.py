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
# When more vectors than this would need bisecting, a table is quicker, if it fits the caches.
_MOST_DOUBT = 0.25
_LONGEST_ROW = 2**14
_LARGEST_TABLE = 2**22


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
            most, *limits = self.vectors(table, tile, 1 + self.limits)
            passed = [(number > limit).to(self.bits) for limit in limits]
            # Without a bound that it cannot see, LLVM narrows each comparison on its own.
            return sum(passed[1:], passed[0]).at_most(most) if self.limits > 1 else passed[0]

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


@dataclass(frozen=True)
class LookUp(Finish):
    """A byte for each number between a channel's first limit and its last."""

    def for_tile(self, tile: Value, table: Value) -> Callable[[Value], Value]:
        def look_up(number: Value) -> Value:
            start, stop, shift = self.vectors(table, tile, 3)
            return table.gather((number.at_least(start).at_most(stop) + shift).to(32), 8)

        return look_up


def levels_finish(
    thresholds: np.ndarray, low: int, high: int, lanes: int, bits: int
) -> tuple[Finish, np.ndarray]:
    """Gives the level of each number from `low` to `high`. A search needs 32 bits or more."""
    limits = thresholds.clip(low, high + 1) - 1
    size = limits.shape[1]
    if size <= FEW_THRESHOLDS:
        # Counts such as 5 and 6 share the kernel for 7.
        size = size if size < 3 else 2 ** size.bit_length() - 1
        columns = np.insert(padded(limits, size, fill=high), 0, size, axis=1)
        return Compare(lanes, bits, size), tiled(columns, lanes, bits)
    inside = (limits >= low) & (limits < high)
    start = np.where(inside.any(axis=1), limits.min(axis=1, where=inside, initial=high), low)
    stop = limits.max(axis=1, where=inside, initial=low) + 1
    *lines, gap, most = _lines(limits, inside, low, start, stop)
    slots = len(limits) + -len(limits) % lanes
    # Where thresholds lie close together, a small unevenness leaves many levels in doubt.
    doubtful = lanes * gap.mean() > _MOST_DOUBT * 2**_FRACTION_BITS
    length = int((stop - start).max()) + 1
    if doubtful and length <= _LONGEST_ROW and length * slots <= _LARGEST_TABLE:
        shift = 3 * slots * bits // 8 + np.arange(len(limits)) * length - start
        head = tiled(np.stack([start, stop, shift], axis=-1), lanes, bits).ravel().view(np.uint8)
        levels = level_table(limits - start[:, None], length)
        return LookUp(lanes, bits), np.concatenate([head, levels.ravel()])
    # A lane that has finished may read one limit further, and must not pass it.
    rows = padded(limits, size + 1, fill=high)
    row = 8 * slots + np.arange(len(rows)) * (size + 1)
    head = tiled(np.stack([start, *lines, gap, most, row], axis=-1), lanes, bits).ravel()
    return Search(lanes, bits), np.concatenate([head, rows.astype(head.dtype).ravel()])


def level_table(limits: np.ndarray, length: int) -> np.ndarray:
    """By (row, number from 0 to below `length`), how many of the row's limits it exceeds."""
    rises = np.zeros((len(limits), length + 1), np.uint8)
    np.add.at(rises, (np.arange(len(limits))[:, None], (limits + 1).clip(0, length)), 1)
    return rises.cumsum(axis=1, dtype=np.uint8)[:, :length]


def _lines(
    limits: np.ndarray, inside: np.ndarray, low: int, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each channel, two parallel lines that enclose the levels. Only limits `inside` matter.

    The kernel's `rise` never falls as its number grows. So a bound that holds on both sides of
    each limit, in the kernel's own arithmetic, holds everywhere. Uneven limits only widen the gap.
    """
    size, one = limits.shape[1], 1 << _FRACTION_BITS
    least = (limits < low).sum(axis=1)
    most = least + inside.sum(axis=1)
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
    return *floats, below, np.maximum(above - below, 0), most
