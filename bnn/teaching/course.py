"""What a student learns from: its teacher, and all, some or none of the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.convert.inputs import Scaling
from bnn.data import Dataset, Split, provenance
from bnn.errors import BnnError
from bnn.progress import note
from bnn.raster.dataset import SceneSet
from bnn.teaching import generator
from bnn.teaching.judging import agreed_names, check_sense, some_of_each
from bnn.teaching.shortage import (
    Shortage,
    raw_ends,
    shape_without_data,
    synthesised,
    synthetic_count,
    with_blends,
)
from bnn.teaching.teacher import Model, Teacher
from bnn.train.prepare import Parts, Prepared, divided, prepare_samples, prepare_scenes
from bnn.train.recipe import Recipe

_PROBED = 16
_JUDGED = 1024


@dataclass(frozen=True)
class Course:
    """`samples` says in words what the student sees."""

    prepared: Prepared
    teacher: Teacher
    samples: str


def default_student(recipe: Recipe, model: Model) -> Recipe:
    """The recipe's convolutions suit pictures. Other samples get dense layers."""
    shape = tuple(size or 2**10 for size in model.channels_last_shape)
    return recipe if generator.is_picture_shape(shape) else replace(recipe, layers=(64, 64))


def for_scenes(
    recipe: Recipe,
    model: Model,
    scaling: Scaling,
    data: SceneSet,
    shortage: Shortage,
    names: tuple[str, ...],
) -> Course:
    if names and len({*names}) == len(names) == data.classes:
        data = replace(data, class_names=names)
    elif names:
        raise BnnError(f"The masks have {data.classes} classes. Give each a name of its own.")
    if shortage != Shortage():
        raise BnnError("Synthetic samples are not made for rasters. Leave out their options.")
    *sides, bands = model.channels_last_shape
    if len(sides) != 2 or bands not in (None, len(data.record.bands)):
        raise BnnError(
            f"The teacher takes samples of the shape {model.channels_last_shape}, and the images "
            f"have {len(data.record.bands)} bands. Choose the teacher's with --bands."
        )
    patch = tuple(side or recipe.raster.patch for side in sides)
    prepared = prepare_scenes(recipe, data, patch)
    probe = prepared.job.supply.plain(np.arange(2))
    teacher = Teacher(model.at_shape(probe.shape[1:]), scaling, probe)
    if teacher.output_shape != patch or teacher.classes != data.classes:
        raise BnnError(
            f"The teacher gives {teacher.classes} classes for {teacher.output_shape} cells, and "
            f"the masks have {data.classes} for {patch} pixels. Where they lack some, name all "
            "classes in the recipe's [raster]."
        )
    rows = np.arange(min(len(prepared.job.supply), max(8, _JUDGED * 2**6 // math.prod(patch))))
    check_sense(teacher, prepared.job.supply.version(0)(rows))
    return _course(prepared, teacher, "squares of the training images")


def for_samples(
    recipe: Recipe,
    model: Model,
    scaling: Scaling,
    data: Dataset | None,
    shortage: Shortage,
    class_names: tuple[str, ...],
) -> Course:
    rng = np.random.default_rng([recipe.seed, 2])
    parts = divided(recipe, data) if data and data.train else None
    if scaling.threshold is not None and np.size(scaling.threshold) == 1 and not recipe.thermometer:
        recipe = recipe.overridden({"input_threshold": float(np.ravel(scaling.threshold)[0])})
    maker = _CourseMaker(recipe, model, scaling, data, parts, shortage, class_names, rng)
    real = some_of_each(parts.train, shortage.samples, rng) if parts else None
    return maker.from_real(real) if real else maker.from_teacher_alone()


@dataclass(frozen=True)
class _CourseMaker:
    """`parts` is None where the data has no training samples, or there is no data."""

    recipe: Recipe
    model: Model
    scaling: Scaling
    data: Dataset | None
    parts: Parts | None
    shortage: Shortage
    class_names: tuple[str, ...]
    rng: np.random.Generator

    def from_real(self, real: Split) -> Course:
        assert self.data and self.parts
        teacher = Teacher(self.model.at_shape(real.x.shape[1:]), self.scaling, real.x[:_PROBED])
        data = replace(self.data, class_names=self._checked_names(teacher))
        count = synthetic_count(self.shortage.synthetic, real, teacher.probe[0].size)
        parts = Parts(with_blends(real, count, self.rng), self.parts.test, self.parts.validation)
        notes = {provenance.NOTES_KEY: provenance.describe(data.name, real, parts.test)}
        prepared = replace(prepare_samples(self.recipe, data, parts), notes=notes)
        blends = f" and {count:,} blends of them" if count else ""
        return _course(prepared, teacher, f"{len(real):,} real samples{blends}")

    def from_teacher_alone(self) -> Course:
        test, shortage, rng = self._test, self.shortage, self.rng
        shape = shape_without_data(self.recipe, self.model, test)
        ends = raw_ends(self.scaling, shortage.raw_range)
        probe = generator.raw_values(generator.random_shapes(shape, _PROBED, rng), ends)
        teacher = Teacher(self.model.at_shape(shape), self.scaling, probe)
        names = self._checked_names(teacher)
        count = synthetic_count(shortage.synthetic, None, teacher.probe[0].size)
        made, what = synthesised(teacher, count, ends, shortage.synthesis, rng)
        if test:
            made = made.reshape(len(made), *test.x.shape[1:])
        else:
            spared, made = np.split(made, [len(made) // 20])
            test = Split(spared, teacher(spared).argmax(axis=-1))
        train = Split(made, np.full(len(made), -1))
        data = replace(self.data or Dataset("synthetic", train, test, names), class_names=names)
        parts = Parts(train, test, self.parts.validation if self.parts else None)
        return _course(prepare_samples(self.recipe, data, parts), teacher, f"{count:,} {what}")

    @property
    def _test(self) -> Split | None:
        return self.parts.test if self.parts else self.data.test if self.data else None

    def _checked_names(self, teacher: Teacher) -> tuple[str, ...]:
        """Refuses a teacher that does not suit the data."""
        names = agreed_names(teacher, self.data, self.class_names)
        if labelled := self.parts.train if self.parts else self._test:
            check_sense(teacher, some_of_each(labelled, _JUDGED, np.random.default_rng(0)))
        elif self.model.scaling and np.all(np.abs(self.scaling.scale) < 1):
            raise BnnError("The teacher scales its input itself. Leave out --input-scale.")
        return names


def _course(prepared: Prepared, teacher: Teacher, samples: str) -> Course:
    """A checkpoint is this run's only if the teacher answers as it did."""
    note(f"The student learns from {samples}.")
    job, arrays = replace(prepared.job, teacher=teacher), (*prepared.arrays, teacher(teacher.probe))
    return Course(replace(prepared, job=job, arrays=arrays), teacher, samples)
