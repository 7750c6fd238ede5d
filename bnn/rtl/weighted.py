"""Dot products of whole numbers, as weighted planes on the ±1 tree.

For an activation's plane `i` and a weight's plane `j`, a pair of lanes adds `2·b + (1 − px)`, which
is its matches plus a constant, times `2^(i + j)`. Planes come in falling order of `i + j`, and the
total doubles wherever that falls, so nothing is shifted by more than one place.

Signed weights have one more plane, all −1, as heavy as their lowest. It takes no cycle: its matches
are `px + 2·nor`, so in the lowest plane a pair adds `2·b + 2·nor`, and `px` drops out.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from myhdl import SignalType, always, always_comb, block, concat, modbv

from bnn.pack.spec import LEAF_BITS, tree_cycles
from bnn.rtl.dot import Accumulators, follow_valid, paired_dot, top_bits
from bnn.rtl.popcount import leaf_count, popcount, sum_signals
from bnn.rtl.signals import Parts, bit, register, registers, vector, vectors, wire


@dataclass(frozen=True)
class Weighing:
    """What a step's count means. The `lowest` plane of signed weights is marked with the operands,
    and `counted_lowest` with their counts. The rest come a clock after that: the total `doubles`
    before the count is added, and then either `continues` or `closes`."""

    lowest: SignalType
    counted_lowest: SignalType
    doubles: SignalType
    continues: SignalType
    closes: SignalType


@block
def weighted_dot(
    clock: SignalType,
    valid: SignalType,
    weights: SignalType,
    inputs: SignalType,
    weighing: Weighing,
    sums: Accumulators,
    register_pairs: bool,
) -> Parts:
    """As `paired_dot`, but a clock later. `sums.totals` hold a sum until the next one closes."""
    # As wide as its sum with a neuron's count, which is 2 a pair where all bits are 0.
    common = vector(len(inputs).bit_length())
    tally = partial(weigh, weighing, common)
    return (
        paired_dot(clock, valid, weights, inputs, sums, register_pairs, tally),
        common_count(clock, valid, inputs, weighing.lowest, register_pairs, common),
    )


@block
def common_count(
    clock: SignalType,
    valid: SignalType,
    inputs: SignalType,
    lowest: SignalType,
    register_pairs: bool,
    count: SignalType,
) -> Parts:
    """The pairs whose inputs are alike, or in the `lowest` plane both 0, in step with the trees."""
    width, half = len(inputs), len(inputs) // 2
    depth, spare_count = tree_cycles(half), leaf_count(half)
    later = [bit() for _ in range(depth + register_pairs)]
    marks, counts = vector(half), sum_signals(1, half)

    @always_comb
    def mark() -> None:
        if lowest:
            marks.next = ~(inputs[width:half] | inputs[half:])
        else:
            marks.next = ~inputs[width:half]

    words, valids = vectors(1, half), [valid, *later][register_pairs:]
    first = register(clock, valid, marks, words[0]) if register_pairs else wire(marks, words[0])
    spares = [vectors(1, spare_count) for _ in valids]
    last_spares, last, count_bits = spares[depth], spare_count - 1, len(count)

    @always_comb
    def finish() -> None:
        wide = modbv(0)[count_bits:]
        wide[:] = counts[0]
        count.next = wide + last_spares[0][last]

    return (
        mark,
        first,
        follow_valid(clock, valid, later),
        popcount(clock, valids, words, spares, counts),
        top_bits(words, (LEAF_BITS - 1) * spare_count, spares[0]),
        [registers(clock, valids[n], spares[n], spares[n + 1]) for n in range(depth)],
        finish,
    )


@block
def weigh(
    weighing: Weighing,
    common: SignalType,
    clock: SignalType,
    valid: SignalType,
    counts: list[SignalType],
    spares: list[SignalType],
    sums: Accumulators,
) -> Parts:
    """Join each neuron's count with the common one, and add that to its total a clock later."""
    closed, neurons, width = sums.totals, len(sums.totals), len(sums.shared)
    upper_width, last = len(common), len(spares[0]) - 1
    upper, odd, adding = vector(upper_width), bit(), bit()
    terms, totals = vectors(neurons, upper_width + 1), vectors(neurons, width)

    @always_comb
    def align() -> None:
        if weighing.counted_lowest:
            upper.next = common
            odd.next = False
        else:
            upper.next = common >> 1
            odd.next = common[0]

    @always(clock.posedge)
    def join() -> None:
        pairs = modbv(0)[upper_width:]
        adding.next = valid
        if valid:
            for n in range(neurons):
                pairs[:] = upper + counts[n] + spares[n][last]
                terms[n].next = concat(pairs, odd)

    @always(clock.posedge)
    def add() -> None:
        base = modbv(0)[width:]
        total = modbv(0)[width:]
        for n in range(neurons):
            if weighing.doubles:
                base[:] = totals[n] << 1
            else:
                base[:] = totals[n]
            total[:] = base + terms[n]
            if adding and weighing.closes:
                closed[n].next = total
            # Clearing between sums takes no logic, where a choice of 0 before the adder would.
            if adding and weighing.continues:
                totals[n].next = total
            else:
                totals[n].next = 0

    return align, join, add


@block
def find_levels(
    clock: SignalType,
    comparing: SignalType,
    level: SignalType,
    totals: list[SignalType],
    thresholds: list[SignalType],
    planes: SignalType,
) -> Parts:
    """Each neuron keeps the last `level` whose threshold its total reached, until `comparing` ends.

    Bit `k · neurons + n` of `planes` is bit `k` of neuron `n`'s level.
    """
    neurons, bits = len(totals), len(level)

    @always(clock.posedge)
    def compare() -> None:
        if not comparing:
            planes.next = 0
        else:
            for n in range(neurons):
                if totals[n] >= thresholds[n]:
                    for k in range(bits):
                        planes.next[k * neurons + n] = level[k]

    return compare
