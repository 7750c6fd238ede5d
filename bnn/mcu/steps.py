"""One step as the body of a C function: every kind of layer, a value at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, singledispatchmethod

import numpy as np

from bnn.mcu.code import Code, Term, linear, quotient
from bnn.mcu.fusing import Step, Tuning
from bnn.mcu.levels import level
from bnn.mcu.memory import WORD, Buffer, Place, Stored, flat, grid
from bnn.mcu.raw import RawInput
from bnn.mcu.value import Value, added, as_code, clamped, code_of, common_set, held, rising, settled
from bnn.mcu.weighted import Summing
from bnn.mcu.windows import each_cell, inside, nth_cell
from bnn.network import (
    Add,
    Concat,
    Graph,
    Input,
    Layer,
    Pool,
    Ranks,
    Rescale,
    Scores,
    Threshold,
    Upsample,
)


class StepWriter:
    """After `write`, `buffers` holds all that the code uses."""

    def __init__(
        self, code: Code, graph: Graph, stored: Mapping[str, Stored], tuning: Tuning, floats: bool
    ) -> None:
        self.code, self.graph, self.stored, self.tuning = code, graph, stored, tuning
        self.raw = RawInput(graph.input, floats)
        self.buffers: list[Buffer] = []
        self.summing: Summing | None = None
        self._at_hand: dict[str, Value] = {}

    def write(self, step: Step, name: str) -> Stored:
        """Store the step's result in a new buffer of this name."""
        code, tensor = self.code, self.graph.tensors[step.result.name]
        rows, columns, channels = grid(tensor)
        if step.weighted:
            (source,) = step.weighted.sources
            given = self.graph.tensors[source], self._use(source)
            run = step.pool.window.taps if step.pool else columns
            self.summing = Summing(code, step.weighted, *given, run, self.tuning)
            self.buffers += self.summing.buffers

        def store(place: Place) -> Stored:
            value = self.value(step.result.name, place)
            result = Stored.new(name, rows * columns * channels, common_set([value]))
            code.line(result.append(code, as_code(code, value, place[2], result.values).term))
            return result

        code.line(f"writer out = {{{name}, 0, 0}};")
        with code.loop("row", rows) as row:
            if self.summing and not step.pool:
                with self.summing.each_sum(lambda column: (row, column)) as (place, total):
                    self._at_hand[self.summing.layer.name] = total
                    result = store(place)
            else:
                with code.loop("column", columns) as column:
                    pooled = step.pool and self._pool_sums(step.pool, row, column)
                    with code.loop("c", channels) as channel:
                        if step.pool and pooled:
                            term = self._pooled(pooled, channel)
                            self._at_hand[step.pool.name] = replace(pooled, term=term)
                        result = store((row, column, channel))
        code.line(code.call("flush", "&out") + ";")
        self.buffers.append(result.buffer)
        return result

    def value(self, name: str, place: Place) -> Value:
        if name in self._at_hand:
            return self._at_hand[name]
        if name in self.stored:
            return self._use(name).read(self.code, flat(self.graph.tensors[name], place))
        return self._computed(self.graph.layer(name), place)

    def _use(self, name: str) -> Stored:
        self.buffers.append(self.stored[name].buffer)
        return self.stored[name]

    @singledispatchmethod
    def _computed(self, layer: Layer, place: Place) -> Value:
        layer.refuse(f"is of the kind {layer.kind!r}, which has no form in C")

    @_computed.register
    def _input(self, layer: Input, place: Place) -> Value:
        return self.raw.encoded(self.code, place, self.tuning.lines)

    @_computed.register
    def _threshold(self, layer: Threshold, place: Place) -> Value:
        value = self.value(layer.sources[0], place)
        return level(self.code, value, place[2], layer.thresholds, layer.values, self.tuning.lines)

    @_computed.register
    def _scores(self, layer: Scores, place: Place) -> Value:
        return self.value(layer.sources[0], place).times(layer.scale, layer.offset)

    @_computed.register
    def _rescale(self, layer: Rescale, place: Place) -> Value:
        value = self.value(layer.sources[0], place).times(layer.scale, layer.offset)
        return clamped(self.code, value, place[2], layer.least, layer.most)

    @_computed.register
    def _ranks(self, layer: Ranks, place: Place) -> Value:
        code, sums = self.code, layer.sums
        above = settled(code, self.value(layer.sources[0], place).times(1, -sums.low), place[2])
        column = code.index("column", f"(count_t)((u{above.type}){above.term} / {sums.step}u)")
        rank = code.table("ranks", layer.ranks).at(linear((place[2], sums.levels), (column, 1)))
        return Value.of_code(f"(int32_t){rank}", self.graph.tensors[layer.name].values)

    @_computed.register
    def _add(self, layer: Add, place: Place) -> Value:
        return added(self.code, [self.value(name, place) for name in layer.sources], place[2])

    @_computed.register
    def _upsample(self, layer: Upsample, place: Place) -> Value:
        row, column = map(quotient, place, (1, *layer.factor)[-2:])
        return self.value(layer.sources[0], (row, column, place[2]))

    @_computed.register
    def _concat(self, layer: Concat, place: Place) -> Value:
        code, (row, column, channel) = self.code, place
        name, declare, first = code.fresh("v"), code.reserve(), 0
        parts: list[tuple[Value, Term, Callable[[str], None]]] = []
        for source in layer.sources:
            end = first + self.graph.tensors[source].channels
            test = f"if ({channel} < {end})" * (len(parts) + 1 < len(layer.sources))
            with code.block(f"{'else ' * bool(parts)}{test}".strip()):
                own = linear((channel, 1), plus=-first)
                parts.append((self.value(source, (row, column, own)), own, code.reserve()))
            first = end
        result = Value.of_code(name, values := common_set(value for value, _, _ in parts))
        declare(f"{result.type} {name};")
        for value, own, assign in parts:
            assign(f"{name} = {as_code(code, value, own, values).term};")
        return result

    @_computed.register
    def _pool(self, layer: Pool, place: Place) -> Value:
        code, window, (row, column, channel) = self.code, layer.window.as_2d(), place
        source = self.graph.tensors[layer.sources[0]]
        pad = layer.pad_value if window.padded else None
        counts = window.padded and pad is None and layer.mode == "average"
        name, declare = code.fresh("v"), code.reserve()
        cells = code.declare("count_t", "cells", 0) if counts else None
        with each_cell(code, window, row, column) as cell:
            with code.block(f"if ({inside(window, cell, grid(source)[:2])})" * window.padded):
                value = self.value(layer.sources[0], (*cell, channel))
                if pad is not None:
                    values = common_set([value], [pad])
                    value = Value.of_code(as_code(code, value, channel, values).term, values)
                value = self._taken_in(layer, value, channel)
                code.line(_gathering(layer, name, value.term) + f" {cells}++;" * counts)
            if pad is not None:
                with code.block("else"):
                    code.line(_gathering(layer, name, code_of(pad, values)))
        result = replace(self._pool_result(layer, value), term=name)
        declare(f"{result.type} {name} = {_start(layer, value)};")
        if counts:
            code.line(f"{name} *= {layer.multiple(source.shape[:-1])} / {cells};")
        return result

    def _taken_in(self, layer: Pool, value: Value, channel: Term) -> Value:
        return held(self.code, rising(self.code, value, channel) if layer.mode == "max" else value)

    def _pool_result(self, layer: Pool, value: Value) -> Value:
        if layer.mode == "max":
            return value
        times = layer.multiple(self.graph.tensors[layer.sources[0]].shape[:-1])
        ends = {"low": value.low * times, "high": value.high * times}
        return replace(value, offset=value.offset * times, **ends)

    def _pool_sums(self, layer: Pool, row: Term, column: Term) -> Value:
        """Pool each channel into the buffer `pooled`, so that no layer of sums is ever stored."""
        assert self.summing
        code, channels = self.code, self.summing.layer.neurons
        with code.loop("c", channels) as cleared:
            clear = code.reserve()
        with self.summing.each_sum(partial(nth_cell, layer.window.as_2d(), row, column)) as (
            place,
            total,
        ):
            self._at_hand[self.summing.layer.name], channel = total, place[2]
            value = self._taken_in(layer, self.value(layer.sources[0], place), channel)
            result = self._pool_result(layer, value)
            so_far = code.declare(result.type, "v", self._pooled(result, channel))
            code.line(_gathering(layer, so_far, value.term))
            code.line(self._keep(result, channel, so_far))
        clear(self._keep(result, cleared, _start(layer, value)))
        self.buffers.append(Buffer("pooled", channels * result.bits // WORD, code.name))
        return result

    def _pooled(self, value: Value, channel: Term) -> str:
        if value.bits > WORD:
            return f"(int64_t){self.code.call('load64', f'pooled + 2 * {channel}')}"
        return f"(int32_t)pooled[{channel}]"

    def _keep(self, value: Value, channel: Term, term: Term) -> str:
        if value.bits > WORD:
            return self.code.call("store64", f"pooled + 2 * {channel}", term) + ";"
        return f"pooled[{channel}] = (uint32_t){term};"


def _start(layer: Pool, value: Value) -> int:
    return int(np.min(value.low)) if layer.mode == "max" else 0


def _gathering(layer: Pool, total: str, term: Term) -> str:
    return (
        f"if ({total} < {term}) {total} = {term};" if layer.mode == "max" else f"{total} += {term};"
    )
