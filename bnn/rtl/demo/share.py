"""Several senders taking turns at one design."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import always, always_comb, block

from bnn.rtl.signals import Clocking, Parts, Stream, bit


@dataclass(frozen=True)
class Duplex:
    requests: Stream
    replies: Stream

    @classmethod
    def of_widths(cls, input_width: int, output_width: int) -> Duplex:
        return cls(Stream.of_width(input_width), Stream.of_width(output_width))


@block
def share(clocking: Clocking, first: Duplex, second: Duplex, design: Duplex) -> Parts:
    """Pass one packet and its reply at a time. Where both wait, `first` goes first."""
    sending, awaiting, is_first = bit(), bit(), bit()

    @always_comb
    def forward() -> None:
        if is_first:
            design.requests.data.next = first.requests.data
            design.requests.user.next = first.requests.user
            design.requests.last.next = first.requests.last
            design.requests.valid.next = sending and first.requests.valid
            design.replies.ready.next = first.replies.ready
        else:
            design.requests.data.next = second.requests.data
            design.requests.user.next = second.requests.user
            design.requests.last.next = second.requests.last
            design.requests.valid.next = sending and second.requests.valid
            design.replies.ready.next = second.replies.ready

    @always_comb
    def answer() -> None:
        first.requests.ready.next = is_first and sending and design.requests.ready
        first.replies.valid.next = is_first and design.replies.valid
        first.replies.data.next = design.replies.data
        first.replies.user.next = design.replies.user
        first.replies.last.next = design.replies.last
        second.requests.ready.next = not is_first and sending and design.requests.ready
        second.replies.valid.next = not is_first and design.replies.valid
        second.replies.data.next = design.replies.data
        second.replies.user.next = design.replies.user
        second.replies.last.next = design.replies.last

    @always(clocking.clock.posedge)
    def take_turns() -> None:
        if sending:
            if design.requests.valid and design.requests.ready and design.requests.last:
                sending.next = False
                awaiting.next = True
        elif awaiting:
            if design.replies.valid and design.replies.ready and design.replies.last:
                awaiting.next = False
        else:
            is_first.next = first.requests.valid
            sending.next = first.requests.valid or second.requests.valid
        if not clocking.resetn:
            sending.next = False
            awaiting.next = False

    return forward, answer, take_turns
