"""The kernels that reduce a window to one cell: convolutions, dense layers and pooling.

A row of the `cells` table holds where a window starts, where its result goes, and where its terms
are. `taps` lists what to read, from the window's start. So no kernel knows of rows, strides or
dilation. A tile is `lanes` channels of the result.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from bnn.cpu.compiling import Call, Kernel
from bnn.cpu.finishes import Finish
from bnn.cpu.vectors import Value, Variable, loop, zeros

# Cells that meet every tile while they are in the cache.
_RUN = 96
_CELL_BYTES = 24


@contextmanager
def runs_and_tiles(
    cells: Value, count: Value, cell_bytes: int, tiles: Value
) -> Iterator[tuple[Value, Value, Value]]:
    """Loops over the start and end of a run in a table of cells, and over the tiles."""
    end = cells + count * cell_bytes
    with loop(cells, end, _RUN * cell_bytes) as first, loop(0, tiles) as tile:
        yield first, (first + _RUN * cell_bytes).at_most(end), tile


class Reading(NamedTuple):
    """A tile's way through a window."""

    taps: Value
    end: Value
    weights: Value
    stretch: Value

    @contextmanager
    def stretches(self, count: int) -> Iterator[tuple[Value, Value]]:
        """Loops over the start and end of each. A `count` of 2 stands for any more than 1."""
        if count < 2:
            yield self.taps, self.end
            return
        with loop(self.taps, self.end, self.stretch) as first:
            yield first, (first + self.stretch).at_most(self.end)


@dataclass(frozen=True)
class Sums(Kernel):
    """Counts, then stores what `finish` makes of `scale · count + term`.

    If it `fires`, it stores whether `count > term` instead. `shifts` holds, for each tile, where
    its channels start in a cell of the source. Narrow counters are emptied after each `stretch`
    bytes of the taps.
    """

    finish: Finish
    fires: bool
    target_bits: int

    @property
    def lanes(self) -> int:
        return self.finish.lanes

    @property
    def together(self) -> int:
        """Cells that share each read of the weights."""
        return 4

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        raise NotImplementedError

    def emit(
        self,
        call: Call,
        cells: Value,
        count: Value,
        tiles: Value,
        shifts: Value,
        taps: Value,
        tap_bytes: Value,
        stretch: Value,
        weights: Value,
        tile_bytes: Value,
        terms: Value,
        scale: Value,
        table: Value,
    ) -> None:
        bits, lanes = self.finish.bits, self.lanes
        with runs_and_tiles(cells, count * call.samples, _CELL_BYTES, tiles) as (first, end, tile):
            source = call.arena + (shifts + tile * 8).load()
            target = call.arena + tile * (lanes * self.target_bits // 8)
            row = weights + tile * tile_bytes
            way = Reading(taps, taps + tap_bytes, row, stretch)
            finish, rest = self.finish.for_tile(tile, table), Variable(first)
            for together in sorted({self.together, 1}, reverse=True):
                size = together * _CELL_BYTES
                with loop(rest.value, end - (size - 1), size, may_be_empty=True) as at:
                    group = [at + n for n in range(0, size, _CELL_BYTES)]
                    results = self.counts([source + cell.load() for cell in group], way)
                    for cell, counts in zip(group, results, strict=True):
                        term = (terms + (cell + 16).load() + tile * (lanes * bits // 8)).load(
                            bits, lanes
                        )
                        counts = counts.to(bits, signed=True)
                        result = counts > term if self.fires else finish(counts * scale + term)
                        (target + (cell + 8).load()).store(result.to(self.target_bits))
                    rest.value = at + size

    def counters(self, windows: list[Value], bits: int, each: int = 1) -> list[Variable]:
        """For each window, `each` zeros for a lane."""
        return [Variable(zeros(window, bits, each * self.lanes)) for window in windows]


@dataclass(frozen=True)
class Maxima(Kernel):
    """The greatest of each window. One-bit results are then turned where `flips` is set."""

    lanes: int
    bits: int

    def emit(
        self,
        call: Call,
        cells: Value,
        count: Value,
        tiles: Value,
        taps: Value,
        tap_bytes: Value,
        flips: Value,
    ) -> None:
        kind = (self.lanes, None) if self.bits == 1 else (self.bits, self.lanes)
        with runs_and_tiles(cells, count * call.samples, 16, tiles) as (first, end, tile):
            shift = tile * (self.lanes * self.bits // 8)
            with loop(first, end, 16) as cell:
                window = call.arena + shift + cell.load()
                best = Variable(window.load(*kind))
                with loop(taps + 8, taps + tap_bytes, 8, may_be_empty=True) as tap:
                    seen = (window + tap.load()).load(*kind)
                    greater = seen.above_unsigned(best.value).choose(seen, best.value)
                    best.value = best.value | seen if self.bits == 1 else greater
                if self.bits == 1:
                    best.value ^= (flips + shift).load(*kind)
                (call.arena + shift + (cell + 8).load()).store(best.value)
