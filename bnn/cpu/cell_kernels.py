"""The kernels that treat each value on its own: encoding, sums of terms, and thresholds."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.cpu.compiling import Call, Kernel
from bnn.cpu.finishes import Finish
from bnn.cpu.vectors import Value, Variable, loop, zeros
from bnn.cpu.window_kernels import runs_and_tiles

ENCODED_TOGETHER = 16


@dataclass(frozen=True)
class Map(Kernel):
    """Works out `offset + Σ scale · source`, and stores what `finish` makes of it.

    A row of `cells` holds the target's place, then each source's. For each tile, `factors` holds
    the offset and then each scale. The target is in the arena, or `leaves` for the caller's array.
    """

    finish: Finish
    source_bits: tuple[int, ...]
    target_bits: int
    leaves: bool = False

    def emit(
        self, call: Call, cells: Value, count: Value, tiles: Value, factors: Value, table: Value
    ) -> None:
        columns, lanes = 1 + len(self.source_bits), self.finish.lanes
        targets = call.results if self.leaves else call.arena
        with runs_and_tiles(cells, count * call.samples, 8 * columns, tiles) as (first, end, tile):
            finish = self.finish.for_tile(tile, table)
            offset, *scales = self.finish.vectors(factors, tile, columns)
            with loop(first, end, 8 * columns) as cell:
                total = offset
                for n, (bits, scale) in enumerate(zip(self.source_bits, scales, strict=True), 1):
                    place = call.arena + (cell + 8 * n).load() + tile * (lanes * bits // 8)
                    total += place.load(bits, lanes).to(total.bits) * scale
                place = targets + cell.load() + tile * (lanes * self.target_bits // 8)
                place.store(finish(total).to(self.target_bits))


@dataclass(frozen=True)
class Encode(Kernel):
    """Raw bytes to levels. A row of `cells` holds the source and the target of `length` values.

    A byte is its own level (`copy`), or exceeds some of `size` rows of limits in `table`
    (`compare`). To `look up`, `table` says for each value where its byte is, and where the
    levels of all 256 bytes are, from `size` bytes into the table.
    """

    method: str
    bits: int

    def emit(
        self, call: Call, cells: Value, count: Value, length: Value, table: Value, size: Value
    ) -> None:
        with loop(cells, cells + count * call.samples * 16, 16) as cell:
            source, target = call.raw + cell.load(), call.arena + (cell + 8).load()
            if self.method == "look up":
                with loop(0, length) as at:
                    byte = (source + (table + at * 16).load()).load(8).to(64)
                    level = (table + size + (table + at * 16 + 8).load() + byte).load(8)
                    (target + at * (self.bits // 8)).store(level.to(self.bits))
                return
            with loop(0, length, ENCODED_TOGETHER) as first:
                # The last vector overlaps the one before, so that nothing past the row is touched.
                at = first.at_most(length - ENCODED_TOGETHER)
                levels = (source + at).load(8, ENCODED_TOGETHER).to(16)
                if self.bits == 1:
                    levels = levels > (table + at * 2).load(16, ENCODED_TOGETHER)
                elif self.method == "compare":
                    passed = Variable(zeros(at, 16, ENCODED_TOGETHER))
                    with loop(table + at * 2, table + size * length * 2, length * 2) as limits:
                        passed.value += (levels > limits.load(16, ENCODED_TOGETHER)).to(16)
                    levels = passed.value
                (target + (at * self.bits >> 3)).store(levels.to(self.bits))
