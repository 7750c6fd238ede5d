"""The maps of one beat to one beat. Each has its `data` ready `step.latency` clocks later."""

from __future__ import annotations

import numpy as np
from myhdl import SignalType, always, always_comb, block, concat, modbv

from bnn.pack.shape import ceil_div
from bnn.plan import maps as plan
from bnn.rtl.counters import counter, index
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import look_up, words
from bnn.rtl.pipeline.combining import combine_taps
from bnn.rtl.pipeline.moving import side_by_side
from bnn.rtl.pipeline.shifting import add_digits
from bnn.rtl.signals import (
    Clocking,
    Parts,
    constant,
    field,
    join,
    lag,
    like,
    register,
    vector,
    vectors,
)


@block
def affine(step: plan.Affine, clocking: Clocking, source: Flow, data: SignalType) -> Parts:
    row = index(len(step.scale))
    lines = vector(step.result.lanes * step.line_bits) if step.signed_bits else data
    work_out = add_digits if isinstance(step, plan.AffineByAdders) else multiply
    return (
        counter(clocking, source.valid, len(step.scale), row),
        work_out(step, clocking.clock, row, source.data, lines),
        clamp(step, clocking.clock, lines, data) if step.signed_bits else [],
    )


@block
def multiply(
    step: plan.Affine, clock: SignalType, row: SignalType, levels: SignalType, lines: SignalType
) -> Parts:
    lanes, rows, width = step.result.lanes, len(step.scale), step.line_bits
    given, scales, offsets = len(levels) // lanes, like(lines), like(lines)

    @always(clock.posedge)
    def work_out() -> None:
        level = modbv(0)[width:]
        product = modbv(0)[width:]
        for n in range(lanes):
            level[:] = levels[n * given + given : n * given]
            product[:] = level * scales[n * width + width : n * width]
            product[:] = product + offsets[n * width + width : n * width]
            lines.next[n * width + width : n * width] = product

    scale, offset = (np.broadcast_to(terms, (rows, lanes)) for terms in (step.scale, step.offset))
    return (
        work_out,
        look_up(row, words(scale, width), scales),
        look_up(row, words(offset, width), offsets),
    )


@block
def clamp(step: plan.Affine, clock: SignalType, lines: SignalType, data: SignalType) -> Parts:
    """Each lane's line, in two's complement, shifted and held within the levels."""
    lanes, width = step.result.lanes, step.result.values.bits
    given, shift = step.line_bits, step.shift
    kept = given - shift
    most, sign = constant(step.result.values.levels - 1, kept), kept - 1

    @always(clock.posedge)
    def hold() -> None:
        whole = modbv(0)[given:]
        number = modbv(0)[kept:]
        for n in range(lanes):
            whole[:] = lines[n * given + given : n * given]
            number[:] = whole[given:shift]
            if number[sign]:
                number[:] = 0
            elif number > most:
                number[:] = most
            data.next[n * width + width : n * width] = number[width:]

    return hold


@block
def search(step: plan.Search, clocking: Clocking, source: Flow, data: SignalType) -> Parts:
    """Each clock, every lane compares with the middle of the thresholds that are left to it."""
    (rows, lanes, count), bits = step.thresholds.shape, step.result.values.bits
    given = len(source.data) // lanes
    spare = ((0, 0), (0, 0), (0, 2**bits - count))
    thresholds = np.pad(step.thresholds, spare, constant_values=1 << given)
    row = index(rows)
    parts = [counter(clocking, source.valid, rows, row)]
    results = tuple(vector(bits) for _ in range(lanes))
    for lane, result in enumerate(results):
        # A level's bits join the row's, as the address of the next threshold.
        level, path = vector(given), row
        parts.append(field(source.data, lane * given, level))
        for known in range(bits):
            span = 2 ** (bits - known)
            middles = thresholds[:, lane, span // 2 - 1 :: span].ravel().tolist()
            later, longer = like(level), vector(len(path) + 1)
            parts.append(halve(clocking.clock, level, path, middles, later, longer))
            level, path = later, longer
        parts.append(field(path, 0, result))
    return parts, side_by_side(results, data)


@block
def halve(
    clock: SignalType,
    level: SignalType,
    path: SignalType,
    thresholds: list[int],
    later: SignalType,
    longer: SignalType,
) -> Parts:
    threshold = vector(len(level) + 1)

    @always(clock.posedge)
    def compare() -> None:
        reaches = modbv(0)[1:]
        reaches[0] = level >= threshold
        longer.next = concat(path, reaches)
        later.next = level

    return compare, look_up(path, thresholds, threshold)


@block
def table(step: plan.Table, clocking: Clocking, source: Flow, data: SignalType) -> Parts:
    rows, lanes, levels = step.entries.shape
    given, row = len(source.data) // lanes, index(rows)
    entries = np.pad(step.entries, ((0, 0), (0, 0), (0, 2**given - levels)))
    parts = [counter(clocking, source.valid, rows, row)]
    results = tuple(vector(len(data) // lanes) for _ in range(lanes))
    for lane, result in enumerate(results):
        level, address, entry = vector(given), vector(len(row) + given), like(result)
        parts += [
            field(source.data, lane * given, level),
            join(row, level, address),
            look_up(address, entries[:, lane].ravel().tolist(), entry),
            register(clocking.clock, source.valid, entry, result),
        ]
    return parts, side_by_side(results, data)


@block
def combine(step: plan.Combine, clocking: Clocking, source: Flow, data: SignalType) -> Parts:
    return combine_taps(
        clocking.clock, source.data, step.taps, step.result.lanes, step.greatest, data
    )


@block
def winner(step: plan.Winner, clocking: Clocking, source: Flow, data: SignalType) -> Parts:
    """A knockout between neighbours, in which the lower class wins a tie."""
    classes, width = step.result.lanes - 1, step.result.values.bits
    contenders, scores, label = vectors(classes, 2 * width), like(source.data), vector(width)

    @always_comb
    def enter() -> None:
        number = modbv(0)[width:]
        score = modbv(0)[width:]
        for n in range(classes):
            number[:] = n
            score[:] = source.data[n * width + width : n * width]
            contenders[n].next = concat(number, score)

    parts, left = [], contenders
    while len(left) > 1:
        earlier, left = left, vectors(ceil_div(len(left), 2), 2 * width)
        parts.append(knockout(clocking.clock, earlier, left))
    return (
        enter,
        parts,
        champion(left, label),
        lag(clocking.clock, step.latency, source.data, scores),
        join(label, scores, data),
    )


@block
def knockout(clock: SignalType, contenders: list[SignalType], winners: list[SignalType]) -> Parts:
    pairs, count, width = len(contenders) // 2, len(winners), len(winners[0]) // 2

    @always(clock.posedge)
    def compare() -> None:
        for n in range(pairs):
            if contenders[2 * n + 1][width:].signed() > contenders[2 * n][width:].signed():
                winners[n].next = contenders[2 * n + 1]
            else:
                winners[n].next = contenders[2 * n]
        for n in range(pairs, count):
            winners[n].next = contenders[2 * n]

    return compare


@block
def champion(last: list[SignalType], label: SignalType) -> Parts:
    width, both = len(label), len(last[0])

    @always_comb
    def follow() -> None:
        label.next = last[0][both:width]

    return follow
