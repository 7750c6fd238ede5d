"""What a student learns from: its teacher, and all, some or none of the data."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.convert.inputs import BYTES, Scaling, suits_bytes
from bnn.data import Dataset, Split, provenance
from bnn.data.dataset import check_size
from bnn.errors import BnnError
from bnn.progress import note
from bnn.raster.dataset import SceneSet
from bnn.teaching import generator
from bnn.teaching.judging import agreed_names, check_sense, some_of_each
from bnn.teaching.teacher import Model, Teacher
from bnn.train import samples as sample_kinds
from bnn.train.prepare import Parts, Prepared, divided, prepare_samples, prepare_scenes
from bnn.train.recipe import Recipe

# Data is filled up to this many samples, or fewer if they are large.
_USUAL_SAMPLES = 20_000
_USUAL_VALUES = 2**26
# One in this many synthetic samples is recovered. The rest are its offspring.
_RECOVERED_SHARE = 4
# A flat input of a square number of values, from this many on, is taken for a picture.
_LEAST_FLAT_PICTURE = 400
_PROBED = 16
_JUDGED = 1024


@dataclass(frozen=True)
class Shortage:
    """The options of `distill` for too little data."""

    samples: int | None = None
    synthetic: int | None = None
    synthesis: str | None = None
    raw_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for key in ("samples", "synthetic"):
            if (count := getattr(self, key)) is not None and (type(count) is not int or count < 0):
                raise BnnError(f"--{key} must be a whole number from 0, not {count!r}.")
        if self.synthesis not in (None, "recover", "generate"):
            raise BnnError(f"There is no synthesis {self.synthesis!r}. Use recover or generate.")
        Scaling(raw_range=self.raw_range).check(1)


@dataclass(frozen=True)
class Course:
    """`samples` says in words what the student sees."""

    prepared: Prepared
    teacher: Teacher
    samples: str


def default_student(recipe: Recipe, model: Model) -> Recipe:
    """The recipe's convolutions suit pictures. Other samples get dense layers."""
    shape = tuple(size or 2**10 for size in model.channels_last_shape)
    return recipe if generator.is_picture(shape) else replace(recipe, layers=(64, 64))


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
    test = parts.test if parts else data.test if data else None
    real = some_of_each(parts.train, shortage.samples, rng) if parts else None
    if scaling.threshold is not None and np.size(scaling.threshold) == 1 and not recipe.thermometer:
        recipe = recipe.overridden({"input_threshold": float(np.ravel(scaling.threshold)[0])})
    if real:
        teacher = Teacher(model.at_shape(real.x.shape[1:]), scaling, real.x[:_PROBED])
    else:
        shape = _shape_without_data(recipe, model, test)
        ends = _ends(scaling, shortage.raw_range)
        probe = generator.raw_values(generator.random_shapes(shape, _PROBED, rng), ends)
        teacher = Teacher(model.at_shape(shape), scaling, probe)
    names = agreed_names(teacher, data, class_names)
    if labelled := parts.train if parts else test:
        check_sense(teacher, some_of_each(labelled, _JUDGED, np.random.default_rng(0)))
    elif model.scaling and np.all(np.abs(scaling.scale) < 1):
        raise BnnError("The teacher scales its input itself. Leave out --input-scale.")
    count = _synthetic_count(shortage.synthetic, real, teacher.probe[0].size)
    if real:
        train, what = _with_blends(real, count, rng), "blends of them"
    else:
        made, what = _synthesised(teacher, count, ends, shortage.synthesis, rng)
        made = made.reshape(len(made), *test.x.shape[1:]) if test else made
        spared = 0 if test else len(made) // 20
        train = Split(made[spared:], np.full(len(made) - spared, -1))
        test = test or Split(made[:spared], teacher(made[:spared]).argmax(axis=-1))
    assert test
    data = replace(data, class_names=names) if data else Dataset("synthetic", train, test, names)
    prepared = prepare_samples(
        recipe, data, Parts(train, test, parts.validation if parts else None)
    )
    if real:
        notes = {provenance.NOTES_KEY: provenance.describe(data.name, real, test)}
        prepared = replace(prepared, notes=notes)
    told = [f"{len(real):,} real samples"] if real else []
    return _course(prepared, teacher, " and ".join(told + [f"{count:,} {what}"] * bool(count)))


def _course(prepared: Prepared, teacher: Teacher, samples: str) -> Course:
    """A checkpoint is this run's only if the teacher answers as it did."""
    note(f"The student learns from {samples}.")
    job, arrays = replace(prepared.job, teacher=teacher), (*prepared.arrays, teacher(teacher.probe))
    return Course(replace(prepared, job=job, arrays=arrays), teacher, samples)


def _shape_without_data(recipe: Recipe, model: Model, test: Split | None) -> tuple[int, ...]:
    own = model.channels_last_shape
    if recipe.input_shape and None not in own and math.prod(recipe.input_shape) != math.prod(own):  # type: ignore[arg-type]
        raise BnnError(f"The teacher takes samples of the shape {own}. Change input_shape.")
    if None in own and not recipe.input_shape and not test:
        raise BnnError(f"The teacher leaves sizes open, {own}. Set the recipe's input_shape.")
    fixed = model.at_shape(recipe.input_shape or (test.x.shape[1:] if test else ()))
    shape = recipe.input_shape or tuple(size or 0 for size in fixed.channels_last_shape)
    if not recipe.input_shape and shape == (math.isqrt(shape[0]) ** 2,) >= (_LEAST_FLAT_PICTURE,):
        shape = (math.isqrt(shape[0]),) * 2
    return (*shape, 1) if len(shape) == 2 and shape[0] == shape[1] else shape


def _ends(scaling: Scaling, given: tuple[float, float] | None) -> np.ndarray:
    for_bytes = scaling.threshold is not None or suits_bytes(scaling.scale, scaling.offset)
    if not (ends := given or scaling.raw_range or (BYTES if for_bytes else None)):
        raise BnnError("Without data, the raw values are unknown. Give --input-range, like 0,255.")
    return np.array(ends, float)


def _synthetic_count(wanted: int | None, real: Split | None, size: int) -> int:
    usual = max(100, min(_USUAL_SAMPLES, _USUAL_VALUES // size))
    if wanted is None:
        return usual if not real else usual // 2 if len(real) < usual // 2 else 0
    if not real and wanted < 100:
        raise BnnError("Without data, a student needs at least 100 synthetic samples.")
    check_size("The synthetic samples", (wanted, size), 8)
    return wanted


def _with_blends(real: Split, count: int, rng: np.random.Generator) -> Split:
    """The real samples recur, to be about as many as the synthetic ones."""
    if not count:
        return real
    pictures = not real.columns and sample_kinds.are_pictures(real.x)
    parents = real.x.reshape(*real.x.shape[:3], -1) if pictures else real.x.reshape(len(real), -1)
    made = generator.offspring(parents, count, rng).reshape(count, *real.x.shape[1:])
    made = (made if real.x.dtype.kind == "f" and (real.x % 1).any() else made.round()).astype(
        real.x.dtype
    )
    rows = np.arange(len(real) * max(1, count // len(real))) % len(real)
    x, y = np.concatenate([real.x[rows], made]), np.concatenate([real.y[rows], np.full(count, -1)])
    return Split(x, y, columns=real.columns)


def _synthesised(
    teacher: Teacher, count: int, ends: np.ndarray, how: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, str]:
    shape = teacher.probe.shape[1:]
    if how == "recover" and teacher.model.keras is None:
        raise BnnError("Inputs are recovered only from a Keras teacher. Use --synthesis generate.")
    if how == "generate" or teacher.model.keras is None:
        made, what = generator.generate(teacher, shape, count, ends, rng), "generated samples"
    else:
        from bnn.teaching.recovery import recover

        starts = generator.generate(teacher, shape, count // _RECOVERED_SHARE, ends, rng)
        found = recover(teacher, starts, ends)
        made = np.concatenate([found, generator.offspring(found, count - len(found), rng)])
        what = "samples recovered from the teacher"
    made = made[rng.permutation(count)].clip(*ends)
    # The student's input is to span the whole range, whatever was made.
    made[-1].flat[:2] = ends[: made[-1].size]
    return (made.round().astype(np.uint8) if tuple(ends) == BYTES else made), what
