"""A layer that reuses its trees: the engine's paired dot products, with weights from a ROM."""

from __future__ import annotations

from functools import partial

import numpy as np
from myhdl import Signal, SignalType, always, always_comb, block, concat, modbv

from bnn.pack.bits import Rows
from bnn.pack.spec import tree_cycles
from bnn.plan.matrix import ROWS_IN_LOGIC, ROWS_IN_LUTS, Folded
from bnn.rtl.dot import Accumulators, paired_dot
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.pipeline import summing
from bnn.rtl.pipeline.control import during, upon
from bnn.rtl.pipeline.logic import (
    choose,
    counter,
    in_logic,
    index,
    look_up,
    pick,
    select,
    store,
)
from bnn.rtl.pipeline.moving import Frame
from bnn.rtl.signals import (
    Parts,
    bit,
    field,
    lag,
    like,
    register,
    registers,
    split,
    vector,
    vectors,
    wire,
)


@block
def folded(head: Folded, frame: Frame) -> Parts:
    clock, bits, width = frame.clocking.clock, head.source.values.bits, 2 * head.pairs
    weights, inputs = vector(head.neurons * len(head.plane_factors) * width), vector(bits * width)
    sums = summing.accumulators(head, bit(), 2 + tree_cycles(head.pairs) if head.is_one_tree else 0)
    valid, adding = bit(), bit()
    parts = [
        weight_rom(head, frame, weights),
        input_slice(head, frame, inputs),
        lag(clock, head.lead, frame.control.step, valid),
        openings(head, frame, sums),
        summing.finish(head, sums, frame.data),
    ]
    if head.is_one_tree:
        paired = like(inputs)
        return (
            parts,
            pair_up(inputs, paired),
            paired_dot(clock, valid, weights, paired, sums, False),
        )

    # Only the number of a tree's accumulators matters where a tally takes its counts.
    rows = [sums.shared] * (head.neurons * len(head.plane_factors))
    terms = []
    for plane in range(bits):
        own, paired = vectors(2, width)
        terms.append(vectors(head.neurons + 1, len(sums.shared)))
        factors = [factor * head.product.gain << plane for factor in head.plane_factors]
        tally = partial(weighed, factors, terms[-1])
        outline = Accumulators(sums.opens, [], tuple(rows), sums.shared)  # type: ignore[arg-type]
        parts += [field(inputs, plane * width, own), pair_up(own, paired)]
        parts.append(paired_dot(clock, valid, weights, paired, outline, False, tally))
    while len(terms) > 1:
        earlier, terms = terms, []
        for first in range(0, len(earlier), 2):
            terms.append(vectors(head.neurons + 1, len(sums.shared)))
            if first + 1 < len(earlier):
                parts.append(add_lists(clock, earlier[first], earlier[first + 1], terms[-1]))
            else:
                parts.append(registers(clock, Signal(True), earlier[first], terms[-1]))
    return (
        parts,
        lag(clock, head.latency - 1, frame.control.step, adding),
        summing.accumulate_plain(clock, adding, terms[0], sums),
    )


@block
def weight_rom(head: Folded, frame: Frame, weights: SignalType) -> Parts:
    clock, row, due = frame.clocking.clock, index(head.rows), index(head.rows)
    rows = Rows.of_flags(len(weights), head.planes).values()
    counting = counter(frame.clocking, frame.control.step, head.rows, row)
    if head.rows <= ROWS_IN_LOGIC:
        return counting, lag(clock, head.lead, row, due), in_logic(due, rows, weights)
    read = Port(due, Signal(True), weights)
    storage = Storage(in_blocks=head.rows > ROWS_IN_LUTS, in_logic=head.rows <= ROWS_IN_LUTS)
    return (
        counting,
        lag(clock, head.lead - 1, row, due),
        memory(clock, read, rows, storage),
    )


@block
def input_slice(head: Folded, frame: Frame, inputs: SignalType) -> Parts:
    """The planes of the slice that is due, each with the first halves of its pairs first."""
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
    lanes = head.slice_places()[:, :, None, :]
    places = np.where(lanes < 0, -1, lanes * bits + np.arange(bits)[:, None])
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
def openings(head: Folded, frame: Frame, sums: Accumulators) -> Parts:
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


@block
def pair_up(plane: SignalType, paired: SignalType) -> Parts:
    """The first input of each pair, and above them the pairs' XORs."""
    width, half = len(plane), len(plane) // 2

    @always_comb
    def compare() -> None:
        unlike = modbv(0)[half:]
        unlike[:] = plane[width:half] ^ plane[half:]
        paired.next = concat(unlike, plane[half:])

    return compare


@block
def add_lists(
    clock: SignalType, first: list[SignalType], second: list[SignalType], sums: list[SignalType]
) -> Parts:
    count = len(sums)

    @always(clock.posedge)
    def add() -> None:
        for n in range(count):
            sums[n].next = first[n] + second[n]

    return add


@block
def weighed(
    factors: list[int],
    terms: list[SignalType],
    clock: SignalType,
    valid: SignalType,
    counts: list[SignalType],
    spares: list[SignalType],
    _: Accumulators,
) -> Parts:
    return summing.weigh(clock, counts, spares, factors, [sum(factors)], terms)
