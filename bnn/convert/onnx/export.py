"""A network as a QONNX model that takes raw data and gives the same integer scores."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import singledispatch

import numpy as np
import onnx

from bnn.convert.onnx import metadata, quantizers
from bnn.convert.onnx.quantizers import plus, times
from bnn.convert.onnx.rewrite import FLOAT32_WHOLE, affine_reach, exportable, reaches
from bnn.convert.onnx.writer import Wire, Writer
from bnn.errors import HOW_TO_NARROW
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
    Rescale,
    Reshape,
    Scores,
    Threshold,
    Upsample,
    ValueSet,
)


class _Export(Writer):
    def __init__(self, graph: Graph, bipolar: bool) -> None:
        # hls4ml keeps the name `input` for itself.
        super().__init__([*graph.outputs, "input"], bipolar)
        self.graph, self.reach = graph, reaches(graph)

    def result(self, layer: Layer, first: bool = False, *terms: int) -> Wire:
        """Float32 where that holds the layer's results and `terms` exactly, and else float64."""
        largest = max(*(self.reach[name] for name in (layer.name, *layer.sources)), *terms)
        if largest > 2**53:
            layer.refuse("can reach values past 53 bits, which QONNX cannot hold")
        shape = self.graph.tensors[layer.name].sizes
        dtype = np.float32 if largest <= FLOAT32_WHOLE else np.float64
        return Wire("", shape, first and len(shape) > 1, dtype)

    def narrow_result(self, layer: Layer) -> Wire:
        if (result := self.result(layer, first=True)).dtype != np.float32:
            layer.refuse(f"has values too wide for QONNX's float32. {HOW_TO_NARROW}")
        return result

    def like(self, wire: Wire, result: Wire) -> Wire:
        return self.cast(self.laid_out(wire, result.first), result.dtype)


def to_qonnx(graph: Graph, name: str, bipolar: bool = True) -> bytes:
    if graph.spiking:
        graph.spiking_layer.refuse(
            "is spiking, and QONNX has no neurons that remember earlier frames. "
            "Export it to c, or build it"
        )
    if None in graph.input.shape:
        graph.input.refuse("has a free size, and QONNX needs a fixed one. Give one with --tile")
    export = _Export(exportable(graph), bipolar)
    raw = Wire(export.fresh("raw"), export.graph.input.gives().sizes, graph.input.channels_first)
    wires: dict[str, Wire] = {}
    for layer in export.graph.used_layers():
        export.stem = layer.name
        wires[layer.name] = _write(layer, export, *[wires[n] for n in layer.sources] or [raw])
    outputs: dict[str, Wire] = {}
    for output in graph.outputs:
        export.stem, wire = output, export.laid_out(wires[output], first=False)
        shared = wire in outputs.values()
        outputs[output] = export.node("Identity", wire, wire) if shared else wire
    model = export.model(name, raw, outputs)
    onnx.helper.set_model_props(model, {metadata.KEY: metadata.describe(graph)})
    return model.SerializeToString()


@singledispatch
def _write(layer: Layer, export: _Export, *sources: Wire) -> Wire:
    layer.refuse(f"is a {layer.kind}, which QONNX cannot hold")


@_write.register
def _(layer: Input, export: _Export, raw: Wire) -> Wire:
    if layer.whole and layer.raw_range:
        numbers = ValueSet(math.ceil(layer.raw_range[0]), math.floor(layer.raw_range[1]))
        return quantizers.levels(export, raw, np.floor(layer.thresholds) + 1, layer.values, numbers)
    # To exceed a threshold is to reach the next float32 above it.
    nearest = layer.thresholds.clip(-3e38, 3e38).astype(np.float32)
    above = np.where(nearest > layer.thresholds, nearest, np.nextafter(nearest, np.float32("inf")))
    return quantizers.levels(export, raw, above, layer.values, None)


@_write.register
def _(layer: Threshold, export: _Export, source: Wire) -> Wire:
    bound = export.reach[layer.sources[0]]
    source = export.like(source, export.result(layer, source.first, bound + 1))
    sums = export.graph.tensors[layer.sources[0]].values.within(bound)
    thresholds = layer.thresholds.clip(sums.low, sums.high + 1)
    return quantizers.levels(export, source, thresholds, layer.values, sums)


@_write.register
def _(layer: Dense, export: _Export, source: Wire) -> Wire:
    result, integers = export.result(layer), layer.weights
    if source.first:
        integers = np.moveaxis(integers.reshape(-1, *source.shape), -1, 1).reshape(integers.shape)
    flat = export.cast(export.reshaped(source, (layer.fan_in,)), result.dtype)
    if result.dtype != np.float32:
        return export.node("MatMul", result, flat, integers.T.astype(result.dtype))
    return export.node("MatMul", result, flat, quantizers.weights(export, integers.T, layer.values))


@_write.register
def _(layer: Conv, export: _Export, source: Wire) -> Wire:
    weights = quantizers.weights(export, np.moveaxis(layer.weights, -1, 1), layer.values)
    result = export.narrow_result(layer)
    return _windowed(
        export, "Conv", layer, result, source, layer.pad_value, weights, group=layer.groups
    )


@_write.register
def _(layer: Pool, export: _Export, source: Wire) -> Wire:
    if layer.mode == "max":
        least = -export.reach[layer.sources[0]]
        fill = least if layer.pad_value is None else layer.pad_value
        return _windowed(export, "MaxPool", layer, export.result(layer, True), source, fill)
    lengths, channels = source.shape[:-1], source.shape[-1]
    if layer.size == lengths and not layer.window.padded:
        result = export.result(layer, first=True)
        axes = np.arange(2, len(lengths) + 2)
        return export.node("ReduceSum", result, export.like(source, result), axes)
    # AveragePool would round, and a convolution with ones gives the sums exactly.
    ones = quantizers.weights(export, np.ones((channels, 1, *layer.size)), ValueSet(-1, 1, 2))
    result, fill = export.narrow_result(layer), layer.pad_value or 0
    sums = _windowed(export, "Conv", layer, result, source, fill, ones, group=channels)
    return times(export, sums, (layer.multiple(lengths) // layer.counts(lengths))[..., None])


@_write.register
def _(layer: Upsample, export: _Export, source: Wire) -> Wire:
    result = export.narrow_result(layer)
    inputs = (
        export.like(source, result),
        np.zeros(0, np.float32),
        np.array([1, 1, *layer.factor], np.float32),
    )
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return export.node("Resize", result, *inputs, mode="nearest", **modes)


@_write.register
def _(layer: Reshape, export: _Export, source: Wire) -> Wire:
    return export.reshaped(export.laid_out(source, first=False), layer.shape)


@_write.register
def _(layer: Add, export: _Export, *sources: Wire) -> Wire:
    result = export.result(layer, any(source.first for source in sources))
    total, *others = (export.like(source, result) for source in sources)
    for other in others:
        total = export.node("Add", result, total, other)
    return total


@_write.register
def _(layer: Concat, export: _Export, *sources: Wire) -> Wire:
    result = export.result(layer, any(source.first for source in sources))
    parts = [export.like(source, result) for source in sources]
    return export.node("Concat", result, *parts, axis=1 if result.first else len(result.shape))


@_write.register
def _(layer: Rescale | Scores, export: _Export, source: Wire) -> Wire:
    result = export.result(layer, source.first, affine_reach(layer, export.reach))
    line = plus(export, times(export, export.like(source, result), layer.scale), layer.offset)
    if isinstance(layer, Scores) or not layer.clamps:
        return line
    if (layer.least, layer.most) == (0, None):
        return export.node("Relu", line, line)
    values = export.graph.tensors[layer.name].values
    bounds = (np.array(bound, line.dtype) for bound in (values.low, values.high))
    return export.node("Clip", line, line, *bounds)


@_write.register
def _(layer: Ranks, export: _Export, source: Wire) -> Wire:
    result = export.result(layer, source.first, layer.ranks.size * layer.sums.step)
    starts = np.arange(len(layer.ranks)) * layer.sums.levels * layer.sums.step - layer.sums.low
    places = plus(export, export.like(source, result), starts)
    if layer.sums.step > 1:
        places = export.node("Div", places, places, places.spread(layer.sums.step))
    table = layer.ranks.ravel().astype(result.dtype)
    return export.node("Gather", result, table, export.cast(places, np.int64))


def _windowed(
    export: _Export,
    operator: str,
    layer: Conv | Pool,
    result: Wire,
    source: Wire,
    fill: int,
    *weights: Wire,
    **attributes: int,
) -> Wire:
    window, source = layer.window, export.like(source, result)
    before, after = zip(*window.padding, strict=True)
    if window.padded and (fill or operator != "Conv"):
        sizes = (n + sum(pair) for n, pair in zip(source.shape, window.padding, strict=False))
        padded = replace(source, shape=(*sizes, source.shape[-1]))
        amounts = np.array([0, 0, *before, 0, 0, *after], np.int64)
        source = export.node("Pad", padded, source, amounts, np.array(fill, source.dtype))
        before = after = (0,) * len(before)
    geometry = {"kernel_shape": window.size, "strides": window.stride, "dilations": window.dilation}
    return export.node(
        operator, result, source, *weights, pads=before + after, **geometry, **attributes
    )
