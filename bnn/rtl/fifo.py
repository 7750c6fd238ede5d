"""The queue at a stage's exit, and the handshake between stages."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block

from bnn.rtl.counters import counter, index
from bnn.rtl.logic import store
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, bit, vector


@dataclass(frozen=True)
class Channel:
    """A beat moves on a clock edge where `valid` and `ready` are both high."""

    data: SignalType
    valid: SignalType
    ready: SignalType

    @classmethod
    def of_width(cls, width: int) -> Channel:
        return cls(vector(width), bit(), bit())


@dataclass(frozen=True)
class Flow:
    """Beats inside a stage, which never wait."""

    data: SignalType
    valid: SignalType

    @classmethod
    def of_width(cls, width: int) -> Flow:
        return cls(vector(width), bit())


@block
def fifo(
    clocking: Clocking,
    book: SignalType,
    room: SignalType,
    arriving: Flow,
    sink: Channel,
    depth: int,
) -> Parts:
    """A stage may `book` a place while there is `room`, and fills it some clocks later.

    So its arithmetic never stalls. A beat is on offer one clock after it arrives, and its place is
    free one clock after it is taken. `room` and `valid` are registers.
    """
    taken, last = bit(), depth - 1
    write = Port(index(depth), arriving.valid, arriving.data)
    read = Port(index(depth), taken, sink.data)
    booked, held = index(depth + 1), index(depth + 1)

    @always_comb
    def handshake() -> None:
        taken.next = sink.valid and sink.ready

    @always(clocking.clock.posedge)
    def tally() -> None:
        if book and not taken:
            booked.next = booked + 1
            room.next = booked != last
        elif taken and not book:
            booked.next = booked - 1
            room.next = True
        if arriving.valid and not taken:
            held.next = held + 1
            sink.valid.next = True
        elif taken and not arriving.valid:
            held.next = held - 1
            sink.valid.next = held != 1
        if not clocking.resetn:
            booked.next = 0
            held.next = 0
            room.next = True
            sink.valid.next = False

    return (
        handshake,
        tally,
        counter(clocking, arriving.valid, depth, write.address),
        counter(clocking, taken, depth, read.address),
        store(clocking.clock, read, write, depth),
    )
