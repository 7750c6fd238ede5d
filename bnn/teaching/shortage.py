"""Making up for too little data, with blends of real samples or with synthetic ones."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.convert.inputs import BYTES, Scaling, suits_bytes
from bnn.data import Split
from bnn.data.dataset import check_size
from bnn.errors import BnnError
from bnn.teaching import generator
from bnn.teaching.teacher import Model, Teacher
from bnn.train import samples as sample_kinds
from bnn.train.recipe import Recipe

# Data is filled up to this many samples, or fewer if they are large.
_USUAL_SAMPLES = 20_000
_USUAL_VALUES = 2**26
# One in this many synthetic samples is recovered. The rest are its offspring.
_RECOVERED_SHARE = 4
# A flat input of a square number of values, from this many on, is taken for a picture.
_LEAST_FLAT_PICTURE = 400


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


def shape_without_data(recipe: Recipe, model: Model, test: Split | None) -> tuple[int, ...]:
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


def raw_ends(scaling: Scaling, given: tuple[float, float] | None) -> np.ndarray:
    for_bytes = scaling.threshold is not None or suits_bytes(scaling.scale, scaling.offset)
    if not (ends := given or scaling.raw_range or (BYTES if for_bytes else None)):
        raise BnnError("Without data, the raw values are unknown. Give --input-range, like 0,255.")
    return np.array(ends, float)


def synthetic_count(wanted: int | None, real: Split | None, size: int) -> int:
    usual = max(100, min(_USUAL_SAMPLES, _USUAL_VALUES // size))
    if wanted is None:
        return usual if not real else usual // 2 if len(real) < usual // 2 else 0
    if not real and wanted < 100:
        raise BnnError("Without data, a student needs at least 100 synthetic samples.")
    check_size("The synthetic samples", (wanted, size), 8)
    return wanted


def with_blends(real: Split, count: int, rng: np.random.Generator) -> Split:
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


def synthesised(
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
