"""Choosing a pipeline: how far each layer is folded, so that all stages keep one pace."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from bnn.build.choose import LUTS_A_KILOBIT
from bnn.build.cost import Resources
from bnn.build.devices import XC7, Device, Family, find_device
from bnn.build.overrides import Override, check_overrides
from bnn.build.stage_cost import Bill, add_head, estimate_pipeline
from bnn.errors import BnnError
from bnn.network import Dense, Graph, Reshape, Weighted
from bnn.pack.shape import ceil_div
from bnn.plan.layout import lay_out, matrix_for, value_bits
from bnn.plan.matrix import Folded, Matrix, Unrolled
from bnn.plan.parts import Format
from bnn.plan.pipeline import Pipeline
from bnn.plan.product import Product
from bnn.plan.spec import Fold, PipelineSpec
from bnn.plan.timing import Timing, sized

MAX_STAGE_LANES = 2**18
"""Products of two bits that one stage works out in a clock."""
MAX_STREAM_WIDTH = 8192
"""Simulators read and print no wider numbers."""

_USUAL_LANES = 1024
# A dense layer starts on its first inputs, unless that takes this many times the logic of waiting.
_WORTH_WAITING = 2


@dataclass(frozen=True)
class PipelineWishes:
    """With `one_value_a_beat`, replies have the engine's form whatever the pace."""

    cycles: float | None = None
    device: Device | None = None
    stream_width: int | None = None
    one_value_a_beat: bool = False
    overrides: Mapping[str, Override] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Balanced:
    spec: PipelineSpec
    pipeline: Pipeline
    timing: Timing
    resources: Resources


class NoPipelineError(BnnError):
    """No pipeline suits the wishes. `nearest` is the one that misses them by least."""

    def __init__(self, device: Device, nearest: Pipeline, resources: Resources, cause: str) -> None:
        self.nearest, self.resources, self.cause = nearest, resources, cause
        where = "" if device.unlimited else f" on {device.name}"
        super().__init__(f"No such pipeline is possible{where}: {cause}. `bnn fit` shows what is.")


def balance(graph: Graph, wishes: PipelineWishes) -> Balanced:
    return Balancer(graph, wishes).choose(wishes.device or find_device("xc7"))


class Balancer:
    """Drafts a pipeline for each budget of cycles. It remembers them from device to device."""

    def __init__(self, graph: Graph, wishes: PipelineWishes) -> None:
        _check(graph, wishes)
        self._graph, self._wishes = graph, wishes
        self._draft = cache(partial(_draft, graph, wishes, {}))
        self._sized = cache(
            lambda budget, family: _sized(*self._draft(budget, family), budget, family)
        )

    def choose(self, device: Device) -> Balanced:
        """With `cycles`, the smallest that meets them; with a device alone, the fastest that fits;
        with neither, one of about 1,024 products a clock."""
        family, budgets = device.family, self._budgets(device)
        # Logic only shrinks as the budget grows, so those with too much need not be drafted.
        first = bisect_left(budgets, True, key=lambda n: self._rough(n, family).luts <= device.luts)
        for budget in budgets[first:]:
            if _lacking(self._rough(budget, family), device):
                continue
            if not _lacking((design := self._sized(budget, family)).resources, device):
                return design
        nearest = min(
            budgets[first:] or budgets[-1:], key=lambda n: self._rough(n, family).overuse(device)
        )
        design = self._sized(nearest, family)
        cause = "; ".join(_lacking(design.resources, device))
        raise NoPipelineError(device, design.pipeline, design.resources, cause)

    def _budgets(self, device: Device) -> list[int]:
        family, limit, macs = device.family, self._wishes.cycles, self._graph.macs
        fastest = self._draft(1, family)[1]
        slowest = 2 * (fastest.cycles + macs + self._graph.classes)
        if limit is None:
            usual = max(fastest.cycles, ceil_div(macs, _USUAL_LANES))
            return [usual] if device.unlimited else list(_rising(fastest.cycles, slowest))
        if limit < fastest.cycles:
            cause = f"the fastest takes {fastest.cycles:,} cycles, not {limit:g}"
            raise NoPipelineError(device, fastest, self._rough(1, family), cause)
        budget = int(min(limit, slowest))
        # Changing lanes can take a few idle steps more than the layers do.
        while self._draft(budget, family)[1].cycles > limit:
            budget = budget * 7 // 8
        return [budget]

    def _rough(self, budget: int, family: Family) -> Resources:
        pipeline = self._draft(budget, family)[1]
        return estimate_pipeline(pipeline, [1] * len(pipeline.links), family)


def _check(graph: Graph, wishes: PipelineWishes) -> None:
    if None in graph.input.shape:
        raise BnnError("The network takes pictures of any size. Give the design's with --tile.")
    if wishes.cycles is not None and not wishes.cycles > 0:
        raise BnnError(f"{wishes.cycles:g} cycles a sample is impossible. Allow more.")
    width = wishes.stream_width
    if width is not None and (width % 8 or not 0 < width <= MAX_STREAM_WIDTH):
        raise BnnError(
            f"A stream cannot have {width} bits. Use a multiple of 8, up to {MAX_STREAM_WIDTH:,}."
        )
    check_overrides(wishes.overrides, graph)


def _rising(least: int, most: int) -> Iterator[int]:
    while least < most:
        yield least
        least += least // 4 + 1
    yield most


def _lacking(used: Resources, device: Device) -> list[str]:
    return used.shortfalls(device, room_to_route=True)


def _sized(spec: PipelineSpec, pipeline: Pipeline, budget: int, family: Family) -> Balanced:
    depths, pace = sized(pipeline, budget)
    spec = replace(spec, depths=depths, settling=pace.settling)
    return Balanced(spec, pipeline, pace, estimate_pipeline(pipeline, depths, family))


def _draft(
    graph: Graph, wishes: PipelineWishes, products: dict[str, Product], budget: int, family: Family
) -> tuple[PipelineSpec, Pipeline]:
    """Each layer as small as `budget` cycles allow, or else as fast as it can be."""
    folds: dict[str, Fold] = {}

    def folder(layer: Weighted, product: Product, source: Format, rounds: int) -> Fold:
        reuse = wishes.overrides.get(layer.name, Override()).reuse
        folds[layer.name] = _fold(
            layer, product, source, reuse or budget // rounds, bool(reuse), family
        )
        return folds[layer.name]

    values = sum(math.prod(graph.tensors[name].sizes) for name in graph.outputs) + 1
    widest = max(graph.tensors[name].channels for name in graph.outputs) + 1
    narrow = widest * value_bits(graph) <= MAX_STREAM_WIDTH
    spec = PipelineSpec(
        stream_width=wishes.stream_width or _stream_width(graph, budget),
        whole_pixels=narrow and not wishes.one_value_a_beat and 2 * values > budget,
        lanes={name: own.lanes for name, own in wishes.overrides.items() if own.lanes},
        value_bits=value_bits(graph),
    )
    pipeline = lay_out(graph, spec, folder, products)
    return replace(spec, folds=folds, output_width=pipeline.links[-1].format.width), pipeline


def _stream_width(graph: Graph, budget: int) -> int:
    """Whole pixels for a window. For a dense layer, so wide that input takes a small part of a
    sample's time."""
    tensor = graph.tensors[graph.input.name]
    bits, size = tensor.values.bits, math.prod(tensor.sizes)
    readers = [layer for layer in graph.used_layers() if graph.input.name in layer.sources]
    if size > tensor.channels and not all(isinstance(n, Dense | Reshape) for n in readers):
        return min(math.lcm(8, tensor.channels * bits), MAX_STREAM_WIDTH)
    width = 32
    while ceil_div(size, width // bits) > max(1, budget // 16):
        width *= 2
    return min(width, 8 * ceil_div(size * bits, 8), MAX_STREAM_WIDTH)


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
    if isinstance(head, Folded):
        mixes_groups = head.neurons * head.product.groups > head.product.neurons
        return (
            MAX_STAGE_LANES * mixes_groups
            + head.neurons * head.inputs * len(head.plane_factors) * bits
        )
    # Other groups' weights are zeros that cost no logic, but some memory while it is planned.
    return (
        head.neurons
        * head.source.lanes
        // min(head.product.groups, 64)
        * head.product.code.planes
        * bits
    )
