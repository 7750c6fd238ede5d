"""Heads that move values about. Each has its `data` ready `head.latency` clocks after a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from myhdl import SignalType, always, always_comb, block, modbv

from bnn.plan import parts as plan
from bnn.rtl.memory import Port
from bnn.rtl.pipeline.control import Control, during
from bnn.rtl.pipeline.logic import bit_places, choose, pick, select, store, words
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
def slide(head: plan.Slide, frame: Frame) -> Parts:
    """A line buffer holds the rows above, and a shift register the columns to the left."""
    clock, control, window, (source,) = (
        frame.clocking.clock,
        frame.control,
        head.window,
        frame.inputs,
    )
    width, (tall, wide) = len(source), (window.span(0), window.span(1))
    blank = words(np.full((1, head.channels), head.fill), width // head.channels)[0]
    inside, pixel = bit(), like(source)
    parts = [
        during(control, control.schedule.takes[0], inside),
        choose(inside, source, constant(blank, width), pixel),
    ]
    column = pixel
    if tall > 1:
        above, kept = vectors(2, width * (tall - 1))
        column, across = vector(width * tall), control.counts[1]
        read, write = Port(across, control.step, above), Port(across, control.step, kept)
        parts += [join(pixel, above, column), field(column, width, kept)]
        parts.append(store(clock, read, write, control.schedule.loops[1]))
    tapped = vector(width * window.size[0])
    columns, pushed = vector(len(tapped) * wide), vector(len(tapped) * (wide + 1))
    shifted = like(columns)
    return (
        parts,
        pick(column, bit_places(np.arange(0, tall, window.dilation[0]), width), tapped),
        join(tapped, columns, pushed),
        field(pushed, len(tapped), shifted),
        register(clock, control.step, shifted, columns),
        pick(columns, bit_places(np.arange(0, wide, window.dilation[1]), len(tapped)), frame.data),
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
