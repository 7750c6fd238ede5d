"""Leading the search for a digit, and judging what it finds."""

from __future__ import annotations

from myhdl import Signal, SignalType, always, always_comb, block, concat

from bnn.rtl.signals import Clocking, Parts, bit, delay, vector
from bnn.rtl.vision.links import SIZE_BITS, Box, Measures, Search, Verdict
from bnn.vision.framing import LEAST_HEIGHT, LEAST_SIZE, SIDE_MARGIN, Framing

IDLE, WIDEN, CUT, WEIGH, LEAN, REJECT, SEND = range(7)
# From the end of a scan, through the cutter and the judge.
_SETTLING = 5


@block
def searcher(
    clocking: Clocking,
    framing: Framing,
    held: SignalType,
    scanned: SignalType,
    any_band: SignalType,
    weighed: SignalType,
    good_box: SignalType,
    good_ink: SignalType,
    search: Search,
    verdict: Verdict,
) -> Parts:
    """Cut by columns and by rows twice, then weigh both ways: for dark ink, and then for faint.

    A digit's two halves are then weighed apart.
    """
    upright = Signal(not framing.sideways)
    state, second_round, cut, judged = vector(3), bit(), bit(), bit()

    @always_comb
    def decode() -> None:
        search.widen.next = state == WIDEN
        search.cutting.next = state == CUT
        search.weighing.next = state == WEIGH
        search.leaning.next = state == LEAN
        verdict.ready.next = state == SEND

    @always(clocking.clock.posedge)
    def lead() -> None:
        search.start.next = False
        judged.next = weighed
        if state == IDLE:
            search.faint.next = False
            verdict.found.next = False
            if held:
                state.next = WIDEN
        elif state == WIDEN:
            search.start.next = True
            search.by_column.next = True
            second_round.next = False
            state.next = CUT
        elif state == CUT:
            if cut:
                is_last = second_round and not search.by_column
                if not any_band or (is_last and not good_box):
                    state.next = REJECT
                else:
                    search.start.next = True
                    search.by_column.next = not search.by_column
                    if not search.by_column:
                        second_round.next = True
                    if is_last:
                        state.next = WEIGH
        elif state == WEIGH:
            if judged and search.by_column:
                search.start.next = True
                search.by_column.next = False
            elif judged and good_ink:
                search.start.next = True
                search.by_column.next = upright
                search.first_half.next = True
                state.next = LEAN
            elif judged:
                state.next = REJECT
        elif state == LEAN:
            if judged and search.first_half:
                search.start.next = True
                search.first_half.next = False
            elif judged:
                verdict.found.next = True
                state.next = SEND
        elif state == REJECT:
            search.faint.next = True
            if search.faint:
                state.next = SEND
            else:
                state.next = WIDEN
        elif verdict.sent:
            state.next = IDLE
        if not clocking.resetn:
            search.start.next = False
            state.next = IDLE

    return decode, lead, delay(clocking, _SETTLING, scanned, cut)


@block
def judge(
    clock: SignalType,
    framing: Framing,
    box: Box,
    measures: Measures,
    faint: SignalType,
    verdict: Verdict,
    good_box: SignalType,
    good_ink: SignalType,
) -> Parts:
    """Whether the box could hold a digit, three cycles after it changes, and its ink, after one."""
    last_row, largest, full = framing.rows - 1, framing.largest, len(measures.crossings) - 1
    right_margin = framing.columns - SIDE_MARGIN
    width, height, size = verdict.width, verdict.height, verdict.size
    columns, rows = (height, width) if framing.sideways else (width, height)
    blot_width = vector(SIZE_BITS)

    @always(clock.posedge)
    def assess() -> None:
        columns.next = box.right - box.left + 1
        rows.next = box.bottom - box.top + 1
        if width > height:
            size.next = width
        else:
            size.next = height
        good_box.next = (
            height >= LEAST_HEIGHT
            and width <= concat(height, False, False)
            and size >= LEAST_SIZE
            and size <= largest
            and box.left >= SIDE_MARGIN
            and box.right < right_margin
            and box.top != 0
            and box.bottom != last_row
        )
        blot_width.next = size[SIZE_BITS + 1 : 2] + 1
        good_ink.next = (
            (faint or measures.dark_enough)
            and not measures.crossings[full]
            and measures.heavy_enough
            and measures.crossings[full:3] < size[SIZE_BITS:]
            and measures.stroke <= blot_width
        )

    return assess
