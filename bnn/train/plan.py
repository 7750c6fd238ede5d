"""A recipe's layers, joined and sized for the data. TensorFlow is not needed for that.

Each layer is stood in for by one of the network's own, so what passes here can be exported.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bnn.convert.lowering import MAX_WEIGHTS
from bnn.errors import BnnError
from bnn.network import Add, Input, Layer, Pool, Tensor, Weighted
from bnn.network.graph import checked_result
from bnn.train.layer_spec import GLOBAL, INPUT, NO_ACTIVATION, LayerSpec, default_name
from bnn.train.recipe import Recipe
from bnn.train.settings import Bits, activation_values, nearest
from bnn.train.stand_ins import check_size, refuse_layer, stand_in, trained_weights

# These bound the memory that a model takes outside training.
_MOST_VALUES = 2**25
_MOST_SAMPLES = 2000


@dataclass(frozen=True)
class Node:
    """`layer` has the geometry, and no trained weights. `result` comes after the activation.

    `number` is the place in the recipe. `spread` is about the size of the source's usual values.
    """

    number: int
    spec: LayerSpec
    layer: Layer
    result: Tensor
    spread: float
    weight_bits: Bits | None
    activation_bits: Bits | None

    @property
    def is_output(self) -> bool:
        return self.spec.kind == "output"


@dataclass(frozen=True)
class Plan:
    """`sizes` has the values a sample that the input and each layer give."""

    input: Input
    nodes: tuple[Node, ...]
    sizes: tuple[int, ...]

    @property
    def outputs(self) -> list[Node]:
        """The last layer gives the network's scores. Any further heads follow in their order."""
        return [self.nodes[-1], *(node for node in self.nodes[:-1] if node.is_output)]

    @property
    def weighted(self) -> list[Node]:
        return [node for node in self.nodes if node.weight_bits]

    @property
    def neuron_parameters(self) -> int:
        """What is learned beside the weights: a bias for a score, and two for a batch norm."""
        counts = (1 if node.is_output else 2 * bool(node.activation_bits) for node in self.nodes)
        return sum(n * node.result.channels for n, node in zip(counts, self.nodes, strict=True))

    @property
    def chunk(self) -> int:
        """The samples for which all layers' results may be held at once."""
        return max(1, min(_MOST_SAMPLES, _MOST_VALUES // sum(self.sizes)))

    @property
    def chunk_of_a_layer(self) -> int:
        return _MOST_VALUES // max(self.sizes)

    def readers(self, name: str) -> list[Node]:
        return [node for node in self.nodes for source in node.layer.sources if source == name]


def make_plan(recipe: Recipe, input_layer: Input, classes: int, by_pixel: bool = False) -> Plan:
    """With `by_pixel`, an output is a 1 × 1 convolution, which labels every pixel."""
    if recipe.spiking:
        raise BnnError("A spiking recipe learns from the labels of clips. Use it with bnn train.")
    tensors = {INPUT: checked_result(input_layer, {})}
    check_size(input_layer, tensors[INPUT])
    spreads = {INPUT: _spread(tensors[INPUT])}
    nodes: list[Node] = []
    weights = 0
    for number, spec in enumerate(named_specs(recipe.specs), 1):
        assert spec.name and spec.sources
        weight_bits = activation_bits = None
        if spec.kind in ("dense", "conv", "output"):
            weight_bits = spec.weight_bits or recipe.weight_width
            activation_bits = None if spec.kind == "output" else recipe.activation_bits
        if spec.activation_bits:
            activation_bits = (
                None if spec.activation_bits == NO_ACTIVATION else spec.activation_bits
            )
        source = tensors[spec.sources[0]]
        shaped = _by_pixel(spec, source, input_layer, classes) if by_pixel else spec
        layer = stand_in(shaped, source, weight_bits, classes, MAX_WEIGHTS - weights)
        weights += trained_weights(layer)
        result = checked_result(layer, tensors)
        check_size(layer, result)
        if spec.size == GLOBAL:
            result = replace(result, shape=(result.channels,))
        spread = max(spreads[name] for name in layer.sources)
        spreads[layer.name] = spread * _growth(layer, source)
        if activation_bits:
            result = replace(result, values=activation_values(activation_bits))
            spreads[layer.name] = _spread(result)
        tensors[layer.name] = result
        nodes.append(Node(number, spec, layer, result, spread, weight_bits, activation_bits))
    plan = Plan(input_layer, tuple(nodes), tuple(tensor.size or 0 for tensor in tensors.values()))
    for node in nodes:
        if not node.is_output and not plan.readers(node.layer.name):
            node.layer.refuse("leads to no output. Remove it, or name it in a later layer's `from`")
    return _pooled_first(plan) if recipe.batch_norm else plan


def named_specs(specs: Sequence[LayerSpec]) -> list[LayerSpec]:
    """Every layer with its name and sources, and an output at the end."""
    if not specs or specs[-1].kind != "output":
        specs = [*specs, LayerSpec("output")]
    named: list[LayerSpec] = []
    readable = [INPUT]
    for number, spec in enumerate(specs, 1):
        name = spec.name or default_name(spec.kind, number)
        spec = replace(spec, name=name, sources=spec.sources or (readable[-1],))
        if any(name == earlier.name for earlier in named):
            refuse_layer(spec, "has the name of an earlier layer. Rename one")
        for source in spec.sources or ():
            if source not in readable:
                choices = nearest(source, readable)
                refuse_layer(
                    spec, f"reads {source!r}, which is no earlier hidden layer. Use {choices}"
                )
        named.append(spec)
        if spec.kind != "output":
            readable.append(name)
    return named


def _by_pixel(spec: LayerSpec, source: Tensor, input_layer: Input, classes: int) -> LayerSpec:
    if spec.kind == "dense" or spec.size == GLOBAL:
        refuse_layer(
            spec, "takes in the whole picture, so it cannot label pixels. Use a convolution"
        )
    if spec.kind != "output":
        return spec
    if source.shape[:-1] != input_layer.shape[:-1]:
        refuse_layer(
            spec,
            f"would label {source.shape[:-1]} cells of {input_layer.shape[:-1]} pixels. Use same "
            "padding, upsample as much as you pool, and choose a patch that the pooling divides",
        )
    return replace(spec, kind="conv", channels=classes, size=1)


def _spread(tensor: Tensor) -> float:
    return (tensor.values.high - tensor.values.low) / 2


def _growth(layer: Layer, source: Tensor) -> float:
    """About how much larger a layer's results are than its source's."""
    if isinstance(layer, Weighted):
        return math.sqrt(layer.fan_in) * layer.values.magnitude
    if isinstance(layer, Pool) and layer.mode == "average":
        return layer.multiple(source.shape[:-1])
    return math.sqrt(len(layer.sources)) if isinstance(layer, Add) else 1


def _pooled_first(plan: Plan) -> Plan:
    """Move an activation behind the max pooling that alone reads it.

    Most windows of few levels are ties, from which training cannot tell the cell that matters.
    """
    nodes = {node.layer.name: node for node in plan.nodes}
    for name in nodes:
        node, (reader, *others) = nodes[name], plan.readers(name) or [nodes[name]]
        alone = reader.spec.kind == "max_pool" and not others
        if alone and node.activation_bits and not reader.activation_bits:
            nodes[reader.layer.name] = replace(reader, activation_bits=node.activation_bits)
            nodes[name] = replace(node, activation_bits=None)
    return replace(plan, nodes=tuple(nodes.values()))
