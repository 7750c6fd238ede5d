"""The kernels that sum each neuron's window.

A map holds a layer's values in row-major order: spikes as bytes, and others with 32 or 64 bits.
Places are offsets into the arena. A vector may run past its map's end, or into values that are
written later.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bnn.cpu.compiling import Call, Kernel
from bnn.cpu.vectors import Value, Variable, loop, zeros

SPIKE_BITS = 8
POOL_LANES = 16
VECTOR_BYTES = 32
# The numbers that describe a window's place along one axis.
FIELDS = 4
_LISTED_TOGETHER = 32


@dataclass(frozen=True)
class SumEvents(Kernel):
    """Adds a row of weights for each event in a window, for a tile of `lanes` neurons at a time.

    For each row of windows, it lists the events of the band of the map that they cover: by cell of
    `cell` values along a row, then by row, then by value. So a window's events are one run of the
    list, unless it is dilated, and only one loop's end is mispredicted. `starts` gets the place in
    the list of each cell's first event, and `band` the values that are not spikes.

    For each window, `rows` holds the first and the end of its rows' offsets in the map, and the
    index of the first one in a cell of the band. `columns` holds the first and the end of its
    runs' offsets in `starts`, the offset of its weights, and the length of a run in `starts`.
    """

    lanes: int
    source_bits: int
    weight_bits: int
    sum_bits: int
    bits: int

    @property
    def row_bytes(self) -> int:
        return self.lanes * self.weight_bits // 8

    @property
    def spikes(self) -> bool:
        return self.source_bits == SPIKE_BITS

    @property
    def paired(self) -> bool:
        """Whether a 32-bit word holds two weights, of neurons that are a vector apart."""
        return self.weight_bits < self.sum_bits

    @property
    def scale(self) -> int:
        """A spike is listed as an eighth of its weights' offset, which an address scales freely."""
        return self.row_bytes // 8 if self.spikes else 1

    def emit(
        self,
        call: Call,
        source: Value,
        band: Value,
        events: Value,
        starts: Value,
        set_bits: Value,
        cell: Value,
        cells: Value,
        band_cell: Value,
        rows: Value,
        row_count: Value,
        row_step: Value,
        columns: Value,
        column_count: Value,
        column_step: Value,
        column_skip: Value,
        weights: Value,
        tiles: Value,
        tile_bytes: Value,
        half_mask: Value,
        channels: Value,
        sums: Value,
    ) -> None:
        source, band, events, starts = (call.arena + at for at in (source, band, events, starts))
        row_sums, size = Variable(call.arena + sums), self.bits // 8
        with _windows(rows, row_count) as row:
            listed = Variable(events)
            with loop(0, cells) as number:
                (starts + number * 8).store(listed.value)
                first = source + number * cell * (self.source_bits // 8)
                index = Variable(number * band_cell + row[2])
                with loop(first + row[0], first + row[1], row_step, may_be_empty=True) as values:
                    self._list(values, cell, index.value, listed, set_bits, band)
                    index.value += cell
            (starts + cells * 8).store(listed.value)
            # The last tile goes first, as it may run into the first of the next pixel.
            with loop(0, tiles) as countdown:
                tile = tiles - 1 - countdown
                target = Variable(row_sums.value + tile * (self.lanes * size))
                with _windows(columns, column_count) as column:
                    total = _Total(self, half_mask)
                    run_weights = Variable(weights + tile * tile_bytes + column[2])
                    runs = (starts + column[0], starts + column[1], column_step)
                    with loop(*runs, may_be_empty=True) as run:
                        total.add(run.load(), (run + column[3]).load(), run_weights.value, band)
                        run_weights.value += column_skip
                    total.store(target.value)
                    target.value += channels * size
            row_sums.value += column_count * channels * size

    def _list(
        self, source: Value, count: Value, first: Value, end: Variable, set_bits: Value, band: Value
    ) -> None:
        """`set_bits` holds, for each byte, `scale` times the places of its set bits."""
        size, whole = self.source_bits // 8, count & -_LISTED_TOGETHER
        offset = Variable(zeros(count, 32, 8) + first * self.scale)
        for start, stop, lanes in ((0, whole, _LISTED_TOGETHER), (whole, count, 8)):
            with loop(start, stop, lanes, may_be_empty=True) as index:
                values = (source + index * size).load(self.source_bits, lanes)
                if not self.spikes:
                    (band + (first + index) * size).store(values)
                found = values.above_unsigned(0).joined().to(64)
                if stop is count:
                    found &= (count.like(1) << (count - index).at_most(8)) - 1
                for lane in range(0, lanes, 8):
                    byte = found >> lane & 255
                    end.value.store((set_bits + byte * 32).load(32, 8) + offset.value)
                    end.value += byte.popcounts() * 4
                    offset.value += 8 * self.scale


class _Total:
    """A tile's sums, a register at a time: LLVM takes apart vectors of other sizes.

    For spikes, a pair of 16-bit weights takes two additions and a shift. One sum is of the high
    halves, and one of the whole words, whose low halves are stored 2^15 too large.
    """

    def __init__(self, kernel: SumEvents, half_mask: Value) -> None:
        self._kernel, self._half_mask, self._count = kernel, half_mask, Variable(half_mask.like(0))
        nothing = zeros(half_mask, kernel.sum_bits, VECTOR_BYTES * 8 // kernel.sum_bits)
        self._sums = {
            offset: (Variable(nothing), Variable(nothing))
            for offset in range(0, kernel.row_bytes, VECTOR_BYTES)
        }

    def add(self, start: Value, stop: Value, weights: Value, band: Value) -> None:
        kernel = self._kernel
        self._count.value += stop - start >> 2
        with loop(start, stop, 4, may_be_empty=True) as event:
            index = event.load(32).to(64)
            row = weights + index * (kernel.row_bytes // kernel.scale)
            for offset, (low, high) in self._sums.items():
                words = (row + offset).load(kernel.sum_bits, low.value.lanes)
                terms = [words, words.signed_shift(16)] if kernel.paired else [words]
                if not kernel.spikes:
                    value = (band + index * (kernel.source_bits // 8)).load(kernel.source_bits)
                    terms = self._products(words, words.like(value.to(words.bits, signed=True)))
                for total, term in zip((low, high), terms, strict=False):
                    total.value += term

    def _products(self, words: Value, value: Value) -> list[Value]:
        if not self._kernel.paired:
            return [words * value]
        # If LLVM knew the mask, it would not use its one instruction for paired products.
        both = value << 16 | value & self._half_mask
        halves = (both & self._half_mask, both & (self._half_mask ^ -1))
        return [words.split(16).paired_products(half.split(16)) for half in halves]

    def store(self, target: Value) -> None:
        kernel, vectors = self._kernel, []
        for low, high in self._sums.values():
            if kernel.paired and kernel.spikes:
                low.value -= (high.value << 16) + (self._count.value << 15)
            vectors += [low.value, high.value] if kernel.paired else [low.value]
        for number, vector in enumerate(vectors):
            place = target + number * vector.lanes * kernel.bits // 8
            place.store(vector.to(kernel.bits, signed=True))


@dataclass(frozen=True)
class SumCells(Kernel):
    """Sums each channel's window straight from the map, which takes less than listing its events.

    `rows` and `columns` start with the first and the end of a window's offsets in the map.
    """

    source_bits: int
    bits: int

    def emit(
        self,
        call: Call,
        source: Value,
        rows: Value,
        row_count: Value,
        row_step: Value,
        columns: Value,
        column_count: Value,
        column_step: Value,
        channels: Value,
        sums: Value,
    ) -> None:
        target = Variable(call.arena + sums)
        with _windows(rows, row_count) as row, _windows(columns, column_count) as column:
            with loop(0, channels, POOL_LANES) as channel:
                total = Variable(zeros(channel, self.bits, POOL_LANES))
                first = call.arena + source + channel * (self.source_bits // 8)
                with (
                    loop(first + row[0], first + row[1], row_step, may_be_empty=True) as line,
                    loop(line + column[0], line + column[1], column_step, may_be_empty=True) as at,
                ):
                    total.value += at.load(self.source_bits, POOL_LANES).to(self.bits, signed=True)
                (target.value + channel * (self.bits // 8)).store(total.value)
            target.value += channels * (self.bits // 8)


@contextmanager
def _windows(table: Value, count: Value) -> Iterator[list[Value]]:
    with loop(table, table + count * (8 * FIELDS), 8 * FIELDS) as entry:
        yield [(entry + 8 * field).load() for field in range(FIELDS)]
