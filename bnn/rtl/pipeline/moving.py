"""Heads that move values about. Each has its `data` ready `head.latency` clocks after a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block, modbv

from bnn.pack.shape import ceil_div
from bnn.plan import parts as plan
from bnn.rtl.logic import choose, select, store
from bnn.rtl.memory import Port
from bnn.rtl.pipeline.control import Control, during
from bnn.rtl.signals import (
    Clocking,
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


@dataclass(frozen=True)
class Frame:
    """What surrounds a head: its control, its inputs' data, and the `data` that it gives."""

    clocking: Clocking
    control: Control
    inputs: tuple[SignalType, ...]
    data: SignalType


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
def combine_lanes(
    clock: SignalType | None,
    first: SignalType,
    second: SignalType,
    lanes: int,
    greatest: bool,
    result: SignalType,
) -> Parts:
    """The greater, or the sum, of each lane's two levels: a clock later, or with none at once."""
    left, right, width = len(first) // lanes, len(second) // lanes, len(result) // lanes
    takes_greater = constant(greatest, 1)

    def combine() -> None:
        one = modbv(0)[width:]
        other = modbv(0)[width:]
        for n in range(lanes):
            one[:] = first[n * left + left : n * left]
            other[:] = second[n * right + right : n * right]
            if takes_greater == 0:
                one[:] = one + other
            elif other > one:
                one[:] = other
            result.next[n * width + width : n * width] = one

    return always_comb(combine) if clock is None else always(clock.posedge)(combine)


@block
def combine_taps(
    clock: SignalType, source: SignalType, taps: int, lanes: int, greatest: bool, result: SignalType
) -> Parts:
    """Each clock, the upper half of the taps goes into the lower. A missing tap is level 0."""
    parts, width = [], len(result) // lanes
    if taps == 1:
        return combine_lanes(None, source, constant(0, lanes), lanes, False, result)
    while taps > 1:
        bits = len(source) // (taps * lanes)
        taps = ceil_div(taps, 2)
        filled, lower, upper = (vector(halves * taps * lanes * bits) for halves in (2, 1, 1))
        parts += [wire(source, filled), field(filled, 0, lower), field(filled, len(lower), upper)]
        source = vector(taps * lanes * (width if taps == 1 else min(bits + 1, width)))
        parts.append(combine_lanes(clock, lower, upper, taps * lanes, greatest, source))
    return parts, wire(source, result)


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
