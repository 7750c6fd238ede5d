"""A layer whose weights are wiring: shared full adders, and the engine's trees on what is left."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from myhdl import Signal, SignalType, always, always_comb, block, concat, modbv

from bnn.pack.shape import ceil_div
from bnn.pack.spec import LEAF_BITS, tree_cycles
from bnn.plan.matrix import Unrolled
from bnn.rtl.logic import pick
from bnn.rtl.pipeline import summing
from bnn.rtl.pipeline.control import Frame
from bnn.rtl.popcount import popcount, sum_signals
from bnn.rtl.signals import Parts, lag, like, registers, split, vector, vectors

if TYPE_CHECKING:
    from bnn.plan.subsums import SharedSums


@block
def unrolled(head: Unrolled, frame: Frame) -> Parts:
    # Numba takes a while to import, and only unrolled layers need it.
    from bnn.plan.subsums import share

    clock, always_on, product = frame.clocking.clock, Signal(True), head.product
    shared = share(head.multipliers, head.source.values.bits)
    columns = len(shared.counted[0])
    leaves = max(1, *(ceil_div(len(bits) + 1, LEAF_BITS) for row in shared.counted for bits in row))
    places = np.array([_tree_places(bits, leaves) for row in shared.counted for bits in row])
    depth, seven = tree_cycles(leaves * LEAF_BITS), (LEAF_BITS - 1) * leaves

    source, pool = like(frame.inputs[0]), vector(2 * (head.source.width + len(shared.adders)))
    every_word, every_spare = vector(places.size), vector(len(places) * leaves)
    words, counts = (
        vectors(len(places), leaves * LEAF_BITS),
        sum_signals(len(places), leaves * LEAF_BITS),
    )
    spares = [vectors(len(places), leaves) for _ in range(depth + 1)]
    parts = [
        lag(clock, tree_cycles(head.most_bits + 1) - depth, frame.inputs[0], source),
        bit_pool(clock, source, shared, pool),
        pick(pool, places, every_word),
        split(every_word, words),
        pick(pool, places[:, seven:], every_spare),
        split(every_spare, spares[0]),
        [registers(clock, always_on, spares[n], spares[n + 1]) for n in range(depth)],
    ]

    sums = summing.accumulators(head, always_on, 0)
    terms, constants = (
        vectors(head.neurons + 1, len(sums.shared)),
        vector(head.neurons * len(sums.shared)),
    )
    factors = [product.gain << column for column in range(columns)]
    lacking = product.gain * (2 * shared.constants[:-1] - shared.constants[-1])
    starts = (product.starts(head.doubled) + lacking)[:, :, None]
    return (
        popcount(clock, [always_on] * depth, words, spares, counts),
        parts,
        summing.weigh(clock, counts, spares[depth], factors, factors, terms),
        summing.start_constants(head, frame, starts, constants),
        split(constants, sums.starts),
        summing.accumulate_plain(clock, always_on, terms, sums),
        summing.finish(head, sums, frame.data),
    )


@block
def bit_pool(clock: SignalType, source: SignalType, shared: SharedSums, pool: SignalType) -> Parts:
    """The bits that `shared` numbers, one clock after the source."""
    width, count = len(source), len(shared.adders)
    literals = vector(2 * width)

    @always_comb
    def invert() -> None:
        inverse = modbv(0)[width:]
        inverse[:] = ~source
        literals.next = concat(inverse, source)

    if not count:
        return invert, lag(clock, 1, literals, pool)
    one, two, three = vector(count), vector(count), vector(count)

    @always(clock.posedge)
    def add() -> None:
        ones = modbv(0)[count:]
        twos = modbv(0)[count:]
        ones[:] = one ^ two ^ three
        twos[:] = one & two | three & (one | two)
        pool.next = concat(twos, ones, literals)

    operands = zip(shared.adders.T, (one, two, three), strict=True)
    return invert, add, [pick(literals, places, operand) for places, operand in operands]


def _tree_places(bits: np.ndarray, leaves: int) -> np.ndarray:
    """Where a tree takes the bits. Whole leaves stay empty, so that synthesis drops their adders.

    An adder that is left costs the same with or without its spare, so those are filled first.
    """
    live = ceil_div(len(bits) + 1, LEAF_BITS)
    spares: list[int] = []
    numbers, left, first = leaves, live, 0
    while numbers > 1:
        spares += range(first, first + left // 2)
        first, numbers, left = first + numbers // 2, ceil_div(numbers, 2), ceil_div(left, 2)
    slots = [(LEAF_BITS - 1) * leaves + spare for spare in spares]
    slots += [tap * leaves + leaf for leaf in range(live) for tap in range(LEAF_BITS - 1)]
    places = np.full(leaves * LEAF_BITS, -1)
    places[slots[: len(bits)]] = bits
    return places
