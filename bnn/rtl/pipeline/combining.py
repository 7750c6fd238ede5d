"""Sums and maxima of levels, lane by lane."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block, modbv

from bnn.pack.shape import ceil_div
from bnn.rtl.signals import Parts, constant, field, vector, wire


@block
def combine_lanes(
    clock: SignalType | None,
    first: SignalType,
    second: SignalType,
    lanes: int,
    greatest: bool,
    result: SignalType,
) -> Parts:
    """The greater, or the sum, of each lane's two levels: a clock later, or with none at once."""
    left, right, width = len(first) // lanes, len(second) // lanes, len(result) // lanes
    takes_greater = constant(greatest, 1)

    def combine() -> None:
        one = modbv(0)[width:]
        other = modbv(0)[width:]
        for n in range(lanes):
            one[:] = first[n * left + left : n * left]
            other[:] = second[n * right + right : n * right]
            if takes_greater == 0:
                one[:] = one + other
            elif other > one:
                one[:] = other
            result.next[n * width + width : n * width] = one

    return always_comb(combine) if clock is None else always(clock.posedge)(combine)


@block
def combine_taps(
    clock: SignalType, source: SignalType, taps: int, lanes: int, greatest: bool, result: SignalType
) -> Parts:
    """Each clock, the upper half of the taps goes into the lower. A missing tap is level 0."""
    parts, width = [], len(result) // lanes
    if taps == 1:
        return combine_lanes(None, source, constant(0, lanes), lanes, False, result)
    while taps > 1:
        bits = len(source) // (taps * lanes)
        taps = ceil_div(taps, 2)
        filled, lower, upper = (vector(halves * taps * lanes * bits) for halves in (2, 1, 1))
        parts += [wire(source, filled), field(filled, 0, lower), field(filled, len(lower), upper)]
        source = vector(taps * lanes * (width if taps == 1 else min(bits + 1, width)))
        parts.append(combine_lanes(clock, lower, upper, taps * lanes, greatest, source))
    return parts, wire(source, result)
