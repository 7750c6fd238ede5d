"""One model with its optimizers, and the compiled update for one batch."""

from __future__ import annotations

import numpy as np

from bnn.backend import keras, tf
from bnn.errors import BnnError

# Biases count in units of a sum and the temperature in powers of e, so both need larger steps.
_BIAS_SPEED = 10
_WARMUP_SHARE = 0.02


class Learner:
    """Adam on a cosine schedule, over the cross-entropy of the logits times one learned factor.

    `factors` holds each output's last layer. The losses of the outputs are added.
    """

    def __init__(
        self,
        model: keras.Model,
        factors: list[keras.layers.Rescaling],
        rate: float,
        batches: int,
        label_smoothing: float,
    ) -> None:
        self.model = model
        self._label_smoothing = label_smoothing
        self._factors = factors
        self._log_factors = [tf.Variable(0.0) for _ in factors]
        biases = [layer.bias for layer in model.layers if getattr(layer, "use_bias", False)]
        others = [v for v in model.trainable_variables if not any(v is bias for bias in biases)]
        self._groups = [others, [*biases, *self._log_factors]]
        self._optimizers = [_adam(rate, batches), _adam(rate * _BIAS_SPEED, batches)]
        self._variables = [*model.variables, *self._log_factors]
        for optimizer, group in zip(self._optimizers, self._groups, strict=True):
            optimizer.build(group)
            self._variables += optimizer.variables
        # XLA speeds up dense layers only, and can take many minutes to compile pooled branches.
        dense = all(len(layer.output.shape) == 2 for layer in model.layers)
        self.learn = tf.function(self._learn, jit_compile=dense, autograph=False)

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def restore(self, state: list[np.ndarray]) -> None:
        if [value.shape for value in state] != [tuple(v.shape) for v in self._variables]:
            raise BnnError("The checkpoint was written by another release. Remove it.")
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def finish(self) -> None:
        """Move the learned factors into the model."""
        for layer, log_factor in zip(self._factors, self._log_factors, strict=True):
            layer.scale *= float(tf.exp(log_factor))

    def _loss(self, logits: tf.Tensor, log_factor: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        losses = keras.losses.categorical_crossentropy(
            tf.one_hot(labels, logits.shape[1]),
            logits * tf.exp(log_factor),
            from_logits=True,
            label_smoothing=self._label_smoothing,
        )
        return tf.reduce_mean(losses)

    def _learn(self, inputs: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            outputs = tf.nest.flatten(self.model(inputs, training=True))
            pairs = zip(outputs, self._log_factors, strict=True)
            loss = tf.add_n([self._loss(logits, factor, labels) for logits, factor in pairs])
        gradients = tape.gradient(loss, self._groups)
        for optimizer, slopes, group in zip(self._optimizers, gradients, self._groups, strict=True):
            optimizer.apply_gradients(zip(slopes, group, strict=True))
        return loss


def _adam(rate: float, batches: int) -> keras.optimizers.Adam:
    warmup = int(batches * _WARMUP_SHARE)
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 10, batches - warmup, warmup_target=rate, warmup_steps=warmup
    )
    return keras.optimizers.Adam(schedule if warmup else rate)
