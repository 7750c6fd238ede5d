"""Loading the engine from a SPI flash after reset."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block, concat, modbv

from bnn.rtl.codes import LOAD
from bnn.rtl.demo.share import Duplex
from bnn.rtl.signals import Clocking, Parts, constant, vector

WAKE, READ = 0xAB, 0x03
# An iCE40 leaves its flash powered down. It wakes within 3 µs, and this waits nearly 5.
_WAKE_BITS, _COMMAND_START, _DATA_START = 8, 128, 160


@dataclass(frozen=True)
class FlashPins:
    csn: SignalType
    sck: SignalType
    copi: SignalType
    cipo: SignalType


def boot_cycles(image_bytes: int) -> int:
    """A little more than the load takes."""
    return 2 * _DATA_START + 19 * image_bytes


@block
def flash_boot(
    clocking: Clocking, pins: FlashPins, address: int, image_bytes: int, engine: Duplex
) -> Parts:
    """Send `image_bytes` from `address` as one load, in SPI mode 0 at half the clock.

    The verdict is dropped: after a bad image, the engine's errors reach the display.
    """
    stream, width = engine.requests, len(engine.requests.data)
    beats = 8 * image_bytes // width
    commands = f"{WAKE:08b}".ljust(_COMMAND_START, "0") + f"{READ:08b}{address:024b}"
    script = constant(int(commands[::-1], 2), 256)
    slot, gathered, beats_left = vector(8), vector(width.bit_length()), vector(beats.bit_length())
    arriving, last_bit = vector(width), width - 1

    @always_comb
    def present() -> None:
        # Bytes come most significant bit first, and the first byte is the beat's lowest.
        ordered = modbv(0)[width:]
        for n in range(width):
            ordered[n] = arriving[last_bit - n // 8 * 8 - 7 + n % 8]
        stream.data.next = ordered
        stream.user.next = LOAD
        stream.last.next = beats_left == 1
        engine.replies.ready.next = True
        pins.copi.next = script[slot]

    @always(clocking.clock.posedge)
    def shift() -> None:
        if stream.valid:
            if stream.ready:
                stream.valid.next = False
                beats_left.next = beats_left - 1
        elif beats_left == 0:
            pins.csn.next = True
        elif slot >= _WAKE_BITS and slot < _COMMAND_START:
            pins.csn.next = True
            slot.next = slot + 1
        elif pins.csn:
            pins.csn.next = False
        elif not pins.sck:
            pins.sck.next = True
        else:
            # The flash changes its output only after this falling edge.
            pins.sck.next = False
            if slot != _DATA_START:
                slot.next = slot + 1
            else:
                arriving.next = concat(arriving[last_bit:], pins.cipo)
                gathered.next = gathered + 1
                if gathered == last_bit:
                    gathered.next = 0
                    stream.valid.next = True
        if not clocking.resetn:
            stream.valid.next = False
            pins.csn.next = True
            pins.sck.next = False
            slot.next = 0
            gathered.next = 0
            beats_left.next = beats

    return present, shift
