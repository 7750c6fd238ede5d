"""The kernels that list a map's events, and sum each neuron's window.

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
# The numbers that describe a window's place along one axis.
FIELDS = 4


@dataclass(frozen=True)
class ListEvents(Kernel):
    """Lists `scale` times the index of each value that is not 0, as 32 bits.

    `starts` gets the number of events in front of each cell of `cell` values, and then of all.
    `places` holds, for each byte, `scale` times the places of its set bits.
    """

    bits: int
    lanes: int

    def emit(
        self,
        call: Call,
        source: Value,
        size: Value,
        cell: Value,
        scale: Value,
        places: Value,
        events: Value,
        starts: Value,
    ) -> None:
        count, start = Variable(size.like(0)), Variable(call.arena + starts)
        source, events = call.arena + source, call.arena + events
        step = zeros(size, 32, 8) + scale * 8
        with loop(0, size, cell) as first:
            start.value.store(count.value.to(32))
            start.value += 4
            offset = Variable(step.like(first * scale))
            with loop(first, first + cell, self.lanes) as index:
                values = (source + index * (self.bits // 8)).load(self.bits, self.lanes)
                found = values.above_unsigned(0).joined().to(64)
                if self.lanes == 8:
                    found &= (size.like(1) << (first + cell - index).at_most(8)) - 1
                for lane in range(0, self.lanes, 8):
                    byte = found >> lane & 255
                    listed = (places + byte * 32).load(32, 8) + offset.value
                    (events + count.value * 4).store(listed)
                    count.value += byte.popcounts()
                    offset.value += step
        start.value.store(count.value.to(32))


@dataclass(frozen=True)
class SumEvents(Kernel):
    """Adds a row of weights for each event in a window, for a tile of `lanes` neurons at a time.

    Up to `most` events are summed with `part_bits`, the width of the weights, and then widened.
    A spike is listed as an eighth of its row's offset, which an address scales at no cost.

    `rows` and `columns` hold, for each window: the first and the end of its offsets in `starts`,
    the offset of its weights, and the length of a run of events in `starts`.
    """

    lanes: int
    source_bits: int
    part_bits: int
    bits: int

    @property
    def row_bytes(self) -> int:
        return self.lanes * self.part_bits // 8

    def emit(
        self,
        call: Call,
        source: Value,
        events: Value,
        starts: Value,
        rows: Value,
        row_count: Value,
        row_step: Value,
        row_skip: Value,
        columns: Value,
        column_count: Value,
        column_step: Value,
        column_skip: Value,
        weights: Value,
        tiles: Value,
        tile_bytes: Value,
        most: Value,
        channels: Value,
        sums: Value,
    ) -> None:
        source, events, starts = call.arena + source, call.arena + events, call.arena + starts
        # The last tile goes first, as it may run into the first of the next pixel.
        with loop(0, tiles) as countdown:
            tile = tiles - 1 - countdown
            target = Variable(call.arena + sums + tile * (self.lanes * self.bits // 8))
            with _windows(rows, row_count) as row, _windows(columns, column_count) as column:
                total = Variable(zeros(tile, self.bits, self.lanes))
                row_weights = Variable(weights + tile * tile_bytes + row[2] + column[2])
                with loop(starts + row[0], starts + row[1], row_step, may_be_empty=True) as line:
                    run_weights = Variable(row_weights.value)
                    runs = (line + column[0], line + column[1], column_step)
                    with loop(*runs, may_be_empty=True) as run:
                        first, end = (
                            events + at.load(32).to(64) * 4 for at in (run, run + column[3])
                        )
                        with loop(first, end, most * 4, may_be_empty=True) as start:
                            stop = end.at_most(start + most * 4)
                            part = self._part(start, stop, run_weights.value, source)
                            total.value += part.to(self.bits, signed=True)
                        run_weights.value += column_skip
                    row_weights.value += row_skip
                target.value.store(total.value)
                target.value += channels * (self.bits // 8)

    def _part(self, start: Value, stop: Value, weights: Value, source: Value) -> Value:
        part = Variable(zeros(start, self.part_bits, self.lanes))
        with loop(start, stop, 4) as event:
            index = event.load(32).to(64)
            if self.source_bits == SPIKE_BITS:
                part.value += (weights + index * 8).load(self.part_bits, self.lanes)
            else:
                value = (source + index * (self.source_bits // 8)).load(self.source_bits)
                row = (weights + index * self.row_bytes).load(self.part_bits, self.lanes)
                part.value += row * value.to(self.part_bits, signed=True)
        return part.value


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
