"""What reused layers share before their trees: the weights, the inputs and the sums so far."""

from __future__ import annotations

import numpy as np
from myhdl import Signal, SignalType, block

from bnn.pack.bits import Rows
from bnn.plan.matrix import ROWS_IN_LOGIC, ROWS_IN_LUTS, Reused
from bnn.rtl.counters import counter, index
from bnn.rtl.dot import Accumulators
from bnn.rtl.logic import choose, in_logic, look_up, pick, select, store
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.pipeline import summing
from bnn.rtl.pipeline.control import Frame, during, upon
from bnn.rtl.signals import Parts, bit, lag, like, register, split, vector, vectors, wire


@block
def weight_rom(head: Reused, frame: Frame, bits: np.ndarray, weights: SignalType) -> Parts:
    clock, row, due = frame.clocking.clock, index(head.rows), index(head.rows)
    rows = Rows.of_flags(len(weights), bits).values()
    counting = counter(frame.clocking, frame.control.step, head.rows, row)
    if head.rows <= ROWS_IN_LOGIC:
        return counting, lag(clock, head.lead, row, due), in_logic(due, rows, weights)
    read = Port(due, Signal(True), weights)
    deep = head.rows > ROWS_IN_LUTS
    storage = Storage(in_blocks=deep, in_logic=not deep, exact=head.rom_depth == head.rows)
    return (
        counting,
        lag(clock, head.lead - 1, row, due),
        memory(clock, read, rows, storage),
    )


@block
def input_slice(head: Reused, frame: Frame, inputs: SignalType) -> Parts:
    """The bits of the slice that is due."""
    clock, control, (source,), form = frame.clocking.clock, frame.control, frame.inputs, head.source
    bits, parts, held = form.values.bits, [], source
    if used := form.channels % form.lanes:
        last, cleared, held = bit(), like(source), like(source)
        places = np.arange(form.width)
        parts += [
            during(control, control.at(None, None, None, -1), last),
            pick(source, np.where(places < used * bits, places, -1), cleared),
            choose(last, cleared, source, held),
        ]
    if head.lead > head.selects:
        takes, offered, held = bit(), held, like(source)
        parts += [
            upon(control, control.schedule.takes[0], takes),
            register(clock, takes, offered, held),
        ]
    places = head.input_places()
    if not head.selects:
        return parts, pick(held, places, inputs)

    groups, chosen = head.product.groups, like(inputs)
    every, slices = vector(places.size), vectors(groups * head.slices, len(inputs))
    choice, due = index(len(slices)), index(len(slices))
    if groups == 1:
        parts.append(wire(control.counts[-1], choice))
    else:
        step = index(head.rows)
        numbers = np.arange(head.passes)[:, None] * groups // head.passes * head.slices
        parts.append(counter(frame.clocking, control.step, head.rows, step))
        parts.append(look_up(step, (numbers + np.arange(head.slices)).ravel().tolist(), choice))
    return (
        parts,
        pick(held, places, every),
        split(every, slices),
        lag(clock, 1, choice, due),
        select(slices, due, chosen),
        lag(clock, 1, chosen, inputs),
    )


@block
def openings(head: Reused, frame: Frame, sums: Accumulators) -> Parts:
    """A pass starts from its constants on a round's first beat, and else from its last result."""
    clock, control, before = frame.clocking.clock, frame.control, head.latency - 1
    resumes = head.passes > 1 and head.source.beats > 1
    first_beat = control.at(None, None, 0, 0)
    opening, constants = bit(), vector(head.neurons * len(sums.shared))
    steps = control.at(*[None] * 5, 0) if resumes else control.at(None, None, 0, 0, None, 0)
    parts = [
        during(control, steps, opening),
        lag(clock, before, opening, sums.opens),
        summing.start_constants(head, frame, head.starts(), constants),
    ]
    if not resumes:
        return parts, split(constants, sums.starts)
    first, is_first, closing = bit(), bit(), bit()
    read, write = (Port(index(head.passes), bit(), like(constants)) for _ in range(2))
    starts = like(constants)
    return (
        parts,
        during(control, first_beat, first),
        lag(clock, before, first, is_first),
        upon(control, control.at(*[None] * 5, -1), closing),
        lag(clock, head.latency, closing, write.enable),
        lag(clock, before, control.counts[-2], read.address),
        lag(clock, 1, read.address, write.address),
        summing.differences(sums, write.data),
        store(clock, read, write, head.passes),
        choose(is_first, constants, read.data, starts),
        split(starts, sums.starts),
    )
