"""Turns a graph of fixed sizes into a program, choosing each tensor's form and what to fuse."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bnn.cpu.buffers import Buffer, Coding, Margins, grid_of, working_bits
from bnn.cpu.encoding import encodes_to_bits, encoding_step
from bnn.cpu.filters import Filter
from bnn.cpu.maps import copying_step, result_step, threshold_step
from bnn.cpu.program import Program
from bnn.cpu.steps import Step
from bnn.cpu.sums import sums_step
from bnn.cpu.tensors import Tensors
from bnn.cpu.windows import margins_of, maxima_step
from bnn.network import (
    Add,
    Concat,
    Conv,
    Dense,
    Graph,
    Input,
    Layer,
    Pool,
    Rescale,
    Reshape,
    Scores,
    Threshold,
    Upsample,
    reference,
)
from bnn.network.values import MAX_TENSOR_VALUES


def plan(graph: Graph, outputs: Sequence[str]) -> Program:
    """The program's results are the outputs, flattened and side by side."""
    return _Planner(graph, outputs).program()


class _Planner:
    def __init__(self, graph: Graph, outputs: Sequence[str]) -> None:
        self.graph, self.outputs = graph, outputs
        self.by_name = {layer.name: layer for layer in graph.layers}
        self.readers: dict[str, list[Layer]] = defaultdict(list)
        self.layers: list[Layer] = []
        for layer in graph.layers[:0:-1]:
            if layer.name in outputs or layer.name in self.readers:
                self.layers.append(layer)
                for name in self._sources(layer):
                    self.readers[name].append(layer)
        self.tensors = Tensors(graph, {name: self._margins(name) for name in self.readers})
        self.steps = self.tensors.steps

    def program(self) -> Program:
        tensors, first = self.tensors, self.graph.input
        bits = self._wanted_bits(first)
        bits = 8 if bits == 1 and not encodes_to_bits(first, tensors.shape(first.name)) else bits
        encoded = tensors.new(first.name, Coding.of_levels(first.values, bits), spare=None)
        self.steps.append(encoding_step(first, encoded))
        fused: set[str] = set()
        for layer in reversed(self.layers):
            if layer.name not in fused:
                done = self._add(layer)
                if not done:
                    self._add_reference(layer)
                fused.update(step.name for step in done)
        sizes = [math.prod(tensors.shape(name)) for name in self.outputs]
        for index, name in enumerate(self.outputs):
            self.steps.append(
                result_step(tensors.addressable(name), sum(sizes[:index]), sum(sizes))
            )

        def encode(arena: np.ndarray, batch: np.ndarray) -> None:
            encoded.write(arena, reference.apply(first, batch))

        return Program(self.steps, encode, tensors.sample_bytes, sum(sizes))

    def _sources(self, layer: Layer) -> tuple[str, ...]:
        """A dense layer flattens its source, so it reads past a reshape."""
        sources = layer.sources
        while isinstance(layer, Dense) and isinstance(before := self.by_name[sources[0]], Reshape):
            sources = before.sources
        return sources

    def _margins(self, name: str) -> Margins:
        """Enough for every reader, unless that would be far more than any one of them needs."""
        windows = [n.window.as_2d() for n in self.readers[name] if isinstance(n, Conv | Pool)]
        most = Margins(*map(max, zip(Margins(), *map(margins_of, windows), strict=True)))
        sizes = self.graph.tensors[name].sizes
        (rows, columns), channels = grid_of(sizes), sizes[-1]
        size = (rows + most.top + most.bottom) * (columns + most.left + most.right) * channels
        return most if size <= MAX_TENSOR_VALUES else Margins()

    def _add(self, layer: Layer) -> Sequence[Layer]:
        """Add a layer's steps, and give the layers that they compute: none if no kernel can."""
        tensors, name, source = self.tensors, layer.name, self._sources(layer)[0]
        values = tensors.values(source)
        match layer:
            case Conv() | Pool() if not tensors.has_margins(
                source, margins_of(layer.window.as_2d())
            ):
                return ()
            case Pool(mode="max"):
                return self._add_maxima(layer, source)
            case Pool() if layer.pad_value is None and any(layer.padding):
                return ()
            case Conv() | Dense() | Pool():
                return self._add_sums(layer, source)
            case Threshold() if values.magnitude < 2**62:
                target = self._new_levels(layer)
                step = threshold_step(tensors.linear(source), values, layer.thresholds, target)
                self.steps.append(step)
            case Rescale() if layer.clamps:
                numbers = tensors.linear(source).rescaled(layer.scale, layer.offset)
                scale, offset = (max(map(abs, n.tolist())) for n in (layer.scale, layer.offset))
                magnitude, target = values.magnitude * scale + offset, tensors.new(name)
                self.steps.append(copying_step(numbers, magnitude, target, layer.least, layer.most))
            case Rescale() | Scores():
                tensors.describe(name, tensors.linear(source).rescaled(layer.scale, layer.offset))
            case Add():
                tensors.describe_sum(name, layer.sources)
            case Concat():
                self._add_concat(layer)
            case Upsample() if len(layer.factor) <= 2:
                target, factors = tensors.new(name), (1, 1, *layer.factor)[-2:]
                reading = [np.arange(n) // by for n, by in zip(target.grid, factors, strict=True)]
                numbers = tensors.linear(source)
                self.steps.append(copying_step(numbers, values.magnitude, target, reading=reading))
            case _:
                return ()
        return (layer,)

    def _add_concat(self, layer: Concat) -> None:
        # Each part's last vector spills over the next part, which is written after it.
        target, first = self.tensors.new(layer.name, spare=15), 0
        for name in layer.sources:
            numbers, magnitude = self.tensors.linear(name), self.tensors.values(name).magnitude
            self.steps.append(copying_step(numbers, magnitude, target, first_channel=first))
            first += len(numbers.offset)

    def _add_maxima(self, layer: Pool, name: str) -> Sequence[Layer]:
        tensors, window = self.tensors, layer.window.as_2d()
        source = tensors.stored(name)
        if source.bits == 64:
            return ()
        # The margins hold the least stored value, which stands for any padding that cannot win.
        if window.padded and layer.pad_value not in (None, source.coding.low):
            met = all(window.taps_inside(*axis).all() for axis in enumerate(source.grid))
            if not met or (layer.pad_value or 0) > source.coding.low:
                return ()
        target = tensors.new(layer.name, source.coding)
        self.steps.append(maxima_step(window, source, target, None))
        return (layer,)

    def _add_sums(self, layer: Conv | Dense | Pool, name: str) -> Sequence[Layer]:
        tensors, inputs, values = self.tensors, *map(self.tensors.values, (name, layer.name))
        sums = Filter.of(layer, tensors.shape(name))
        if working_bits(max(values.magnitude, inputs.magnitude, abs(sums.pad_value))) > 32:
            return ()
        if inputs.levels == 2 and sums.source_bits(1, inputs.step) == 1:
            bits, most = 1, 1
        else:
            coding = tensors.coding(name)
            most = max(2, (inputs.high - coding.low) // coding.step)
            bits = sums.source_bits(most, coding.step)
            if coding.bits == 64 or coding.step >= 2**31 or most >= 2 ** max(15, bits - 1):
                return ()
        if sums.reach * most >= 2**31 - 1:
            return ()
        step = partial(sums_step, sums, tensors.sized(name, bits), most, values=values)
        after = self._only_reader(layer)
        if isinstance(after, Threshold):
            self.steps.append(step(self._new_levels(after), thresholds=after.thresholds))
            return layer, after
        if pooled := self._pooled_signs(layer):
            return layer, *self._add_pooled_signs(step, *pooled)
        self.steps.append(step(tensors.new(layer.name, Coding(32, values.low))))
        return (layer,)

    def _pooled_signs(self, layer: Layer) -> tuple[Pool, Rescale | None, Threshold] | None:
        """What follows, if that is a max pool, maybe a negation, and a single threshold."""
        pool, turn = self._only_reader(layer), None
        if not isinstance(pool, Pool) or pool.mode != "max":
            return None
        after = self._only_reader(pool)
        if isinstance(after, Rescale) and after.only_negates:
            turn, after = after, self._only_reader(after)
        plain = pool.pad_value is None or not any(pool.padding)
        signs = isinstance(after, Threshold) and after.values.levels == 2
        return (pool, turn, after) if plain and signs else None  # type: ignore[return-value]

    def _add_pooled_signs(
        self, step: Callable[..., Step], pool: Pool, turn: Rescale | None, threshold: Threshold
    ) -> list[Layer]:
        """A threshold keeps the order, so it can come first, and the pool can work on bits."""
        reach = self.tensors.values(pool.name).magnitude
        limits = threshold.thresholds.clip(-reach, reach + 1)
        flips = np.zeros(len(limits), bool) if turn is None else turn.scale < 0
        coding = Coding.of_levels(threshold.values, 1)
        fired, target = (self.tensors.new(n, coding) for n in (pool.sources[0], threshold.name))
        # -x >= t is the opposite of x >= 1 - t.
        self.steps.append(step(fired, thresholds=np.where(flips[:, None], 1 - limits, limits)))
        self.steps.append(maxima_step(pool.window.as_2d(), fired, target, flips))
        return [layer for layer in (pool, turn, threshold) if layer is not None]

    def _new_levels(self, layer: Threshold) -> Buffer:
        return self.tensors.new(
            layer.name, Coding.of_levels(layer.values, self._wanted_bits(layer))
        )

    def _wanted_bits(self, layer: Input | Threshold) -> int:
        """The width in which the first weighted layer that reads some levels takes them."""
        name, most = layer.name, layer.values.levels - 1
        while readers := self.readers[name]:
            for reader in readers:
                if isinstance(reader, Conv | Dense):
                    sums = Filter.of(reader, self.tensors.shape(name))
                    return sums.source_bits(most, layer.values.step)
            if not (isinstance(readers[0], Pool) and readers[0].mode == "max"):
                break
            name = readers[0].name
        return 1 if most == 1 else 8

    def _only_reader(self, layer: Layer) -> Layer | None:
        readers = self.readers[layer.name]
        return readers[0] if len(readers) == 1 and layer.name not in self.outputs else None

    def _add_reference(self, layer: Layer) -> None:
        sources = [self.tensors.stored(name) for name in self._sources(layer)]
        target = self.tensors.new(layer.name)

        def step(arena: np.ndarray) -> None:
            target.write(arena, reference.apply(layer, *(source.read(arena) for source in sources)))

        self.steps.append(step)
