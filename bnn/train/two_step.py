"""Training in two steps: a real-valued network, then noisy backpropagation on its integer form."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bnn.backend import keras, tf
from bnn.progress import counted, note
from bnn.train import encoding, models, variables
from bnn.train.checkpoint import State
from bnn.train.history import History, entry, is_recorded, validated_rows
from bnn.train.job import SECONDS_BETWEEN_NOTES, Job, Teach, accuracy
from bnn.train.learner import Learner
from bnn.train.lessons import Lessons
from bnn.train.quantizers import Form

Encoder = Callable[[np.ndarray], np.ndarray]

_BATCHES_BETWEEN_SPARSITY_FIXES = 16
_STATISTICS_SAMPLES = 10_000
_VALIDATED_CHUNKS = 8


@dataclass(frozen=True)
class _Step:
    """`model` learns from some of the run's `batches`, and adds to its `history`."""

    model: keras.Model
    encode: Encoder
    batches: range
    history: History
    bitwise: bool = False
    real_accuracy: float | None = None


def train_model(job: Job, saved: State | None = None) -> tuple[keras.Model, float | None, History]:
    """The Larq model, the real-valued step's accuracy if it ran, and both steps' curves."""
    recipe, plan, lessons = job.recipe, job.plan, Lessons(job)
    total = max(2, recipe.epochs * job.batches_per_epoch)
    # The steps divide batches and not epochs, so that a run of one epoch has both.
    switch = round(total * recipe.real_share)
    switch = min(max(1, switch), total - 1) if 0 < recipe.real_share < 1 else switch
    encode = partial(encoding.as_values, plan.input)
    model, real = (models.build_model(recipe, plan, form) for form in (Form.QUANTIZED, Form.REAL))
    history = list(saved.history) if saved else []
    first = _Step(real, _real_encoder(job), range(switch), history)
    if saved:
        note(f"Resuming in epoch {saved.batches // job.batches_per_epoch + 1}.")

    if saved and saved.batches > switch:
        real_accuracy = saved.real_accuracy
    else:
        variables.initialise(real, recipe, plan)
        real_accuracy = _train_real(job, first, lessons, saved) if switch else None
        variables.start_shadows(real, model, plan)
        saved = None
    if real_accuracy is not None:
        note(f"Real-valued network: {real_accuracy:.2%} on the held-out samples.")

    if switch < total:
        second = _Step(model, encode, range(switch, total), history, True, real_accuracy)
        _run_step(job, second, lessons, saved)
    else:
        variables.round_without_training(real, model, recipe, plan)
    finished = models.build_model(recipe, plan, Form.FINISHED)
    variables.finish(model, finished, recipe, plan)
    if recipe.recalibrate:
        _measure_batch_norm(job, finished, encode)
    return finished, real_accuracy, history


def scorer(model: keras.Model, encode: Encoder) -> Teach:
    """The logits of the model's first output."""

    def logits(x: np.ndarray) -> np.ndarray:
        return tf.cast(tf.nest.flatten(model(encode(x), training=False))[0], tf.float32).numpy()

    return logits


def _train_real(job: Job, step: _Step, lessons: Lessons, saved: State | None) -> float:
    _run_step(job, step, lessons, saved)
    if job.recipe.recalibrate:
        _measure_batch_norm(job, step.model, step.encode)
    return accuracy(job.test, scorer(step.model, step.encode), job.plan.chunk)


def _real_encoder(job: Job) -> Encoder:
    layer = job.plan.input
    if job.recipe.real_inputs == "bits" or layer.thresholds.shape[1] > 1:
        return partial(encoding.as_values, layer)
    spread = encoding.spread_around(layer, _usual_samples(job))
    return partial(encoding.as_scaled, layer, spread=spread)


def _usual_samples(job: Job) -> np.ndarray:
    count = min(_STATISTICS_SAMPLES, max(job.plan.chunk_of_a_layer, 2 * job.batch_size))
    rng = np.random.default_rng(job.recipe.seed)
    return job.supply.plain(rng.permutation(len(job.supply))[:count])


def _measure_batch_norm(job: Job, model: keras.Model, encode: Encoder) -> None:
    variables.measure_batch_norm(model, encode(_usual_samples(job)))


def _run_step(job: Job, step: _Step, lessons: Lessons, saved: State | None) -> None:
    recipe, model, batches = job.recipe, step.model, step.batches
    learner = Learner(job, model, len(batches), step.bitwise)
    if saved:
        learner.restore(saved.variables)
    done = saved.batches if saved else batches.start
    name, noted = _step_name(job) if step.bitwise else "real-valued", -math.inf
    while done < batches.stop:
        epoch = done // job.batches_per_epoch
        stop = min((epoch + 1) * job.batches_per_epoch, batches.stop)
        lesson = lessons.epoch(epoch)
        losses = []
        for number in counted(range(done, stop), f"Batches of epoch {epoch + 1}"):
            if step.bitwise and (number - batches.start) % _BATCHES_BETWEEN_SPARSITY_FIXES == 0:
                variables.restore_sparsity(model, recipe, job.plan)
            batch, taught = lesson(number % job.batches_per_epoch)
            losses.append(learner.learn(step.encode(batch.x), batch.y, taught).numpy())
        done, loss = stop, float(np.mean(losses))
        if done == batches.stop or is_recorded(epoch + 1, recipe.epochs):
            epochs_done = done / job.batches_per_epoch
            step.history.append(entry(epochs_done, name, loss, _validate(job, step)))
        if job.checkpoint:
            job.checkpoint.save(State(done, learner.state(), step.real_accuracy, step.history))
        if done == batches.stop or time.monotonic() - noted > SECONDS_BETWEEN_NOTES:
            note(f"Epoch {epoch + 1} of {recipe.epochs}, {name}: loss {loss:.4f}")
            noted = time.monotonic()
    if step.bitwise:
        variables.restore_sparsity(model, recipe, job.plan)
    learner.finish()


def _validate(job: Job, step: _Step) -> dict[str, float]:
    if not job.validation:
        return {}
    chunk = job.plan.chunk
    samples = job.validation.take(validated_rows(len(job.validation), _VALIDATED_CHUNKS * chunk))
    return {"accuracy": accuracy(samples, scorer(step.model, step.encode), chunk)}


def _step_name(job: Job) -> str:
    widths = frozenset(node.weight_bits for node in job.plan.weighted)
    return "binary" if widths == {1} else "ternary" if widths == {"ternary"} else "quantised"
