"""Carrying out the host's requests, one at a time."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block, concat

from bnn.host.protocol import ENDS_PACKET_BIT, MAX_PAYLOAD, PAGE_BYTES, Command
from bnn.rtl.codes import LOAD
from bnn.rtl.link.frames import Header
from bnn.rtl.signals import Clocking, Parts, Stream, bit, vector

LISTENING, DECODING, CLOSING, ANSWERING = range(4)
FETCHING, PUSHING, MARKING, OFFERING = range(4, 8)
AWAITING, PULLING, ADDRESSING, COPYING = range(8, 12)
OPEN, FEED, WRITE_NOTE = int(Command.OPEN), int(Command.FEED), int(Command.WRITE_NOTE)


class Work:
    """What the link is doing. Each of `push`, `pull` and `copy` moves the byte at `index`: into a
    beat, out of one, or between a page and a buffer. In the end `index` is the response's length.
    """

    def __init__(self) -> None:
        self.listening = bit()
        self.push = bit()
        self.pull = bit()
        self.copy = bit()
        self.sending = bit()
        self.index = vector(8)
        self.sequence = vector(8)
        self.status = vector(8)


@block
def control(
    clocking: Clocking,
    header: Header,
    completing: SignalType,
    sent: SignalType,
    expired: SignalType,
    requests: Stream,
    replies: Stream,
    work: Work,
) -> Parts:
    """Act on each request and answer it. One with the last one's number is only answered again.

    Reset ends the session, and so does a wait that has `expired` in mid-packet. Until the next
    OPEN, requests are then only answered. Both that wait and OPEN end an unfinished packet with one
    more beat, and discard what is left of its reply.
    """
    state, index, command = vector(4), work.index, header.command
    repeated, discarding, in_packet, owed = bit(), bit(), bit(), bit()
    in_session, kind, replaced, noted = bit(), vector(2), bit(), bit()

    @always_comb
    def decode() -> None:
        work.listening.next = state == LISTENING
        work.push.next = state == PUSHING
        work.pull.next = state == PULLING
        work.copy.next = state == COPYING
        work.sending.next = state == ANSWERING
        work.status.next = concat(False, False, noted, replaced, kind, owed, in_session)

    @always(clocking.clock.posedge)
    def step() -> None:
        if work.push or work.copy or (work.pull and not discarding):
            index.next = index + 1
        if replies.ready and replies.last:
            owed.next = False
        if requests.valid and requests.user == LOAD:
            replaced.next = True
            noted.next = False

        if state == LISTENING:
            repeated.next = header.sequence == work.sequence
            if header.arrived:
                work.sequence.next = header.sequence
                state.next = DECODING
            elif expired and (in_packet or owed):
                in_session.next = False
                state.next = CLOSING
        elif state == DECODING:
            discarding.next = False
            if command == OPEN:
                in_session.next = True
                state.next = CLOSING
            elif repeated or not in_session:
                state.next = ANSWERING
            else:
                index.next = 0
                if command != FEED:
                    state.next = ADDRESSING
                elif owed:
                    state.next = AWAITING
                else:
                    state.next = FETCHING
        elif state == CLOSING:
            index.next = 0
            discarding.next = True
            if in_packet:
                state.next = MARKING
            else:
                state.next = AWAITING
        elif state == FETCHING:
            if discarding or index == header.length:
                index.next = 0
                state.next = AWAITING
            else:
                state.next = PUSHING
        elif state == PUSHING:
            if completing:
                state.next = MARKING
            else:
                state.next = FETCHING
        elif state == MARKING:
            if not in_packet:
                requests.user.next = header.argument[2:]
            requests.last.next = discarding or (
                header.argument[ENDS_PACKET_BIT] and index == header.length
            )
            requests.valid.next = True
            state.next = OFFERING
        elif state == OFFERING:
            if requests.ready:
                requests.valid.next = False
                in_packet.next = not requests.last
                owed.next = requests.last
                state.next = FETCHING
        elif state == AWAITING:
            if replies.ready:
                kind.next = replies.user
            elif not owed and not in_session:
                state.next = LISTENING
            elif not owed or index == MAX_PAYLOAD:
                state.next = ANSWERING
            elif replies.valid:
                state.next = PULLING
        elif state == PULLING:
            state.next = AWAITING
        elif state == ADDRESSING:
            if index < PAGE_BYTES:
                state.next = COPYING
            else:
                if command == WRITE_NOTE:
                    noted.next = header.argument == 0
                    index.next = 0
                state.next = ANSWERING
        elif state == COPYING:
            state.next = ADDRESSING
        elif sent:
            state.next = LISTENING

        if not clocking.resetn:
            state.next = LISTENING
            index.next = 0
            requests.valid.next = False
            in_session.next = False
            in_packet.next = False
            owed.next = False
            kind.next = 0
            replaced.next = False
            noted.next = False

    return decode, step


@block
def opening(header: Header, work: Work, opens: SignalType) -> Parts:
    """`opens` is high while an OPEN is carried out."""

    @always_comb
    def decode() -> None:
        opens.next = header.command == OPEN and not work.listening

    return decode


@block
def watchdog(
    clocking: Clocking, ticks: int, tick: SignalType, waiting: SignalType, expired: SignalType
) -> Parts:
    """`expired` is high once `waiting` has lasted for `ticks`, a power of two."""
    count, top_bit = vector(ticks.bit_length()), ticks.bit_length() - 1

    @always(clocking.clock.posedge)
    def wait() -> None:
        expired.next = waiting and count[top_bit]
        if not waiting or not clocking.resetn:
            count.next = 0
        elif tick:
            count.next = count + 1

    return wait
