"""The memory between two stages, which keeps only the rows that are still needed."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block, concat

from bnn.plan.spiking.memories import SLACK, Ring
from bnn.rtl.counters import counter, index, within
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import merge
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import Clocking, Parts, bit, like, vectors


@dataclass(frozen=True)
class Rows:
    """The reader's side: `held` whole rows can be read, and `freed` of them go at each clock."""

    read: Port
    held: SignalType
    freed: SignalType

    @classmethod
    def of(cls, shape: Ring) -> Rows:
        held = index(shape.rows + SLACK + 1)
        return cls(Port.of_size(shape.depth, shape.width), held, like(held))


@block
def ring(clocking: Clocking, shape: Ring, arriving: Flow, room: SignalType, rows: Rows) -> Parts:
    """Words go to rising addresses, round and round. `SLACK` beats may follow the last `room`."""
    write, place, row_ends = Port.of_size(shape.depth, shape.width), index(shape.row_words), bit()
    most, last = shape.rows, range(shape.row_words - 1, shape.row_words)

    @always(clocking.clock.posedge)
    def tally() -> None:
        room.next = rows.held < most
        if not clocking.resetn:
            rows.held.next = 0
        elif row_ends:
            rows.held.next = rows.held - rows.freed + 1
        else:
            rows.held.next = rows.held - rows.freed

    return (
        tally,
        (slide if shape.sliding else gather)(
            clocking, shape, arriving, Flow(write.data, write.enable)
        ),
        counter(clocking, write.enable, shape.depth, write.address),
        counter(clocking, write.enable, shape.row_words, place),
        within(write.enable, place, last, row_ends),
        memory(clocking.clock, rows.read, write, Storage()),
    )


@block
def gather(clocking: Clocking, shape: Ring, beats: Flow, words: Flow) -> Parts:
    """A word leaves a clock after its last beat. One that its pixel cuts short ends in zeros."""
    count, slots = shape.slots, vectors(shape.slots, shape.beat_bits)
    last_slot, last_beat = count - 1, shape.pixel_beats - 1
    last_filled = last_beat % count
    cut = shape.pixel_beats % count != 0
    slot, beat = index(count), index(shape.pixel_beats if cut else 1)
    closes, opens, pixel_ends = bit(), bit(), bit()

    @always_comb
    def decide() -> None:
        closes.next = beats.valid and (slot == last_slot or pixel_ends)
        opens.next = beats.valid and slot == 0

    @always(clocking.clock.posedge)
    def fill() -> None:
        words.valid.next = closes and clocking.resetn
        if closes or not clocking.resetn:
            slot.next = 0
        elif beats.valid:
            slot.next = slot + 1
        for n in range(count):
            if n > last_filled and opens:
                slots[n].next = 0
            elif beats.valid and slot == n:
                slots[n].next = beats.data

    ending = (
        counter(clocking, beats.valid, shape.pixel_beats, beat),
        within(beats.valid, beat, range(last_beat, last_beat + 1), pixel_ends),
    )
    return decide, fill, merge(slots, words.data), ending if cut else []


@block
def slide(clocking: Clocking, shape: Ring, beats: Flow, words: Flow) -> Parts:
    """A clock after each pixel, a word leaves with that pixel at its top."""
    width, step, last = shape.width, shape.beat_bits, shape.pixel_beats - 1
    beat, pixel_ends = index(shape.pixel_beats), bit()

    @always(clocking.clock.posedge)
    def shift() -> None:
        words.valid.next = pixel_ends and clocking.resetn
        if beats.valid:
            words.data.next = concat(beats.data, words.data[width:step])

    return (
        shift,
        counter(clocking, beats.valid, shape.pixel_beats, beat),
        within(beats.valid, beat, range(last, last + 1), pixel_ends),
    )
