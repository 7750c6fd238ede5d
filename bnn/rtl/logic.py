"""Small blocks: gates, multiplexers, tables and fixed wiring."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from myhdl import ConcatSignal, SignalType, always_comb, block, intbv

from bnn.pack.bits import Rows
from bnn.rtl.memory import Port, Storage, scratchpad, table
from bnn.rtl.signals import Parts, bit, constant, field, like, register, vector, wire

_AT_ONCE = Storage(reads_at_once=True)


def words(values: np.ndarray, bits: int) -> list[int]:
    """For each row, its values side by side, each wrapped to `bits` bits."""
    flat = [int(value) for value in np.ravel(values)]
    return Rows.of_values(bits, flat).recut(bits * np.shape(values)[-1]).values()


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


@block
def all_of(conditions: Sequence[SignalType], result: SignalType) -> Parts:
    parts, so_far = [], conditions[0]
    for condition in conditions[1:]:
        earlier, so_far = so_far, bit()
        parts.append(both(earlier, condition, so_far))
    return parts, wire(so_far, result)


def extension(bits: int, width: int, *, signed: bool = True, shift: int = 0) -> np.ndarray:
    """For `pick`: a value of `bits` bits, shifted up or down, in `width` bits."""
    places = np.arange(width) - shift
    return np.where(places < bits, places.clip(-1), bits - 1 if signed else -1)
