"""A spiking network in the one form that its back ends run: neurons, each with its synapses."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.neurons import SPIKES, Neurons
from bnn.network.spatial import Pool, Reshape
from bnn.network.values import MAX_TENSOR_VALUES, Tensor, ValueSet
from bnn.network.weighted import Conv, Dense
from bnn.network.window import Window

Sizes = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Population:
    """Sums a window of `source` for each neuron, with zeros as padding, and then updates it.

    `inputs` and `sizes` are (rows, columns, channels). A 1-D map is one column, and a dense layer
    sees one pixel. `weights` is by (window row, window column, channel, neuron); with None, each
    channel feeds its own neuron with the weight 1. `taken` and `given` are the values in and out.
    """

    name: str
    source: str
    inputs: Sizes
    taken: ValueSet
    window: Window
    weights: np.ndarray | None
    neurons: Neurons
    sizes: Sizes
    given: ValueSet

    @property
    def bias(self) -> np.ndarray:
        """By (zone of the row, zone of the column, channel)."""
        bias = self.neurons.bias
        return bias.reshape(_sizes(bias.shape))

    @property
    def zones(self) -> tuple[np.ndarray, np.ndarray]:
        """That of each row, and of each column."""
        rows, columns = (
            self.neurons.zones(axis, length) if count > 1 else np.zeros(length, np.int64)
            for axis, (length, count) in enumerate(
                zip(self.sizes[:2], self.bias.shape, strict=False)
            )
        )
        return rows, columns

    @cached_property
    def weight_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each channel of neurons, the sum of the positive weights and of the negative, as
        Python's integers. A pool has one of each for all its channels."""
        weights = self.weights
        if weights is None:
            weights = np.ones((*self.window.size, 1, 1), np.int8)
        rising, falling = (
            side.sum(axis=(0, 1, 2), dtype=np.int64).astype(object)
            for side in (weights.clip(0), weights.clip(None, 0))
        )
        return rising, falling

    @property
    def sums(self) -> ValueSet:
        """What a window's sum, or any part of it, can reach with these very weights."""
        low, high = min(0, self.taken.low), max(0, self.taken.high)
        rising, falling = self.weight_totals
        least, most = rising * low + falling * high, rising * high + falling * low
        return ValueSet(int(least.min()), int(most.max()))

    @property
    def working_bits(self) -> int:
        """32 or 64: a processor's word that holds each step of the update, and every shift."""
        neurons = self.neurons
        bias = max(int(neurons.bias.max()), -int(neurons.bias.min()))
        reach = (max(1, self.sums.magnitude) << neurons.lift) + bias + neurons.potentials.magnitude
        needed = max(reach.bit_length() + 1, neurons.bits + neurons.decay_bits, neurons.shift + 1)
        return 32 if needed <= 32 else 64


@dataclass(frozen=True, eq=False)
class Populations:
    """In the order they run. `outputs` names, for each of the graph's, the one that gives it."""

    members: tuple[Population, ...]
    outputs: dict[str, str]


def populations(graph: Graph) -> Populations:
    """Refuses a layer that has no event-driven form."""
    layers, readers = graph.used_layers(), graph.readers()
    fused = {
        layer.sources[0]
        for layer in layers
        if isinstance(layer, Neurons)
        and readers[layer.sources[0]] == 1
        and _only_sums(graph.layer(layer.sources[0]))
    }
    givers, members = {graph.input.name: graph.input.name}, []
    for layer in layers[1:]:
        if isinstance(layer, Reshape):
            givers[layer.name] = givers[layer.sources[0]]
        elif layer.name not in fused:
            front = graph.layer(layer.sources[0]) if layer.sources[0] in fused else layer
            members.append(_population(graph, front, layer, givers[front.sources[0]]))
            givers[layer.name] = layer.name
    for name in graph.outputs:
        if givers[name] == graph.input.name:
            graph.layer(name).refuse("is an output that only repeats the input")
    return Populations(tuple(members), {name: givers[name] for name in graph.outputs})


def _only_sums(layer: Layer) -> bool:
    return isinstance(layer, Conv | Dense) or (isinstance(layer, Pool) and layer.mode == "average")


def _population(graph: Graph, front: Layer, last: Layer, giver: str) -> Population:
    source, result = graph.tensors[front.sources[0]], graph.tensors[last.name]
    inputs, window, weights = _sizes(source.sizes), Window.plain((1, 1)), None
    if isinstance(front, Dense):
        inputs, weights = (1, 1, front.fan_in), front.weights.T[None, None]
    elif isinstance(front, Conv):
        if front.pad_value and any(front.padding):
            front.refuse("must pad with 0, as it is in a spiking network")
        window, weights = _upright(front.window), _ungrouped(front)
    elif isinstance(front, Pool):
        _check_pool(front, source)
        window = _upright(front.window)
    elif not isinstance(front, Neurons):
        front.refuse(
            f"is of the kind {front.kind}, but a spiking network has only dense, conv, pool, "
            "reshape and neurons layers. Make the network of those"
        )
    neurons = last if isinstance(last, Neurons) else _without_memory(last, result)
    return Population(
        last.name,
        giver,
        inputs,
        source.values,
        window,
        weights,
        neurons,
        _sizes(result.sizes),
        result.values,
    )


def _check_pool(pool: Pool, source: Tensor) -> None:
    if pool.mode == "max" and source.values != SPIKES:
        pool.refuse("takes the maximum of values that are not spikes; put it after the neurons")
    counts_as_zero = pool.pad_value == 0 or (pool.pad_value is None and pool.mode == "max")
    if any(pool.padding) and not counts_as_zero:
        pool.refuse("must pad with 0, as it is in a spiking network")


def _without_memory(layer: Layer, result: Tensor) -> Neurons:
    """Neurons that pass a sum on as it is. The maximum of spikes is whether it reaches 1."""
    zeros, fires = np.zeros(result.channels, np.int64), not _only_sums(layer)
    bits, reset = max(2, result.values.signed_bits), "hard" if fires else "none"
    return Neurons(layer.name, (), zeros, zeros, zeros + fires, reset, bits=bits, decay_bits=0)


def _sizes(shape: tuple[int, ...]) -> Sizes:
    *outer, channels = shape
    return (outer[0] if outer else 1), math.prod(outer[1:]), channels


def _upright(window: Window) -> Window:
    """A 1-D window goes down the rows, so that hardware need not wait for a whole frame."""
    if len(window.size) == 2:
        return window
    return Window(
        (*window.size, 1), (*window.stride, 1), (*window.dilation, 1), (*window.padding, (0, 0))
    )


def _ungrouped(conv: Conv) -> np.ndarray:
    """With zeros between the groups."""
    if conv.weights.size * conv.groups > MAX_TENSOR_VALUES:
        conv.refuse(f"has more than {MAX_TENSOR_VALUES:,} weights once its groups are filled in")
    rows, columns, share = _sizes(conv.weights.shape[1:])
    grouped = conv.weights.reshape(conv.groups, -1, rows, columns, share)
    filled = np.einsum("gnrcs,gh->rchsgn", grouped, np.eye(conv.groups, dtype=grouped.dtype))
    return filled.reshape(rows, columns, conv.groups * share, conv.neurons)
