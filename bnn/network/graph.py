"""The graph of layers, checked as a whole."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bnn.errors import BnnError
from bnn.network.layer import Layer
from bnn.network.levels import Input
from bnn.network.neurons import Neurons
from bnn.network.values import MAX_TENSOR_VALUES, Tensor
from bnn.network.weighted import Weighted


@dataclass(frozen=True)
class Graph:
    """Layers in the order they run, starting with the input.

    `outputs` names the layers whose results leave the network; the first holds the class scores.
    `notes` is JSON data on where the network came from, and never affects a score.
    `front_end` is JSON data on how samples are cut from a file, such as a table's columns.

    The layers of a spiking network say what happens in each frame of a clip. `boxes` is JSON data
    on how a detector's outputs become boxes.
    """

    layers: tuple[Layer, ...]
    outputs: tuple[str, ...]
    class_names: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    front_end: Mapping[str, Any] = field(default_factory=dict)
    boxes: Mapping[str, Any] = field(default_factory=dict)
    tensors: Mapping[str, Tensor] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if [index for index, layer in enumerate(self.layers) if isinstance(layer, Input)] != [0]:
            raise BnnError("A network needs one input layer, in first place.")
        tensors: dict[str, Tensor] = {}
        for layer in self.layers:
            if not isinstance(layer.name, str) or layer.name in tensors:
                layer.refuse("needs a name of its own")
            if not self.spiking:
                _check_plain(layer)
            tensors[layer.name] = checked_result(layer, tensors)
        object.__setattr__(self, "tensors", tensors)
        if not self.outputs or not tensors.keys() >= set(self.outputs):
            raise BnnError(f"The outputs {self.outputs} must name layers of the network.")
        object.__setattr__(self, "outputs", tuple(dict.fromkeys(self.outputs)))
        names = self.class_names
        if names and (len(names) != self.classes or not all(isinstance(n, str) for n in names)):
            raise BnnError(f"The network needs {self.classes} class names, and has {len(names)}.")

    @property
    def input(self) -> Input:
        first = self.layers[0]
        assert isinstance(first, Input)
        return first

    @property
    def spiking(self) -> bool:
        return self.input.clips

    @property
    def spiking_layer(self) -> Layer:
        """The one to name where a spiking network is refused."""
        return next((layer for layer in self.layers if isinstance(layer, Neurons)), self.input)

    @property
    def classes(self) -> int:
        if self.boxes:
            return len(self.class_names)
        return self.tensors[self.outputs[0]].channels

    @property
    def macs(self) -> int:
        """Multiply-accumulates a sample, or a frame in which every neuron fires."""
        return sum(map(self.macs_of, self.layers))

    def macs_of(self, layer: Layer) -> int:
        """A free size counts as 1."""
        if not isinstance(layer, Weighted):
            return 0
        return layer.fan_in * math.prod(self.tensors[layer.name].sizes)

    def layer(self, name: str) -> Layer:
        return next(layer for layer in self.layers if layer.name == name)

    def used_layers(self) -> list[Layer]:
        """Those on which an output depends."""
        return used(self.layers, self.outputs)

    def readers(self) -> Counter[str]:
        """How often each layer's result is read, by used layers or as an output."""
        return Counter([*self.outputs, *(n for layer in self.used_layers() for n in layer.sources)])

    def at_shape(self, shape: tuple[int, ...]) -> Graph:
        """The graph for raw samples of one shape, with no size left free."""
        if shape == self.input.shape or self.spiking:
            return self
        return replace(self, layers=(replace(self.input, shape=shape), *self.layers[1:]))

    @property
    def label_names(self) -> list[str]:
        """Every class's name, or its number if it has none."""
        return [self.class_name(label) for label in range(self.classes)]

    @property
    def sample_values(self) -> int:
        """In all layers' results for one sample, or for one frame."""
        return sum(tensor.size or 0 for tensor in self.tensors.values())

    def class_name(self, label: int) -> str:
        return self.class_names[label] if self.class_names else str(label)


def _check_plain(layer: Layer) -> None:
    if isinstance(layer, Neurons):
        layer.refuse("remembers earlier frames, so the network's input must take clips")
    if isinstance(layer, Weighted) and layer.values.signed_bits > 16:
        layer.refuse(f"has weights from {layer.values}, which do not fit 16 bits")


def checked_result(layer: Layer, tensors: Mapping[str, Tensor]) -> Tensor:
    """What a layer gives, after the layers whose results are `tensors`."""
    counted = len(layer.sources) >= 2 if layer.arity is None else len(layer.sources) == layer.arity
    if not counted or not tensors.keys() >= set(layer.sources):
        wanted = "2 or more" if layer.arity is None else layer.arity
        layer.refuse(f"needs {wanted} earlier layer as source, not {layer.sources}")
    result = layer.gives(*(tensors[name] for name in layer.sources))
    if math.prod(result.sizes) > MAX_TENSOR_VALUES:
        layer.refuse(f"gives more than the limit of {MAX_TENSOR_VALUES:,} values a sample")
    return result


def used(layers: Sequence[Layer], outputs: Iterable[str]) -> list[Layer]:
    wanted = set(outputs)
    for layer in reversed(layers):
        if layer.name in wanted:
            wanted.update(layer.sources)
    return [layer for layer in layers if layer.name in wanted]
