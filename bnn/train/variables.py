"""A model's variables from start to finish: what is done to them other than by gradients."""

from __future__ import annotations

from collections import Counter

import numpy as np

from bnn.backend import keras, tf
from bnn.train import models, quantizers
from bnn.train.plan import Plan
from bnn.train.recipe import Recipe


def initialise(real: keras.Model, recipe: Recipe, plan: Plan) -> None:
    rng = np.random.default_rng(recipe.seed)
    for node in plan.weighted:
        kernel = real.get_layer(node.layer.name).kernel
        # Glorot's limit, capped so that the weights of small layers can still change sign soon.
        limit = min(np.sqrt(6 / (np.prod(kernel.shape[:-2]) * sum(kernel.shape[-2:]))), 0.08)
        if not recipe.batch_norm:
            # Sums are then scaled for weights of ±1, so weights must start about that large.
            limit = 0.5
        kernel.assign(rng.uniform(-limit, limit, kernel.shape).astype(np.float32))


def start_shadows(real: keras.Model, quantized: keras.Model, plan: Plan) -> None:
    """Start the shadow weights from the compressed weights of the real-valued model."""
    _copy(real, quantized)
    for node in plan.weighted:
        kernel = quantized.get_layer(node.layer.name).kernel
        kernel.assign(tf.tanh(kernel))


def round_without_training(
    real: keras.Model, quantized: keras.Model, recipe: Recipe, plan: Plan
) -> None:
    """Rounding rescales a layer's weights. Where no batch norm undoes that, its bias follows."""
    restore_sparsity(quantized, recipe, plan)
    for node in plan.weighted:
        if models.has_bias(recipe, node):
            layers = [model.get_layer(node.layer.name) for model in (real, quantized)]
            before, after = (n.kernel_quantizer(tf.constant(n.kernel.numpy())) for n in layers)
            before, after = tf.cast(before, tf.float32), tf.cast(after, tf.float32)
            growth = float(tf.reduce_sum(after * after) / tf.reduce_sum(before * after))
            layers[1].bias.assign(layers[0].bias * growth)
            factor = models.factor_layer(real, node).scale
            models.factor_layer(quantized, node).scale = factor / growth


def restore_sparsity(model: keras.Model, recipe: Recipe, plan: Plan) -> None:
    """Rescale each ternary layer's shadow weights so that the chosen share quantizes to 0."""
    for node in plan.weighted:
        if node.weight_bits == "ternary":
            kernel = model.get_layer(node.layer.name).kernel
            shadow = kernel.numpy()
            boundary = np.quantile(np.abs(shadow), recipe.sparsity)
            factor = np.float32(quantizers.zero_band(recipe.sparsity) / boundary)
            kernel.assign(np.clip(shadow * factor, -1, 1))


def finish(quantized: keras.Model, finished: keras.Model, recipe: Recipe, plan: Plan) -> None:
    """Give the finished model whole weights and biases.

    With whole biases, a class's score is its sum plus a constant: no multiplier is needed.
    """
    _copy(quantized, finished)
    for node in plan.weighted:
        layer = finished.get_layer(node.layer.name)
        if isinstance(node.weight_bits, int) and node.weight_bits > 1:
            layer.kernel.assign(quantizers.weight_levels(layer.kernel, node.weight_bits))
        if layer.use_bias:
            gain = models.gain(recipe, node)
            layer.bias.assign(tf.round(layer.bias * gain))
            factor = models.factor_layer(quantized, node).scale
            models.factor_layer(finished, node).scale = factor / gain


def measure_batch_norm(model: keras.Model, inputs: np.ndarray) -> None:
    """Replace the moving averages, which lag behind flipping weights, by measured statistics."""
    layers = [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
    sources = [[id(source) for source in tf.nest.flatten(layer.input)] for layer in layers]
    unread = Counter(source for each in sources for source in each)
    values = {sources[0][0]: inputs}
    for layer, keys in zip(layers, sources, strict=True):
        given = [values[key] for key in keys]
        if isinstance(layer, keras.layers.BatchNormalization):
            sums = tf.cast(given[0], tf.float32)
            mean, variance = tf.nn.moments(sums, axes=list(range(len(sums.shape) - 1)))
            layer.moving_mean.assign(mean)
            layer.moving_variance.assign(variance)
        unread.subtract(keys)
        values = {key: value for key, value in values.items() if unread[key]}
        values[id(layer.output)] = layer(given if len(given) > 1 else given[0], training=False)


def _copy(source: keras.Model, target: keras.Model) -> None:
    for layer in source.layers:
        if layer.weights:
            target.get_layer(layer.name).set_weights(layer.get_weights())
