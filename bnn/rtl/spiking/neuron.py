"""One neuron a clock: leak, add, fire and reset, with all potentials going round in a line."""

from __future__ import annotations

from dataclasses import dataclass, replace

from myhdl import Signal, SignalType, always, always_comb, block, modbv

from bnn.network import Neurons
from bnn.plan.spiking.memories import Banks
from bnn.rtl.counters import counter, index
from bnn.rtl.logic import choose, extension, pick
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import (
    Clocking,
    Parts,
    bit,
    constant,
    delay,
    field,
    join,
    like,
    register,
    vector,
    wire,
)

_LONGEST_IN_REGISTERS = 32


@dataclass(frozen=True)
class Cell:
    """At each step, a `drive` meets the `leaked` potential and its `threshold`. From the next
    clock to the next step, they give a `result`, and the potential that is `left`."""

    drive: SignalType
    leaked: SignalType
    threshold: SignalType
    result: SignalType
    left: SignalType


@block
def neuron(clock: SignalType, layer: Neurons, step: SignalType, cell: Cell) -> Parts:
    bits, width = layer.bits, max(layer.bits, len(cell.drive)) + 1
    drive, leaked, total = vector(width), vector(width), vector(width)
    potential, threshold, fires = vector(bits), vector(bits), bit()
    least, most = constant(layer.potentials.low, bits), constant(layer.potentials.high, bits)
    top, spare = width - 1, width - bits + 1
    ones, rest, sign = constant(-1, spare), constant(layer.rest, bits), bits - 1

    @always_comb
    def add() -> None:
        total.next = drive + leaked

    @always(clock.posedge)
    def saturate() -> None:
        if step:
            threshold.next = cell.threshold
            if total[width:sign] == 0 or total[width:sign] == ones:
                potential.next = total[bits:]
            elif total[top]:
                potential.next = least
            else:
                potential.next = most

    @always_comb
    def fire() -> None:
        fires.next = not potential[sign] and potential >= threshold

    @always_comb
    def subtract() -> None:
        rest.next = potential - threshold

    parts = [
        pick(cell.drive, extension(len(cell.drive), width), drive),
        pick(cell.leaked, extension(bits, width), leaked),
    ]
    if layer.fires:
        parts += [fire, choose(fires, constant(1, 1), constant(0, 1), cell.result)]
    else:
        parts.append(field(potential, 0, cell.result))
    if layer.reset in ("hard", "soft"):
        parts += [choose(fires, rest, potential, cell.left), [subtract] * (layer.reset == "soft")]
    else:
        parts.append(wire(potential, cell.left))
    return add, saturate, parts


@block
def leak(layer: Neurons, decay: SignalType, potential: SignalType, leaked: SignalType) -> Parts:
    """Shifts and adds, so no DSP block is inferred. A fixed decay leaves only its own terms."""
    point, width, terms = layer.decay_bits, layer.bits + layer.decay_bits, len(decay)
    wide, sign, toward_zero = vector(width), layer.bits - 1, constant((1 << point) - 1, width)

    @always_comb
    def multiply() -> None:
        product = modbv(0)[width:]
        term = modbv(0)[width:]
        if potential[sign]:
            product[:] = toward_zero
        for n in range(terms):
            term[:] = 0
            if decay[n]:
                term[:] = wide << n
            product[:] = product + term
        leaked.next = product[width:point]

    return multiply, pick(potential, extension(layer.bits, width), wide)


@block
def reset_late(
    potential: SignalType, threshold: SignalType, leaked: SignalType, result: SignalType
) -> Parts:
    """The `potential` that was kept still tells whether it fired."""
    sign = len(potential) - 1

    @always_comb
    def subtract() -> None:
        if not potential[sign] and potential >= threshold:
            result.next = leaked - threshold
        else:
            result.next = leaked

    return subtract


@block
def line(
    clocking: Clocking, length: int, step: SignalType, source: SignalType, target: SignalType
) -> Parts:
    """As `length` registers in a row, which a reset leaves with any contents.

    All banks move at once, each into the next, so their bits can share block RAMs freely.
    """
    if length <= _LONGEST_IN_REGISTERS:
        never_reset = Clocking(clocking.clock, Signal(True))
        return delay(never_reset, length, source, target, step)
    width = len(source)
    banks = Banks.of_line(length, width)
    read = Port(index(banks.rows), step, vector(banks.count * width))
    write, last = Port(like(read.address), step, source), like(source)
    parts = []
    if banks.count > 1:
        write, others = replace(write, data=like(read.data)), vector(len(read.data) - width)
        parts = [field(read.data, 0, others), join(others, source, write.data)]
    return (
        parts,
        counter(clocking, step, banks.rows, read.address),
        register(clocking.clock, step, read.address, write.address),
        memory(clocking.clock, read, write, Storage()),
        field(read.data, len(read.data) - width, last),
        line(clocking, length - banks.count * banks.rows, step, last, target),
    )
