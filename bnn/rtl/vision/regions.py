"""Tying dark regions to the frame's left side. `bnn.vision.regions` explains why."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block

from bnn.rtl.signals import Parts, bit, vector
from bnn.vision.framing import FLAT_ROWS, SOLID_ROWS, SOLID_WIDTH


@block
def region_tier(
    clock: SignalType,
    restart: SignalType,
    in_row: SignalType,
    graded: SignalType,
    flat: SignalType,
    level: SignalType,
    on_card: SignalType,
) -> Parts:
    """While `in_row`, one `graded` cell a cycle gives its `level` at once. Only ink is `flat`.

    `on_card` says that flat ink was tied in the last row.
    """
    flat_rows, solid_rows = vector(FLAT_ROWS.bit_length()), vector((SOLID_ROWS - 1).bit_length())
    width, line, own = vector((SOLID_WIDTH - 1).bit_length()), vector(2), vector(2)
    was_in_row, is_flat, is_solid, solid = bit(), bit(), bit(), bit()

    @always_comb
    def classify() -> None:
        solid.next = graded != 0 and width == SOLID_WIDTH - 1
        on_card.next = flat_rows == FLAT_ROWS
        if flat and flat_rows == FLAT_ROWS:
            own.next = 1
        else:
            own.next = graded

    @always_comb
    def draw() -> None:
        if own > line:
            level.next = own
        else:
            level.next = line

    @always(clock.posedge)
    def along_row() -> None:
        if graded == 0:
            width.next = 0
        elif not solid:
            width.next = width + 1
        if flat:
            is_flat.next = True
        if solid:
            is_solid.next = True
        if (flat and flat_rows >= FLAT_ROWS - 1) or (solid and solid_rows == SOLID_ROWS - 1):
            line.next = level
        if not in_row:
            width.next = 0
            line.next = 0
            is_flat.next = False
            is_solid.next = False

    @always(clock.posedge)
    def count_rows() -> None:
        was_in_row.next = in_row and not restart
        if restart or (was_in_row and not in_row and not is_flat):
            flat_rows.next = 0
        elif was_in_row and not in_row and flat_rows != FLAT_ROWS:
            flat_rows.next = flat_rows + 1
        if restart or (was_in_row and not in_row and not is_solid):
            solid_rows.next = 0
        elif was_in_row and not in_row and solid_rows != SOLID_ROWS - 1:
            solid_rows.next = solid_rows + 1

    return classify, draw, along_row, count_rows
