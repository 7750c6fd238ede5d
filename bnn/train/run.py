"""A whole training run: from a recipe and data to a checked integer network."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bnn.convert.keras import lower_trained
from bnn.data import Dataset, Split, provenance
from bnn.network import Graph, reference
from bnn.progress import note
from bnn.train import encoding
from bnn.train.job import Job
from bnn.train.prepare import prepare
from bnn.train.recipe import Recipe
from bnn.vision.framing import SIDE

# The check holds every layer's results for all of its samples.
_CHECKED_SAMPLES = 256
_CHECKED_VALUES = 2**24


@dataclass(frozen=True)
class Trained:
    graph: Graph
    model: Any
    accuracy: float
    real_accuracy: float
    validation_accuracy: float | None
    count: int


def run(recipe: Recipe, data: Dataset, checkpoint: Path | None, resume: bool) -> Trained:
    """Everything that can be refused is refused before TensorFlow loads."""
    job = prepare(recipe, data, checkpoint)
    saved = job.checkpoint.load(required=resume) if job.checkpoint else None
    if recipe.scenes:
        job = _through_camera(job)
    note("Loading TensorFlow")
    from bnn.train import two_step

    model, real_accuracy = two_step.train_model(job, saved)
    checked = max(1, min(_CHECKED_SAMPLES, _CHECKED_VALUES // sum(job.plan.sizes)))
    graph, _ = lower_trained(model, job.plan.input, job.test.x[:checked])
    labels = _labels(graph, job.test)
    encode = partial(encoding.as_values, job.plan.input)
    differing = np.flatnonzero(labels != two_step.held_out_labels(job, model, encode))
    for start in range(0, len(differing), checked):
        # This fails unless float32 rounding at a boundary explains each difference.
        lower_trained(model, job.plan.input, job.test.x[differing[start : start + checked]])
    accuracy, equal = float(np.mean(labels == job.test.y)), len(labels) - len(differing)
    agreement = f"all {equal:,} samples"
    if len(differing):
        agreement = f"{equal:,} of {len(labels):,} samples; float32 rounding explains the rest"
    note(f"Bitwise network: {accuracy:.2%}, with Larq's label on {agreement}.")
    validation_accuracy = None
    if job.validation:
        validation_accuracy = float(np.mean(_labels(graph, job.validation) == job.validation.y))
        note(f"Validation: {validation_accuracy:.2%} on {len(job.validation):,} samples.")
    notes = {
        "recipe": job.recipe.settings(),
        "accuracy": accuracy,
        "real_accuracy": real_accuracy,
        "labels_equal_to_larq": equal,
        provenance.NOTES_KEY: provenance.describe(data.name, job.train, job.test),
    }
    graph = _with_output_names(graph, job)
    graph = replace(graph, class_names=data.class_names, notes=notes, front_end=data.front_end)
    return Trained(graph, model, accuracy, real_accuracy, validation_accuracy, len(labels))


def _with_output_names(graph: Graph, job: Job) -> Graph:
    """The first output is `scores`, and a further one is named after its layer in the recipe."""
    wanted = ["scores", *(f"{node.layer.name}_scores" for node in job.plan.outputs[1:])]
    names = dict(zip(graph.outputs, wanted, strict=True))
    layers = [replace(x, name=names[x.name]) if x.name in names else x for x in graph.layers]
    return replace(graph, layers=tuple(layers), outputs=tuple(wanted))


def _through_camera(job: Job) -> Job:
    """Train and validate on what the digit finder makes of each sample. The test stays plain."""
    from bnn.train.camera import camera_views

    def seen(split: Split, count: int, seed: int) -> np.ndarray:
        views = camera_views(split.x.reshape(-1, SIDE, SIDE), split.y, count, seed)
        return views.reshape(count, *split.x.shape)

    recipe, validation = job.recipe, job.validation
    if validation:
        validation = Split(seen(validation, 1, recipe.seed + 1)[0], validation.y)
    return replace(job, views=seen(job.train, recipe.scenes, recipe.seed), validation=validation)


def _labels(graph: Graph, split: Split) -> np.ndarray:
    return reference.scores(graph, split.x).argmax(axis=1)
