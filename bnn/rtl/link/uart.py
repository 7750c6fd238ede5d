"""A UART of eight data bits, no parity and one stop bit."""

from __future__ import annotations

from myhdl import SignalType, always, block, concat

from bnn.pack.shape import index_bits
from bnn.rtl.signals import Clocking, Parts, bit, synchroniser, vector

# The bits of a byte that are still to come, at its first and its last.
AT_START_BIT, AT_STOP_BIT = 10, 1


@block
def receiver(
    clocking: Clocking, bit_cycles: int, rx: SignalType, byte: SignalType, arrived: SignalType
) -> Parts:
    """`arrived` is high for a cycle in the middle of each good stop bit. It cannot be held up.

    `rx` may be asynchronous. `byte` holds for a bit time more. A bit takes at least four cycles.
    """
    line, earlier = bit(), bit()
    wait, bits_left = vector(index_bits(bit_cycles)), vector(4)
    whole_bit, half_bit = bit_cycles - 1, bit_cycles // 2 - 1

    @always(clocking.clock.posedge)
    def sample() -> None:
        earlier.next = line
        arrived.next = False
        wait.next = wait - 1
        if bits_left == 0:
            wait.next = half_bit
            if earlier and not line:
                bits_left.next = AT_START_BIT
        elif wait == 0:
            wait.next = whole_bit
            bits_left.next = bits_left - 1
            if bits_left == AT_STOP_BIT:
                arrived.next = line
            elif bits_left != AT_START_BIT:
                byte.next = concat(line, byte[8:1])
            elif line:
                bits_left.next = 0  # a glitch
        if not clocking.resetn:
            bits_left.next = 0
            arrived.next = False

    return sample, synchroniser(clocking.clock, rx, line)


@block
def bit_clock(clocking: Clocking, bit_cycles: int, tick: SignalType) -> Parts:
    """`tick` is high for one cycle in every `bit_cycles`."""
    wait, restart = vector(index_bits(bit_cycles)), bit_cycles - 1

    @always(clocking.clock.posedge)
    def count() -> None:
        tick.next = wait == 1
        if tick or not clocking.resetn:
            wait.next = restart
            tick.next = False
        else:
            wait.next = wait - 1

    return count


@block
def transmitter(
    clocking: Clocking,
    tick: SignalType,
    byte: SignalType,
    valid: SignalType,
    taken: SignalType,
    tx: SignalType,
) -> Parts:
    """Send a bit each `tick`, with no gap between bytes. `taken` is high as a start bit begins."""
    waiting, bits_left = vector(8), vector(4)

    @always(clocking.clock.posedge)
    def shift() -> None:
        taken.next = False
        if tick:
            if bits_left != 0:
                tx.next = waiting[0]
                waiting.next = concat(True, waiting[8:1])
                bits_left.next = bits_left - 1
            elif valid:
                tx.next = False
                waiting.next = byte
                bits_left.next = AT_START_BIT - 1
                taken.next = True
        if not clocking.resetn:
            tx.next = True
            bits_left.next = 0
            taken.next = False

    return shift
