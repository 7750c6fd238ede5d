"""Following a stage's schedule, and what its head sees of that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import Signal, SignalType, always_comb, block

from bnn.plan.schedule import Schedule, Steps, at
from bnn.rtl.counters import condition, index, loops
from bnn.rtl.fifo import Channel
from bnn.rtl.signals import Clocking, Parts, bit, wire


@dataclass(frozen=True)
class Control:
    """`step` is high in a clock in which the stage goes on from the loops' `counts`.

    `gives` is high with it where the step will give a beat.
    """

    schedule: Schedule
    counts: tuple[SignalType, ...]
    step: SignalType
    gives: SignalType

    @classmethod
    def of(cls, schedule: Schedule) -> Control:
        return cls(schedule, tuple(map(index, schedule.loops)), bit(), bit())

    def at(self, *places: int | range | None) -> Steps:
        return at(self.schedule.loops, *places)


@dataclass(frozen=True)
class Frame:
    """What surrounds a head: its control, its inputs' data, and the `data` that it gives."""

    clocking: Clocking
    control: Control
    inputs: tuple[SignalType, ...]
    data: SignalType


@block
def during(control: Control, steps: Steps, result: SignalType) -> Parts:
    """High while the stage stands at one of the steps."""
    return condition(Signal(True), control.schedule.loops, control.counts, steps, result)


@block
def upon(control: Control, steps: Steps, result: SignalType) -> Parts:
    """High in the clock in which it takes one of them."""
    return condition(control.step, control.schedule.loops, control.counts, steps, result)


@block
def follow(
    clocking: Clocking, control: Control, sources: Sequence[Channel], rooms: Sequence[SignalType]
) -> Parts:
    """Steps when all that the step needs is there. With one input, `ready` does not wait for it."""
    schedule, giving, may = control.schedule, bit(), Signal(True)
    parts = [
        during(control, schedule.gives, giving),
        upon(control, schedule.gives, control.gives),
        loops(clocking, control.step, schedule.loops, control.counts),
    ]
    for room in rooms:
        so_far, may = may, bit()
        parts.append(unless_lacking(so_far, giving, room, may))
    accepts = may if len(sources) == 1 else control.step
    for port, (source, takes) in enumerate(zip(sources, schedule.takes, strict=True)):
        needs, so_far, may = bit(), may, bit()
        parts += [
            during(control, takes + schedule.looks * (port == 0), needs),
            unless_lacking(so_far, needs, source.valid, may),
            condition(accepts, schedule.loops, control.counts, takes, source.ready),
        ]
    return parts, wire(may, control.step)


@block
def unless_lacking(
    so_far: SignalType, needed: SignalType, present: SignalType, result: SignalType
) -> Parts:
    @always_comb
    def follow() -> None:
        result.next = so_far and (present or not needed)

    return follow
