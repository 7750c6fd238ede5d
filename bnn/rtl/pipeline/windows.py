"""Heads that cut windows from a picture: whole, or tap by tap."""

from __future__ import annotations

import numpy as np
from myhdl import SignalType, always, block, modbv

from bnn.plan import parts as plan
from bnn.rtl.logic import bit_places, choose, look_up, pick, store, words
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.pipeline.control import Frame, during, upon
from bnn.rtl.signals import Parts, bit, constant, field, join, lag, like, register, vector, vectors


@block
def padded(head: plan.Slide, frame: Frame, pixel: SignalType) -> Parts:
    """The beat that is taken, or else padding."""
    (source,), control, inside = frame.inputs, frame.control, bit()
    blank = words(np.full((1, head.channels), head.fill), len(source) // head.channels)[0]
    return (
        during(control, control.schedule.takes[0], inside),
        choose(inside, source, constant(blank, len(source)), pixel),
    )


@block
def slide(head: plan.Slide, frame: Frame) -> Parts:
    """A line buffer holds the rows above, and a shift register the columns to the left."""
    clock, control, window = frame.clocking.clock, frame.control, head.window
    (source,) = frame.inputs
    width, (tall, wide) = len(source), (window.span(0), window.span(1))
    pixel = like(source)
    parts = [padded(head, frame, pixel)]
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
def recall(head: plan.Recall, frame: Frame) -> Parts:
    """A clock for the padding, one to write, and one to read. So the last tap needs no bypass."""
    clock, control, pixel = frame.clocking.clock, frame.control, like(frame.data)
    if head.window.taps == 1:
        return padded(head, frame, pixel), lag(clock, 1, pixel, frame.data)
    *_, tap, beat = control.counts
    distances, beats = head.distances(), head.beats
    write = Port.of_size(head.rows, len(pixel))
    read = Port(like(write.address), bit(), frame.data)
    address, size = write.address, len(write.address)
    back, place, stride = like(address), like(address), constant(beats, size)
    stores, moves, resetn = bit(), bit(), frame.clocking.resetn

    @always(clock.posedge)
    def locate() -> None:
        row = modbv(0)[size:]
        row[:] = beat
        row[:] = row + back
        row[:] = row + place
        address.next = row
        if not resetn:
            place.next = 0
        elif moves:
            place.next = place + stride

    return (
        locate,
        look_up(tap, (-distances % (1 << size)).tolist(), back),
        upon(control, control.at(None, None, -1, -1), moves),
        upon(control, control.at(None, None, -1), stores),
        lag(clock, 1, stores, write.enable),
        padded(head, frame, pixel),
        lag(clock, 1, pixel, write.data),
        lag(clock, 2, control.step, read.enable),
        lag(clock, 1, address, read.address),
        memory(clock, read, write, Storage()),
    )
