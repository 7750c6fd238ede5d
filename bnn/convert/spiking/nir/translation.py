"""NIR nodes as real-valued layers. NIR has its channels first, and we have them last."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bnn.convert.lowering import MAX_VALUES, MAX_WEIGHTS
from bnn.convert.spiking.description import (
    INPUT,
    RealConv,
    RealDense,
    RealFlatten,
    RealInput,
    RealLayer,
    RealNetwork,
    RealNorm,
    RealPool,
    Shape,
    outlined,
)
from bnn.convert.spiking.nir.conventions import Conventions
from bnn.convert.spiking.nir.dynamics import neuron_layers
from bnn.convert.spiking.nir.nodes import DENSE, NEURONS, WINDOWED, Node, Tree
from bnn.errors import BnnError
from bnn.network import SPIKES, Tensor
from bnn.network.storage import MAX_LAYERS
from bnn.network.window import Window


@dataclass(frozen=True)
class _Signal:
    """The result of our layer `name`. `flattened` is the shape of the map that it was, if any."""

    name: str
    shape: Shape
    flattened: Shape = ()

    def in_our_order(self, rows: np.ndarray) -> np.ndarray:
        """Takes a flat NIR tensor in each row."""
        *lengths, channels = self.flattened or self.shape
        by_channel = rows.reshape(len(rows), channels, math.prod(lengths))
        return by_channel.swapaxes(1, 2).reshape(len(rows), -1)


def frame_shape(tree: Tree) -> Shape:
    """That of the Input node, less any axes of batch and time which the exporter left in."""
    shape, source = tree.input.sizes("shape"), INPUT
    for node in tree.nodes:
        if node.source != source:
            continue
        if node.kind in WINDOWED:
            return shape[-WINDOWED[node.kind] - 1 :]
        if node.kind in DENSE and node.numbers("weight").shape[-1:] == shape[-1:]:
            return shape[-1:]
        if node.kind in (*DENSE, "Flatten"):
            break
        source = node.name
    while len(shape) > 1 and shape[0] == 1 and len(shape) != 3:
        shape = shape[1:]
    return shape


def translated(tree: Tree, rules: Conventions, first: RealInput, scaling: RealNorm) -> RealNetwork:
    """`scaling` reads the input. A map is flattened where the graph takes a flat input."""
    translation = _Translation(rules)
    signal = translation.add(scaling, _Signal(INPUT, first.layer.gives().sizes))
    if len(frame_shape(tree)) == 1:
        signal = translation.flat(signal, f"{INPUT}.flat")
    signals = {INPUT: signal}
    for node in tree.nodes:
        signals[node.name] = translation.node(node, signals[node.source])
    outputs = tuple(translation.output(signals[name]) for name in tree.outputs)
    return RealNetwork(first, tuple(translation.layers), outputs)


class _Translation:
    def __init__(self, rules: Conventions) -> None:
        self.rules = rules
        self.layers: list[RealLayer] = []
        self.values = 0

    def add(self, layer: RealLayer, source: _Signal) -> _Signal:
        shape = outlined(layer, Tensor(source.shape, SPIKES)).sizes
        self.values += math.prod(shape)
        if math.prod(shape) > MAX_VALUES or self.values > 4 * MAX_VALUES:
            layer.refuse(
                f"passes the limit of {MAX_VALUES:,} values a frame, or four times that in all"
            )
        if len(self.layers) >= MAX_LAYERS // 2:
            raise BnnError(f"It has more than the limit of {MAX_LAYERS // 2:,} layers.")
        self.layers.append(layer)
        return _Signal(layer.name, shape, () if isinstance(layer, RealDense) else source.flattened)

    def flat(self, source: _Signal, name: str) -> _Signal:
        if len(source.shape) == 1:
            return source
        return replace(self.add(RealFlatten(name, source.name), source), flattened=source.shape)

    def node(self, node: Node, signal: _Signal) -> _Signal:
        if node.kind == "Flatten":
            return self.flat(signal, node.name)
        for layer in self._layers(node, signal):
            signal = self.add(layer, signal)
        return signal

    def output(self, signal: _Signal) -> str:
        """A map of one cell becomes plain scores, and a flattened map gets NIR's order back."""
        size = math.prod(signal.shape)
        if size == signal.shape[-1]:
            signal = self.flat(signal, f"{signal.name}.flat")
        if not signal.flattened or signal.flattened[-1] in (1, size):
            return signal.name
        if size**2 > MAX_WEIGHTS:
            raise BnnError(f"The output {signal.name!r} is a large flattened map. Leave it a map.")
        order = signal.in_our_order(np.eye(size))
        return self.add(RealDense(f"{signal.name}.order", signal.name, order), signal).name

    def _layers(self, node: Node, source: _Signal) -> Iterator[RealLayer]:
        by_channel = partial(_by_channel, node, source)
        if node.kind in NEURONS:
            yield from neuron_layers(node, source.name, by_channel, self.rules)
        elif node.kind == "Scale":
            yield RealNorm(node.name, source.name, by_channel(node.numbers("scale"), "scale"))
        elif node.kind in DENSE:
            yield _dense(node, source)
        elif len(source.shape) != WINDOWED[node.kind] + 1:
            node.refuse(f"is a {node.kind}, but its source has the shape {_nir_shape(source)}")
        else:
            yield _conv(node, source) if node.kind.startswith("Conv") else _pool(node, source)


def _dense(node: Node, source: _Signal) -> RealDense:
    weights = node.numbers("weight")
    if weights.ndim != 2 or weights.shape[1] != math.prod(source.shape):
        node.refuse(
            f"has weights of shape {weights.shape}, but its source has the shape "
            f"{_nir_shape(source)}. The export may have left out a layer"
        )
    return RealDense(node.name, source.name, source.in_our_order(weights), _bias(node, weights))


def _conv(node: Node, source: _Signal) -> RealConv:
    axes, weights = WINDOWED[node.kind], node.numbers("weight")
    if weights.ndim != axes + 2:
        node.refuse(f"cannot have weights of shape {weights.shape}")
    stride, dilation = node.sizes("stride", axes), node.sizes("dilation", axes)
    named = str(node.record.get("padding"))
    if named == "same" and set(stride) != {1}:
        node.refuse("has the padding 'same' and a stride. Give the padding in cells")
    if named in ("same", "valid"):
        window = Window.plain(weights.shape[2:], stride, dilation)
        window = window.padded_same(source.shape[:-1]) if named == "same" else window
        padding = window.flat_padding
    else:
        padding = _both_sides(node, axes)
    geometry = stride, dilation, padding, node.sizes("groups", 1)[0]
    bias = _bias(node, weights)
    return RealConv(node.name, source.name, np.moveaxis(weights, 1, -1), bias, *geometry)


def _pool(node: Node, source: _Signal) -> RealPool:
    size, stride, padding = node.sizes("kernel_size", 2), node.sizes("stride", 2), _both_sides(node)
    if any(2 * cells > length for cells, length in zip(padding[::2], size, strict=True)):
        node.refuse("pads by more than half its window")
    if any(n > 2 * length for n, length in zip(size, source.shape, strict=False)):
        node.refuse(f"has a window larger than its source, of shape {_nir_shape(source)}")
    divisor = math.prod(size) if node.kind == "AvgPool2d" else 1
    return RealPool(node.name, source.name, "sum", size, stride, padding, divisor)


def _both_sides(node: Node, axes: int = 2) -> Shape:
    return tuple(cells for cells in node.sizes("padding", axes) for _ in range(2))


def _bias(node: Node, weights: np.ndarray) -> np.ndarray:
    bias = node.numbers("bias", 0).ravel()
    if bias.size not in (1, len(weights)):
        node.refuse(f"has {bias.size} biases for {len(weights)} neurons")
    return bias


def _by_channel(node: Node, source: _Signal, numbers: np.ndarray, key: str) -> np.ndarray:
    shape = _nir_shape(source)
    if np.isnan(numbers).any() or (key.startswith("v_") and np.isinf(numbers).any()):
        node.refuse(f"has NaN or infinity in its {key}")
    if (numbers == numbers.flat[0]).all():
        return numbers.ravel()[:1]
    try:
        every = np.broadcast_to(numbers, (1,) * (numbers.ndim - len(shape)) + shape)
    except ValueError:
        node.refuse(f"has {key} of shape {numbers.shape}, but its source has the shape {shape}")
    rows = source.in_our_order(every.reshape(1, -1)).reshape(-1, source.shape[-1])
    if (rows != rows[0]).any():
        node.refuse(f"has a {key} that differs within a channel. A map has one for each channel")
    return rows[0]


def _nir_shape(signal: _Signal) -> Shape:
    return signal.shape[-1], *signal.shape[:-1]
