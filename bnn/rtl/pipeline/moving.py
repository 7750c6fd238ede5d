"""Heads that move values about. Each has its `data` ready `head.latency` clocks after a step."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import SignalType, block

from bnn.plan import parts as plan
from bnn.rtl.logic import choose, select, store
from bnn.rtl.memory import Port
from bnn.rtl.pipeline.combining import combine_lanes
from bnn.rtl.pipeline.control import Frame, during
from bnn.rtl.signals import (
    Parts,
    bit,
    constant,
    field,
    join,
    lag,
    like,
    register,
    split,
    vector,
    vectors,
    wire,
)


@block
def hand_on(head: plan.Pass, frame: Frame) -> Parts:
    return wire(frame.inputs[0], frame.data)


@block
def side_by_side(inputs: Sequence[SignalType], target: SignalType) -> Parts:
    """The first at bit 0."""
    parts, lower = [], inputs[0]
    for upper in inputs[1:]:
        joined = vector(len(lower) + len(upper))
        parts.append(join(upper, lower, joined))
        lower = joined
    return parts, field(lower, 0, target)


@block
def joined(head: plan.Join, frame: Frame) -> Parts:
    if head.lanes is None:
        return side_by_side(frame.inputs, frame.data)
    parts, total = [], frame.inputs[0]
    for number, source in enumerate(frame.inputs[1:]):
        earlier, total, late = total, like(frame.data), like(source)
        parts.append(lag(frame.clocking.clock, number, source, late))
        parts.append(combine_lanes(frame.clocking.clock, earlier, late, head.lanes, False, total))
    return parts, wire(total, frame.data)


@block
def gather(head: plan.Gather, frame: Frame) -> Parts:
    """Beats are shifted in from the top. Idle steps finish a last wide beat that is not full."""
    (source,) = frame.inputs
    held, every = vector(len(source) * (head.ratio - 1)), vector(len(source) * head.ratio)
    shifted = like(held)
    return (
        join(source, held, every),
        field(every, len(source), shifted),
        register(frame.clocking.clock, frame.control.step, shifted, held),
        field(every, 0, frame.data),
    )


@block
def scatter(head: plan.Scatter, frame: Frame) -> Parts:
    pieces, filled = vectors(head.ratio, len(frame.data)), vector(head.ratio * len(frame.data))
    return (
        wire(frame.inputs[0], filled),
        split(filled, pieces),
        select(pieces, frame.control.counts[1], frame.data),
    )


@block
def repeat(head: plan.Repeat, frame: Frame) -> Parts:
    control, fresh, kept = frame.control, bit(), like(frame.data)
    column = control.counts[1]
    read, write = Port(column, control.step, kept), Port(column, control.step, frame.data)
    return (
        during(control, control.schedule.takes[0], fresh),
        choose(fresh, frame.inputs[0], kept, frame.data),
        store(frame.clocking.clock, read, write, head.columns),
    )


@block
def reduce(head: plan.Reduce, frame: Frame) -> Parts:
    clock, control, first = frame.clocking.clock, frame.control, bit()
    kept, so_far, updated = (like(frame.data) for _ in range(3))
    beat = control.counts[1]
    return (
        during(control, control.at(0), first),
        choose(first, constant(0, len(kept)), kept, so_far),
        combine_lanes(None, so_far, frame.inputs[0], head.source.lanes, head.greatest, updated),
        store(
            clock,
            Port(beat, first, kept),
            Port(beat, control.step, updated),
            head.source.pixel_beats,
        ),
        register(clock, control.step, updated, frame.data),
    )
