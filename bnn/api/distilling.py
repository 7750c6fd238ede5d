"""`distill`: a small quantised student from a large float teacher. See docs/distillation.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.api.analysis import inspect
from bnn.api.evaluation import Evaluation, compare
from bnn.api.model_files import model_path
from bnn.api.network import Network
from bnn.api.training import Destination, data_for, measure
from bnn.convert.inputs import given_scaling
from bnn.data import DataLike
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.progress import note
from bnn.raster.dataset import SceneSet, holds_scenes
from bnn.teaching.course import default_student, for_samples, for_scenes
from bnn.teaching.opening import open_model
from bnn.teaching.shortage import Shortage
from bnn.train.job import answers
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.run import run
from bnn.train.settings import Bits


@dataclass(frozen=True)
class Distilled:
    """The figures are on `count` held-out samples or pixels, and None where there are none.

    `agreement` is the share on which student and teacher give one label: without data, that of
    synthetic samples. `size_ratio` is the teacher's parameters over the student's.
    """

    network: Network
    accuracy: float | None
    teacher_accuracy: float | None
    macro_f1: float | None
    teacher_macro_f1: float | None
    validation_accuracy: float | None
    count: int
    agreement: float
    parameters: int
    teacher_parameters: int
    size_ratio: float


def distill(
    teacher: Any,
    recipe: Recipe | StrPath | None = None,
    *,
    data: DataLike | SceneSet | None = None,
    samples: int | None = None,
    synthetic: int | None = None,
    synthesis: str | None = None,
    input_scale: ArrayLike | None = None,
    input_offset: ArrayLike | None = None,
    input_threshold: ArrayLike | None = None,
    input_range: tuple[float, float] | None = None,
    class_names: Sequence[str] = (),
    layers: str | Sequence[int | Mapping[str, Any]] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    bits: Bits | None = None,
    weight_bits: Bits | None = None,
    activation_bits: Bits | None = None,
    input_bits: int | None = None,
    validation: float | None = None,
    bands: str | Sequence[str | int] | None = None,
    sensor: str | None = None,
    unlabelled: int | None = None,
    output: StrPath | None = None,
    checkpoint: StrPath | None = None,
    resume: bool = False,
) -> Distilled:
    """Train a student on the answers of a live Keras model, or an `.h5`, `.keras` or ONNX file.

    `samples` limits how many of the data's training samples are used, down to 0. Where there are
    few or none, `synthetic` ones are added. Without any, `synthesis` is `"recover"`, from a Keras
    teacher, or `"generate"`, and they span `input_range`.

    The other input options are those of `import_model`, and the rest those of `train_network`.
    """
    path = model_path(teacher, output, "teacher")
    changes: dict[str, Any] = {"layers": layers, "epochs": epochs, "seed": seed, "bits": bits}
    changes |= {"weight_bits": weight_bits, "activation_bits": activation_bits}
    changes |= {"input_bits": input_bits, "validation": validation}
    changes |= {"bands": bands, "sensor": sensor, "unlabelled": unlabelled}
    by_pixel = holds_scenes(data)
    usual = "segment" if by_pixel else "student"
    settings = load_recipe(recipe, usual).overridden(changes)
    shortage = Shortage(samples, synthetic, synthesis, input_range)
    destination = Destination(output, checkpoint, resume)
    dataset = None if data is None else data_for(settings, data, by_pixel)
    try:
        model = open_model(path or teacher)
        scaling = given_scaling(
            model.scaling, model.whole, input_scale, input_offset, input_threshold
        )
    except BnnError as error:
        raise BnnError(f"Cannot use {path or 'the teacher'}. {error}") from error
    if isinstance(dataset, SceneSet):
        course = for_scenes(settings, model, scaling, dataset, shortage, tuple(class_names))
    else:
        if layers is None and settings.layers == load_recipe(usual).layers:
            settings = default_student(settings, model)
        course = for_samples(settings, model, scaling, dataset, shortage, tuple(class_names))

    job, names = course.prepared.job, [str(label) for label in range(course.teacher.classes)]
    true, taught = answers(job.test, course.teacher, job.plan.chunk)
    theirs: Evaluation | None = compare(true, taught, names, {}) if dataset else None
    if theirs:
        note(f"Teacher: {theirs.accuracy:.2%} on {theirs.count:,} held-out labels.")
    trained = run(course.prepared, destination.state, resume)
    graph, (_, learnt) = trained.graph, trained.answers
    ours, validation_accuracy = measure(course.prepared, trained) if dataset else (None, None)
    facts = {"teacher": model.name, "input": str(scaling), "samples": course.samples}
    notes = {**graph.notes, "accuracy": ours and ours.accuracy, "distilled": facts}
    network = destination.deliver(replace(graph, notes=notes))
    parameters = inspect(network).parameters + job.plan.neuron_parameters
    return Distilled(
        network,
        ours.accuracy if ours else None,
        theirs.accuracy if theirs else None,
        ours.macro_f1 if ours else None,
        theirs.macro_f1 if theirs else None,
        validation_accuracy,
        ours.count if ours else 0,
        float(np.mean(learnt == taught)),
        parameters,
        model.parameters,
        model.parameters / parameters,
    )
