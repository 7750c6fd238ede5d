"""Summing each channel over the rows that are averaged into one."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block

from bnn.rtl.counters import index, loops
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import store
from bnn.rtl.memory import Port
from bnn.rtl.sensing.spec import Sensor
from bnn.rtl.signals import Clocking, Parts, constant, like, vector


@block
def summer(
    clocking: Clocking, sensor: Sensor, samples: Flow, sums: Flow, channel: SignalType
) -> Parts:
    """A sum of `channel` follows its last sample by a clock, counted from the least possible.

    Nothing divides, as the thresholds are moved to the sums. Rows between windows give no sums.
    """
    cut, bits = sensor.cut, sensor.bits
    sizes = (cut.stride // cut.decimate, cut.decimate, sensor.channels)
    row, phase, turn = (index(size) for size in sizes)
    last_row, last_phase = min(sizes[0], cut.span // cut.decimate) - 1, cut.decimate - 1
    sign, unsigned = constant(1 << bits - 1, bits), vector(bits)
    before, total = like(sums.data), like(sums.data)

    @always_comb
    def unsign() -> None:
        unsigned.next = samples.data ^ sign

    @always_comb
    def add() -> None:
        if phase == 0:
            total.next = unsigned
        else:
            total.next = before + unsigned

    @always(clocking.clock.posedge)
    def give() -> None:
        sums.data.next = total
        sums.valid.next = clocking.resetn and samples.valid and phase == last_phase
        if row > last_row:
            sums.valid.next = False
        channel.next = turn

    read, write = Port(turn, samples.valid, before), Port(turn, samples.valid, total)
    return (
        unsign,
        add,
        give,
        loops(clocking, samples.valid, sizes, (row, phase, turn)),
        store(clocking.clock, read, write, sensor.channels) if last_phase else [],
    )
