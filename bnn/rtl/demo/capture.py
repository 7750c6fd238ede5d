"""Luma from the camera's pins, across to the system clock."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, block, concat

from bnn.rtl.pixels import Pixels
from bnn.rtl.signals import Clocking, Parts, bit, join, like, synchroniser, tap, vector, vectors

# Pixels come every second PCLK and leave within five clocks, so four entries never overflow.
_ENTRIES = 4
_STARTS_LINE, _STARTS_FRAME = 8, 9


@dataclass(frozen=True)
class CameraPins:
    pclk: SignalType
    vsync: SignalType
    href: SignalType
    data: SignalType


@block
def capture(
    clocking: Clocking,
    pins: CameraPins,
    width: int,
    height: int,
    enable: SignalType,
    pixels: Pixels,
) -> Parts:
    """Give the first byte of every two as `pixels`. PCLK may be as fast as the clock, or stop.

    Only a Gray-coded pointer crosses between the clocks. Nothing waits for the camera, so no
    frame, however broken, can hold up the next.
    """
    entries, written, seen = vectors(_ENTRIES, 10), vector(2), vector(2)
    camera_resetn, entry, arrived = bit(), vector(10), bit()
    leaving, crossed = (bit(), bit()), (bit(), bit())
    return (
        synchroniser(pins.pclk, clocking.resetn, camera_resetn),
        write_entries(pins, camera_resetn, entries, written),
        [tap(written, n, leaving[n]) for n in range(2)],
        [synchroniser(clocking.clock, leaving[n], crossed[n]) for n in range(2)],
        join(crossed[1], crossed[0], seen),
        read_entries(clocking, entries, seen, entry, arrived),
        count_pixels(clocking, width, height, enable, entry, arrived, pixels),
    )


@block
def write_entries(
    pins: CameraPins, resetn: SignalType, entries: list[SignalType], written: SignalType
) -> Parts:
    vsync, href, data = bit(), bit(), like(pins.data)
    is_luma, new_line, new_frame = bit(), bit(), bit()

    @always(pins.pclk.posedge)
    def sample() -> None:
        vsync.next = pins.vsync
        href.next = pins.href
        data.next = pins.data
        is_luma.next = not (href and is_luma)
        new_line.next = not href
        if vsync:
            new_frame.next = True
        elif href and is_luma:
            entries[written].next = concat(new_frame, new_line, data)
            written.next[1] = written[0]
            written.next[0] = not written[1]
            new_frame.next = False
        if not resetn:
            written.next = 0
            new_frame.next = False

    return sample


@block
def read_entries(
    clocking: Clocking,
    entries: list[SignalType],
    written: SignalType,
    entry: SignalType,
    arrived: SignalType,
) -> Parts:
    read = like(written)

    @always(clocking.clock.posedge)
    def take() -> None:
        arrived.next = False
        if read != written and not arrived:
            entry.next = entries[read]
            arrived.next = True
            read.next[1] = read[0]
            read.next[0] = not read[1]
        if not clocking.resetn:
            read.next = 0
            arrived.next = False

    return take


@block
def count_pixels(
    clocking: Clocking,
    width: int,
    height: int,
    enable: SignalType,
    entry: SignalType,
    arrived: SignalType,
    pixels: Pixels,
) -> Parts:
    """Surplus pixels and lines are dropped, and a short line ends the frame."""
    column, row = vector(width.bit_length()), vector(height.bit_length())
    in_frame, line_done = bit(), bit()
    last_column, last_row = width - 1, height - 1

    @always(clocking.clock.posedge)
    def count() -> None:
        pixels.valid.next = False
        pixels.starts_frame.next = False
        pixels.ends_line.next = False
        pixels.ends_frame.next = False
        pixels.luma.next = entry[8:]
        if arrived and entry[_STARTS_FRAME]:
            pixels.valid.next = enable
            pixels.starts_frame.next = enable
            in_frame.next = enable
            line_done.next = False
            column.next = 1
            row.next = 0
        elif arrived and in_frame:
            if entry[_STARTS_LINE] and not line_done:
                in_frame.next = False
            elif entry[_STARTS_LINE] or not line_done:
                pixels.valid.next = True
                line_done.next = column == last_column
                column.next = column + 1
                if column == last_column:
                    pixels.ends_line.next = True
                    pixels.ends_frame.next = row == last_row
                    in_frame.next = row != last_row
                    column.next = 0
                    row.next = row + 1
        if not clocking.resetn:
            pixels.valid.next = False
            in_frame.next = False

    return count
