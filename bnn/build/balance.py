"""Choosing a pipeline: how far each layer is folded, so that all stages keep one pace."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from bnn.build.cost import Resources
from bnn.build.devices import Device, Family, find_device
from bnn.build.folds import Cheapest
from bnn.build.overrides import Override, check_overrides
from bnn.build.stage_cost import estimate_pipeline
from bnn.errors import BnnError
from bnn.network import Dense, Graph, Reshape
from bnn.pack.shape import ceil_div
from bnn.plan.layout import lay_out
from bnn.plan.packets import value_bits
from bnn.plan.pipeline import Pipeline
from bnn.plan.product import Product
from bnn.plan.spec import PipelineSpec
from bnn.plan.timing import Timing, sized
from bnn.progress import watching

MAX_STREAM_WIDTH = 8192
"""Simulators read and print no wider numbers."""

_USUAL_LANES = 1024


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
    """No pipeline suits the wishes. The figures are of the one that misses them by least."""

    def __init__(self, device: Device, cycles: int, resources: Resources, cause: str) -> None:
        self.cycles, self.resources, self.cause = cycles, resources, cause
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
        self._rough = cache(self._estimate_roughly)
        self._fifos: dict[tuple[str, int], tuple[tuple[int, ...], Timing]] = {}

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
        raise NoPipelineError(device, design.pipeline.cycles, design.resources, cause)

    def _budgets(self, device: Device) -> list[int]:
        family, limit, macs = device.family, self._wishes.cycles, self._graph.macs
        fastest = self._draft(1, family)[1]
        slowest = 2 * (fastest.cycles + macs + self._graph.classes)
        if limit is None:
            usual = max(fastest.cycles, ceil_div(macs, _USUAL_LANES))
            return [usual] if device.unlimited else list(rising(fastest.cycles, slowest))
        if limit < fastest.cycles:
            cause = f"the fastest takes {fastest.cycles:,} cycles, not {limit:g}"
            raise NoPipelineError(device, fastest.cycles, self._rough(1, family), cause)
        budget = int(min(limit, slowest))
        # Changing lanes can take a few idle steps more than the layers do.
        while self._draft(budget, family)[1].cycles > limit:
            budget = budget * 7 // 8
        return [budget]

    def _estimate_roughly(self, budget: int, family: Family) -> Resources:
        pipeline = self._draft(budget, family)[1]
        return estimate_pipeline(pipeline, [1] * len(pipeline.links), family)

    def _sized(self, budget: int, family: Family) -> Balanced:
        spec, pipeline = self._draft(budget, family)
        # Sizing takes seconds, and families often agree on a draft.
        if (key := (repr(spec), budget)) not in self._fifos:
            with watching("Sizing the FIFOs"):
                self._fifos[key] = sized(pipeline, budget)
        depths, pace = self._fifos[key]
        spec = replace(spec, depths=depths, settling=pace.settling)
        return Balanced(spec, pipeline, pace, estimate_pipeline(pipeline, depths, family))


def _check(graph: Graph, wishes: PipelineWishes) -> None:
    if None in graph.input.shape:
        raise BnnError("The network takes pictures of any size. Give the design's with --tile.")
    check_pace(wishes.cycles)
    check_stream_width(wishes.stream_width)
    check_overrides(wishes.overrides, graph)


def check_pace(cycles: float | None) -> None:
    if cycles is not None and not cycles > 0:
        raise BnnError(f"{cycles:g} cycles a sample is impossible. Allow more.")


def check_stream_width(width: int | None) -> None:
    if width is not None and (width % 8 or not 0 < width <= MAX_STREAM_WIDTH):
        raise BnnError(
            f"A stream cannot have {width} bits. Use a multiple of 8, up to {MAX_STREAM_WIDTH:,}."
        )


def rising(least: int, most: int) -> Iterator[int]:
    while least < most:
        yield least
        least += least // 4 + 1
    yield most


def _lacking(used: Resources, device: Device) -> list[str]:
    return used.shortfalls(device, room_to_route=True)


def _draft(
    graph: Graph, wishes: PipelineWishes, products: dict[str, Product], budget: int, family: Family
) -> tuple[PipelineSpec, Pipeline]:
    """Each layer as small as `budget` cycles allow, or else as fast as it can be."""
    values = sum(math.prod(graph.tensors[name].sizes) for name in graph.outputs) + 1
    widest = max(graph.tensors[name].channels for name in graph.outputs) + 1
    narrow = widest * value_bits(graph) <= MAX_STREAM_WIDTH
    spec = PipelineSpec(
        stream_width=wishes.stream_width or _stream_width(graph, budget),
        whole_pixels=narrow and not wishes.one_value_a_beat and 2 * values > budget,
        lanes={name: own.lanes for name, own in wishes.overrides.items() if own.lanes},
        value_bits=value_bits(graph),
    )
    chosen = Cheapest(spec, wishes.overrides, budget, family)
    pipeline = lay_out(graph, chosen, products)
    return replace(chosen.spec, output_width=pipeline.links[-1].format.width), pipeline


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
