"""From the engine's replies to a steady reading on a seven-segment display."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block

from bnn.rtl.codes import SCORES_REPLY
from bnn.rtl.signals import Clocking, Parts, Stream, like, vector

# The lit segments of each symbol. A dash is a class past 9; the letters name faults.
SYMBOLS = {
    **dict(zip("01234", ("abcdef", "bc", "abdeg", "abcdg", "bcfg"), strict=True)),
    **dict(zip("56789", ("acdfg", "acdefg", "abc", "abcdefg", "abcdfg"), strict=True)),
    **{"-": "g", " ": "", "E": "adefg", "C": "adef", "F": "aefg"},
}
GLYPHS = tuple(sum(1 << "abcdefg".index(segment) for segment in lit) for lit in SYMBOLS.values())
DASH, BLANK, NO_NETWORK, NO_CAMERA, NO_FRAMES = range(10, len(SYMBOLS))
# Each place of a multiplexed display is lit for 0.65 ms in turn.
SCAN_BITS = 14


@block
def steady_reading(
    clocking: Clocking,
    replies: Stream,
    inked: SignalType,
    stale: SignalType,
    reading: SignalType,
    unloaded: SignalType,
) -> Parts:
    """`reading` changes when two results running agree, and is blank while results are `stale`.

    It only watches the `replies`.
    """
    result, earlier = like(reading), like(reading)

    @always_comb
    def decode() -> None:
        if replies.user != SCORES_REPLY or not inked:
            result.next = BLANK
        elif replies.data > 9:
            result.next = DASH
        else:
            result.next = replies.data

    @always(clocking.clock.posedge)
    def filter_results() -> None:
        if replies.valid and replies.ready and replies.last:
            earlier.next = result
            unloaded.next = replies.user != SCORES_REPLY
            if result == earlier:
                reading.next = result
        if stale or not clocking.resetn:
            reading.next = BLANK
            earlier.next = BLANK
        if not clocking.resetn:
            unloaded.next = False

    return decode, filter_results


@block
def seven_segments(
    clocking: Clocking,
    reading: SignalType,
    fault: SignalType,
    places: tuple[int, ...],
    segments: SignalType,
    selects: SignalType,
) -> Parts:
    """Drive segments a to g, from bit 0, active high.

    `places` are the `selects` that light the reading and the fault. With none, the display is
    static, and shows the fault while it has no reading.
    """
    timer, symbol, glyph = vector(SCAN_BITS + 1), like(reading), vector(7)
    multiplexed = len(places)
    reading_select, fault_select = places or (0, 0)
    settling_low = SCAN_BITS - 4

    @always_comb
    def choose() -> None:
        symbol.next = reading
        if multiplexed != 0:
            if timer[SCAN_BITS]:
                symbol.next = fault
        elif reading == BLANK:
            symbol.next = fault

    @always_comb
    def look_up() -> None:
        glyph.next = GLYPHS[int(symbol)]

    @always(clocking.clock.posedge)
    def scan() -> None:
        timer.next = timer + 1
        segments.next = glyph
        # Dark while the selection settles, or each place would show a ghost of the other.
        if multiplexed != 0 and timer[SCAN_BITS:settling_low] == 0:
            segments.next = 0
        if timer[SCAN_BITS]:
            selects.next = fault_select
        else:
            selects.next = reading_select
        if not clocking.resetn:
            timer.next = 0

    return choose, look_up, scan
