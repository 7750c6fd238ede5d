"""From a graph to stages."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import singledispatchmethod

import numpy as np

from bnn.errors import BnnError
from bnn.network import (
    Add,
    Concat,
    Conv,
    Dense,
    Graph,
    Input,
    Layer,
    Pool,
    Ranks,
    Requantise,
    Rescale,
    Reshape,
    Scores,
    Threshold,
    Upsample,
    ValueSet,
    Weighted,
    reference,
)
from bnn.plan import maps, parts
from bnn.plan.choices import Choices, matrix_for
from bnn.plan.packets import value_bits
from bnn.plan.parts import Format
from bnn.plan.pipeline import Pipeline
from bnn.plan.prepare import prepared, trimmed
from bnn.plan.product import Product
from bnn.plan.spec import PipelineSpec
from bnn.plan.wiring import MAX_PORTS, Stream, Wiring

MAX_TABLE_ENTRIES = 2**20


def lay_out(
    graph: Graph, choices: PipelineSpec | Choices, products: dict[str, Product] | None = None
) -> Pipeline:
    """Layouts of one graph may share their `products`, which are as large as its weights."""
    if not len(set(graph.outputs)) == len(graph.outputs) < MAX_PORTS:
        raise BnnError(f"A pipeline sends at most {MAX_PORTS - 1} outputs, and each only once.")
    choices = Choices(choices) if isinstance(choices, PipelineSpec) else choices
    return _Layout(graph, choices, {} if products is None else products).pipeline()


class _Layout(Wiring):
    def __init__(self, graph: Graph, choices: Choices, products: dict[str, Product]) -> None:
        super().__init__(any(isinstance(n, Weighted) and n.terms for n in graph.layers))
        self._wrapping = ValueSet(0, 2 ** value_bits(graph) - 1)
        graph = trimmed(prepared(graph))
        self._graph, self._spec, self._choices = graph, choices.spec, choices
        self._products = products
        self._readers = graph.readers()
        self._after = {source: layer for layer in graph.layers for source in layer.sources}
        self._fired: set[str] = set()

    def pipeline(self) -> Pipeline:
        streams: dict[str, Stream] = {}
        for layer in self._graph.layers:
            if max(len(layer.sources), self._readers[layer.name]) >= MAX_PORTS:
                layer.refuse(f"is joined to more than the limit of {MAX_PORTS - 1} layers")
            self.layer = layer.name
            stream = self._add(layer, *(streams[name] for name in layer.sources))
            if layer.name in self._spec.lanes:
                stream = self.with_lanes(stream, self._spec.lanes[layer.name])
            streams[layer.name] = replace(
                stream, shared=stream.shared or self._readers[layer.name] > 1
            )
        outputs = [
            self._output(name, streams[name], not n) for n, name in enumerate(self._graph.outputs)
        ]
        forms = [output.format for output in outputs]
        self.layer, beats = self._graph.outputs[0], tuple(form.beats for form in forms)
        lanes = max(form.lanes for form in forms)
        reply = Format(sum(beats), lanes, lanes, self._wrapping)
        return self.finished(
            self.stage(parts.Reply(beats, forms[-1].pixel_beats), outputs, reply, 1)
        )

    def _output(self, name: str, stream: Stream, first: bool) -> Stream:
        """In two's complement. A first output that is a row of scores is followed by its label."""
        self.layer, channels = name, stream.format.channels
        stream = self.with_lanes(stream, channels if self._spec.whole_pixels else 1)
        if self._is_wrapped(self._graph.layer(name)):
            stream = self._add_pointwise(self._graph.layer(name), stream, self._wrapping)
        else:
            stream = self.recoded(stream, self._wrapping)
        if not first or len(self._graph.tensors[name].shape) > 1:
            return stream
        if self._spec.whole_pixels:
            return self.mapped(
                stream, maps.Winner(Format(1, channels + 1, channels + 1, self._wrapping))
            )
        return self.stage(
            parts.Label(channels), [stream], Format(1, channels + 1, 1, self._wrapping), 1
        )

    def _is_wrapped(self, layer: Layer) -> bool:
        """Scores that only leave the network are worked out last, in the reply's own lanes."""
        return (
            isinstance(layer, Scores | Ranks)
            and self._readers[layer.name] == 1
            and layer.name in self._graph.outputs
        )

    def _format(self, layer: Layer, lanes: int | None = None) -> Format:
        tensor = self._graph.tensors[layer.name]
        return Format(
            math.prod(tensor.sizes[:-1]), tensor.channels, lanes or tensor.channels, tensor.values
        )

    def _only_reader(self, layer: Layer) -> Layer | None:
        return self._after.get(layer.name) if self._readers[layer.name] == 1 else None

    def _lengths(self, layer: Layer) -> tuple[int, ...]:
        """The height and width of a layer's source."""
        return (1, *self._graph.tensors[layer.sources[0]].sizes[:-1])[-2:]

    @singledispatchmethod
    def _add(self, layer: Layer, *sources: Stream) -> Stream:
        layer.refuse(f"is a {layer.kind}, which the pipeline cannot run")

    @_add.register
    def _(self, layer: Input) -> Stream:
        form = self._format(layer)
        size = form.pixels * form.channels
        packed = Format(
            1, size, min(size, self._spec.stream_width // form.values.bits), form.values
        )
        if not packed.lanes:
            raise BnnError(f"A stream of {self._spec.stream_width} bits cannot hold one input.")
        stream = self.stage(parts.Intake(packed.beats), [], packed, 1)
        flat = isinstance(self._only_reader(layer), Dense | Reshape) or form.pixels == 1
        return stream if flat else self.regrouped(stream, size, form)

    @_add.register
    def _(self, layer: Dense, source: Stream) -> Stream:
        return self._weighted(layer, source, source.format, 1)

    @_add.register
    def _(self, layer: Conv, source: Stream) -> Stream:
        windows, one_round = self._windows(layer, source, 0)
        return self._weighted(layer, windows, one_round, self._format(layer).pixels)

    def _weighted(self, layer: Weighted, source: Stream, one_round: Format, rounds: int) -> Stream:
        after = self._only_reader(layer)
        sign = after if isinstance(after, Threshold) and after.values.levels == 2 else None
        shape, sums = (
            self._graph.tensors[layer.sources[0]].sizes,
            self._graph.tensors[layer.name].values,
        )
        if layer.name not in self._products:
            self._products[layer.name] = Product.of(layer, shape, one_round.values, sums, sign)
        product = self._products[layer.name]
        fold = self._choices.fold(layer, product, one_round, rounds)
        if fold.gathers:
            source, one_round = self.whole(source), replace(one_round, lanes=one_round.channels)
        head = matrix_for(product, one_round, fold)
        if sign:
            self._fired.add(sign.name)
        places = math.prod(map(len, product.edges))
        return self.stage(
            head, [source], self._format(sign or layer, head.neurons), rounds // places
        )

    def _windows(self, layer: Conv | Pool, source: Stream, fill: int) -> tuple[Stream, Format]:
        """And the format of one window: a single beat, or a pixel for each tap."""
        window, lengths, form = layer.window.as_2d(), self._lengths(layer), source.format
        head = parts.Slide(window, lengths, form.channels, fill)
        lanes = self._choices.recalled(layer, head, form.values)
        source = self.with_lanes(source, lanes or form.channels)
        if lanes:
            one = replace(source.format, pixels=window.taps)
            head = parts.Recall(window, lengths, one.lanes, fill, one.pixel_beats)
        else:
            one = Format(1, window.taps * form.channels, window.taps * form.channels, form.values)
        if window.taps == math.prod(window.stride) == 1 and not window.padded:
            return source, one
        every = replace(one, pixels=one.pixels * self._format(layer).pixels)
        return self.stage(head, [source], every, 1), one

    @_add.register
    def _(self, layer: Pool, source: Stream) -> Stream:
        greatest, window, values = layer.mode == "max", layer.window, source.format.values
        lengths = self._graph.tensors[layer.sources[0]].sizes[:-1]
        counts_pad, fill = window.padded and layer.pad_value is not None, 0
        if counts_pad and layer.pad_value is not None:
            source = self.recoded(source, values := values.including(layer.pad_value))
            fill = (layer.pad_value - values.low) // values.step
        taps = 1 if greatest else window.taps
        sums = ValueSet(values.low * taps, values.high * taps, values.step)
        if layer.size == lengths and not window.padded and window.taps == source.format.pixels:
            result = replace(source.format, pixels=1, values=sums)
            return self.stage(parts.Reduce(source.format, greatest), [source], result, 1)
        result = replace(self._format(layer), values=sums)
        stream, one = self._windows(layer, source, fill)
        if one.pixels > 1:
            result = replace(result, lanes=one.lanes)
            stream = self.stage(parts.Reduce(one, greatest), [stream], result, result.pixels)
        elif window.taps > 1:
            stream = self.mapped(stream, maps.Combine(result, window.taps, greatest))
        if greatest or counts_pad or not window.padded:
            return stream
        # Padding added level 0, so the sum of levels only needs each position's own factor.
        factors = (layer.multiple(lengths) // layer.counts(lengths)).reshape(-1, 1)
        factors = factors.repeat(one.pixel_beats, axis=0)
        levels = stream.as_(values=ValueSet(0, sums.high - sums.low, sums.step))
        means = self._format(layer).values
        return self.affine(levels, factors, np.array(means.low), means)

    @_add.register
    def _(self, layer: Upsample, source: Stream) -> Stream:
        (down, across), (rows, columns) = (1, *layer.factor)[-2:], self._lengths(layer)
        if len(layer.factor) > 2:
            layer.refuse("has more than two spatial axes, which the pipeline cannot run")
        head = parts.Repeat(down, columns if down > 1 else 1, across)
        return self.stage(
            head, [self.whole(source)], self._format(layer), rows * columns // head.columns
        )

    @_add.register
    def _(self, layer: Reshape, source: Stream) -> Stream:
        form, result = source.format, self._format(layer)
        if form.channels == result.channels or isinstance(self._only_reader(layer), Dense):
            return source
        source = (
            source if form.pixels == 1 or form.channels % form.lanes == 0 else self.whole(source)
        )
        if result.pixels == 1:
            return source.as_(pixels=1, channels=result.channels)
        return self.regrouped(source, result.pixels * result.channels, result)

    @_add.register
    def _(self, layer: Add, *sources: Stream) -> Stream:
        result = self._format(layer, min(source.format.lanes for source in sources))
        alike = [
            self.recoded(
                self.with_lanes(s, result.lanes), replace(s.format.values, step=result.values.step)
            )
            for s in sources
        ]
        return self.stage(parts.Join(len(alike), result.lanes), alike, result, result.beats)

    @_add.register
    def _(self, layer: Concat, *sources: Stream) -> Stream:
        result = self._format(layer)
        alike = [self.whole(self.recoded(source, result.values)) for source in sources]
        return self.stage(parts.Join(len(alike)), alike, result, result.beats)

    @_add.register
    def _(self, layer: Threshold, source: Stream) -> Stream:
        if layer.name in self._fired:
            return source
        form, values = source.format, source.format.values
        if isinstance(layer, Requantise):
            scale, offset = (form.by_beat(n).astype(object) for n in (layer.scale, layer.offset))
            factor, addend = scale * values.step, scale * values.low + offset
            return self.line(source, factor, addend, layer.values, layer.shift)
        reachable = layer.thresholds.clip(values.low, values.high + 1).astype(object)
        levels = form.by_beat(-((values.low - reachable) // values.step))
        return self.mapped(source, maps.Search(replace(form, values=layer.values), levels))

    @_add.register
    def _(self, layer: Rescale | Scores | Ranks, source: Stream) -> Stream:
        if self._is_wrapped(layer):
            return source
        return self._add_pointwise(layer, source, self._graph.tensors[layer.name].values)

    def _add_pointwise(self, layer: Layer, source: Stream, values: ValueSet) -> Stream:
        form = source.format
        if isinstance(layer, Rescale | Scores):
            clamps = isinstance(layer, Rescale) and layer.clamps
            return self.affine(
                source, form.by_beat(layer.scale), form.by_beat(layer.offset), values, clamps
            )
        if form.values.levels * form.channels > MAX_TABLE_ENTRIES:
            layer.refuse(f"has a table past the pipeline's limit of {MAX_TABLE_ENTRIES:,} entries")
        every = np.repeat(form.values.members()[:, None], form.channels, axis=1)
        entries = form.by_beat(reference.apply(layer, every).T)
        return self.mapped(source, maps.Table(replace(form, values=values), entries))
