"""Inputs recovered from a Keras teacher: those whose layers behave as its training data's did."""

from __future__ import annotations

from typing import Any

import numpy as np

from bnn.backend import tf
from bnn.progress import note
from bnn.teaching.teacher import Teacher

_BATCH = 250
_STEPS = 30
_RATE = 0.1
_STATISTICS_WEIGHT = 3.0
_ROUGHNESS_WEIGHT = 2.0


def recover(teacher: Teacher, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Improve raw samples, whose classes go round in turn, by gradient descent.

    The loss holds each class, the gaps to the means and variances that batch norm remembers, and
    the differences between neighbouring pixels.
    """
    model, norms = _with_norm_inputs(teacher.model.keras)
    low, span = ends[0].astype(np.float32), (ends[1] - ends[0]).astype(np.float32)
    size = min(_BATCH, len(starts))

    def loss(shares: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        output, *sums = model(_model_input(teacher, low + shares * span))
        rows = tf.reshape(tf.cast(output, tf.float32), (output.shape[0], -1))
        logits = teacher.logits(rows, tf.experimental.numpy)
        total = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        for norm, values in zip(norms, sums, strict=True):
            total += _STATISTICS_WEIGHT * _statistics_gap(norm, values) / len(norms)
        for axis in range(1, len(shares.shape) - 1):
            total += _ROUGHNESS_WEIGHT * tf.reduce_mean((shares - tf.roll(shares, 1, axis)) ** 2)
        return total

    @tf.function(autograph=False)
    def slopes(shares: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(shares)
            value = loss(shares, labels)
        return tape.gradient(value, shares, unconnected_gradients="zero")

    found: list[np.ndarray] = []
    for first in range(0, len(starts) - size + 1, size):
        if len(found) % 8 == 0:
            note(f"Recovering inputs from the teacher: {first:,} of {len(starts):,}")
        shares = (starts[first : first + size] - low) / span
        labels, momentum = np.arange(first, first + size) % teacher.classes, np.zeros_like(shares)
        for step in range(_STEPS):
            momentum = 0.7 * momentum + slopes(shares, labels).numpy()
            # Every sample moves equally far, and most where that helps most.
            sizes = np.sqrt(np.mean(momentum**2, tuple(range(1, shares.ndim)), keepdims=True))
            shares = (shares - _RATE * (1 - step / _STEPS) * momentum / (sizes + 1e-20)).clip(0, 1)
        found.append(low + shares * span)
    return np.concatenate(found)


def _with_norm_inputs(model: Any) -> tuple[Any, list[Any]]:
    """The model with further outputs. Layers of nested models and shared ones have no one input."""
    from bnn.backend import keras

    norms = [
        layer
        for layer in model.layers
        if isinstance(layer, keras.layers.BatchNormalization) and len(layer.inbound_nodes) == 1
    ]
    outputs = [model.outputs[0], *(norm.input for norm in norms)]
    tapped = keras.Model(model.inputs, outputs)
    return lambda x: tf.nest.flatten(tapped(x, training=False)), norms


def _model_input(teacher: Teacher, raw: tf.Tensor) -> tf.Tensor:
    scaling, model = teacher.scaling, teacher.model
    values = tf.reshape(raw, (-1, *model.channels_last_shape))
    if scaling.threshold is not None:
        bits = tf.cast(values > np.float32(scaling.threshold), tf.float32)  # type: ignore[arg-type]
        values = tf.stop_gradient(bits - values) + values
    values = values * np.array(scaling.scale, np.float32) + np.array(scaling.offset, np.float32)
    return tf.experimental.numpy.moveaxis(values, -1, 1) if model.channels_first else values


def _statistics_gap(norm: Any, values: tf.Tensor) -> tf.Tensor:
    """In standard deviations, so that every layer counts alike."""
    others = [axis for axis in range(len(values.shape)) if axis not in norm.axis]
    mean, variance = tf.nn.moments(tf.cast(values, tf.float32), others)
    spread = tf.sqrt(norm.moving_variance + norm.epsilon)
    gaps = tf.stack([mean - norm.moving_mean, tf.sqrt(variance + norm.epsilon) - spread]) / spread
    return tf.sqrt(tf.reduce_mean(gaps**2) + 1e-12)
