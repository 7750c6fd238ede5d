"""Dot products of ±1 vectors, accumulated over cycles.

Both forms give `totals[n] − shared = starts[n] + matches`, modulo the totals' width, one clock
after the last count. `opens` marks a sum's first count, and comes with `starts`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block, concat, modbv

from bnn.pack.spec import LEAF_BITS, tree_cycles
from bnn.rtl.popcount import leaf_count, popcount, sum_signals
from bnn.rtl.signals import Parts, bit, like, register, registers, vector, vectors


@dataclass(frozen=True)
class Accumulators:
    opens: SignalType
    starts: list[SignalType]
    totals: list[SignalType]
    shared: SignalType


@block
def paired_dot(
    clock: SignalType,
    valid: SignalType,
    weights: SignalType,
    inputs: SignalType,
    sums: Accumulators,
    register_pairs: bool,
    tally: Callable[..., Parts] | None = None,
) -> Parts:
    """Each neuron's slice of `weights` against `inputs`, counting one bit for every two.

    Input `i` pairs with input `i + half`. With `px` and `pw` the XORs within a pair, and
    `b = (x1 == w1) if px == pw else px`, the matches are `2·Σb + Σpw − Σpx`. The packer puts `Σpw`
    into `starts`, and `Σpx` is `shared`: one more tree, whatever the number of neurons.

    `inputs` arrives as the first of each pair, with `px` above. With `register_pairs`, the `b`
    bits are registered before they are counted, which takes a clock more. A `tally` block takes the
    counts in place of `accumulate`.
    """
    neurons, half = len(sums.totals), len(inputs) // 2
    depth, spare_count = tree_cycles(half), leaf_count(half)
    later = [bit() for _ in range(depth + register_pairs)]
    pairs, counts = vectors(neurons + 1, half), sum_signals(neurons + 1, half)
    parts = [follow_valid(clock, valid, later), pair_bits(weights, inputs, pairs)]
    valids = [valid, *later]
    if register_pairs:
        unregistered, pairs, valids = pairs, vectors(neurons + 1, half), valids[1:]
        parts.append(registers(clock, valid, unregistered, pairs))

    spares = [vectors(neurons + 1, spare_count) for _ in valids]
    parts.append(top_bits(pairs, (LEAF_BITS - 1) * spare_count, spares[0]))
    late = not register_pairs and half % LEAF_BITS == 0 and depth > 1
    if late:
        parts.append(late_spares(clock, valids, weights, inputs, spares[1:depth]))
    for level in range(depth - 1 if late else 0, depth):
        parts.append(registers(clock, valids[level], spares[level], spares[level + 1]))
    # The tree comes first: Yosys merges logic only into the operand that was declared later.
    return (
        popcount(clock, valids, pairs, spares, counts),
        parts,
        (tally or accumulate)(clock, valids[depth], counts, spares[depth], sums),
    )


@block
def follow_valid(clock: SignalType, valid: SignalType, later: list[SignalType]) -> Parts:
    stages = len(later)

    @always(clock.posedge)
    def shift() -> None:
        later[0].next = valid
        for n in range(1, stages):
            later[n].next = later[n - 1]

    return shift


@block
def top_bits(words: list[SignalType], low: int, tops: list[SignalType]) -> Parts:
    """The bits from `low` up, which are 0 where a word is too short."""
    count, high = len(words), low + len(tops[0])

    @always_comb
    def cut() -> None:
        word = modbv(0)[high:]
        for n in range(count):
            word[:] = words[n]
            tops[n].next = word[high:low]

    return cut


@block
def late_spares(
    clock: SignalType,
    valids: list[SignalType],
    weights: SignalType,
    inputs: SignalType,
    spares: list[list[SignalType]],
) -> Parts:
    """Delay the spares' operands, not their pair bits, so each is made inside its adder's LUT."""
    half, size = len(inputs) // 2, len(spares[0][0])
    operands = [vector(len(wide) // half * size) for wide in (weights, inputs)]
    parts = [
        spare_columns(wide, half, few)
        for wide, few in zip((weights, inputs), operands, strict=True)
    ]
    for valid, level in zip(valids, spares, strict=False):
        earlier, operands = operands, [like(operand) for operand in operands]
        parts += [register(clock, valid, a, b) for a, b in zip(earlier, operands, strict=True)]
        parts.append(pair_bits(*operands, level))
    return parts


@block
def spare_columns(source: SignalType, half: int, columns: SignalType) -> Parts:
    """The top bits of each run of `half` bits."""
    runs = len(source) // half
    size = len(columns) // runs
    low = half - size

    @always_comb
    def cut() -> None:
        run = modbv(0)[half:]
        for n in range(runs):
            run[:] = source[n * half + half : n * half]
            columns.next[n * size + size : n * size] = run[half:low]

    return cut


@block
def pair_bits(weights: SignalType, inputs: SignalType, pairs: list[SignalType]) -> Parts:
    neurons, width, half = len(pairs) - 1, len(inputs), len(inputs) // 2

    @always_comb
    def compare() -> None:
        row = modbv(0)[width:]
        unlike = modbv(0)[half:]
        first_differs = modbv(0)[half:]
        for n in range(neurons):
            row[:] = weights[n * width + width : n * width]
            unlike[:] = row[half:] ^ row[width:half] ^ inputs[width:half]
            first_differs[:] = row[half:] ^ inputs[half:]
            pairs[n].next = unlike & inputs[width:half] | ~unlike & ~first_differs
        pairs[neurons].next = inputs[width:half]

    return compare


@block
def accumulate(
    clock: SignalType,
    valid: SignalType,
    counts: list[SignalType],
    spares: list[SignalType],
    sums: Accumulators,
) -> Parts:
    opens, starts, totals, shared = sums.opens, sums.starts, sums.totals, sums.shared
    neurons, width = len(totals), len(shared)
    upper_width, last = width - 1, len(spares[0]) - 1

    @always(clock.posedge)
    def add() -> None:
        base = modbv(0)[width:]
        upper = modbv(0)[upper_width:]
        if valid:
            for n in range(neurons):
                if opens:
                    base[:] = starts[n]
                else:
                    base[:] = totals[n]
                # A pair bit counts twice, so bit 0 passes by the adder.
                upper[:] = base[width:1] + counts[n] + spares[n][last]
                totals[n].next = concat(upper, base[0])
            if opens:
                base[:] = 0
            else:
                base[:] = shared
            shared.next = base + counts[neurons] + spares[neurons][last]

    return add


@block
def counter_dot(
    clock: SignalType,
    valid: SignalType,
    weights: SignalType,
    inputs: SignalType,
    sums: Accumulators,
) -> Parts:
    """One XNOR and one counter for each lane. `shared` stays 0."""
    opens, starts, totals = sums.opens, sums.starts, sums.totals
    lanes, width = len(totals), len(totals[0])

    @always(clock.posedge)
    def count() -> None:
        differs = modbv(0)[lanes:]
        agrees = modbv(0)[lanes:]
        base = modbv(0)[width:]
        if valid:
            differs[:] = weights ^ inputs
            agrees[:] = ~differs
            for n in range(lanes):
                if opens:
                    base[:] = starts[n]
                else:
                    base[:] = totals[n]
                totals[n].next = base + agrees[n]

    return count


@block
def fire(sums: Accumulators, fired: SignalType) -> Parts:
    """Bit `n` is 1 where `totals[n] − shared` is 0 or more."""
    totals, shared = sums.totals, sums.shared
    neurons, width = len(totals), len(shared)
    sign = width - 1

    @always_comb
    def compare() -> None:
        for n in range(neurons):
            # The sign of the difference, without its other bits: a third fewer LUTs.
            fired.next[n] = (totals[n][sign:] >= shared[sign:]) == (totals[n][sign] == shared[sign])

    return compare
