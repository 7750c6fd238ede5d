"""The input stream's end: packets become batches."""

from __future__ import annotations

from myhdl import Signal, SignalType, always, always_comb, block, concat

from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.codes import (
    CLEAR,
    DONE,
    LOAD,
    NO_NETWORK,
    SAMPLE,
    SCORED,
    UNKNOWN_REQUEST,
    WRONG_LENGTH,
)
from bnn.rtl.engine.links import STATUS_BITS, Handover, Load
from bnn.rtl.engine.planes import store_planes
from bnn.rtl.gather import gather_control, gather_word
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, Stream, bit, like, vector

# Not an `enum`: MyHDL numbers their types across conversions, so the VHDL would vary.
CHOOSING, RECEIVING, LOADING, JUDGING, OFFERING = range(5)


@block
def intake(
    clocking: Clocking,
    spec: EngineSpec,
    stream: Stream,
    settings: dict[str, SignalType],
    starved: SignalType,
    replying: SignalType,
    handover: Handover,
    load: Load,
    store: Port,
    slot: SignalType,
) -> Parts:
    """Give each packet a slot and a status, and `store` samples in that slot's input buffer.

    A packet takes its beats plus one cycle. A batch is offered when it is full, or when the
    sequencer is `starved` and no packet is arriving. A load waits until every earlier packet has
    its reply, and then goes to the loader.
    """
    state = vector(3)
    input_beats, last_beat_mask = settings["input_beats"], settings["last_beat_mask"]
    size, live, statuses = handover.batch.size, handover.batch.live, handover.batch.statuses
    slots, loadable = spec.batch, Signal(spec.loadable)
    status, beats_left, at_last_beat = vector(STATUS_BITS), like(input_beats), bit()
    is_load, keep, ends = bit(), bit(), bit()
    chunks = spec.buffer_bits // spec.stream_width
    chunk, position = like(stream.data), vector(index_bits(chunks))
    word = vector(index_bits(spec.input_words))

    @always_comb
    def decode() -> None:
        is_load.next = loadable and stream.user == LOAD
        keep.next = stream.valid and state == RECEIVING and status == SCORED
        ends.next = stream.last or at_last_beat
        handover.offered.next = state == OFFERING
        store.address.next = concat(handover.half, word)
        if at_last_beat:
            chunk.next = stream.data & last_beat_mask
        else:
            chunk.next = stream.data

    @always(clocking.clock.posedge)
    def control() -> None:
        if state == CHOOSING:
            slot.next = size
            beats_left.next = input_beats
            at_last_beat.next = input_beats == 0
            if stream.user == CLEAR:
                status.next = DONE
            elif stream.user != SAMPLE:
                status.next = UNKNOWN_REQUEST
            elif loadable and not load.loaded:
                status.next = NO_NETWORK
            else:
                status.next = SCORED
            if size == slots:
                state.next = OFFERING
            elif stream.valid and not is_load:
                state.next = RECEIVING
                stream.ready.next = True
            elif starved and size != 0:
                state.next = OFFERING
            elif starved and stream.valid and not replying:
                state.next = LOADING
                stream.ready.next = True
        elif state == RECEIVING:
            if stream.valid:
                beats_left.next = beats_left - 1
                at_last_beat.next = beats_left == 1
                if status == SCORED and at_last_beat:
                    status.next = WRONG_LENGTH  # counts only if more beats follow
                if stream.last:
                    if status == SCORED and not at_last_beat:
                        statuses[slot].next = WRONG_LENGTH
                    else:
                        statuses[slot].next = status
                    live.next[slot] = status == SCORED and at_last_beat
                    size.next = size + 1
                    state.next = CHOOSING
                    stream.ready.next = False
        elif state == LOADING:
            if stream.valid and stream.last:
                state.next = JUDGING
                stream.ready.next = False
        elif state == JUDGING:
            if load.judged:
                statuses[0].next = load.verdict
                size.next = 1
                state.next = OFFERING
        elif handover.taken:
            size.next = 0
            live.next = 0
            handover.half.next = not handover.half
            state.next = CHOOSING
        if not clocking.resetn:
            state.next = CHOOSING
            stream.ready.next = False
            size.next = 0
            live.next = 0
            handover.half.next = False

    @always(clocking.clock.posedge)
    def forward() -> None:
        load.valid.next = stream.valid and state == LOADING and clocking.resetn
        load.last.next = stream.last
        load.data.next = stream.data

    if spec.multi_bit:
        planes = store_planes(clocking, spec, settings, keep, ends, stream.data, word, store)
        return decode, control, forward, planes
    placing = gather_control(clocking, keep, ends, chunks, position, word, store.enable)
    gathering = gather_word(clocking.clock, keep, position, chunk, store.data)
    return decode, control, forward, placing, gathering
