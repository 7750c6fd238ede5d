"""What a pipeline will take of a device, without synthesis. See docs/pipeline.md.

Logic is counted in six-input LUTs from each part's structure, and scaled for other families.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

from bnn.build.cost import Resources
from bnn.build.devices import Family
from bnn.pack.shape import ceil_div, power_of_two
from bnn.plan import maps, parts
from bnn.plan.matrix import ROWS_IN_LOGIC, ROWS_IN_LUTS, Folded, Matrix, Reused, ShiftAdd, Unrolled
from bnn.plan.pipeline import Pipeline, Stage

_LUTS_FOR_A_LUT6 = {"xc7": 1.0, "ecp5": 2.0, "ice40": 1.45}
# The rows that one column of LUT RAM holds, and the LUT6s that it counts as.
_LUT_RAM = {"xc7": (32, 0.7), "ecp5": (16, 0.75), "ice40": (1, 0.55)}
_CONTROL_LUTS, _FIFO_LUTS = 12, 6


@dataclass
class Bill:
    family: Family
    luts: float = 0
    ffs: float = 0
    brams: float = 0
    dsps: int = 0

    def logic(self, luts: float, ffs: float = 0) -> None:
        self.luts += luts
        self.ffs += ffs

    def table(self, rows: int, width: float) -> None:
        self.luts += (rows > 2) * width * max(1, rows / 56)

    def store(self, depth: int, width: int) -> None:
        """Synthesis decides where a RAM goes, by what each place would cost."""
        blocks, _ = self.family.map_memory(depth, width, writable=True)
        rows, luts = _LUT_RAM[self.family.logic_model]
        if depth == 1:
            self.ffs += width
        elif depth * width >= blocks * self.family.lut_ram_bits:
            self.brams += blocks
            self.logic(width, width)
        else:
            self.logic(width * luts * ceil_div(depth, rows), width * depth * (rows == 1))

    def resources(self) -> Resources:
        luts = round(self.luts * _LUTS_FOR_A_LUT6[self.family.logic_model])
        brams = self.brams if self.brams % 1 else int(self.brams)
        return Resources(luts, round(self.ffs), brams, dsps=self.dsps)


def estimate_pipeline(pipeline: Pipeline, depths: Sequence[int], family: Family) -> Resources:
    bill = Bill(family)
    for number, stage in enumerate(pipeline.stages):
        add_stage(bill, stage)
        for link in pipeline.links_from(number):
            bill.store(depths[link], pipeline.links[link].format.width)
            bill.logic(_FIFO_LUTS * depths[link].bit_length(), 4 * depths[link].bit_length())
    return bill.resources()


def weight_blocks(pipeline: Pipeline, family: Family) -> float:
    """The block RAMs that are certain, as we put the weights there ourselves."""
    heads = (stage.head for stage in pipeline.stages if isinstance(stage.head, Reused))
    return sum(_rom_blocks(head, family) for head in heads)


def add_stage(bill: Bill, stage: Stage) -> None:
    counters = sum((size - 1).bit_length() for size in stage.head.schedule.loops)
    bill.logic(_CONTROL_LUTS + 2 * counters, counters + stage.latency)
    add_head(stage.head, bill, stage.given.width, sum(form.width for form in stage.sources))
    source = stage.given
    for step in stage.maps:
        _add_map(bill, step, source)
        source = step.result


@singledispatch
def add_head(head: parts.Head, bill: Bill, width: int, source_width: int) -> None:
    """`width` is that of the beats that it gives."""
    if isinstance(head, parts.Gather):
        bill.logic(0, width)
    elif isinstance(head, parts.Scatter):
        bill.logic(source_width / 3)
    elif isinstance(head, parts.Recall):
        bill.logic(0, width)
        if head.window.taps > 1:
            bill.store(head.rows, width)
    elif isinstance(head, parts.Slide):
        bill.logic(source_width * head.window.padded, width)
        bill.store(head.schedule.loops[1], (head.window.span(0) - 1) * source_width)
    elif isinstance(head, parts.Repeat):
        bill.logic(width)
        bill.store(head.columns, width)
    elif isinstance(head, parts.Reduce):
        bill.logic(2 * width, width)
        bill.store(head.source.pixel_beats, width)
    elif not isinstance(head, parts.Pass) and getattr(head, "lanes", True):
        bill.logic(source_width + 10, width)


@add_head.register
def _(head: Folded, bill: Bill, width: int, source_width: int) -> None:
    planes, bits = len(head.plane_factors), head.source.values.bits
    trees, total = (head.neurons * planes + 1) * bits, _total_bits(head)
    bill.logic(head.pairs * (2.15 * trees - 0.5 * bits), trees * (head.pairs * 1.3 + 3))
    if not head.is_one_tree:
        bill.logic(trees * (head.pairs.bit_length() + 3), head.neurons * total * 2 * bits)
    _add_reuse(head, bill, source_width)


@add_head.register
def _(head: ShiftAdd, bill: Bill, width: int, source_width: int) -> None:
    terms, shifter = head.neurons * head.terms, head.shifter
    bill.logic(terms * (shifter.bits + 2.1 * shifter.width), terms * (shifter.width + 2) * 2)
    _add_reuse(head, bill, source_width)


def _add_reuse(head: Reused, bill: Bill, source_width: int) -> None:
    total = _total_bits(head)
    bill.logic(
        head.selects * source_width / 3, head.lead * source_width / head.slices + source_width
    )
    bill.brams += _rom_blocks(head, bill.family)
    # A four-input LUT has no room for a weight's address beside the inputs.
    if head.rows > ROWS_IN_LOGIC or bill.family.logic_model != "xc7":
        bill.table(head.rows * (head.rows <= ROWS_IN_LUTS), head.row_bits)
    if head.passes > 1 and head.source.beats > 1:
        bill.logic(2 * head.neurons * total)
        bill.store(head.passes, head.neurons * total)
    _add_results(head, bill)


@add_head.register
def _(head: Unrolled, bill: Bill, width: int, source_width: int) -> None:
    product = head.product
    digits = 0.5 + (product.code.planes - 1) * 0.33
    counted = (product.weights.size * digits + head.source.lanes) * head.source.values.bits
    bill.logic(0.85 * counted, counted + 2 * source_width)
    _add_results(head, bill)


def _add_results(head: Matrix, bill: Bill) -> None:
    total = _total_bits(head)
    bill.logic(
        head.neurons * total * (1.5 if head.product.fires_from is not None else 2),
        head.neurons * total,
    )
    bill.table(head.product.blank[..., 0].size * head.passes, head.neurons * total)


def _add_map(bill: Bill, step: maps.Map, source: parts.Format) -> None:
    width = step.result.width
    if isinstance(step, maps.AffineByAdders):
        varying = sum(len(set(digit.ravel().tolist())) > 1 for digit in step.digits.values())
        adders = (len(step.digits) + varying) * (source.width + 4 * source.lanes)
        bill.logic(adders + width * bool(step.signed_bits), 2 * adders + width)
        for bits in (source.lanes * step.line_bits, source.lanes * 3 * varying):
            if step.in_blocks:
                bill.brams += bill.family.map_memory(power_of_two(len(step.scale)), bits)[0]
            else:
                bill.table(len(step.scale), bits)
    elif isinstance(step, maps.Affine):
        bill.logic(width * step.latency, width * step.latency)
        bill.table(len(step.scale), 2 * width)
        shifts = (abs(step.scale) == abs(step.scale.flat[0])).all() and int(
            step.scale.flat[0]
        ).bit_count() <= 1
        if not shifts and bill.family.logic_model == "ice40":
            bill.logic(width * source.values.bits)
        elif not shifts:
            bill.dsps += (
                source.lanes
                * ceil_div(source.values.bits, 17)
                * ceil_div(int(abs(step.scale).max()).bit_length(), 24)
            )
    elif isinstance(step, maps.Search):
        bill.logic(source.width * step.latency * 0.7, source.width * (step.latency - 1) + width)
        bill.table(len(step.thresholds) * (step.result.values.levels - 1), source.width)
    elif isinstance(step, maps.Table):
        bill.table(step.entries[:, 0].size, source.lanes * int(step.entries.max()).bit_length())
    else:
        bill.logic(source.width * min(1.5, source.values.bits / 2), source.width)


def _total_bits(head: Matrix) -> int:
    """Near enough, and much quicker than the exact width."""
    return head.product.sums.bits + head.doubled


def _rom_blocks(head: Reused, family: Family) -> float:
    if head.rows <= ROWS_IN_LUTS:
        return 0
    return family.map_memory(head.rom_depth, head.row_bits)[0]
