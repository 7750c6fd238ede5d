"""Small blocks that the stages share: counters, conditions, tables and fixed wiring."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from myhdl import ConcatSignal, Signal, SignalType, always, always_comb, block, intbv

from bnn.pack.bits import Rows
from bnn.pack.shape import index_bits
from bnn.plan.schedule import Steps
from bnn.rtl.memory import Port, Storage, scratchpad, table
from bnn.rtl.signals import (
    Clocking,
    Parts,
    bit,
    constant,
    field,
    like,
    register,
    vector,
    wire,
)

_AT_ONCE = Storage(reads_at_once=True)


def index(count: int) -> SignalType:
    return vector(index_bits(count))


def words(values: np.ndarray, bits: int) -> list[int]:
    """For each row, its values side by side, each wrapped to `bits` bits."""
    flat = [int(value) for value in np.ravel(values)]
    return Rows.of_values(bits, flat).recut(bits * np.shape(values)[-1]).values()


@block
def counter(clocking: Clocking, enable: SignalType, size: int, count: SignalType) -> Parts:
    """Counts from 0 to `size − 1`, and round again. With a size of 1, `count` stays a constant."""
    last = size - 1

    @always(clocking.clock.posedge)
    def advance() -> None:
        if not clocking.resetn:
            count.next = 0
        elif enable:
            if count == last:
                count.next = 0
            else:
                count.next = count + 1

    return advance if last else []


@block
def loops(
    clocking: Clocking, step: SignalType, sizes: Sequence[int], counts: Sequence[SignalType]
) -> Parts:
    """Nested counters, the outermost first."""
    parts, moving = [], [n for n, size in enumerate(sizes) if size > 1]
    for n in reversed(moving):
        parts.append(counter(clocking, step, sizes[n], counts[n]))
        if n != moving[0]:
            inner, step = step, bit()
            parts.append(within(inner, counts[n], range(sizes[n] - 1, sizes[n]), step))
    return parts


@block
def within(given: SignalType, count: SignalType, span: range, result: SignalType) -> Parts:
    """`result` is `given`, and `count` in `span`."""
    first, last = span[0], span[-1]
    if first == last:

        @always_comb
        def equal() -> None:
            result.next = given and count == first

        return equal
    if span.step == 1:

        @always_comb
        def between() -> None:
            result.next = given and count >= first and count <= last

        return between
    members = constant(sum(1 << n for n in span), 1 << len(count))

    @always_comb
    def listed() -> None:
        result.next = given and members[count]

    return listed


@block
def condition(
    given: SignalType,
    sizes: Sequence[int],
    counts: Sequence[SignalType],
    steps: Steps,
    result: SignalType,
) -> Parts:
    """`result` is `given`, at the steps that are listed."""
    parts, so_far = [], Signal(False)
    for number, box in enumerate(steps):
        inside = given
        for size, count, span in zip(sizes, counts, box, strict=True):
            if span != range(size):
                outer, inside = inside, bit()
                parts.append(within(outer, count, span, inside))
        if number:
            earlier, so_far = so_far, bit()
            parts.append(either(earlier, inside, so_far))
        else:
            so_far = inside
    return parts, wire(so_far, result)


@block
def either(first: SignalType, second: SignalType, result: SignalType) -> Parts:
    @always_comb
    def follow() -> None:
        result.next = first or second

    return follow


@block
def both(first: SignalType, second: SignalType, result: SignalType) -> Parts:
    @always_comb
    def follow() -> None:
        result.next = first and second

    return follow


@block
def choose(
    choice: SignalType, when_set: SignalType, when_clear: SignalType, result: SignalType
) -> Parts:
    @always_comb
    def follow() -> None:
        if choice:
            result.next = when_set
        else:
            result.next = when_clear

    return follow


@block
def select(options: list[SignalType], choice: SignalType, result: SignalType) -> Parts:
    @always_comb
    def follow() -> None:
        result.next = options[choice]

    return follow


@block
def look_up(address: SignalType, rows: Sequence[int], data: SignalType) -> Parts:
    """`data` follows `rows[address]` at once."""
    rows = [int(row) for row in rows]
    if len(set(rows)) == 1:
        return wire(constant(rows[0], len(data)), data)
    return table(address, data, rows, storage=Storage())


@block
def in_logic(address: SignalType, rows: Sequence[int], data: SignalType) -> Parts:
    """As `look_up`, but as logic that can share the LUTs of what reads it.

    Synthesis moves a register from a ROM's address to its data, unless a gate stands between.
    """
    inverse, size = like(address), 1 << len(address)

    @always_comb
    def invert() -> None:
        inverse.next = ~address

    if len(set(rows)) == 1:
        return wire(constant(rows[0], len(data)), data)
    reversed_rows = [rows[n % len(rows)] for n in reversed(range(size))]
    return invert, table(inverse, data, reversed_rows, storage=Storage(in_logic=True))


@block
def store(clock: SignalType, read: Port, write: Port, depth: int) -> Parts:
    """`depth` rows, which are read at once. A row that is being written gives its old contents."""
    if depth == 1:
        return register(clock, write.enable, write.data, read.data)
    return scratchpad(clock, read, write, depth, storage=_AT_ONCE)


@block
def pick(source: SignalType, places: Sequence[int] | np.ndarray, target: SignalType) -> Parts:
    """Bit `n` of `target` is bit `places[n]` of `source`, or 0 where that is −1."""
    places = np.ravel(places)
    follows = np.where(places[:-1] < 0, places[1:] < 0, places[1:] == places[:-1] + 1)
    runs = np.split(places, np.flatnonzero(~follows) + 1)
    if len(runs) == 1:
        first = int(places[0])
        return wire(constant(0, len(target)), target) if first < 0 else field(source, first, target)
    # Slices of a plain signal, which are only ever joined, convert soundly.
    plain = vector(len(source))
    slices: dict[tuple[int, int], Any] = {}
    pieces = []
    for run in reversed(runs):
        ends = (int(run[-1]) + 1, int(run[0]))
        if run[0] >= 0 and ends not in slices:
            slices[ends] = plain(*ends) if len(run) > 1 else plain(ends[1])
        pieces.append(slices[ends] if run[0] >= 0 else intbv(0)[len(run) :])
    joined = ConcatSignal(*pieces)
    return wire(source, plain), wire(joined, target)


def bit_places(values: np.ndarray, bits: int) -> np.ndarray:
    """The places of all bits of the values at these places, of which −1 is none."""
    values = np.asarray(values)[..., None]
    return np.where(values < 0, -1, values * bits + np.arange(bits))


@block
def merge(parts: list[SignalType], target: SignalType) -> Parts:
    """The inverse of `split`."""
    count, width = len(parts), len(parts[0])

    @always_comb
    def follow() -> None:
        for n in range(count):
            target.next[n * width + width : n * width] = parts[n]

    return follow
