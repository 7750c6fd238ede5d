"""A layer that reuses its trees: the engine's paired dot products, with weights from a ROM."""

from __future__ import annotations

from functools import partial

from myhdl import Signal, SignalType, always, always_comb, block, concat, modbv

from bnn.pack.spec import tree_cycles
from bnn.plan.matrix import Folded
from bnn.rtl.dot import Accumulators, paired_dot
from bnn.rtl.pipeline import summing
from bnn.rtl.pipeline.control import Frame
from bnn.rtl.pipeline.reusing import input_slice, openings, weight_rom
from bnn.rtl.signals import (
    Parts,
    bit,
    field,
    lag,
    like,
    registers,
    vector,
    vectors,
)


@block
def folded(head: Folded, frame: Frame) -> Parts:
    clock, bits, width = frame.clocking.clock, head.source.values.bits, 2 * head.pairs
    weights, inputs = vector(head.row_bits), vector(bits * width)
    sums = summing.accumulators(head, bit(), 2 + tree_cycles(head.pairs) if head.is_one_tree else 0)
    valid, adding = bit(), bit()
    parts = [
        weight_rom(head, frame, head.planes, weights),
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
