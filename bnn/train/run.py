"""A whole training run: from a prepared job to a checked integer network."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bnn.convert.keras import lower_trained
from bnn.data import Split
from bnn.network import Graph, reference
from bnn.progress import note
from bnn.train import encoding, history
from bnn.train.checkpoint import Checkpoint
from bnn.train.job import Job, Teach, answers
from bnn.train.prepare import Prepared
from bnn.train.supply import Varied
from bnn.vision.framing import SIDE

# The check holds every layer's results for all of its samples.
_CHECKED_SAMPLES = 256
_CHECKED_VALUES = 2**24


@dataclass(frozen=True)
class Trained:
    """`job` is the one that ran, whose validation samples may have gone through the camera.

    `answers` are the true and the network's class for every held-out label.
    """

    graph: Graph
    model: Any
    real_accuracy: float | None
    job: Job
    answers: tuple[np.ndarray, np.ndarray]


def run(prepared: Prepared, checkpoint: Path | None, resume: bool) -> Trained:
    """Without a teacher, everything that can be refused is refused before TensorFlow loads."""
    job = prepared.job
    if checkpoint:
        job = replace(job, checkpoint=Checkpoint.of_run(checkpoint, job.recipe, *prepared.arrays))
    saved = job.checkpoint.load(required=resume) if job.checkpoint else None
    if job.recipe.scenes:
        job = _through_camera(job)
    note("Loading TensorFlow")
    from bnn.train import two_step

    model, real_accuracy, curves = two_step.train_model(job, saved)
    larq = two_step.scorer(model, partial(encoding.as_values, job.plan.input))
    graph, equal, held_out = _lowered(job, model, larq)
    notes: dict[str, Any] = {"recipe": job.recipe.settings(), "real_accuracy": real_accuracy}
    notes |= {"labels_equal_to_larq": equal, history.NOTES_KEY: curves} | prepared.notes
    graph = replace(_with_output_names(graph, job), notes=notes, front_end=prepared.front_end)
    graph = replace(graph, class_names=prepared.data.class_names)
    return Trained(graph, model, real_accuracy, job, held_out)


def _lowered(job: Job, model: Any, larq: Teach) -> tuple[Graph, int, tuple[np.ndarray, np.ndarray]]:
    """The integer network, the held-out samples with all of Larq's labels, and its answers."""
    checked = max(1, min(_CHECKED_SAMPLES, _CHECKED_VALUES // sum(job.plan.sizes)))
    graph, _ = lower_trained(model, job.plan.input, job.test.take(slice(checked)).x)
    differs: list[bool] = []

    def compared_scores(x: np.ndarray) -> np.ndarray:
        scores = reference.scores(graph, x)
        unequal = scores.argmax(axis=-1) != larq(x).argmax(axis=-1)
        differs.extend(unequal.reshape(len(x), -1).any(axis=1))
        return scores

    held_out = answers(job.test, compared_scores, job.plan.chunk)
    differing = np.flatnonzero(differs).tolist()
    for start in range(0, len(differing), checked):
        # This fails unless float32 rounding at a boundary explains each difference.
        lower_trained(model, job.plan.input, job.test.take(np.array(differing[start:][:checked])).x)
    count, equal = len(job.test), len(job.test) - len(differing)
    agreement = f"{equal:,} of {count:,} samples; float32 rounding explains the rest"
    note(
        f"Bitwise network: Larq's labels on {agreement if differing else f'all {count:,} samples'}."
    )
    return graph, equal, held_out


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

    recipe, supply, validation = job.recipe, job.supply, job.validation
    assert isinstance(supply, Varied)
    if isinstance(validation, Split):
        validation = Split(seen(validation, 1, recipe.seed + 1)[0], validation.y)
    supply = replace(supply, views=seen(supply.train, recipe.scenes, recipe.seed))
    return replace(job, supply=supply, validation=validation)
