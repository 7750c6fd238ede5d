"""The kernels that treat each value on its own: encoding, sums of terms, and thresholds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from bnn.cpu.compiling import Call, Kernel
from bnn.cpu.vectors import Value, Variable, loop, repeat_while, zeros
from bnn.cpu.window_kernels import runs_and_tiles

ENCODED_TOGETHER = 16
# Of an estimated level.
FRACTION_BITS = 16


@dataclass(frozen=True)
class Map(Kernel):
    """Works out `offset + Σ scale · source` in `bits`, and stores what `finisher` makes of it.

    A row of `cells` holds the target's place, then each source's. For each tile, `factors` holds
    the offset and then each scale. Without `scaled`, the number is the one source as it is stored.
    """

    lanes: int
    sources: tuple[int, ...]
    scaled: bool
    bits: int
    target_bits: int

    def finisher(self, tile: Value, table: Value, size: Value) -> Callable[[Value], Value]:
        """Reads what a tile's cells share, and gives the work for one cell."""
        raise NotImplementedError

    def targets(self, call: Call) -> Value:
        return call.arena

    def vectors(self, table: Value, tile: Value, count: int) -> list[Value]:
        """A tile's part of a table that has `count` vectors for each."""
        size = self.lanes * self.bits // 8
        return [
            (table + (tile * count + n) * size).load(self.bits, self.lanes) for n in range(count)
        ]

    def emit(
        self,
        call: Call,
        cells: Value,
        count: Value,
        tiles: Value,
        factors: Value,
        table: Value,
        size: Value,
    ) -> None:
        columns = 1 + len(self.sources)
        with runs_and_tiles(cells, count * call.samples, 8 * columns, tiles) as (first, end, tile):
            finish = self.finisher(tile, table, size)
            offset, *scales = self.vectors(factors, tile, columns)
            with loop(first, end, 8 * columns) as cell:
                total = offset
                for n, (bits, scale) in enumerate(zip(self.sources, scales, strict=True), 1):
                    place = call.arena + (cell + 8 * n).load() + tile * (self.lanes * bits // 8)
                    stored = (
                        place.load(self.lanes).split(1)
                        if bits == 1
                        else place.load(bits, self.lanes)
                    ).to(self.bits)
                    total = total + stored * scale if self.scaled else stored
                result = finish(total).to(self.target_bits)
                place = cell.load() + tile * (self.lanes * self.target_bits // 8)
                (self.targets(call) + place).store(
                    result.joined() if self.target_bits == 1 else result
                )


@dataclass(frozen=True)
class Clip(Map):
    """`table` holds the least number, the greatest, and the one that is stored as 0."""

    def finisher(self, tile: Value, table: Value, size: Value) -> Callable[[Value], Value]:
        least, most, low = ((table + 8 * n).load() for n in range(3))
        return lambda number: number.at_least(least).at_most(most) - low


@dataclass(frozen=True)
class Results(Map):
    """Writes to the caller's array."""

    def finisher(self, tile: Value, table: Value, size: Value) -> Callable[[Value], Value]:
        return lambda number: number

    def targets(self, call: Call) -> Value:
        return call.results


@dataclass(frozen=True)
class Compare(Map):
    """Counts the limits that a number exceeds. `table` has `size` vectors for each tile."""

    def finisher(self, tile: Value, table: Value, size: Value) -> Callable[[Value], Value]:
        if self.target_bits == 1:
            (limit,) = self.vectors(table, tile, 1)
            return lambda number: number > limit
        step = self.lanes * self.bits // 8

        def count(number: Value) -> Value:
            level = Variable(number.like(0))
            with loop(table + tile * size * step, table + (tile + 1) * size * step, step) as at:
                level.value += (number > at.load(self.bits, self.lanes)).to(self.bits)
            return level.value

        return count


@dataclass(frozen=True)
class Search(Map):
    """Bounds the level by two straight lines, and bisects only where they disagree.

    `table` has the 8 vectors of `thresholds.lines` for each tile. `size` bytes on are the limits.
    """

    def finisher(self, tile: Value, table: Value, size: Value) -> Callable[[Value], Value]:
        start, stop, *narrow = self.vectors(table, tile, 8)
        slope, below, above, least, most, row = (vector.to(32) for vector in narrow)

        def search(number: Value) -> Value:
            rise = (number.at_least(start).at_most(stop) - start).times_float(slope)
            low = Variable((rise + below).at_least(least) >> FRACTION_BITS)
            high = Variable((rise + above).at_most(most) >> FRACTION_BITS)
            with repeat_while(number.builder, lambda: (low.value < high.value).any()):
                middle = (low.value + high.value) >> 1
                passed = number > (table + size).gather(row + middle, self.bits)
                low.value = passed.choose(middle + 1, low.value)
                high.value = passed.choose(high.value, middle)
            return low.value

        return search


@dataclass(frozen=True)
class Encode(Kernel):
    """Raw bytes to 16-bit levels. A row of `cells` holds the source and target of `length` values.

    A byte is its own level (`copy`), or exceeds some of `size` rows of limits in `table`
    (`compare`). To `look up`, `table` says for each value where its byte is, and where the
    levels of all 256 bytes are, from `size` bytes into the table.
    """

    method: str

    def emit(
        self, call: Call, cells: Value, count: Value, length: Value, table: Value, size: Value
    ) -> None:
        with loop(cells, cells + count * call.samples * 16, 16) as cell:
            source, target = call.raw + cell.load(), call.arena + (cell + 8).load()
            if self.method == "look up":
                with loop(0, length) as at:
                    byte = (source + (table + at * 16).load()).load(8).to(64)
                    level = (table + size + (table + at * 16 + 8).load() + byte).load(8)
                    (target + at * 2).store(level.to(16))
                return
            with loop(0, length, ENCODED_TOGETHER) as first:
                # The last vector overlaps the one before, so that nothing past the row is touched.
                at = first.at_most(length - ENCODED_TOGETHER)
                levels = (source + at).load(8, ENCODED_TOGETHER).to(16)
                if self.method == "compare":
                    passed = Variable(zeros(at, 16, ENCODED_TOGETHER))
                    with loop(table + at * 2, table + size * length * 2, length * 2) as limits:
                        passed.value += (levels > limits.load(16, ENCODED_TOGETHER)).to(16)
                    levels = passed.value
                (target + at * 2).store(levels)
