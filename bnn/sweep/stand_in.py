"""A recipe's network with random weights, so that the cost model can judge it before training."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnn.convert.spiking import Formats
from bnn.data import Dataset
from bnn.network import Graph, Layer, Pool, Scores, Threshold, ValueSet, Weighted
from bnn.network.neurons import Neurons
from bnn.raster.dataset import SceneSet
from bnn.train.plan import make_plan
from bnn.train.prepare import divided, prepare
from bnn.train.recipe import Recipe
from bnn.train.settings import activation_values
from bnn.train.spiking.classes import prepare_clips


def stand_in(recipe: Recipe, data: Dataset | SceneSet) -> Graph:
    """It refuses what training would refuse before its first epoch."""
    if recipe.spiking and isinstance(data, Dataset):
        return _spiking(recipe, data)
    job = prepare(recipe, data).job
    # With batch norms, training pools sums before the activation. The finished network does not.
    unmoved = replace(job.recipe, batch_norm=False)
    plan = make_plan(unmoved, job.plan.input, data.classes, isinstance(data, SceneSet))
    layers: list[Layer] = [plan.input]
    for node in plan.nodes:
        name, layer, channels = node.layer.name, node.layer, node.result.channels
        layer = _random(layer, layer.values) if isinstance(layer, Weighted) else layer
        sums = replace(layer, name=f"{name}.sums")
        if node.is_output:
            layers += [
                sums,
                Scores(name, (sums.name,), np.ones(channels, int), np.arange(channels)),
            ]
        elif node.activation_bits:
            values = activation_values(node.activation_bits)
            steps = np.tile(np.arange(values.levels - 1), (channels, 1))
            layers += [sums, Threshold(name, (sums.name,), steps, values)]
        else:
            layers.append(layer)
    return Graph(tuple(layers), tuple(node.layer.name for node in plan.outputs))


def _spiking(recipe: Recipe, data: Dataset) -> Graph:
    plan = prepare_clips(recipe, data, divided(recipe, data))
    layers: list[Layer] = [plan.input]
    for block in plan.blocks:
        if isinstance(block.layer, Pool):
            layers.append(block.layer)
            continue
        weights, potentials = Formats.parse(block.settings.format).default
        sums = replace(_random(block.layer, weights.values), name=f"{block.name}.sums")
        ones = np.ones(block.result.channels, int)
        reset = block.settings.reset if block.fires else "none"
        decay = 128 * ones * block.fires
        bits = potentials.bits
        layers += [sums, Neurons(block.name, (sums.name,), 0 * ones, decay, ones, reset, bits=bits)]
    return Graph(tuple(layers), plan.outputs)


def _random(layer: Weighted, values: ValueSet) -> Weighted:
    levels = np.random.default_rng(0).integers(values.levels, size=layer.weights.shape)
    return replace(layer, weights=values.low + values.step * levels, values=values)
