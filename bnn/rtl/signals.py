"""Signals, and the small blocks that move them about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from myhdl import Signal, SignalType, always, always_comb, block, concat, intbv, modbv

from bnn.pack.bits import Fields

# What a MyHDL block returns: processes and other blocks, nested freely.
Parts = Any


def bit() -> SignalType:
    return Signal(False)


def vector(width: int) -> SignalType:
    """An unsigned signal that wraps, as its HDL does."""
    return Signal(modbv(0)[width:])


def signed(width: int) -> SignalType:
    return Signal(intbv(0, min=-(1 << width - 1), max=1 << width - 1))


def vectors(count: int, width: int) -> list[SignalType]:
    return [vector(width) for _ in range(count)]


def constant(value: int, width: int) -> SignalType:
    """A signal that nothing drives. Unlike an integer, it may be wider than VHDL's 32 bits."""
    return Signal(modbv(value)[width:])


def like(signal: SignalType) -> SignalType:
    return bit() if isinstance(signal.val, bool) else vector(len(signal))


@dataclass(frozen=True)
class Clocking:
    """The clock, and a synchronous reset that is active low."""

    clock: SignalType
    resetn: SignalType


@dataclass(frozen=True)
class Stream:
    """AXI4-Stream: a beat moves on a clock edge where `valid` and `ready` are both high."""

    data: SignalType
    user: SignalType
    last: SignalType
    valid: SignalType
    ready: SignalType

    @classmethod
    def of_width(cls, width: int) -> Stream:
        return cls(vector(width), vector(2), bit(), bit(), bit())


@block
def wire(source: SignalType, target: SignalType) -> Parts:
    @always_comb
    def follow() -> None:
        target.next = source

    return follow


@block
def tap(source: SignalType, index: int, target: SignalType) -> Parts:
    """`target` follows one bit of `source`."""

    @always_comb
    def follow() -> None:
        target.next = source[index]

    return follow


@block
def field(source: SignalType, low: int, target: SignalType) -> Parts:
    """`target` follows the bits of `source` from `low` up."""
    high = low + len(target)

    @always_comb
    def follow() -> None:
        target.next = source[high:low]

    return follow


@block
def fields(source: SignalType, layout: Fields, targets: dict[str, SignalType]) -> Parts:
    return [field(source, layout.lows[name], target) for name, target in targets.items()]


def field_signals(layout: Fields) -> dict[str, SignalType]:
    return {name: vector(width) for name, width in layout.widths.items()}


@block
def join(upper: SignalType, lower: SignalType, joined: SignalType) -> Parts:
    @always_comb
    def follow() -> None:
        joined.next = concat(upper, lower)

    return follow


@block
def split(source: SignalType, parts: list[SignalType]) -> Parts:
    """Cut a vector into equal parts, the first from bit 0."""
    count, width = len(parts), len(parts[0])

    @always_comb
    def cut() -> None:
        for n in range(count):
            parts[n].next = source[n * width + width : n * width]

    return cut


@block
def register(
    clock: SignalType, enable: SignalType, source: SignalType, target: SignalType
) -> Parts:
    @always(clock.posedge)
    def hold() -> None:
        if enable:
            target.next = source

    return hold


@block
def registers(
    clock: SignalType, enable: SignalType, sources: list[SignalType], targets: list[SignalType]
) -> Parts:
    count = len(sources)

    @always(clock.posedge)
    def hold() -> None:
        if enable:
            for n in range(count):
                targets[n].next = sources[n]

    return hold


@block
def delay(
    clocking: Clocking,
    cycles: int,
    source: SignalType,
    target: SignalType,
    enable: SignalType | None = None,
) -> Parts:
    """`target` is `source`, that many enabled cycles later. Reset clears what is on its way."""
    if cycles == 0:
        return wire(source, target)
    stages = [like(source) for _ in range(cycles)]
    moving = Signal(True) if enable is None else enable

    @always(clocking.clock.posedge)
    def shift() -> None:
        if not clocking.resetn:
            for n in range(cycles):
                stages[n].next = 0
        elif moving:
            stages[0].next = source
            for n in range(1, cycles):
                stages[n].next = stages[n - 1]

    return shift, wire(stages[-1], target)


@block
def delays(
    clocking: Clocking, cycles: int, sources: Sequence[SignalType], targets: Sequence[SignalType]
) -> Parts:
    return [delay(clocking, cycles, a, b) for a, b in zip(sources, targets, strict=True)]


@block
def lag(clock: SignalType, cycles: int, source: SignalType, target: SignalType) -> Parts:
    """As `delay`, but with no reset, which lets synthesis use a shift register."""
    return delay(Clocking(clock, Signal(True)), cycles, source, target)


@block
def synchroniser(clock: SignalType, pin: SignalType, level: SignalType) -> Parts:
    """`level` is an asynchronous `pin`, two cycles later."""
    caught = bit()

    @always(clock.posedge)
    def settle() -> None:
        caught.next = pin
        level.next = caught

    return settle
