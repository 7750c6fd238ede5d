"""`train_network`: from a recipe and data to a `Network`. See docs/training.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bnn.api.detector_training import DetectorResult, train_detector
from bnn.api.evaluation import Evaluation, compare
from bnn.api.network import Network
from bnn.api.segmenting import evaluate_scenes
from bnn.data import DataLike, Dataset, Split, TableSettings, load_clips, load_data, provenance
from bnn.data.clips.settings import AUDIO
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph, reference
from bnn.progress import note
from bnn.raster.dataset import SceneSet, holds_scenes, load_scenes, refuse_unused
from bnn.raster.pairs import refuse_as_classes
from bnn.train.job import answers
from bnn.train.prepare import Prepared, divided, prepare
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.run import Trained, run
from bnn.train.settings import Bits
from bnn.train.spiking import classes
from bnn.train.spiking.run import train as train_spiking

_COMPARED_CLIPS = 4000


@dataclass(frozen=True)
class TrainingResult:
    """The accuracies, from 0 to 1, after the bitwise and the real-valued step.

    Both are measured on `count` held-out samples or pixels, as is `macro_f1`. `larq_model` takes
    the encoded input in flat rows: ±1, or the levels of `bnn.network.reference.encode`.

    For a spiking network they are those in fixed point and in floats, and there is no Larq model.
    `activity` has each layer's firing rate on training clips.
    """

    network: Network
    accuracy: float
    real_accuracy: float | None
    validation_accuracy: float | None
    count: int
    larq_model: Any
    macro_f1: float
    activity: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Destination:
    """Where a run keeps its state, and its network in the end."""

    output: StrPath | None
    checkpoint: StrPath | None
    resume: bool

    def __post_init__(self) -> None:
        if self.output is not None and Path(self.output).is_dir():
            raise BnnError(
                f"{self.output} is a folder. Name a file for the network, such as net.bnn."
            )
        if self.resume and self.state is None:
            raise BnnError("There is nothing to resume from. Name the output or the checkpoint.")

    @property
    def state(self) -> Path | None:
        if self.checkpoint:
            return Path(self.checkpoint)
        return None if self.output is None else Path(f"{self.output}.checkpoint")

    def write(self, graph: Graph) -> Network:
        if self.output is None:
            return Network(graph)
        network = Network(graph, Path(self.output).stem)
        network.save(self.output)
        return network

    def deliver(self, graph: Graph) -> Network:
        """Ends a run, whose state is then of no use."""
        network = self.write(graph)
        if self.state and not self.checkpoint:
            self.state.unlink(missing_ok=True)
        return network


def train_network(
    recipe: Recipe | StrPath | None = None,
    *,
    data: DataLike | SceneSet,
    layers: str | Sequence[int | Mapping[str, Any]] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    sparsity: float | None = None,
    bits: Bits | None = None,
    weight_bits: Bits | None = None,
    activation_bits: Bits | None = None,
    input_bits: int | None = None,
    thermometer: int | None = None,
    validation: float | None = None,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    window: int | None = None,
    hop: int | None = None,
    decimate: int | None = None,
    step: float | None = None,
    split: str | None = None,
    group: str | None = None,
    time: str | None = None,
    bands: str | Sequence[str | int] | None = None,
    sensor: str | None = None,
    unlabelled: int | None = None,
    frames: int | None = None,
    frame_ms: float | None = None,
    neuron: str | None = None,
    formats: str | Sequence[str] | None = None,
    output: StrPath | None = None,
    checkpoint: StrPath | None = None,
    resume: bool = False,
) -> TrainingResult | DetectorResult:
    """Train in two steps, lower the Larq model to integers, and check that the two agree.

    `recipe` is a TOML file or a built-in name, and the keywords from `layers` to `formats`
    override its settings of the same names; those from `label` on are in its `[table]`, and those
    from `bands` on in its `[raster]`. `epochs` counts both steps, and a `sparsity` makes the
    weights ternary.

    A recipe with `[spiking]` trains a spiking network on clips, in one step. `frames` and
    `frame_ms` are in its `[clips]`. See docs/spiking-training.md. With `[detection]` too, it is a
    detector, and the result is a `DetectorResult`. See docs/detection.md.

    The state is saved after each epoch in `checkpoint`, or else beside `output` until that is
    written. A run continues from a checkpoint of the same recipe and data. With `resume`, the
    lack of one is refused.
    """
    changes: dict[str, Any] = {"layers": layers, "epochs": epochs, "seed": seed}
    changes |= {"sparsity": sparsity, "validation": validation}
    changes |= {"bits": bits, "weight_bits": weight_bits, "activation_bits": activation_bits}
    changes |= {"input_bits": input_bits, "thermometer": thermometer}
    changes |= {"label": label, "columns": columns, "ignore": ignore}
    changes |= {"window": window, "hop": hop, "split": split, "group": group, "time": time}
    changes |= {"decimate": decimate, "step": step}
    changes |= {"bands": bands, "sensor": sensor, "unlabelled": unlabelled}
    changes |= {"frames": frames, "frame_ms": frame_ms, "neuron": neuron, "formats": formats}
    by_pixel = holds_scenes(data)
    usual = "segment" if by_pixel else classes.usual_recipe(data)
    settings = load_recipe(recipe, usual).overridden(changes)
    destination = Destination(output, checkpoint, resume)
    if settings.detection:
        return train_detector(settings, data, destination)
    if settings.spiking:
        return _train_on_clips(settings, data, destination)
    if usual and not by_pixel:
        raise BnnError(f"Clips need a spiking network. Use the recipe {usual}, or add [spiking].")
    prepared = prepare(settings, data_for(settings, data, by_pixel))
    trained = run(prepared, destination.state, resume)
    test, validation_accuracy = measure(prepared, trained)
    notes = {**trained.graph.notes, "accuracy": test.accuracy}
    return TrainingResult(
        destination.deliver(replace(trained.graph, notes=notes)),
        test.accuracy,
        trained.real_accuracy,
        validation_accuracy,
        test.count,
        trained.model,
        test.macro_f1,
    )


def _train_on_clips(
    recipe: Recipe, source: DataLike | SceneSet, destination: Destination
) -> TrainingResult:
    if isinstance(source, SceneSet):
        raise BnnError("A spiking network learns from clips, not from scenes. Use another recipe.")
    data = load_clips(source, recipe.clips)
    parts = divided(recipe, data)
    plan = classes.prepare_clips(recipe, data, parts)
    sound = data.front_end.get("kind") == AUDIO
    objective = classes.Classification(recipe, parts, data.classes, sound)
    trained = train_spiking(recipe, plan, objective, destination.state, destination.resume)
    graph = replace(trained.graph, class_names=data.class_names, front_end=data.front_end)
    names = graph.label_names

    def measured(split: Split, what: str) -> tuple[Evaluation, float]:
        real = classes.real_labels(trained.model.outputs, split.x)
        fixed = reference.scores(graph, split.x).argmax(axis=-1)
        figures, real_accuracy = compare(split.y, fixed, names, {}), float(np.mean(real == split.y))
        note(
            f"On {len(split):,} {what} clips: {real_accuracy:.2%} real-valued, "
            f"{figures.accuracy:.2%} in fixed point. Labels that differ: {np.sum(real != fixed):,}."
        )
        return figures, real_accuracy

    # A few held-out clips say little about what rounding costs.
    measured(
        parts.train.take(slice(None, None, len(parts.train) // _COMPARED_CLIPS + 1)), "training"
    )
    validation = measured(parts.validation, "validation")[0] if parts.validation else None
    test, real = measured(parts.test, "held-out")
    notes = {**graph.notes, "real_accuracy": real, "accuracy": test.accuracy}
    notes[provenance.NOTES_KEY] = provenance.describe(data.name, parts.train, parts.test)
    return TrainingResult(
        destination.deliver(replace(graph, notes=notes)),
        test.accuracy,
        real,
        validation.accuracy if validation else None,
        test.count,
        None,
        test.macro_f1,
        {name: notes["activity"][name] for name in plan.shapes if name not in plan.outputs},
    )


def data_for(recipe: Recipe, data: DataLike | SceneSet, by_pixel: bool) -> Dataset | SceneSet:
    if isinstance(data, SceneSet):
        return data
    if not isinstance(data, Dataset) and by_pixel:
        if recipe.table != TableSettings():
            raise BnnError(f"{data} is no table. Leave out the settings for tables.")
        return load_scenes(Path(data), recipe.raster, recipe.validation)
    refuse_unused(recipe.raster)
    dataset = load_data(data, recipe.table)
    if not isinstance(data, Dataset) and not dataset.front_end:
        refuse_as_classes(dataset.class_names)
    return dataset


def measure(prepared: Prepared, trained: Trained) -> tuple[Evaluation, float | None]:
    """The figures on the held-out samples, and the accuracy on those for validation, if any."""
    graph, data, job = trained.graph, prepared.data, trained.job
    if isinstance(data, SceneSet):
        test = evaluate_scenes(graph, data.test)
        validation = evaluate_scenes(graph, data.validation) if data.validation else None
    else:
        names = graph.label_names
        test, validation = compare(*trained.answers, names, {}), None
        if job.validation:
            found = answers(job.validation, partial(reference.scores, graph), job.plan.chunk)
            validation = compare(*found, names, {})
    if validation:
        note(
            f"Validation: {validation.accuracy:.2%} on {validation.count:,} labels, with a macro "
            f"F1 of {validation.macro_f1:.2%}."
        )
    return test, validation.accuracy if validation else None
