"""What the network sees: kept for the host and the screen, or replaced by a stored digit."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import Signal, SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import Clocking, Parts, Stream, bit, like, vector
from bnn.vision.framing import SIDE

PICTURE_BYTES = SIDE * SIDE // 8


@block
def watch_samples(clocking: Clocking, samples: Stream, write: Port, inked: SignalType) -> Parts:
    """Turn each beat into a `write`. After a sample, `inked` says whether any bit was set."""
    fresh = bit()

    @always_comb
    def copy() -> None:
        write.enable.next = samples.valid and samples.ready
        write.data.next = samples.data

    @always(clocking.clock.posedge)
    def count() -> None:
        if write.enable:
            inked.next = samples.data != 0 or (inked and not fresh)
            fresh.next = samples.last
            write.address.next = write.address + 1
            if samples.last:
                write.address.next = 0
        if not clocking.resetn:
            write.address.next = 0
            fresh.next = True
            inked.next = False

    return copy, count


@block
def picture_store(clock: SignalType, write: Port, read: Port) -> Parts:
    """A copy of the written beats, read in narrower parts: bytes, or single bits."""
    beats = Port(like(write.address), read.enable, like(write.data))
    width, parts = len(read.data), len(write.data) // len(read.data)
    part_bits = index_bits(parts)
    part = vector(part_bits)

    @always_comb
    def select() -> None:
        beats.address.next = read.address >> part_bits
        read.data.next = beats.data[width:]
        for n in range(1, parts):
            if part == n:
                read.data.next = beats.data[n * width + width : n * width]

    @always(clock.posedge)
    def follow() -> None:
        if read.enable:
            part.next = read.address[part_bits:]

    return select, follow, memory(clock, beats, write, Storage(starts_at_zero=True))


@block
def stored_digit(
    clocking: Clocking, beats: Sequence[int], pressed: SignalType, samples: Stream
) -> Parts:
    """Send this sample again and again while `pressed`. A beat takes three cycles."""
    read = Port(vector(index_bits(len(beats))), Signal(True), samples.data)
    last_beat, settled = len(beats) - 1, bit()

    @always_comb
    def mark() -> None:
        samples.last.next = read.address == last_beat
        samples.user.next = 0

    @always(clocking.clock.posedge)
    def send() -> None:
        settled.next = True
        if samples.valid:
            if samples.ready:
                samples.valid.next = False
                settled.next = False
                read.address.next = read.address + 1
                if samples.last:
                    read.address.next = 0
        elif settled and (pressed or read.address != 0):
            samples.valid.next = True
        if not clocking.resetn:
            samples.valid.next = False
            read.address.next = 0

    # The smallest board has no block RAM to spare for it.
    return mark, send, memory(clocking.clock, read, beats, Storage(in_logic=True))
