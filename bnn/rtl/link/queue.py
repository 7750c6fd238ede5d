"""Room for a whole packet, between the link and a design that replies before a sample has ended."""

from __future__ import annotations

from myhdl import always_comb, block, concat

from bnn.rtl.fifo import Channel, Flow, fifo
from bnn.rtl.signals import Clocking, Parts, Stream


@block
def packet_queue(clocking: Clocking, source: Stream, sink: Stream, beats: int) -> Parts:
    """Hold up to `beats`. Each is on offer one clock after it is taken."""
    width = len(source.data)
    arriving, leaving = Flow.of_width(width + 3), Channel.of_width(width + 3)

    @always_comb
    def enter() -> None:
        arriving.valid.next = source.valid and source.ready
        arriving.data.next = concat(source.user, source.last, source.data)

    @always_comb
    def leave() -> None:
        sink.valid.next = leaving.valid
        sink.data.next = leaving.data[width:]
        sink.last.next = leaving.data[width]
        sink.user.next = leaving.data[width + 3 : width + 1]
        leaving.ready.next = sink.ready

    return enter, leave, fifo(clocking, arriving.valid, source.ready, arriving, leaving, beats)
