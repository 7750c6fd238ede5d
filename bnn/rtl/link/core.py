"""The whole link: receiver → deframer → control ⇄ (the design), control → framer → transmitter."""

from __future__ import annotations

from myhdl import SignalType, block

from bnn.host.protocol import MAX_PAYLOAD
from bnn.rtl.link.beats import beat_builder, beat_reader
from bnn.rtl.link.control import Work, control, opening, watchdog
from bnn.rtl.link.frames import Header, deframer, framer
from bnn.rtl.link.queue import packet_queue
from bnn.rtl.link.spec import LinkSpec
from bnn.rtl.link.stores import BUFFER_BYTES, buffers, pages
from bnn.rtl.link.uart import bit_clock, receiver, transmitter
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, Stream, bit, vector, wire


@block
def host_link(
    clocking: Clocking,
    spec: LinkSpec,
    rx: SignalType,
    tx: SignalType,
    requests: Stream,
    replies: Stream,
    peek: Port | None = None,
    idle: SignalType | None = None,
) -> Parts:
    """Let a host on a UART send packets to a design, one at a time, and read their replies.

    `requests` goes to the design's input, and `replies` comes from its output. Either may stall
    for any time. The link's ends of both come from registers, as does `tx`. It reads back what it
    drives on the streams, so in VHDL-93 those cannot be ports. If the host falls silent in
    mid-packet, the link ends the packet after `spec.patience_bits`, and discards its reply.

    `peek` is a byte-wide read port whose data follows its address by a cycle; a page of it is
    copied in 256 cycles. `idle` is high while the link waits for a request. Reset the link with
    the design, as it then describes the network that runs after reset.
    """
    clock, header, work = clocking.clock, Header(), Work()
    incoming, outgoing = Port.of_size(BUFFER_BYTES, 8), Port.of_size(BUFFER_BYTES, 8)
    received, reply_byte, result, to_send = (vector(8) for _ in range(4))
    arrived, completing, expired, tick, taken, sent = (bit() for _ in range(6))
    response = (work.sequence, work.status, work.index, outgoing)
    extras, sent_on, read_back = [], requests, replies
    if spec.queued_requests:
        sent_on = Stream.of_width(len(requests.data))
        extras.append(packet_queue(clocking, sent_on, requests, spec.queued_requests))
    if spec.queued_replies:
        read_back = Stream.of_width(len(replies.data))
        extras.append(packet_queue(clocking, replies, read_back, spec.queued_replies))
    # A beat that no frame can hold is built up over several.
    opens, spans_frames = bit(), len(requests.data) > 8 * MAX_PAYLOAD
    if spans_frames:
        extras.append(opening(header, work, opens))
    return (
        receiver(clocking, spec.bit_cycles, rx, received, arrived),
        deframer(clocking, received, arrived, work.listening, header, incoming),
        control(clocking, header, completing, sent, expired, sent_on, read_back, work),
        watchdog(clocking, spec.patience_bits, tick, work.listening, expired),
        buffers(clock, work, incoming, result, outgoing),
        pages(clock, spec, header, work, outgoing.data, reply_byte, peek, result),
        beat_builder(
            clock,
            opens if spans_frames else work.listening,
            work.push,
            outgoing.data,
            sent_on.data,
            completing,
        ),
        beat_reader(clocking, spec.reply_beat_bytes, read_back, work.pull, reply_byte),
        framer(clocking, work.sending, *response, sent, to_send, taken),
        bit_clock(clocking, spec.bit_cycles, tick),
        transmitter(clocking, tick, to_send, work.sending, taken, tx),
        [] if idle is None else wire(work.listening, idle),
        extras,
    )
