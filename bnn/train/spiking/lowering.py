"""From a trained float network to its real-valued description, and from that to fixed point."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnn.convert.spiking import (
    Formats,
    RealConv,
    RealDense,
    RealFlatten,
    RealInput,
    RealLayer,
    RealNetwork,
    RealNeurons,
    RealNorm,
    RealPool,
    to_fixed_point,
)
from bnn.errors import BnnError
from bnn.network import Conv, Graph, Pool
from bnn.progress import note
from bnn.train.spiking.encoding import level_size
from bnn.train.spiking.model import SpikingModel, Synapses
from bnn.train.spiking.plan import Block


def described(model: SpikingModel) -> RealNetwork:
    """Its raw input is the levels of the plan's. A block's last layer has the block's name."""
    plan, layers = model.plan, []
    for block in plan.blocks:
        layers += _pool(block) if isinstance(block.layer, Pool) else _population(model, block)
    first = RealInput(plan.shapes[plan.input.name], plan.input.values, scale=level_size(plan.input))
    return RealNetwork(first, tuple(layers), plan.outputs)


def lowered(model: SpikingModel, quiet: bool = False) -> Graph:
    """What a format cannot hold is clipped, with a note, so that no run is lost at its end."""
    network, plan = described(model), model.plan
    formats = Formats.parse(
        f"{name}={block.settings.format}"
        for block in plan.blocks
        if not isinstance(block.layer, Pool)
        for name in (block.name, _weights_name(block))
    )
    graph = to_fixed_point(network, formats, clip=True)
    try:
        if not quiet:
            to_fixed_point(network, formats)
    except BnnError as error:
        note(f"Rounded as far as the formats allow. {error}.".replace("..", "."))
    return replace(graph, layers=(plan.input, *graph.layers[1:]))


def _weights_name(block: Block) -> str:
    return f"{block.name}.sums"


def _pool(block: Block) -> list[RealLayer]:
    pool = block.layer
    assert isinstance(pool, Pool)
    mode = "max" if pool.mode == "max" else "sum"
    divisor = 1 if mode == "max" else pool.window.taps
    name = _weights_name(block) if block.is_flat else block.name
    pooled = RealPool(name, block.source, mode, pool.size, pool.stride, pool.padding, divisor)
    if block.is_flat:
        # A readout of spikes gives their count, which keeps the order of their rates.
        return [replace(pooled, divisor=1), RealFlatten(block.name, name)]
    return [pooled]


def _population(model: SpikingModel, block: Block) -> list[RealLayer]:
    synapses, layer, settings = model.synapses[block.name], block.layer, block.settings
    layers = [_norm(synapses, block, block.source)] if block.norm == "before" else []
    name, source = _weights_name(block), layers[-1].name if layers else block.source
    weights = np.moveaxis(synapses.kernel.numpy(), -1, 0)
    bias = 0.0 if block.norm == "after" else synapses.bias.numpy()
    if isinstance(layer, Conv):
        geometry = layer.stride, layer.dilation, layer.padding, layer.groups
        layers.append(RealConv(name, source, weights, bias, *geometry))
    else:
        layers.append(RealDense(name, source, weights, bias))
    if block.norm == "after":
        layers.append(_norm(synapses, block, layers[-1].name))
    if not block.fires:
        return [*layers, RealNeurons(block.name, layers[-1].name, decay=0.0, reset="none")]
    drive = RealNorm(f"{block.name}.drive", layers[-1].name, settings.threshold)
    decay = float(model.neurons[block.name].decay())
    return [
        *layers,
        drive,
        RealNeurons(block.name, drive.name, decay, settings.threshold, settings.reset),
    ]


def _norm(synapses: Synapses, block: Block, source: str) -> RealLayer:
    assert synapses.norm
    gamma, beta, mean, variance = synapses.norm.get_weights()
    name, epsilon = f"{block.name}.norm", synapses.norm.epsilon
    return RealNorm.of_batch_norm(name, source, gamma, beta, mean, variance, epsilon)
