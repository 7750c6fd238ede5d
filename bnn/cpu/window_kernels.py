"""The kernels that reduce a window to one cell: convolutions, dense layers and pooling.

A row of the `cells` table holds where a window starts, where its result goes, and where its terms
are. `taps` lists what to read, from the window's start. So no kernel knows of rows, strides or
dilation. A tile is `lanes` channels of the result.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from bnn.cpu.compiling import Call, Kernel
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


@dataclass(frozen=True)
class Sums(Kernel):
    """Counts, then stores `scale · count + term`, or if it `fires`, the bits `count > term`.

    `shifts` holds, for each tile, where its channels start in a cell of the source.
    """

    lanes: int
    fires: bool

    # Cells that share each read of the weights.
    together: ClassVar[int] = 4

    def counts(self, windows: list[Value], taps: Value, end: Value, weights: Value) -> list[Value]:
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
        weights: Value,
        tile_bytes: Value,
        terms: Value,
        scale: Value,
    ) -> None:
        with runs_and_tiles(cells, count * call.samples, _CELL_BYTES, tiles) as (first, end, tile):
            source, row = call.arena + (shifts + tile * 8).load(), weights + tile * tile_bytes
            target = call.arena + tile * (self.lanes // 8 if self.fires else self.lanes * 4)
            rest = Variable(first)
            for together in sorted({self.together, 1}, reverse=True):
                size = together * _CELL_BYTES
                with loop(rest.value, end - (size - 1), size) as at:
                    group = [at + n for n in range(0, size, _CELL_BYTES)]
                    windows = [source + cell.load() for cell in group]
                    results = self.counts(windows, taps, taps + tap_bytes, row)
                    for cell, counts in zip(group, results, strict=True):
                        bits = counts.bits if self.fires else 32
                        place = terms + (cell + 16).load() + tile * (self.lanes * bits // 8)
                        term = place.load(bits, self.lanes)
                        (target + (cell + 8).load()).store(
                            (counts > term).joined()
                            if self.fires
                            else counts.to(32, signed=True) * scale + term
                        )
                    rest.value = at + size


@dataclass(frozen=True)
class Products(Sums):
    """A tap is two 16-bit inputs, which meet two weights of each neuron."""

    def counts(self, windows: list[Value], taps: Value, end: Value, weights: Value) -> list[Value]:
        sums = [Variable(zeros(taps, 32, self.lanes)) for _ in windows]
        row = Variable(weights)
        with loop(taps, end, 8) as tap:
            offset, pairs = tap.load(), row.value.load(16, 2 * self.lanes)
            for window, total in zip(windows, sums, strict=True):
                inputs = (window + offset).load(32).repeated(self.lanes).split(16)
                total.value += inputs.paired_products(pairs)
            row.value += 4 * self.lanes
        return [total.value for total in sums]


@dataclass(frozen=True)
class Depthwise(Sums):
    """Each lane has its own input. The sums have `sum_bits`, as the weights do."""

    source_bits: int
    sum_bits: int

    def counts(self, windows: list[Value], taps: Value, end: Value, weights: Value) -> list[Value]:
        sums = [Variable(zeros(taps, self.sum_bits, self.lanes)) for _ in windows]
        row = Variable(weights)
        with loop(taps, end, 8) as tap:
            offset, factors = tap.load(), row.value.load(self.sum_bits, self.lanes)
            for window, total in zip(windows, sums, strict=True):
                inputs = (window + offset).load(self.source_bits, self.lanes)
                total.value += inputs.to(self.sum_bits) * factors
            row.value += self.lanes * self.sum_bits // 8
        return [total.value for total in sums]


@dataclass(frozen=True)
class Differences(Sums):
    """A tap is 32 one-bit inputs, then a mask of those in use. Counts those unlike their weights.

    Taps come in threes, so that a full adder leaves two words to count, not three.
    """

    masked: bool

    together = 2
    # A byte gains at most 24 from three taps.
    _THREES_IN_A_BYTE = 10

    def counts(self, windows: list[Value], taps: Value, end: Value, weights: Value) -> list[Value]:
        sums = [Variable(zeros(taps, 32, self.lanes)) for _ in windows]
        row, stretch = Variable(weights), 48 * self._THREES_IN_A_BYTE
        with loop(taps, end, stretch) as first:
            tallies = [Variable(zeros(taps, 8, 4 * self.lanes)) for _ in windows]
            with loop(first, (first + stretch).at_most(end), 48) as three:
                for window, tally in zip(windows, tallies, strict=True):
                    a, b, c = (self._unlike(window, three, row.value, n) for n in range(3))
                    ones, twos = a ^ b ^ c, (a & b) | ((a ^ b) & c)
                    doubled = twos.split(8).popcounts()
                    tally.value += ones.split(8).popcounts() + doubled + doubled
                row.value += 12 * self.lanes
            for total, tally in zip(sums, tallies, strict=True):
                pairs = tally.value.split(16)
                quads = ((pairs & 255) + (pairs >> 8)).split(32)
                total.value += (quads & 65535) + (quads >> 16)
        return [total.value for total in sums]

    def _unlike(self, window: Value, taps: Value, weights: Value, n: int) -> Value:
        inputs = (window + (taps + 16 * n).load()).load(32).repeated(self.lanes)
        if self.masked:
            inputs &= (taps + 16 * n + 8).load(32)
        return inputs ^ (weights + 4 * self.lanes * n).load(32, self.lanes)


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
                with loop(taps + 8, taps + tap_bytes, 8) as tap:
                    seen = (window + tap.load()).load(*kind)
                    best.value = best.value | seen if self.bits == 1 else best.value.at_least(seen)
                if self.bits == 1:
                    best.value ^= (flips + shift).load(*kind)
                (call.arena + shift + (cell + 8).load()).store(best.value)
