"""Cutting the DMA's buffers into the design's packets."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.rtl.codes import LOAD, SAMPLE
from bnn.rtl.dma.contract import BridgeSpec
from bnn.rtl.dma.links import Ledger, Settings, Write
from bnn.rtl.signals import Clocking, Parts, Stream, bit, like, vector


@block
def cutter(
    clocking: Clocking,
    spec: BridgeSpec,
    buffers: Stream,
    keep: SignalType,
    write: Write,
    settings: Settings,
    packets: Stream,
    unit_bytes: int,
    units: SignalType,
    ledger: Ledger,
    busy: SignalType,
) -> Parts:
    """Give each word of `buffers` to a packet, a cycle later, with the `units` of it that count.

    A sample starts on a word, and ends after `sample_bytes` or with its buffer. A load takes its
    bytes from any number of buffers, and the rest of its last is dropped. `keep` is read on a
    buffer's last word. Nothing is taken during a register write, so `busy` holds for that write.
    """
    word_bytes, first_sample = len(keep), spec.sample_bytes.initial
    most_units = word_bytes // unit_bytes
    left, kept, used = like(write.value), vector(word_bytes.bit_length()), vector(4)
    completes, loading, dropping, mid_buffer = bit(), bit(), bit(), bit()
    holding, closes, short, full = bit(), bit(), bit(), bit()

    @always_comb
    def measure() -> None:
        kept.next = word_bytes
        for n in range(word_bytes):
            if buffers.last and not keep[word_bytes - 1 - n]:
                kept.next = word_bytes - 1 - n

    @always_comb
    def limit() -> None:
        if left <= kept:
            completes.next = True
            used.next = left[4:]
        else:
            completes.next = False
            used.next = kept

    @always_comb
    def offer() -> None:
        packets.valid.next = holding and not full
        busy.next = holding or mid_buffer

    @always_comb
    def accept() -> None:
        buffers.ready.next = not write.strobe and (not holding or (packets.valid and packets.ready))

    @always(clocking.clock.posedge)
    def cut() -> None:
        if packets.valid and packets.ready:
            holding.next = False
        if buffers.valid and buffers.ready:
            mid_buffer.next = not buffers.last
            dropping.next = (dropping or (loading and completes)) and not buffers.last
            holding.next = not dropping
            packets.data.next = buffers.data
            closes.next = buffers.last and not loading
            short.next = not completes
            if loading:
                packets.user.next = LOAD
            else:
                packets.user.next = SAMPLE
            units.next = 1
            for n in range(1, most_units):
                if used > n * unit_bytes:
                    units.next = n + 1
            if completes or dropping or (buffers.last and not loading):
                packets.last.next = True
                left.next = settings.sample_bytes
                loading.next = False
            else:
                packets.last.next = False
                left.next = left - kept
        if settings.resizes or settings.starts_load:
            left.next = write.value
            loading.next = settings.starts_load
        if not clocking.resetn:
            left.next = first_sample
            holding.next = False
            loading.next = False
            dropping.next = False
            mid_buffer.next = False

    counting = count_samples(clocking, spec.samples_in_flight, packets, closes, short, full, ledger)
    return measure, limit, offer, accept, cut, counting


@block
def count_samples(
    clocking: Clocking,
    depth: int,
    packets: Stream,
    closes: SignalType,
    short: SignalType,
    full: SignalType,
    ledger: Ledger,
) -> Parts:
    """Keep the `ledger`, with the marks of up to `depth` samples that await their answers.

    `full` rises only between packets, since a half-sent one would hold up the answers before it.
    """
    bits = index_bits(depth)
    closing, cut_short, waiting = vector(depth), vector(depth), vector(bits + 1)
    newest, oldest, sends = vector(bits), vector(bits), bit()

    @always_comb
    def point() -> None:
        newest.next = ledger.sent[bits:]
        oldest.next = ledger.answered[bits:]
        sends.next = packets.valid and packets.ready and packets.last and packets.user == SAMPLE
        ledger.owing.next = waiting != 0

    @always_comb
    def look_up() -> None:
        ledger.closes.next = closing[oldest]
        ledger.short.next = cut_short[oldest]
        full.next = waiting[bits]

    @always(clocking.clock.posedge)
    def count() -> None:
        if sends:
            closing.next[newest] = closes
            cut_short.next[newest] = short
            ledger.sent.next = ledger.sent + 1
        if ledger.answers:
            ledger.answered.next = ledger.answered + 1
        if sends and not ledger.answers:
            waiting.next = waiting + 1
        elif ledger.answers and not sends:
            waiting.next = waiting - 1
        if not clocking.resetn:
            ledger.sent.next = 0
            ledger.answered.next = 0
            waiting.next = 0

    return point, look_up, count
