"""Reading every window of a frame from the ring, a word of spikes at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from myhdl import Signal, SignalType, always, always_comb, block

from bnn.plan.spiking.stage import COLUMN, PLANE, ROW, TAP_COLUMN, TAP_ROW, Stage
from bnn.rtl.counters import condition, index, nested
from bnn.rtl.logic import choose, in_logic, pick, select, words
from bnn.rtl.signals import Clocking, Parts, bit, constant, like, split, vector, vectors, wire
from bnn.rtl.spiking.ring import Rows


@dataclass(frozen=True)
class Word:
    """Bit `n` of `spikes` has the row of weights `base + n`. The sums are doubled before a word
    that `doubles`, and whole after one that `ends` a pass."""

    spikes: SignalType
    base: SignalType
    valid: SignalType
    doubles: SignalType
    ends: SignalType

    @classmethod
    def of(cls, stage: Stage) -> Word:
        return cls(vector(stage.synapses.group), index(stage.weight_depth), bit(), bit(), bit())


@block
def walk(clocking: Clocking, stage: Stage, rows: Rows, moves: SignalType, word: Word) -> Parts:
    """`word` is replaced at each clock at which the reader `moves`."""
    own, sizes, step = stage.synapses, stage.loops, rows.read.enable
    counts, turns = [index(size) for size in sizes], [bit() for _ in sizes]
    needed, freed, base = like(rows.held), like(rows.held), like(word.base)
    in_rows, doubles, in_columns, inside = bit(), bit(), like(word.spikes), like(word.spikes)
    plane_now, plane, row_ends, pass_ends = counts[PLANE], index(own.planes), turns[1], turns[PLANE]

    @always_comb
    def decide() -> None:
        step.next = moves and rows.held >= needed

    @always(clocking.clock.posedge)
    def follow_read() -> None:
        if moves:
            word.valid.next = step
            word.base.next = base
            word.doubles.next = doubles
            word.ends.next = pass_ends
            if in_rows:
                inside.next = in_columns
            else:
                inside.next = 0
            plane.next = plane_now
        if not clocking.resetn:
            word.valid.next = False

    cell, first_row = like(rows.read.address), like(base)
    opening = (*map(range, sizes[:PLANE]), range(1, own.planes), *[range(1)] * 3)
    return (
        decide,
        follow_read,
        nested(clocking, step, sizes, counts, turns),
        strided(clocking, step, turns, sizes, *stage.ring_walk, cell),
        strided(clocking, step, turns, sizes, 0, stage.weight_strides, first_row),
        at_columns(stage, counts, (cell, rows.read.address), (first_row, base), in_columns),
        in_logic(counts[ROW], own.needed_rows.tolist(), needed),
        in_logic(counts[ROW], own.freed_rows.tolist(), freed),
        choose(row_ends, freed, constant(0, len(freed)), rows.freed),
        not_padding(own.inside(0), counts[ROW], counts[TAP_ROW], in_rows),
        condition(step, sizes, counts, (opening,) * (own.planes > 1), doubles),
        one_plane(stage, rows.read.data, inside, plane, word.spikes),
    )


@block
def strided(
    clocking: Clocking,
    step: SignalType,
    turns: Sequence[SignalType],
    sizes: Sequence[int],
    first: int,
    strides: Sequence[int],
    address: SignalType,
) -> Parts:
    """`address` is `first`, plus each loop's count times its stride, with one adder.

    The first of `strides` is for a whole round of all the loops.
    """
    width, parts = len(address), []
    start, jump, undone = first % (1 << width), constant(strides[-1], width), 0
    for loop in reversed(range(len(sizes))):
        undone += (sizes[loop] - 1) * strides[loop + 1]
        inner, jump = jump, like(address)
        parts.append(choose(turns[loop], constant(strides[loop] - undone, width), inner, jump))

    @always(clocking.clock.posedge)
    def advance() -> None:
        if not clocking.resetn:
            address.next = start
        elif step:
            address.next = address + jump

    return parts, advance


@block
def at_columns(
    stage: Stage,
    counts: Sequence[SignalType],
    address: tuple[SignalType, SignalType],
    base: tuple[SignalType, SignalType],
    inside: SignalType,
) -> Parts:
    """Which of a word's values count. Past a row's end there is no sliding word, so the last one is
    read, with other weights: the second of each pair is the first, corrected for that."""
    own, column, width = stage.synapses, counts[COLUMN], len(inside)
    if not own.slides:
        counted = bit()
        return (
            (wire(*address), wire(*base)),
            not_padding(own.inside(1), column, counts[TAP_COLUMN], counted),
            choose(counted, constant(-1, width), constant(0, width), inside),
        )
    moved, masks = own.slid
    return (
        add_listed(column, moved, *address),
        add_listed(column, moved * stage.population.inputs[2], *base),
        in_logic(column, words(masks, 1), inside),
    )


@block
def add_listed(
    place: SignalType, terms: np.ndarray, source: SignalType, total: SignalType
) -> Parts:
    term = like(source)

    @always_comb
    def add() -> None:
        total.next = source + term

    return add, in_logic(place, words(terms[:, None], len(term)), term)


@block
def not_padding(
    inside: np.ndarray, position: SignalType, place: SignalType, result: SignalType
) -> Parts:
    if inside.all():
        return wire(Signal(True), result)
    taps = vector(1 << len(place))

    @always_comb
    def follow() -> None:
        result.next = taps[place]

    return follow, in_logic(position, words(inside, 1), taps)


@block
def one_plane(
    stage: Stage, values: SignalType, inside: SignalType, plane: SignalType, spikes: SignalType
) -> Parts:
    """Plane 0 is the highest. Padding counts as zeros, whose inverted sign is set."""
    own = stage.synapses
    parts, chosen, kept = [], values, like(spikes)
    if own.planes > 1:
        places = np.arange(len(values)).reshape(own.group, own.planes).T[::-1]
        by_plane, planes, chosen = like(values), vectors(own.planes, own.group), like(spikes)
        parts = [pick(values, places, by_plane), split(by_plane, planes)]
        parts.append(select(planes, plane, chosen))

    @always_comb
    def mask() -> None:
        kept.next = chosen & inside

    @always_comb
    def invert_sign() -> None:
        if plane == 0:
            spikes.next = ~kept
        else:
            spikes.next = kept

    return parts, mask, invert_sign if own.signed else wire(kept, spikes)
