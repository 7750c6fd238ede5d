"""What folded and unrolled layers share after their trees: weighing counts, and the result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from myhdl import SignalType, always, always_comb, block, modbv

from bnn.plan.matrix import Matrix
from bnn.rtl.counters import index
from bnn.rtl.dot import Accumulators, accumulate, fire
from bnn.rtl.logic import bit_places, look_up, pick, words
from bnn.rtl.pipeline.control import Frame
from bnn.rtl.pipeline.moving import side_by_side
from bnn.rtl.signals import Parts, constant, lag, split, vector, vectors


def accumulators(head: Matrix, opens: SignalType, count_bits: int) -> Accumulators:
    """`count_bits` is the width of what is added, twice, in a clock."""
    width = max(head.product.total_bits(head.doubled), count_bits + 1, 2)
    return Accumulators(
        opens, vectors(head.neurons, width), vectors(head.neurons, width), vector(width)
    )


@block
def start_constants(head: Matrix, frame: Frame, starts: np.ndarray, constants: SignalType) -> Parts:
    """The row of `starts` for a step's edge classes and pass, as its counts reach the totals."""
    down, across, *_, passes, _ = frame.control.counts
    parts = []
    fields: tuple[SignalType, ...] = (passes,)
    for count, classes in ((across, head.product.edges[1]), (down, head.product.edges[0])):
        fields += (index(int(classes.max()) + 1),)
        parts.append(look_up(count, classes.tolist(), fields[-1]))
    # Fields that never change take no part in the address.
    moving = tuple(n for n, size in zip(fields, starts.shape[2::-1], strict=True) if size > 1)
    sizes = [
        size if size == 1 else 1 << len(n)
        for n, size in zip(fields[::-1], starts.shape, strict=False)
    ]
    filled = starts[
        np.ix_(*(np.arange(n) % size for n, size in zip(sizes, starts.shape, strict=False)))
    ]
    rows = words(filled.reshape(-1, head.neurons), len(constants) // head.neurons)
    row, due = index(len(rows)), index(len(rows))
    if moving:
        parts += [side_by_side(moving, row), lag(frame.clocking.clock, head.latency - 1, row, due)]
    return parts, look_up(due, rows, constants)


@block
def accumulate_plain(
    clock: SignalType, valid: SignalType, terms: list[SignalType], sums: Accumulators
) -> Parts:
    """The engine's accumulators, for terms that have no spare bit left."""
    none = vectors(len(terms), 1)
    return split(constant(0, len(terms)), none), accumulate(clock, valid, terms, none, sums)


@block
def weigh(
    clock: SignalType,
    counts: list[SignalType],
    spares: list[SignalType],
    factors: Sequence[int],
    shared_factors: Sequence[int],
    sums: list[SignalType],
) -> Parts:
    """Each neuron's counts times `factors`, added up. The last sum has `shared_factors`."""
    neurons, width = len(sums) - 1, len(sums[0])
    terms, shared_terms = len(factors), len(shared_factors)
    own, shared = (
        constant(words(np.array([f], object), width)[0], width * len(f))
        for f in (factors, shared_factors)
    )
    spare, first_shared = len(spares[0]) - 1, neurons * terms

    @always(clock.posedge)
    def add() -> None:
        count = modbv(0)[width:]
        total = modbv(0)[width:]
        for n in range(neurons):
            total[:] = 0
            for k in range(terms):
                count[:] = counts[n * terms + k]
                count[:] = count + spares[n * terms + k][spare]
                count[:] = count * own[k * width + width : k * width]
                total[:] = total + count
            sums[n].next = total
        total[:] = 0
        for k in range(shared_terms):
            count[:] = counts[first_shared + k]
            count[:] = count + spares[first_shared + k][spare]
            count[:] = count * shared[k * width + width : k * width]
            total[:] = total + count
        sums[neurons].next = total

    return add


@block
def differences(sums: Accumulators, result: SignalType) -> Parts:
    totals, shared = sums.totals, sums.shared
    neurons, width = len(totals), len(shared)

    @always_comb
    def subtract() -> None:
        difference = modbv(0)[width:]
        for n in range(neurons):
            difference[:] = totals[n] - shared
            result.next[n * width + width : n * width] = difference

    return subtract


@block
def finish(head: Matrix, sums: Accumulators, data: SignalType) -> Parts:
    """The signs, or the levels of the sums."""
    if head.product.fires_from is not None:
        return fire(sums, data)
    width, every = len(sums.shared), vector(head.neurons * len(sums.shared))
    places = bit_places(np.arange(head.neurons), width)[:, int(head.doubled) :]
    return differences(sums, every), pick(every, places[:, : head.product.sums.bits], data)
