"""Truncated backpropagation through time: potentials pass from chunk to chunk, gradients do not."""

from __future__ import annotations

import math
import time

import numpy as np

from bnn.backend import tf
from bnn.progress import counted, note
from bnn.train.checkpoint import Checkpoint, State
from bnn.train.history import History, entry, is_recorded
from bnn.train.job import SECONDS_BETWEEN_NOTES, fitting_batch_size
from bnn.train.optimizing import cosine_adam, restore
from bnn.train.recipe import Recipe
from bnn.train.spiking.model import SpikingModel, Tensors
from bnn.train.spiking.objective import Objective, Targets

_FIGURES = {"accuracy": "accuracy", "map": "mAP", "map_50": "mAP at IoU 0.5"}


class Learner:
    """Adam on a cosine schedule, with an update after each chunk."""

    def __init__(
        self, model: SpikingModel, objective: Objective, rate: float, updates: int
    ) -> None:
        self._model, self._objective = model, objective
        self._trained = [variable for variable in model.variables if variable.trainable]
        self._optimizer = cosine_adam(rate, updates)
        self._optimizer.build(self._trained)
        self.variables = [*model.variables, *self._optimizer.variables]
        self._update = tf.function(self._learn_chunk, autograph=False)

    def learn(self, clips: np.ndarray, targets: Targets) -> float:
        """The mean loss of the chunks."""
        potentials, losses = self._model.at_rest(len(clips)), []
        for frames, chunk in self._model.chunks(clips):
            wanted = tuple(target[:, frames] for target in targets)
            loss, potentials = self._update(chunk, wanted, potentials)
            losses.append(float(loss))
        return float(np.mean(losses))

    def _learn_chunk(
        self, chunk: tf.Tensor, targets: tuple[tf.Tensor, ...], potentials: Tensors
    ) -> tuple[tf.Tensor, Tensors]:
        model = self._model
        with tf.GradientTape() as tape:
            results, potentials = model(chunk, potentials, training=True)
            loss = self._objective.loss(model.by_clip(results), targets)
            if (penalty := model.plan.settings.activity_penalty) and model.neurons:
                spikes = [results[name] for name in model.neurons]
                count = sum(each.shape.num_elements() for each in spikes)
                loss += penalty / count * tf.add_n([tf.reduce_sum(each) for each in spikes])
        slopes = tape.gradient(loss, self._trained, unconnected_gradients="zero")
        self._optimizer.apply_gradients(zip(slopes, self._trained, strict=True))
        return loss, potentials


def fit(
    model: SpikingModel,
    recipe: Recipe,
    objective: Objective,
    frames: int,
    checkpoint: Checkpoint | None = None,
    saved: State | None = None,
) -> History:
    """An epoch follows from the seed and its number, so a resumed run sees the same clips."""
    size = fitting_batch_size(recipe, len(objective))
    batches, chunks = len(objective) // size, math.ceil(frames / model.plan.settings.chunk)
    learner = Learner(model, objective, recipe.learning_rate, recipe.epochs * batches * chunks)
    done, noted = saved.batches // batches if saved else 0, -math.inf
    history = list(saved.history) if saved else []
    if saved:
        note(f"Resuming after epoch {done}.")
        restore(learner.variables, saved.variables)
    for epoch in range(done + 1, recipe.epochs + 1):
        rng = np.random.default_rng([recipe.seed, epoch])
        order = rng.permutation(len(objective))[: batches * size].reshape(batches, size)
        shown = counted(order, f"Batches of epoch {epoch}")
        loss = np.mean([learner.learn(*objective.batch(rows, rng)) for rows in shown])
        validation = {}
        if is_recorded(epoch, recipe.epochs):
            validation = objective.validate(model.outputs)
            history.append(entry(epoch, "spiking", float(loss), validation))
        if checkpoint:
            values = [variable.numpy() for variable in learner.variables]
            checkpoint.save(State(epoch * batches, values, None, history))
        if epoch == recipe.epochs or time.monotonic() - noted > SECONDS_BETWEEN_NOTES:
            line = f"Epoch {epoch} of {recipe.epochs}, spiking: loss {loss:.4f}"
            figures = ", ".join(f"{_FIGURES[key]} {n:.2%}" for key, n in validation.items())
            note(f"{line}; validation {figures}" if figures else line)
            noted = time.monotonic()
    return history
