"""Packets in, and replies out."""

from __future__ import annotations

import math

from myhdl import SignalType, always, always_comb, block

from bnn.plan.spiking.layout import Layout
from bnn.plan.spiking.packets import reply_beats
from bnn.plan.spiking.spec import values_a_beat
from bnn.rtl.codes import (
    CLEAR,
    DONE,
    DONE_REPLY,
    ERROR_REPLY,
    SAMPLE,
    SCORED,
    SCORES_REPLY,
    UNKNOWN_REQUEST,
    WRONG_LENGTH,
)
from bnn.rtl.counters import counter, index
from bnn.rtl.fifo import Channel, Flow
from bnn.rtl.logic import both, choose, extension, look_up, pick, select
from bnn.rtl.signals import Clocking, Parts, Stream, bit, constant, like, split, vector, vectors
from bnn.rtl.spiking.ring import Rows

# A frame that is short is filled up with zeros. The rest of any other packet is dropped.
_WAKING, _OPENING, _TAKING, _FILLING, _DROPPING = range(5)


@block
def intake(
    clocking: Clocking,
    layout: Layout,
    source: Stream,
    room: SignalType,
    values: Flow,
    status_room: SignalType,
    status: Flow,
    busy: SignalType,
    stages_resetn: SignalType,
) -> Parts:
    """Each packet gives a status when it has ended, and a frame gives all its values before that.

    A clearing waits until no reply is owed, and then resets the stages.
    """
    tensor, count = layout.graph.input.gives(), layout.spec.updates[layout.graph.input.name]
    beats = math.prod(tensor.sizes) // count
    pieces = vectors(values_a_beat(len(source.data), tensor.values) // count, len(values.data))
    last_beat, last_piece = beats - 1, len(pieces) - 1
    beat, piece, state, picked = index(beats), index(len(pieces)), vector(3), like(values.data)
    passes, closing, used_up, keeping, verdict = bit(), bit(), bit(), bit(), like(status.data)

    @always_comb
    def prepare() -> None:
        closing.next = beat == last_beat
        used_up.next = beat == last_beat or piece == last_piece
        passes.next = room and (state == _FILLING or (state == _TAKING and source.valid))

    @always_comb
    def decide() -> None:
        source.ready.next = state == _DROPPING or (state == _TAKING and room and used_up)
        if state == _DROPPING:
            status.valid.next = source.valid and source.last
        else:
            status.valid.next = passes and closing and (state == _FILLING or source.last)
        if state == _TAKING:
            status.data.next = SCORED
        else:
            status.data.next = verdict

    @always(clocking.clock.posedge)
    def advance() -> None:
        values.valid.next = passes and clocking.resetn
        keeping.next = not (status.valid and verdict == DONE)
        if state == _TAKING:
            values.data.next = picked
        else:
            values.data.next = 0
        if state == _OPENING or (passes and used_up):
            piece.next = 0
        elif passes:
            piece.next = piece + 1
        if not clocking.resetn or status.valid:
            state.next = _WAKING
        elif state == _WAKING:
            state.next = _OPENING
        elif state == _OPENING and source.valid and status_room:
            if source.user == SAMPLE:
                state.next = _TAKING
                verdict.next = WRONG_LENGTH
            elif source.user != CLEAR:
                state.next = _DROPPING
                verdict.next = UNKNOWN_REQUEST
            elif not busy:
                state.next = _DROPPING
                verdict.next = DONE
        elif state == _TAKING and passes and closing:
            state.next = _DROPPING
        elif state == _TAKING and passes and used_up and source.last:
            state.next = _FILLING

    return (
        (prepare, decide, advance),
        both(clocking.resetn, keeping, stages_resetn),
        counter(clocking, passes, beats, beat),
        split(source.data, pieces),
        select(pieces, piece, picked),
    )


@block
def reply(
    clocking: Clocking, layout: Layout, outputs: list[Rows], status: Channel, sink: Stream
) -> Parts:
    """Each output in turn, once the frame's status is known. Those of a frame of the wrong length
    are thrown away."""
    lasts = [beats - 1 for beats in reply_beats(layout.graph, layout.spec).values()]
    beat, last_beat, last_turn = index(max(lasts) + 1), index(max(lasts) + 1), len(lasts) - 1
    turn, sent_turn, told = index(len(lasts)), index(len(lasts)), like(sink.data)
    moves, tells, reads, closing, thrown_away, telling = (bit() for _ in range(6))
    filled, beats = vectors(len(lasts), 1), vectors(len(lasts), len(sink.data))
    word = like(sink.data)

    @always_comb
    def prepare() -> None:
        moves.next = sink.ready or not sink.valid
        closing.next = turn == last_turn and beat == last_beat
        tells.next = thrown_away or (status.data != SCORED and status.data != WRONG_LENGTH)

    @always_comb
    def read() -> None:
        reads.next = status.valid and moves and not tells and filled[turn] != 0

    @always_comb
    def finish() -> None:
        status.ready.next = (moves and tells) or (reads and closing and status.data == SCORED)

    @always(clocking.clock.posedge)
    def send() -> None:
        if moves:
            sink.valid.next = status.valid and (tells or (reads and status.data == SCORED))
            sink.last.next = tells or closing
            telling.next = tells
            sent_turn.next = turn
            told.next = status.data
            if status.data == SCORED:
                sink.user.next = SCORES_REPLY
            elif status.data == DONE:
                sink.user.next = DONE_REPLY
            else:
                sink.user.next = ERROR_REPLY
            thrown_away.next = reads and closing and status.data != SCORED
        if reads and beat != last_beat:
            beat.next = beat + 1
        elif reads:
            beat.next = 0
            if closing:
                turn.next = 0
            else:
                turn.next = turn + 1
        if not clocking.resetn:
            sink.valid.next = False
            thrown_away.next = False
            beat.next = 0
            turn.next = 0

    return (
        (prepare, read, finish, send),
        look_up(turn, lasts, last_beat),
        [
            output_reader(clocking, rows, n, turn, reads, filled[n], beats[n])
            for n, rows in enumerate(outputs)
        ],
        select(beats, sent_turn, word),
        choose(telling, told, word, sink.data),
    )


@block
def output_reader(
    clocking: Clocking,
    rows: Rows,
    number: int,
    turn: SignalType,
    reads: SignalType,
    filled: SignalType,
    beat: SignalType,
) -> Parts:
    read, one, none = rows.read, constant(1, len(rows.freed)), constant(0, len(rows.freed))

    @always_comb
    def decide() -> None:
        read.enable.next = reads and turn == number
        if rows.held == 0:
            filled.next = 0
        else:
            filled.next = 1

    return (
        decide,
        choose(read.enable, one, none, rows.freed),
        counter(clocking, read.enable, 1 << len(read.address), read.address),
        pick(read.data, extension(len(read.data), len(beat), signed=False), beat),
    )
