"""A spiking recipe's layers, joined and sized for the data. TensorFlow is not needed for that."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.convert.lowering import MAX_WEIGHTS
from bnn.errors import BnnError
from bnn.network import Conv, Dense, Input, Pool, Tensor
from bnn.network.graph import checked_result
from bnn.network.neurons import SPIKES
from bnn.train.layer_spec import INPUT, LayerSpec
from bnn.train.plan import named_specs
from bnn.train.recipe import Recipe
from bnn.train.settings import nearest
from bnn.train.spiking.settings import LayerSettings, SpikingSettings
from bnn.train.stand_ins import check_size, refuse_layer, stand_in, trained_weights

_KINDS = ("dense", "conv", "max_pool", "average_pool")


@dataclass(frozen=True)
class Block:
    """A pool, or synapses with their neurons. `layer` has the geometry, and no trained weights.

    Neurons that do not fire are a readout, which gives each frame's sum plus a bias. That bias
    starts as `bias`. `norm` is the place of the batch norm, if there is one.
    """

    layer: Conv | Dense | Pool
    result: Tensor
    settings: LayerSettings
    fires: bool = False
    norm: str | None = None
    bias: np.ndarray | float = 0.0

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def source(self) -> str:
        return self.layer.sources[0]

    @property
    def is_flat(self) -> bool:
        return len(self.result.shape) == 1


@dataclass(frozen=True)
class SpikingPlan:
    input: Input
    settings: SpikingSettings
    batch_norm: bool
    blocks: tuple[Block, ...] = ()
    outputs: tuple[str, ...] = ()

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {INPUT: checked_result(self.input, {})} | {b.name: b.result for b in self.blocks}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one frame of the input and of each layer."""
        return {name: tensor.sizes for name, tensor in self.tensors.items()}

    @property
    def frame_values(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def with_layer(self, spec: LayerSpec) -> SpikingPlan:
        """With a pool, or with a layer of neurons that fire."""
        block = self._block(spec)
        if not isinstance(block.layer, Pool):
            norm = block.settings.norm if self.batch_norm else None
            block = replace(block, result=Tensor(block.result.shape, SPIKES), fires=True, norm=norm)
        return replace(self, blocks=(*self.blocks, block))

    def with_head(self, spec: LayerSpec, bias: np.ndarray | float = 0.0) -> SpikingPlan:
        """With a readout as a further output."""
        head = replace(self._block(spec), bias=bias)
        return replace(self, blocks=(*self.blocks, head), outputs=(*self.outputs, head.name))

    def check_complete(self) -> None:
        read = {*self.outputs, *(block.source for block in self.blocks)}
        for block in self.blocks:
            if block.name not in read:
                block.layer.refuse("leads to no output. Remove it, or name it in a later `from`")
        weighted = [block.name for block in self.blocks if not isinstance(block.layer, Pool)]
        for name in self.settings.layers:
            if name not in weighted:
                raise BnnError(
                    f"[spiking.layers] names {name!r}, which is no layer of neurons. Use "
                    f"{nearest(name, weighted)}."
                )

    def _block(self, spec: LayerSpec) -> Block:
        assert spec.name and spec.sources
        _check_spec(spec)
        tensors = self.tensors
        source, bits = tensors[spec.sources[0]], None if spec.kind.endswith("pool") else 1
        room = MAX_WEIGHTS - sum(trained_weights(block.layer) for block in self.blocks)
        layer = stand_in(spec, source, bits, 0, room)
        assert isinstance(layer, Conv | Dense | Pool)
        if spec.name in tensors:
            layer.refuse("has the name of an earlier layer. Rename one")
        if isinstance(layer, Pool):
            if layer.mode == "max" and source.values != SPIKES:
                layer.refuse("takes the maximum of values that are not spikes. Use an average")
            layer = replace(layer, pad_value=0)
        result = checked_result(layer, tensors)
        check_size(layer, result)
        return Block(layer, result, self.settings.of_layer(spec.name))


def backbone_plan(recipe: Recipe, input_layer: Input) -> SpikingPlan:
    """The recipe's hidden layers, with no output yet."""
    assert recipe.spiking
    plan = SpikingPlan(input_layer, recipe.spiking, recipe.batch_norm)
    # A closing output is added here, so one of the recipe's own is among those that are checked.
    for spec in named_specs([*recipe.specs, LayerSpec("output")])[:-1]:
        plan = plan.with_layer(spec)
    return plan


def _check_spec(spec: LayerSpec) -> None:
    if spec.kind not in _KINDS:
        cause = f"is of the kind {spec.kind}, but a spiking recipe lists only {', '.join(_KINDS)}"
    elif spec.weight_bits or spec.activation_bits:
        cause = f"gives spikes. Set its format in [spiking.layers.{spec.name}], not by its bits"
    elif spec.pad_value:
        cause = "must pad with 0, as it is in a spiking network"
    else:
        return
    refuse_layer(spec, cause)
