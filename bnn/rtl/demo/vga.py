"""The network's input on a 640 × 480 screen, sixteen times enlarged."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, block

from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, bit, like, vector
from bnn.vision.framing import SIDE

# Visible, then the start and end of sync, then the total.
WIDTH, HSYNC_START, HSYNC_END, COLUMNS = 640, 656, 752, 800
HEIGHT, VSYNC_START, VSYNC_END, ROWS = 480, 490, 492, 525
ZOOM = 16
LEFT, TOP = (WIDTH - ZOOM * SIDE) // 2, (HEIGHT - ZOOM * SIDE) // 2
RIGHT, BOTTOM = WIDTH - LEFT, HEIGHT - TOP


@dataclass(frozen=True)
class VgaPins:
    """The syncs are active low. `white` drives red and green, and the surround is `blue`."""

    hsync: SignalType
    vsync: SignalType
    visible: SignalType
    white: SignalType
    blue: SignalType


@block
def raster(clocking: Clocking, picture: Port, pins: VgaPins) -> Parts:
    """One pixel a clock. `picture` is read one bit at a time, in row-major order."""
    column, row, row_start = vector(10), vector(10), like(picture.address)
    in_picture, on_screen, hsync, vsync = bit(), bit(), bit(), bit()

    @always(clocking.clock.posedge)
    def scan() -> None:
        picture.enable.next = True
        column.next = column + 1
        if column < LEFT:
            picture.address.next = row_start
        elif column[4:] == ZOOM - 1:
            picture.address.next = picture.address + 1
        if column == COLUMNS - 1:
            column.next = 0
            row.next = row + 1
            if row < TOP:
                row_start.next = 0
            elif row[4:] == ZOOM - 1:
                row_start.next = row_start + SIDE
            if row == ROWS - 1:
                row.next = 0
        if not clocking.resetn:
            column.next = 0
            row.next = 0
            row_start.next = 0

    @always(clocking.clock.posedge)
    def paint() -> None:
        # These wait one clock for the picture's memory.
        in_picture.next = column >= LEFT and column < RIGHT and row >= TOP and row < BOTTOM
        on_screen.next = column < WIDTH and row < HEIGHT
        hsync.next = column < HSYNC_START or column >= HSYNC_END
        vsync.next = row < VSYNC_START or row >= VSYNC_END
        pins.hsync.next = hsync
        pins.vsync.next = vsync
        pins.visible.next = on_screen
        pins.white.next = in_picture and picture.data[0]
        pins.blue.next = on_screen and (picture.data[0] or not in_picture)

    return scan, paint
