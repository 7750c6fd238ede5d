"""The first and last stages: packets in, and replies out."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import SignalType, always, always_comb, block, concat, modbv

from bnn.plan import parts as plan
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
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import choose
from bnn.rtl.pipeline.control import Frame, during
from bnn.rtl.signals import Clocking, Parts, Stream, bit, field, like, vector, wire

# What the intake is doing. A packet that is short is filled up, and one that is long is drained.
_WAKING, _TAKING, _FILLING, _DRAINING = range(4)


@block
def intake(
    head: plan.Intake,
    clocking: Clocking,
    source: Stream,
    has_room: SignalType,
    status_room: SignalType,
    values: Flow,
    status: Flow,
) -> Parts:
    """Every packet gives `head.beats` beats, and a status once it has ended."""
    last, beat, state = head.beats - 1, index(head.beats), vector(2)
    kind, held_kind, closing, passes = vector(2), vector(2), bit(), bit()

    @always_comb
    def prepare() -> None:
        closing.next = beat == last
        passes.next = has_room and (beat != last or status_room)
        if beat == 0 and state == _TAKING:
            kind.next = source.user
        else:
            kind.next = held_kind

    @always_comb
    def decide() -> None:
        source.ready.next = (state == _TAKING and passes) or state == _DRAINING
        values.valid.next = passes and (state == _FILLING or (state == _TAKING and source.valid))
        if state == _DRAINING:
            status.valid.next = source.valid and source.last
        elif state == _FILLING:
            status.valid.next = closing and passes
        else:
            status.valid.next = (
                state == _TAKING and closing and passes and source.valid and source.last
            )
        if kind == CLEAR:
            status.data.next = DONE
        elif kind != SAMPLE:
            status.data.next = UNKNOWN_REQUEST
        elif state == _TAKING:
            status.data.next = SCORED
        else:
            status.data.next = WRONG_LENGTH

    @always(clocking.clock.posedge)
    def advance() -> None:
        held_kind.next = kind
        if not clocking.resetn:
            state.next = _WAKING
        elif state == _WAKING or status.valid:
            state.next = _TAKING
        elif state == _TAKING and values.valid and closing:
            state.next = _DRAINING
        elif state == _TAKING and values.valid and source.last:
            state.next = _FILLING

    return (
        prepare,
        decide,
        advance,
        counter(clocking, values.valid, head.beats, beat),
        field(source.data, 0, values.data),
    )


@block
def reply(head: plan.Reply, frame: Frame, gives: SignalType) -> Parts:
    """`frame.data` is tuser, tlast and tdata. `gives` leaves out beats that a status replaces."""
    control, (*outputs, fresh) = frame.control, frame.inputs
    width = len(frame.data) - 3
    closing, opening, last = bit(), bit(), bit()
    held, status, value = like(fresh), like(fresh), vector(width)
    total = sum(head.beats)

    @always(frame.clocking.clock.posedge)
    def hold() -> None:
        held.next = status

    @always_comb
    def compose() -> None:
        user = modbv(0)[2:]
        word = modbv(0)[width:]
        user[:] = SCORES_REPLY
        word[:] = value
        if closing and status != SCORED:
            word[:] = status
            if status == DONE:
                user[:] = DONE_REPLY
            else:
                user[:] = ERROR_REPLY
        frame.data.next = concat(user, last, word)
        gives.next = control.step and (last or not closing or status == SCORED)

    return (
        hold,
        compose,
        during(control, control.at(range(total - head.closing, total)), closing),
        during(control, control.schedule.takes[-1], opening),
        during(control, control.schedule.last, last),
        choose(opening, fresh, held, status),
        in_turn(frame, outputs, value),
    )


@block
def in_turn(frame: Frame, outputs: Sequence[SignalType], value: SignalType) -> Parts:
    parts, so_far = [], outputs[0]
    for output, steps in zip(outputs[1:], frame.control.schedule.takes[1:], strict=False):
        due, earlier, so_far = bit(), so_far, like(value)
        parts += [during(frame.control, steps, due), choose(due, output, earlier, so_far)]
    return parts, wire(so_far, value)


@block
def label(head: plan.Label, frame: Frame) -> Parts:
    classes, (score,), (count,) = head.classes, frame.inputs, frame.control.counts
    best, best_class, step = like(score), like(count), frame.control.step

    @always(frame.clocking.clock.posedge)
    def compare() -> None:
        if step and count != classes and (count == 0 or score.signed() > best.signed()):
            best.next = score
            best_class.next = count

    @always_comb
    def send() -> None:
        if count == classes:
            frame.data.next = best_class
        else:
            frame.data.next = score

    return compare, send
