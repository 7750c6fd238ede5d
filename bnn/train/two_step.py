"""Training in two steps: a real-valued network, then noisy backpropagation on its integer form."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from bnn.backend import keras, tf
from bnn.progress import note
from bnn.train import augment, encoding, models, variables
from bnn.train.checkpoint import State
from bnn.train.job import Job
from bnn.train.learner import Learner
from bnn.train.quantizers import Form

Encoder = Callable[[np.ndarray], np.ndarray]

_BATCHES_BETWEEN_SPARSITY_FIXES = 16
_STATISTICS_SAMPLES = 10_000
_CHUNK = 2000
# Bounds the memory of a model's largest tensor, outside training.
_MOST_VALUES = 2**25
_SECONDS_BETWEEN_NOTES = 2


def train_model(job: Job, saved: State | None = None) -> tuple[keras.Model, float]:
    """The finished Larq model, and the accuracy that the real-valued step reached."""
    recipe, plan = job.recipe, job.plan
    total = max(2, recipe.epochs * job.batches_per_epoch)
    # The steps divide batches and not epochs, so that a run of one epoch has both.
    switch = min(max(1, round(total * recipe.real_share)), total - 1)
    encode = partial(encoding.as_values, plan.input)
    model = models.build_model(recipe, plan, Form.QUANTIZED)
    if saved:
        note(f"Resuming in epoch {saved.batches // job.batches_per_epoch + 1}.")

    if saved and saved.real_accuracy is not None:
        real_accuracy = saved.real_accuracy
    else:
        real, real_encode = models.build_model(recipe, plan, Form.REAL), _real_encoder(job)
        variables.initialise(real, recipe, plan)
        _run_step(job, real, real_encode, range(switch), saved, None)
        _measure_batch_norm(job, real, real_encode)
        real_accuracy = float(np.mean(held_out_labels(job, real, real_encode) == job.test.y))
        variables.start_shadows(real, model, plan)
        saved = None
    note(f"Real-valued network: {real_accuracy:.2%} on {len(job.test):,} held-out samples.")

    _run_step(job, model, encode, range(switch, total), saved, real_accuracy)
    finished = models.build_model(recipe, plan, Form.FINISHED)
    variables.finish(model, finished, recipe, plan)
    _measure_batch_norm(job, finished, encode)
    return finished, real_accuracy


def held_out_labels(job: Job, model: keras.Model, encode: Encoder) -> np.ndarray:
    """The answers of the model's first output, for the held-out samples."""
    chunk = max(1, min(_CHUNK, _MOST_VALUES // sum(job.plan.sizes)))
    chunks = np.split(job.test.x, range(chunk, len(job.test), chunk))
    logits = (tf.nest.flatten(model(encode(x), training=False))[0] for x in chunks)
    return np.concatenate([each.numpy().argmax(1) for each in logits])


def _real_encoder(job: Job) -> Encoder:
    layer = job.plan.input
    if job.recipe.real_inputs == "bits" or layer.thresholds.shape[1] > 1:
        return partial(encoding.as_values, layer)
    return partial(encoding.as_scaled, layer, spread=encoding.spread_around(layer, job.train.x))


def _measure_batch_norm(job: Job, model: keras.Model, encode: Encoder) -> None:
    count = min(_STATISTICS_SAMPLES, max(_MOST_VALUES // max(job.plan.sizes), 2 * job.batch_size))
    rows = np.random.default_rng(job.recipe.seed).permutation(len(job.train))[:count]
    variables.measure_batch_norm(model, encode(job.samples(rows, 0)))


def _run_step(
    job: Job,
    model: keras.Model,
    encode: Encoder,
    batches: range,
    saved: State | None,
    real_accuracy: float | None,
) -> None:
    """Train on some batches of the run. The step is the bitwise one once the real one is done."""
    recipe, bitwise = job.recipe, real_accuracy is not None
    rate = recipe.learning_rate if bitwise else recipe.real_learning_rate
    factors = [models.factor_layer(model, node) for node in job.plan.outputs]
    learner = Learner(model, factors, rate, len(batches), recipe.label_smoothing)
    if saved:
        learner.restore(saved.variables)
    done = saved.batches if saved else batches.start
    noted = -math.inf
    while done < batches.stop:
        epoch = done // job.batches_per_epoch
        stop = min((epoch + 1) * job.batches_per_epoch, batches.stop)
        draw = _batch_drawer(job, epoch)
        losses = []
        for batch in range(done, stop):
            if bitwise and (batch - batches.start) % _BATCHES_BETWEEN_SPARSITY_FIXES == 0:
                variables.restore_sparsity(model, recipe, job.plan)
            x, y = draw(batch % job.batches_per_epoch)
            losses.append(learner.learn(encode(x), y).numpy())
        done = stop
        if job.checkpoint:
            job.checkpoint.save(State(done, learner.state(), real_accuracy))
        if done == batches.stop or time.monotonic() - noted > _SECONDS_BETWEEN_NOTES:
            step = _step_name(job) if bitwise else "real-valued"
            note(f"Epoch {epoch + 1} of {recipe.epochs}, {step}: loss {np.mean(losses):.4f}")
            noted = time.monotonic()
    if bitwise:
        variables.restore_sparsity(model, recipe, job.plan)
    learner.finish()


def _step_name(job: Job) -> str:
    widths = frozenset(node.weight_bits for node in job.plan.weighted)
    return "binary" if widths == {1} else "ternary" if widths == {"ternary"} else "quantised"


def _batch_drawer(job: Job, epoch: int) -> Callable[[int], tuple[np.ndarray, np.ndarray]]:
    """An epoch's batches follow from the seed alone, so a resumed run sees the same ones."""
    rng = np.random.default_rng([job.recipe.seed, epoch])
    order = rng.permutation(len(job.train))
    if job.recipe.augments:
        transforms = augment.random_transforms(job.recipe, job.train.x.shape[1:], len(order), rng)

    def draw(number: int) -> tuple[np.ndarray, np.ndarray]:
        rows = order[number * job.batch_size :][: job.batch_size]
        x = job.samples(rows, epoch)
        if job.recipe.augments:
            x = augment.transform(x, transforms[rows])
        return x, job.train.y[rows]

    return draw
