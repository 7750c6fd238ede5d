"""From a sum to its level, by a binary search that decides one bit a clock.

Each step keeps only how far the sum lies above the last threshold that it passed, and looks up the
distance to the next. Evenly spaced thresholds have one distance a step, give or take 1. So their
tables are a bit wide, or vanish, and what is left is a division by a constant.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from myhdl import SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import look_up
from bnn.rtl.signals import Clocking, Parts, bit, delay, join, like, vector, wire


@dataclass(frozen=True)
class Probe:
    """A sum of `channel` has passed the thresholds that the bits `found` stand for, by `rest`."""

    channel: SignalType
    found: SignalType
    rest: SignalType


def level_edges(least_sums: np.ndarray) -> np.ndarray:
    """Where each level begins. The lowest, and any up to a power of two, keep the spacing."""
    count = least_sums.shape[1]
    first, last = least_sums[:, :1], least_sums[:, -1:]
    spacing = np.maximum(1, (last - first) / max(1, count - 1))
    beyond = np.arange(1, (1 << count.bit_length()) - count)
    return np.hstack([first - spacing // 1, least_sums, last + spacing * beyond // 1]).astype(int)


def distances(edges: np.ndarray, step: int) -> np.ndarray:
    """For each channel and each outcome of the steps before, from its threshold to the next."""
    pairs = edges.reshape(len(edges), 1 << step, 2, -1)[..., 0]
    return pairs[..., 1] - pairs[..., 0]


def table_bits(least_sums: np.ndarray) -> int:
    edges = level_edges(least_sums)
    steps = (distances(edges, step) for step in range(index_bits(edges.shape[1])))
    return sum(each.size * int(np.ptp(each, axis=1).max()).bit_length() for each in steps)


@block
def encoder(
    clocking: Clocking, least_sums: np.ndarray, sums: Flow, channel: SignalType, levels: Flow
) -> Parts:
    """A level is the number of its channel's `least_sums` that the sum reaches.

    One sum a clock, and each level follows its sum by two clocks more than it has bits.
    """
    edges, steps = level_edges(least_sums), len(levels.data)
    tops = least_sums[:, -1:]
    probes = []
    for step in range(steps + 1):
        begins = edges[:, :: 1 << steps - step]
        ends = np.minimum(tops, np.hstack([begins[:, 1:] - 1, tops]))
        probes.append(Probe(like(channel), vector(max(1, step)), _holding(ends - begins)))
    return (
        clamp(clocking.clock, edges[:, 0], tops[:, 0], sums.data, channel, probes[0]),
        [
            halve(clocking.clock, distances(edges, step), probes[step], probes[step + 1])
            for step in range(steps)
        ],
        wire(probes[-1].found, levels.data),
        delay(clocking, steps + 2, sums.valid, levels.valid),
    )


@block
def clamp(
    clock: SignalType,
    lows: np.ndarray,
    highs: np.ndarray,
    total: SignalType,
    channel: SignalType,
    after: Probe,
) -> Parts:
    """Two clocks later, `after.rest` is `total − low`, held between 0 and `high − low`."""
    # The lowest level may begin below 0, so the subtraction wraps, and a bit on top is its sign.
    sign = int(max(1 << len(total), highs.max()) - min(0, lows.min())).bit_length()
    low, above, span, own = vector(sign + 1), vector(sign + 1), like(after.rest), like(channel)
    width = len(span)

    @always(clock.posedge)
    def hold() -> None:
        above.next = total + low
        own.next = channel
        after.channel.next = own
        if above[sign]:
            after.rest.next = 0
        elif above[sign:] > span:
            after.rest.next = span
        else:
            after.rest.next = above[width:]

    negated = (-lows % (2 << sign)).tolist()
    return hold, look_up(channel, negated, low), look_up(own, (highs - lows).tolist(), span)


@block
def halve(clock: SignalType, gaps: np.ndarray, before: Probe, after: Probe) -> Parts:
    """One step of the search. A gap is its channel's least, and an excess from a table."""
    least = gaps.min(axis=1)
    excesses = gaps - least[:, None]
    sign, width = max(len(before.rest), int(gaps.max()).bit_length()), len(after.rest)
    base, excess, left = _holding(least), _holding(excesses), vector(sign + 1)
    rest, found, bits = like(left), vector(len(before.found) + 1), len(after.found)
    passed, address, parts = bit(), before.found, []
    if (excesses == excesses[0]).all():
        excesses = excesses[:1]
    else:
        address = vector(len(before.channel) + len(before.found))
        parts.append(join(before.channel, before.found, address))

    @always_comb
    def subtract() -> None:
        left.next = rest - base - excess

    @always_comb
    def decide() -> None:
        passed.next = not left[sign]

    @always(clock.posedge)
    def hold() -> None:
        after.channel.next = before.channel
        after.found.next = found[bits:]
        if left[sign]:
            after.rest.next = rest[width:]
        else:
            after.rest.next = left[width:]

    return (
        subtract,
        decide,
        join(before.found, passed, found),
        hold,
        parts,
        wire(before.rest, rest),
        look_up(before.channel, least.tolist(), base),
        look_up(address, excesses.ravel().tolist(), excess),
    )


def _holding(values: np.ndarray) -> SignalType:
    return vector(index_bits(int(values.max()) + 1))
