"""What training lowers: cross-entropy with the labels, and with a teacher's answers."""

from __future__ import annotations

import numpy as np

from bnn.backend import tf
from bnn.train.recipe import Recipe


class Loss:
    """For a label a sample or a pixel. Where the label is -1, only a teacher counts."""

    def __init__(self, recipe: Recipe, counts: np.ndarray) -> None:
        self._recipe = recipe
        self._weights = (np.maximum(1, counts) ** -float(recipe.balance)).astype(np.float32)

    def __call__(self, logits: tf.Tensor, labels: tf.Tensor, taught: tf.Tensor | None) -> tf.Tensor:
        recipe, classes = self._recipe, logits.shape[-1]
        hot = tf.one_hot(labels, classes)
        weights = tf.reduce_sum(hot * self._weights, axis=-1)
        # Spread by the inverse weights, or smoothing would outweigh the labels of rare classes.
        spread = 1 / self._weights / np.sum(1 / self._weights)
        wanted = hot * (1 - recipe.label_smoothing) + recipe.label_smoothing * spread
        losses = weights * _cross_entropy(wanted, logits)
        own = tf.math.divide_no_nan(tf.reduce_sum(losses), tf.reduce_sum(weights))
        if taught is None:
            return own
        heat = recipe.temperature
        soft = tf.nn.softmax(taught / heat)
        # The square keeps the gradient's size at any temperature. A teacher has its own balance.
        copied = heat**2 * tf.reduce_mean(_cross_entropy(soft, logits / heat))
        return (1 - recipe.teacher_weight) * own + recipe.teacher_weight * copied


def _cross_entropy(wanted: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(wanted * tf.nn.log_softmax(logits), axis=-1)
