"""A clock for each spike: finding it in its word, and adding its row of weights to the lanes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from myhdl import SignalType, always, always_comb, block, modbv

from bnn.pack.bits import Rows
from bnn.plan.spiking.memories import Banks
from bnn.plan.spiking.stage import Stage
from bnn.rtl.counters import index
from bnn.rtl.logic import extension, pick, select
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import (
    Clocking,
    Parts,
    bit,
    delay,
    field,
    lag,
    like,
    split,
    vector,
    vectors,
)
from bnn.rtl.spiking.walk import Word


@dataclass(frozen=True)
class Event:
    """The row of weights at `address` is added if there was a `spike`. The rest is as in `Word`."""

    address: SignalType
    spike: SignalType
    doubles: SignalType
    ends: SignalType


@dataclass(frozen=True)
class Totals:
    """`sums` are whole from the clock after they `arrive`, and stay until they are `used`."""

    sums: list[SignalType]
    arrive: SignalType
    used: SignalType


@block
def scan(
    clocking: Clocking, word: Word, moves: SignalType, used: SignalType, event: Event
) -> Parts:
    """A word takes a clock for each spike, or one if it has none.

    A pass ends only when the last one's sums are `used`, so nothing after this block ever waits.
    """
    size, bits = len(word.spikes), len(index(len(word.spikes)))
    left, rest, base, place = like(word.spikes), like(word.spikes), like(word.base), vector(bits)
    valid, doubles, ends, owed, closing, goes = (bit() for _ in range(6))

    @always_comb
    def find_lowest() -> None:
        fewer = modbv(0)[size:]
        found = modbv(0)[bits:]
        fewer[:] = left - 1
        rest.next = left & fewer
        for n in range(size):
            if left[n] and not fewer[n]:
                found[:] = found | n
        place.next = found

    @always_comb
    def prepare() -> None:
        closing.next = valid and ends and rest == 0
        goes.next = valid and not (ends and rest == 0 and owed)

    @always_comb
    def decide() -> None:
        moves.next = not valid or (goes and rest == 0)

    @always(clocking.clock.posedge)
    def advance() -> None:
        event.address.next = base + place
        event.spike.next = goes and left != 0
        event.doubles.next = goes and doubles
        event.ends.next = goes and closing
        if moves:
            left.next = word.spikes
            base.next = word.base
            valid.next = word.valid
            doubles.next = word.doubles
            ends.next = word.ends
        elif goes:
            left.next = rest
            doubles.next = False
        if goes and closing:
            owed.next = True
        elif used:
            owed.next = False
        if not clocking.resetn:
            valid.next = False
            owed.next = False
            event.spike.next = False
            event.ends.next = False

    return find_lowest, prepare, decide, advance


@block
def weight_table(clock: SignalType, stage: Stage, event: Event, row: SignalType) -> Parts:
    """`row` follows the event by one clock."""
    bits, weights = stage.synapses.weight_values.plain_bits, stage.weights
    banks = Banks.of_table(len(weights), len(row))
    filled = np.pad(weights, ((0, -len(weights) % banks.rows), (0, 0)))
    beside = filled.reshape(banks.count, banks.rows, -1).swapaxes(0, 1)
    flags = np.stack([(beside >> n & 1).astype(bool) for n in range(bits)], axis=-1)
    contents = Rows.of_flags(banks.count * len(row), flags).values()
    if banks.count == 1:
        return memory(clock, Port(event.address, event.spike, row), contents, Storage())
    read = Port(index(banks.rows), event.spike, vector(banks.count * len(row)))
    bank, earlier, rows = index(banks.count), index(banks.count), vectors(banks.count, len(row))

    @always(clock.posedge)
    def follow_read() -> None:
        if event.spike:
            earlier.next = bank

    return (
        follow_read,
        field(event.address, 0, read.address),
        field(event.address, len(read.address), bank),
        memory(clock, read, contents, Storage()),
        split(read.data, rows),
        select(rows, earlier, row),
    )


@block
def accumulate(clocking: Clocking, stage: Stage, event: Event, totals: Totals) -> Parts:
    lanes, width, values = stage.lanes, stage.synapses.sum_bits, stage.synapses.weight_values
    row, wide = vector(lanes * values.plain_bits), vector(lanes * width)
    weights, sums, whole = vectors(lanes, width), vectors(lanes, width), totals.sums
    held, spike, doubles, skips, restarts = like(row), bit(), bit(), bit(), bit()
    places = extension(values.plain_bits, width, signed=values.low < 0)
    places = np.where(places < 0, -1, places + values.plain_bits * np.arange(lanes)[:, None])

    # Flip-flops clear themselves for nothing, if each has one signal for that.
    @always_comb
    def decide() -> None:
        skips.next = not (spike and clocking.resetn)
        restarts.next = totals.arrive or not clocking.resetn

    @always(clocking.clock.posedge)
    def add() -> None:
        total = modbv(0)[width:]
        if skips:
            held.next = 0
        else:
            held.next = row
        for n in range(lanes):
            total[:] = sums[n]
            if doubles:
                total[:] = total << 1
            total[:] = total + weights[n]
            if totals.arrive:
                whole[n].next = total
            if restarts:
                sums[n].next = 0
            else:
                sums[n].next = total

    return (
        decide,
        add,
        weight_table(clocking.clock, stage, event, row),
        pick(held, places, wide),
        split(wide, weights),
        delay(clocking, 1, event.spike, spike),
        delay(clocking, 2, event.ends, totals.arrive),
        lag(clocking.clock, 2, event.doubles, doubles) if stage.synapses.planes > 1 else [],
    )
