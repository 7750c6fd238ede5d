"""Counters, nested loops, and conditions on their counts."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import Signal, SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.plan.schedule import Steps
from bnn.rtl.logic import either
from bnn.rtl.signals import Clocking, Parts, bit, constant, vector, wire


def index(count: int) -> SignalType:
    return vector(index_bits(count))


@block
def counter(clocking: Clocking, enable: SignalType, size: int, count: SignalType) -> Parts:
    """Counts from 0 to `size − 1`, and round again. With a size of 1, `count` stays a constant."""
    last = size - 1

    @always(clocking.clock.posedge)
    def advance() -> None:
        if not clocking.resetn:
            count.next = 0
        elif enable:
            if count == last:
                count.next = 0
            else:
                count.next = count + 1

    return advance if last else []


@block
def loops(
    clocking: Clocking, step: SignalType, sizes: Sequence[int], counts: Sequence[SignalType]
) -> Parts:
    """Nested counters, the outermost first."""
    parts, moving = [], [n for n, size in enumerate(sizes) if size > 1]
    for n in reversed(moving):
        parts.append(counter(clocking, step, sizes[n], counts[n]))
        if n != moving[0]:
            inner, step = step, bit()
            parts.append(within(inner, counts[n], range(sizes[n] - 1, sizes[n]), step))
    return parts


@block
def within(given: SignalType, count: SignalType, span: range, result: SignalType) -> Parts:
    """`result` is `given`, and `count` in `span`."""
    first, last = span[0], span[-1]
    if first == last:

        @always_comb
        def equal() -> None:
            result.next = given and count == first

        return equal
    if span.step == 1:

        @always_comb
        def between() -> None:
            result.next = given and count >= first and count <= last

        return between
    members = constant(sum(1 << n for n in span), 1 << len(count))

    @always_comb
    def listed() -> None:
        result.next = given and members[count]

    return listed


@block
def condition(
    given: SignalType,
    sizes: Sequence[int],
    counts: Sequence[SignalType],
    steps: Steps,
    result: SignalType,
) -> Parts:
    """`result` is `given`, at the steps that are listed."""
    parts, so_far = [], Signal(False)
    for number, box in enumerate(steps):
        inside = given
        for size, count, span in zip(sizes, counts, box, strict=True):
            if span != range(size):
                outer, inside = inside, bit()
                parts.append(within(outer, count, span, inside))
        if number:
            earlier, so_far = so_far, bit()
            parts.append(either(earlier, inside, so_far))
        else:
            so_far = inside
    return parts, wire(so_far, result)


@block
def nested(
    clocking: Clocking,
    step: SignalType,
    sizes: Sequence[int],
    counts: Sequence[SignalType],
    turns: Sequence[SignalType],
) -> Parts:
    """As `loops`, but `turns[n]` is high at the step that ends loop `n`, even of size 1."""
    return [
        (counter(clocking, inner, size, count), within(inner, count, range(size - 1, size), turn))
        for size, count, turn, inner in zip(sizes, counts, turns, [*turns[1:], step], strict=True)
    ]
