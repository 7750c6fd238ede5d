"""Choosing an engine from what the user asked for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from bnn.build.cost import Resources, estimate
from bnn.build.devices import SPRAM_WIDTH, Device, find_device
from bnn.errors import BnnError
from bnn.network import DenseChain
from bnn.pack.schedule import LayerWalk, layer_walks, timing
from bnn.pack.shape import MAX_LANES, MIN_LANES, WORD_BITS, Shape, check_lanes, power_of_two
from bnn.pack.sizing import MAX_BATCH, MAX_STREAM_WIDTH, MAX_WEIGHT_ROWS, check_batch, size_engine
from bnn.pack.spec import EngineSpec

_USUAL_STREAM_WIDTH = 32
_ALL_LANES = (*(MIN_LANES << n for n in range(7)), *range(WORD_BITS, MAX_LANES + 1, WORD_BITS))
_ALL_BATCHES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, MAX_BATCH)
# Logic is the scarcer: we spend this many LUTs, and no more, to save a kilobit of block RAM.
LUTS_A_KILOBIT = 1.4
# A design this close to the fastest is as good, and the smaller one is taken.
_AS_FAST = 1.02
# No engine takes fewer LUTs for each lane of each sample.
_LEAST_LUTS_A_LANE = 0.9


@dataclass(frozen=True)
class Wishes:
    """What the user fixed. The rest is ours to choose."""

    shape: str | None = None
    lanes: int | None = None
    batch: int | None = None
    loadable: bool = False
    stream_width: int | None = None
    cycles: float | None = None
    device: Device | None = None


@dataclass(frozen=True)
class Candidate:
    spec: EngineSpec
    cycles: float
    resources: Resources
    area: float


class NoFitError(BnnError):
    """No engine suits the device. `nearest` is the one that misses it by least."""

    def __init__(self, device: Device, nearest: Candidate, cause: str) -> None:
        self.nearest, self.cause = nearest, cause
        where = "" if device.unlimited else f" on {device.name}"
        super().__init__(f"No such engine is possible{where}: {cause}. `bnn fit` shows what is.")


def choose_engine(chain: DenseChain, wishes: Wishes) -> EngineSpec:
    return Chooser(chain, wishes).choose(wishes.device).spec


class Chooser:
    """Searches the engines that the wishes allow. It remembers them from device to device."""

    def __init__(self, chain: DenseChain, wishes: Wishes) -> None:
        if wishes.cycles is not None and not wishes.cycles > 0:
            raise BnnError(f"{wishes.cycles:g} cycles a sample is impossible. Allow more.")
        if wishes.batch is not None:
            check_batch(wishes.batch)
        self.chain, self.wishes = chain, wishes
        self._sized = cache(self._size)
        self._timed = cache(self._time)
        self._roomy_layouts = cache(self._find_roomy_layouts)
        self._walks = cache(self._walk)

    def choose(self, device: Device | None) -> Candidate:
        """With `cycles`, the smallest that meets them; with a device alone, the fastest that
        fits; with neither, the least logic × cycles at 1,024 lanes."""
        device, limit = device or find_device("xc7"), self.wishes.cycles
        if limit is None and device.unlimited:
            candidates = self._all(self._plans(search=False), device)
            smallest = {c.spec.shape: c for c in sorted(candidates, key=lambda c: -c.area)}
            return min(smallest.values(), key=lambda c: c.resources.luts * c.cycles)
        plans = self._plans(search=True)
        if limit is not None and (smallest_design := self._smallest(plans, device, limit)):
            return smallest_design
        fastest = self._fastest(plans, device)
        if limit is not None:
            best = math.ceil(fastest.cycles * 100) / 100
            raise NoFitError(device, fastest, f"the fastest takes {best:g} cycles, not {limit:g}")
        return self._smallest(plans, device, fastest.cycles * _AS_FAST) or fastest

    def _smallest(
        self, plans: list[tuple[Shape, int]], device: Device, cycles: float
    ) -> Candidate | None:
        best = None
        for shape, batch in sorted(plans, key=_least_luts):
            if _least_luts((shape, batch)) > (best.area if best else device.luts):
                break
            if self._steps(shape) <= cycles * batch:
                for candidate in self._fitting(shape, batch, device):
                    if candidate.cycles <= cycles and (not best or candidate.area < best.area):
                        best = candidate
        return best

    def _fastest(self, plans: list[tuple[Shape, int]], device: Device) -> Candidate:
        best = None
        for shape, batch in sorted(plans, key=lambda plan: self._steps(plan[0]) / plan[1]):
            # A reply takes a cycle for each class, and one for the label.
            if best and max(self._steps(shape) / batch, self.chain.last.neurons + 1) >= best.cycles:
                break
            for candidate in self._fitting(shape, batch, device):
                if not best or candidate.cycles < best.cycles:
                    best = candidate
        if best:
            return best
        least_batch = min(batch for _, batch in plans)
        candidates = self._all([plan for plan in plans if plan[1] == least_batch], device)
        nearest = min(candidates, key=lambda c: c.resources.overuse(device))
        lacking = nearest.resources.shortfalls(device, room_to_route=True)
        raise NoFitError(device, nearest, "; ".join(lacking))

    def _fitting(self, shape: Shape, batch: int, device: Device) -> Iterator[Candidate]:
        if _least_luts((shape, batch)) > device.luts * device.family.routable:
            return
        for layout in self._roomy_layouts(shape, device):
            # The narrowest stream is quick to try, and a wider one never takes less.
            if _fits(
                estimate(replace(self._sized(shape, *layout, None), batch=batch), device), device
            ):
                candidate = self._candidate(shape, batch, layout, device)
                if _fits(candidate.resources, device):
                    yield candidate

    def _find_roomy_layouts(self, shape: Shape, device: Device) -> list[tuple[int, bool]]:
        """Those that fit with a batch of one."""
        specs = {n: self._sized(shape, *n, None) for n in self._layouts(shape, device)}
        return [layout for layout, spec in specs.items() if _fits(estimate(spec, device), device)]

    def _all(self, plans: list[tuple[Shape, int]], device: Device) -> list[Candidate]:
        return [
            self._candidate(shape, batch, layout, device)
            for shape, batch in plans
            for layout in self._layouts(shape, device)
        ]

    def _candidate(
        self, shape: Shape, batch: int, layout: tuple[int, bool], device: Device
    ) -> Candidate:
        spec, cycles = self._timed(shape, batch, *layout)
        resources = estimate(spec, device)
        block = device.family.block_shapes[0]
        kilobits = resources.brams * block.depth * block.width / 1024
        return Candidate(spec, cycles, resources, resources.luts + LUTS_A_KILOBIT * kilobits)

    def _layouts(self, shape: Shape, device: Device) -> list[tuple[int, bool]]:
        """(banks, for the large RAM). More than two banks only serve to squeeze into a device."""
        narrow = shape.lanes <= 4 * SPRAM_WIDTH
        most_banks = 4 if not device.unlimited else 1 if narrow and self.wishes.loadable else 2
        distinct = {self._sized(shape, n, False, None).banks: n for n in range(most_banks, 0, -1)}
        layouts = [(banks, False) for banks in distinct.values()]
        return [*layouts, (1, True)] if narrow and device.sprams else layouts

    def _plans(self, search: bool) -> list[tuple[Shape, int]]:
        wishes = self.wishes
        if wishes.lanes is not None:
            check_lanes(wishes.lanes, "That engine")
        if wishes.shape is not None:
            shapes = [_scaled(Shape.parse(wishes.shape), wishes.lanes or WORD_BITS)]
        else:
            lanes = [wishes.lanes] if wishes.lanes else _ALL_LANES if search else [WORD_BITS]
            shapes = [shape for count in lanes for shape in _paired_shapes(count)]
        shapes = [shape for shape in shapes if self._rows(shape) <= MAX_WEIGHT_ROWS] or shapes
        batches = [wishes.batch] if wishes.batch else _ALL_BATCHES if search else [1]
        return [(shape, batch) for shape in shapes for batch in batches]

    def _walk(self, shape: Shape) -> list[LayerWalk]:
        return layer_walks(self.chain, shape, shape.ring_for(self.chain.dense_layers[0].fan_in))

    def _rows(self, shape: Shape) -> int:
        return sum(walk.rows for walk in self._walks(shape))

    def _steps(self, shape: Shape) -> int:
        return sum(walk.cycles for walk in self._walks(shape))

    def _size(self, shape: Shape, banks: int, for_spram: bool, width: int | None) -> EngineSpec:
        if width is None:
            width = self.wishes.stream_width
        if width is None:
            width = max(8, min(_USUAL_STREAM_WIDTH, power_of_two(shape.slice_bits)))
        loadable = self.wishes.loadable
        return size_engine(
            self.chain,
            shape,
            stream_width=width,
            loadable=loadable or for_spram,
            spare=loadable,
            banks=banks,
        )

    def _time(
        self, shape: Shape, batch: int, banks: int, for_spram: bool
    ) -> tuple[EngineSpec, float]:
        """Unless it is fixed, the stream is widened until it keeps up."""
        width = None
        while True:
            spec = replace(self._sized(shape, banks, for_spram, width), batch=batch)
            cycles = timing(self.chain, spec)
            enough = cycles.cycles_per_sample <= (self.wishes.cycles or 0) or not cycles.input_bound
            width = 2 * spec.stream_width
            if (
                enough
                or self.wishes.stream_width
                or width > min(MAX_STREAM_WIDTH, 8 * shape.slice_bits)
            ):
                return spec, cycles.cycles_per_sample


def _least_luts(plan: tuple[Shape, int]) -> float:
    return _LEAST_LUTS_A_LANE * plan[0].lanes * plan[1]


def _fits(resources: Resources, device: Device) -> bool:
    return not resources.shortfalls(device, room_to_route=True)


def _paired_shapes(lanes: int) -> Iterator[Shape]:
    """Those worth trying: shorter slices waste accumulators, and longer ones idle lanes."""
    for neurons in (1 << n for n in range(lanes.bit_length())):
        inputs, left_over = divmod(lanes, neurons)
        nested = not left_over and not max(neurons, inputs) % min(neurons, inputs)
        if nested and min(lanes, 16) <= inputs <= 512 and neurons <= 4 * inputs:
            yield Shape(neurons, inputs)


def _scaled(shape: Shape, lanes: int) -> Shape:
    """A shape may describe one 1024-bit word; more or fewer lanes then change its neurons."""
    if shape.lanes == lanes:
        return shape
    if shape.lanes != WORD_BITS:
        raise BnnError(
            f"The shape {shape} has {shape.lanes} lanes, not {lanes}. Use a shape such as 16x64, "
            f"or add --lanes {shape.lanes}."
        )
    neurons = max(1, lanes // shape.inputs)
    return Shape(neurons, lanes // neurons)
