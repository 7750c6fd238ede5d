"""From a recipe and data to a job. All that can be refused is refused here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnn.data import Dataset, Split, front_end, provenance, training_splits, validation_split
from bnn.data.holdout import TOLERATED_OVERLAP
from bnn.errors import BnnError
from bnn.network import Input
from bnn.network.raw import checked_batch, clipped_shares
from bnn.progress import note
from bnn.raster import dataset as scene_sets
from bnn.raster.dataset import SceneSet
from bnn.raster.scenes import covering
from bnn.train import encoding, samples
from bnn.train.job import Job
from bnn.train.plan import make_plan
from bnn.train.recipe import Recipe
from bnn.train.supply import Cropped, Varied
from bnn.vision.framing import SIDE

MAX_BATCH_VALUES = 2**29

_SCENE_INPUT_BITS = 8
_UNMOVED: dict[str, Any] = {"shift": 0.0, "rotation": 0.0, "zoom": 0.0, "warp": 0.0}


@dataclass(frozen=True)
class Prepared:
    """A job, and what the finished network is to remember. `arrays` identify its data."""

    job: Job
    data: Dataset | SceneSet
    arrays: tuple[np.ndarray, ...]
    notes: dict[str, Any]
    front_end: dict[str, Any]


@dataclass(frozen=True)
class Parts:
    train: Split
    test: Split
    validation: Split | None = None


def prepare(recipe: Recipe, data: Dataset | SceneSet) -> Prepared:
    if isinstance(data, SceneSet):
        return prepare_scenes(recipe, data, (recipe.raster.patch,) * 2)
    return prepare_samples(recipe, data, divided(recipe, data))


def divided(recipe: Recipe, data: Dataset) -> Parts:
    train, test = training_splits(data)
    if test is not data.test:
        note(f"{data.name} has no separate test samples, so {len(test):,} are held out.")
    if (share := front_end.trained_share(test.x, data.front_end)) > TOLERATED_OVERLAP:
        note(
            f"About {share:.0%} of the held-out rows are among the training rows too. If files or "
            "rows were copied, the accuracy will be too high: remove the copies."
        )
    if not recipe.validation:
        return Parts(train, test)
    train, validation = validation_split(data, train, recipe.validation)
    return Parts(train, test, validation)


def prepare_samples(recipe: Recipe, data: Dataset, parts: Parts) -> Prepared:
    train = parts.train
    if recipe.scenes and (train.x.shape[1:] != (SIDE, SIDE) or train.x.dtype != np.uint8):
        raise BnnError(
            f"Scenes are made of 28 x 28 bytes, and {data.name} holds {train.x.dtype} of shape "
            f"{train.x.shape[1:]}. Use MNIST's digits, or a recipe without scenes."
        )
    table = bool(data.front_end)
    features = table and (train.x.ndim > 2 or not samples.pixel_range(train.x))
    shape = samples.sample_shape(recipe, train.x, table)
    train, test = _shaped(train, shape), _shaped(parts.test, shape)
    validation = _shaped(parts.validation, shape) if parts.validation else None
    recipe = encoding.with_default_encoding(recipe, train.x, features)
    pixels = None if features else samples.pixel_range(train.x)
    input_layer = encoding.choose_input(recipe, train.x, pixels)
    for split in (train, test, validation):
        if split:
            checked_batch(input_layer, split.x)
    if recipe.augments and (features or not samples.are_pictures(train.x)):
        note("The samples are not pictures, so they are not shifted, turned or zoomed.")
        recipe = replace(recipe, **_UNMOVED, mirror=False)
    plan = make_plan(recipe, input_layer, data.classes)
    job = _checked(Job(recipe, plan, Varied(recipe, train, data.classes), test, validation))
    _describe(input_layer, bool(pixels))
    for split, what in ((train, "training"), (test, "held-out")):
        report_clipping(input_layer, split, what, data)
    notes = {provenance.NOTES_KEY: provenance.describe(data.name, train, test)}
    return Prepared(job, data, (train.x, train.y, test.x, test.y), notes, data.front_end)


def prepare_scenes(recipe: Recipe, data: SceneSet, patch: tuple[int, ...]) -> Prepared:
    if recipe.scenes or recipe.input_shape:
        raise BnnError("The settings scenes and input_shape are not for rasters. Remove them.")
    recipe, fill = replace(recipe, **_UNMOVED), data.record.fill
    if recipe.input_threshold is None and not recipe.input_bits and not recipe.thermometer:
        recipe = replace(recipe, input_bits=_SCENE_INPUT_BITS)
    input_layer = encoding.choose_input(recipe, data.pixels, None)
    input_layer = replace(input_layer, shape=(*patch, len(fill)))
    plan = make_plan(recipe, input_layer, data.classes, by_pixel=True)
    supply = Cropped(recipe, data.train, data.classes, patch, fill)
    validation = covering(data.validation, patch, fill) if data.validation else None
    job = _checked(Job(recipe, plan, supply, covering(data.test, patch, fill), validation))
    _describe(input_layer, pixels=False)
    sources = np.array([scene.source for scene in (*data.train, *data.test)])
    arrays = (sources, *(scene.y for scene in (*data.train, *data.test)))
    notes = {scene_sets.NOTES_KEY: data.provenance()}
    return Prepared(job, data, arrays, notes, data.record.front_end())


def _checked(job: Job) -> Job:
    if (values := sum(job.plan.sizes) * job.batch_size) > MAX_BATCH_VALUES:
        raise BnnError(
            f"The layers would give {values:,} values a batch, and the limit is "
            f"{MAX_BATCH_VALUES:,}. Set batch_size to {MAX_BATCH_VALUES // sum(job.plan.sizes)}."
        )
    return job


def _shaped(split: Split, shape: tuple[int, ...]) -> Split:
    return replace(split, x=split.x.reshape(len(split), *shape))


def _describe(layer: Input, pixels: bool) -> None:
    count = layer.thresholds.shape[1]
    if layer.thermometer:
        form = f"a thermometer code of {count} bits"
    elif count > 1:
        form = f"one of {count + 1} levels"
    else:
        form = "one bit" if pixels else "one bit. --thermometer or --input-bits would keep more"
    note(f"Samples have the shape {' x '.join(map(str, layer.shape))}. Each value becomes {form}.")


def report_clipping(layer: Input, split: Split, what: str, data: Dataset) -> None:
    shares = clipped_shares(layer, split.x)
    if not shares.any():
        return
    worst, columns = int(shares.argmax()), data.front_end.get("columns", ())
    where = f"column {columns[worst]!r}" if len(columns) == len(shares) else f"channel {worst}"
    most = f", most in {where} ({100 * shares[worst]:.2g}%)" if len(shares) > 1 else ""
    note(f"The input's range clips {100 * shares.mean():.2g}% of the {what} values{most}.")
