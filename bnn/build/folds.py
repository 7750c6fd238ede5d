"""The cheapest form of each layer that keeps a pipeline's pace."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bnn.build.choose import LUTS_A_KILOBIT
from bnn.build.devices import XC7, Family
from bnn.build.overrides import Override
from bnn.build.stage_cost import Bill, add_head
from bnn.network import Conv, Dense, Pool, ValueSet, Weighted
from bnn.pack.shape import ceil_div
from bnn.plan.choices import Choices, matrix_for
from bnn.plan.matrix import Folded, Matrix, Reused, ShiftAdd, Unrolled
from bnn.plan.parts import Format, Slide
from bnn.plan.product import Product
from bnn.plan.spec import Fold, PipelineSpec

MAX_STAGE_LANES = 2**18
"""Products of two bits that one stage works out in a clock."""

# A dense layer starts on its first inputs, unless that takes this many times the logic of waiting.
_WORTH_WAITING = 2
# Windows of pixels with so many bits cost less in a RAM than in registers.
_WIDE_PIXEL = 128
# Each result that a shift-add layer gives at once needs adders to scale it.
_LUTS_A_SCALED_LANE = 400


class Cheapest(Choices):
    """Each layer as small as `budget` cycles allow. `spec` records what was chosen."""

    def __init__(
        self, spec: PipelineSpec, overrides: Mapping[str, Override], budget: int, family: Family
    ) -> None:
        self._folds: dict[str, Fold] = {}
        self._recalled: dict[str, int] = {}
        super().__init__(replace(spec, folds=self._folds, recalled=self._recalled))
        self._reuse = {name: own.reuse for name, own in overrides.items() if own.reuse}
        self._budget, self._family = budget, family

    def fold(self, layer: Weighted, product: Product, source: Format, rounds: int) -> Fold:
        asked, steps = layer.name in self._reuse, self._steps(layer.name, rounds)
        self._folds[layer.name] = _fold(layer, product, source, steps, asked, self._family)
        return self._folds[layer.name]

    def recalled(self, layer: Conv | Pool, walk: Slide, values: ValueSet) -> int | None:
        """As few channels a beat as keep the pace, with one neuron at a time if that can."""
        taps, schedule = walk.window.taps, walk.schedule
        suits = taps > 1 if isinstance(layer, Pool) else layer.terms and layer.groups == 1
        if not suits or walk.channels * values.bits < _WIDE_PIXEL:
            return None
        # A walk that is idle for half of its time holds up the layer behind it very little.
        beats = self._budget // (2 * schedule.length * taps)
        if isinstance(layer, Conv):
            steps = self._steps(layer.name, math.prod(map(len, schedule.gives[0]))) // taps
            beats = min(beats, steps, max(1, steps // layer.neurons))
        if beats:
            self._recalled[layer.name] = ceil_div(walk.channels, beats)
        return self._recalled.get(layer.name)

    def _steps(self, name: str, rounds: int) -> int:
        return self._reuse.get(name, self._budget // rounds)


def _fold(
    layer: Weighted, product: Product, source: Format, steps: int, asked: bool, family: Family
) -> Fold:
    """The cheapest fold that takes at most `steps` clocks a round, or failing that, the fastest."""

    def merit(option: tuple[Fold, Matrix]) -> tuple[int, bool, float]:
        fold, head = option
        bill = Bill(family)
        add_head(head, bill, 0, head.source.width)
        block = family.block_shapes[0]
        area = (
            bill.luts
            + bill.ffs / 4 * (family is not XC7)
            + bill.brams * block.depth * block.width * LUTS_A_KILOBIT / 1024
        )
        area += _LUTS_A_SCALED_LANE * head.neurons * isinstance(head, ShiftAdd)
        late = max(steps, head.source.beats * head.passes * head.slices)
        unasked = asked and isinstance(head, Unrolled) != (steps == 1)
        return late, unasked, area * (_WORTH_WAITING if fold.gathers else 1)

    options = []
    for gathers in {False, isinstance(layer, Dense) and source.lanes < source.channels}:
        form = replace(source, lanes=source.channels) if gathers else source
        folds = (
            Fold(*size, gathers) for size in _sizes(product, form, max(1, steps // form.beats))
        )
        options += [(fold, matrix_for(product, form, fold)) for fold in folds]
    small = [option for option in options if _lanes(option[1]) <= MAX_STAGE_LANES]
    best = min(small, key=merit)
    if asked and (least := merit(best)[0]) > max(steps, source.pixels):
        layer.refuse(f"is too large for a reuse of {steps}. The least is {least}")
    return best[0]


def _sizes(product: Product, source: Format, steps: int) -> Iterator[tuple[int, int]]:
    """Neurons and inputs a clock. A pass stays within a group, so there its size must divide."""
    neurons, inputs = product.neurons // product.groups, source.lanes // product.groups
    yield product.neurons, inputs
    for count in sorted({ceil_div(neurons, passes) for passes in range(1, neurons + 1)}):
        if product.groups == 1 or neurons % count == 0:
            slices = max(1, steps // ceil_div(product.neurons, count))
            widest = max(
                1, MAX_STAGE_LANES // (count * (product.code.planes + 1) * source.values.bits)
            )
            for share in {slices, 1 << slices.bit_length() - 1, 1, ceil_div(inputs, widest)}:
                yield count, ceil_div(inputs, share)


def _lanes(head: Matrix) -> int:
    bits = head.source.values.bits
    if isinstance(head, Reused):
        mixes_groups = head.neurons * head.product.groups > head.product.neurons
        planes = len(head.plane_factors) if isinstance(head, Folded) else head.product.code.planes
        return MAX_STAGE_LANES * mixes_groups + head.neurons * head.inputs * planes * bits
    # Other groups' weights are zeros that cost no logic, but some memory while it is planned.
    return (
        head.neurons
        * head.source.lanes
        // min(head.product.groups, 64)
        * head.product.code.planes
        * bits
    )
