"""What an event-driven pipeline will take of a device. The rates are fitted to Yosys's results."""

from __future__ import annotations

from collections.abc import Iterable

from bnn.build.cost import Resources
from bnn.build.devices import Family
from bnn.pack.shape import index_bits
from bnn.plan.spiking.layout import Layout
from bnn.plan.spiking.memories import Banks, Ring
from bnn.plan.spiking.stage import Stage

_LOGIC_SCALE = {"xc7": 1.0, "ecp5": 1.25, "ice40": 1.05}
# LUTs for the two ends, a stage's control, and one bit of each other part.
_ENDS, _CONTROL = 150, 120
_WORD_BIT, _ADDRESS_BIT, _SUM_BIT, _BANK_BIT, _POTENTIAL_BIT = 4.5, 3.5, 1.1, 0.4, 5.0
# A table with fewer rows is built from logic.
_LEAST_BLOCK_ROWS = 128


def estimate_layout(layout: Layout, family: Family) -> Resources:
    parts = [estimate_stage(stage, family) for stage in layout.stages]
    parts += [_ring(layout.output_ring(name), family) for name in layout.outputs]
    return _total([*parts, _logic(_ENDS, _ENDS, family)])


def estimate_stage(stage: Stage, family: Family) -> Resources:
    own, layer = stage.synapses, stage.population.neurons
    row, state = stage.lanes * own.weight_values.plain_bits, stage.updates * layer.bits
    table = Banks.of_table(stage.weight_depth, row)
    addresses = index_bits(stage.weight_depth) + index_bits(own.ring.depth)
    terms = max(int(decay).bit_count() for decay in set(layer.decay.tolist()))
    luts = (
        _CONTROL
        + _WORD_BIT * own.group
        + _ADDRESS_BIT * addresses
        + _SUM_BIT * stage.lanes * own.sum_bits
        + _BANK_BIT * row * (table.count - 1)
        + state * (_POTENTIAL_BIT + 2 * terms)
    )
    parts = [
        _logic(luts, _CONTROL + row + 2 * stage.lanes * own.sum_bits + 5 * state, family),
        _ring(own.ring, family),
        _table(table.rows, table.count * row, family),
        _table(stage.population.bias.size // stage.updates, stage.updates * own.drive_bits, family),
    ]
    if layer.remembers:
        line = Banks.of_line(stage.steps, state)
        parts.append(_ram(line.rows, line.count * state, family))
    return _total(parts)


def _ring(ring: Ring, family: Family) -> Resources:
    gathering = _logic(2 * ring.slots + 3 * index_bits(ring.depth), ring.width, family)
    return _total([gathering, _ram(ring.depth, ring.width, family)])


def _ram(rows: int, width: int, family: Family) -> Resources:
    blocks, _ = family.map_memory(rows, width, writable=True)
    if rows * width < family.lut_ram_bits * blocks:
        return _logic(width * max(1, rows / 48), width, family)
    return Resources(0, 0, blocks)


def _table(rows: int, width: int, family: Family) -> Resources:
    if rows < _LEAST_BLOCK_ROWS:
        return _logic(width * rows / 64, width, family)
    return Resources(0, 0, family.map_memory(rows, width)[0])


def _logic(luts: float, ffs: int, family: Family) -> Resources:
    return Resources(round(luts * _LOGIC_SCALE[family.logic_model]), ffs, 0)


def _total(parts: Iterable[Resources]) -> Resources:
    return Resources(*map(sum, zip(*((n.luts, n.ffs, n.brams) for n in parts), strict=True)))
