"""Arithmetic with no multiplier: shift-add layers, and scaling by adders."""

from __future__ import annotations

import numpy as np
from myhdl import Signal, SignalType, always, always_comb, block, modbv

from bnn.pack.bits import Rows
from bnn.plan.maps import AffineByAdders
from bnn.plan.matrix import ShiftAdd
from bnn.plan.shifter import Shifter
from bnn.rtl.dot import Accumulators
from bnn.rtl.logic import bit_places, look_up, pick, words
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.pipeline import summing
from bnn.rtl.pipeline.combining import combine_taps
from bnn.rtl.pipeline.control import Frame
from bnn.rtl.pipeline.reusing import input_slice, openings, weight_rom
from bnn.rtl.signals import Parts, bit, constant, join, lag, like, vector

# One six-input LUT chooses among four shifts.
_FINE_BITS = 2


@block
def shift_add(head: ShiftAdd, frame: Frame) -> Parts:
    clock, shifter, count = frame.clocking.clock, head.shifter, head.terms * head.neurons
    codes, inputs = vector(head.row_bits), vector(head.inputs * shifter.bits)
    levels, terms = vector(count * shifter.bits), vector(count * shifter.width)
    sums, adding = summing.accumulators(head, bit(), shifter.width), bit()
    added = vector(head.neurons * len(sums.shared))
    owners = np.arange(head.inputs).repeat(count // head.inputs)
    return (
        weight_rom(head, frame, shifter.codes(head.factors), codes),
        input_slice(head, frame, inputs),
        pick(inputs, bit_places(owners, shifter.bits), levels),
        shifted(clock, shifter, levels, codes, terms),
        combine_taps(clock, terms, head.terms, head.neurons, False, added),
        openings(head, frame, sums),
        lag(clock, head.latency - 1, frame.control.step, adding),
        accumulate(clock, adding, added, sums),
        summing.finish(head, sums, frame.data),
    )


@block
def accumulate(
    clock: SignalType, valid: SignalType, added: SignalType, sums: Accumulators
) -> Parts:
    """Nothing is shared between the neurons, so that sum stays 0."""
    opens, starts, totals = sums.opens, sums.starts, sums.totals
    neurons, width = len(totals), len(sums.shared)

    @always(clock.posedge)
    def add() -> None:
        total = modbv(0)[width:]
        if valid:
            for n in range(neurons):
                if opens:
                    total[:] = starts[n]
                else:
                    total[:] = totals[n]
                total[:] = total + added[n * width + width : n * width]
                totals[n].next = total

    return add


@block
def shifted(
    clock: SignalType, shifter: Shifter, levels: SignalType, codes: SignalType, terms: SignalType
) -> Parts:
    """Each level by its own code. The fine shift comes before the register, which its reset clears
    for free; the coarse shift and the sign come after, and share the LUTs of an adder."""
    bits, width, size, none = shifter.bits, shifter.width, shifter.code_bits, shifter.exponents
    count, sign, fine = len(levels) // bits, size - 1, min(_FINE_BITS, size - 1)
    narrow = min(width, bits + (1 << fine) - 1)
    moved, later = vector(count * narrow), like(codes)
    coarse = constant((1 << sign) - (1 << fine), size)
    # With only two shifts, the first LUT has room for the sign.
    inverts_early = constant(none <= 2, 1)

    @always(clock.posedge)
    def begin_shift() -> None:
        code = modbv(0)[size:]
        level = modbv(0)[narrow:]
        for n in range(count):
            code[:] = codes[n * size + size : n * size]
            level[:] = levels[n * bits + bits : n * bits]
            level[:] = level << code[fine:]
            if code[sign] and inverts_early == 1:
                level[:] = ~level
            if code[sign:] == none:
                level[:] = 0
            moved.next[n * narrow + narrow : n * narrow] = level
        later.next = codes

    @always_comb
    def end_shift() -> None:
        code = modbv(0)[size:]
        amount = modbv(0)[size:]
        term = modbv(0)[width:]
        for n in range(count):
            code[:] = later[n * size + size : n * size]
            amount[:] = code & coarse
            term[:] = moved[n * narrow + narrow : n * narrow]
            term[:] = term << amount
            if code[sign] and inverts_early == 0:
                term[:] = ~term
            terms.next[n * width + width : n * width] = term

    return begin_shift, end_shift


@block
def add_digits(
    step: AffineByAdders, clock: SignalType, row: SignalType, levels: SignalType, lines: SignalType
) -> Parts:
    """`scale · level + offset` in each lane, with the constants of this `row`."""
    lanes, width, shifts = step.result.lanes, step.line_bits, np.array([*step.digits], int)
    shape, shifter = (len(step.scale), lanes), Shifter(len(levels) // lanes, 2)
    excess = sum((n < 0).astype(object) * (shifter.excess << at) for at, n in step.digits.items())
    offsets, late = like(lines), like(lines)
    rows = words(np.broadcast_to(step.offset - excess, shape), width)
    if not step.digits:
        return look_up(row, rows, offsets), lag(clock, 1 + shifter.latency, offsets, lines)
    digits = np.stack([np.broadcast_to(n, shape) for n in step.digits.values()], axis=1)
    count = len(shifts) * lanes
    codes, copies = vector(count * shifter.code_bits), vector(count * shifter.bits)
    coded = Rows.of_flags(len(codes), shifter.codes(digits)).values()
    terms, placed = vector(count * shifter.width), vector(count * width)
    every, held = vector((count + lanes) * width), like(levels)
    within = np.arange(width) - shifts.repeat(lanes)[:, None]
    places = np.arange(count)[:, None] * shifter.width + within
    return (
        constants(clock, row, rows, step.in_blocks, offsets),
        constants(clock, row, coded, step.in_blocks, codes),
        lag(clock, 1, levels, held),
        lag(clock, shifter.latency, offsets, late),
        pick(held, np.tile(np.arange(len(levels)), len(shifts)), copies),
        shifted(clock, shifter, copies, codes, terms),
        pick(terms, np.where((within >= 0) & (within < shifter.width), places, -1), placed),
        join(late, placed, every),
        combine_taps(clock, every, len(shifts) + 1, lanes, False, lines),
    )


@block
def constants(
    clock: SignalType, row: SignalType, rows: list[int], in_blocks: bool, data: SignalType
) -> Parts:
    """`rows[row]`, a clock later."""
    if in_blocks and len(set(rows)) > 1:
        return memory(clock, Port(row, Signal(True), data), rows, Storage(in_blocks=True))
    found = like(data)
    return look_up(row, rows, found), lag(clock, 1, found, data)
