"""One model with its optimizers, and the compiled update for one batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from bnn.backend import keras, larq, tf
from bnn.train import models, speed
from bnn.train.job import Job
from bnn.train.loss import Loss
from bnn.train.optimizing import cosine_adam, restore
from bnn.train.quantizers import LearningSign

# Biases count in units of a sum and the temperature in powers of e, so both need larger steps.
_BIAS_SPEED = 10
_BOP_THRESHOLD = 1e-6
_BOP_RATE = 1e-3


class Learner:
    """Adam on a cosine schedule, over the loss of each output's logits times a learned factor."""

    def __init__(self, job: Job, model: keras.Model, batches: int, bitwise: bool) -> None:
        recipe, self.model = job.recipe, model
        self._loss = Loss(recipe, job.supply.counts)
        self._factors = [models.factor_layer(model, node) for node in job.plan.outputs]
        self._log_factors = [tf.Variable(0.0) for _ in self._factors]
        self._signs = [each for each in model.submodules if isinstance(each, LearningSign)]
        self._soft_batches = recipe.gradual * batches
        rate = recipe.learning_rate if bitwise else recipe.real_learning_rate
        biases = [layer.bias for layer in model.layers if getattr(layer, "use_bias", False)]
        flipped = models.binary_kernels(model, job.plan) if bitwise and recipe.bop else []
        others = [v for v in model.trainable_variables if not any(v is n for n in biases + flipped)]
        self._groups = [others, [*biases, *self._log_factors]]
        self._optimizers: list[Any] = [cosine_adam(rate * n, batches) for n in (1, _BIAS_SPEED)]
        self._variables = [*model.variables, *self._log_factors]
        for optimizer, group in zip(self._optimizers, self._groups, strict=True):
            optimizer.build(group)
            self._variables += optimizer.variables
        if flipped:
            self._add_bop(flipped, batches)
        jit = speed.uses_xla(recipe, job.plan)
        self.learn = tf.function(self._learn, jit_compile=jit, autograph=False)

    def state(self) -> list[np.ndarray]:
        return [variable.numpy() for variable in self._variables]

    def restore(self, state: list[np.ndarray]) -> None:
        restore(self._variables, state)

    def finish(self) -> None:
        """Move the learned factors into the model."""
        for layer, log_factor in zip(self._factors, self._log_factors, strict=True):
            layer.scale *= float(tf.exp(log_factor))

    def _add_bop(self, kernels: list[tf.Variable], batches: int) -> None:
        rates = keras.optimizers.schedules.CosineDecay(_BOP_RATE, batches)
        bop = larq.optimizers.Bop(_BOP_THRESHOLD, rates)
        # Its averages exist only after a step, and one without gradients leaves just the signs.
        bop.apply_gradients((tf.zeros_like(kernel), kernel) for kernel in kernels)
        self._groups.append(kernels)
        self._optimizers.append(bop)
        self._variables += bop.variables()

    def _learn(self, inputs: tf.Tensor, labels: tf.Tensor, taught: tf.Tensor | None) -> tf.Tensor:
        if self._soft_batches:
            done = tf.cast(self._optimizers[0].iterations, tf.float32)
            for sign in self._signs:
                sign.softness = tf.maximum(0.0, 1 - done / self._soft_batches)
        with tf.GradientTape() as tape:
            outputs = tf.nest.flatten(self.model(inputs, training=True))
            loss = tf.add_n(
                [
                    self._loss(tf.cast(logits, tf.float32) * tf.exp(factor), labels, taught)
                    for logits, factor in zip(outputs, self._log_factors, strict=True)
                ]
            )
        for sign in self._signs:
            sign.softness = None  # validation runs outside this graph, on plain signs
        gradients = tape.gradient(loss, self._groups)
        for optimizer, slopes, group in zip(self._optimizers, gradients, self._groups, strict=True):
            optimizer.apply_gradients(zip(slopes, group, strict=True))
        return loss
