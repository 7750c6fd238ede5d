"""From a recipe and data to a job. All that can be refused is refused here."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn.data import Dataset, Split, front_end, training_splits, validation_split
from bnn.data.holdout import TOLERATED_OVERLAP
from bnn.errors import BnnError
from bnn.network import Input
from bnn.network.raw import checked_batch, clipped_shares
from bnn.progress import note
from bnn.train import encoding, samples
from bnn.train.checkpoint import Checkpoint
from bnn.train.job import Job
from bnn.train.plan import make_plan
from bnn.train.recipe import Recipe
from bnn.vision.framing import SIDE

MAX_BATCH_VALUES = 2**29


def prepare(recipe: Recipe, data: Dataset, checkpoint: Path | None) -> Job:
    train, test = training_splits(data)
    if test is not data.test:
        note(f"{data.name} has no separate test samples, so {len(test):,} are held out.")
    if (share := front_end.trained_share(test.x, data.front_end)) > TOLERATED_OVERLAP:
        note(
            f"About {share:.0%} of the held-out rows are among the training rows too. If files or "
            "rows were copied, the accuracy will be too high: remove the copies."
        )
    validation = None
    if recipe.validation:
        train, validation = validation_split(data, train, recipe.validation)
    if recipe.scenes and (train.x.shape[1:] != (SIDE, SIDE) or train.x.dtype != np.uint8):
        raise BnnError(
            f"Scenes are made of 28 x 28 bytes, and {data.name} holds {train.x.dtype} of shape "
            f"{train.x.shape[1:]}. Use MNIST's digits, or a recipe without scenes."
        )
    table = bool(data.front_end)
    features = table and (train.x.ndim > 2 or not samples.pixel_range(train.x))
    shape = samples.sample_shape(recipe, train.x, table)
    train, test = _shaped(train, shape), _shaped(test, shape)
    validation = _shaped(validation, shape) if validation else None
    recipe = encoding.with_default_encoding(recipe, train.x, features)
    pixels = None if features else samples.pixel_range(train.x)
    input_layer = encoding.choose_input(recipe, train.x, pixels)
    for split in (train, test, validation):
        if split:
            checked_batch(input_layer, split.x)
    if recipe.augments and (features or not samples.are_pictures(train.x)):
        note("The samples are not pictures, so they are not shifted, turned or zoomed.")
        recipe = replace(recipe, shift=0.0, rotation=0.0, zoom=0.0)
    plan = make_plan(recipe, input_layer, data.classes)
    arrays = (train.x, train.y, test.x, test.y)
    store = Checkpoint.of_run(checkpoint, recipe, *arrays) if checkpoint else None
    job = Job(recipe, plan, train, test, validation, store)
    if (values := sum(plan.sizes) * job.batch_size) > MAX_BATCH_VALUES:
        raise BnnError(
            f"The layers would give {values:,} values a batch, and the limit is "
            f"{MAX_BATCH_VALUES:,}. Set batch_size to {MAX_BATCH_VALUES // sum(plan.sizes)}."
        )
    _describe(input_layer, bool(pixels))
    for split, what in ((train, "training"), (test, "held-out")):
        _report_clipping(input_layer, split, what, data)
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


def _report_clipping(layer: Input, split: Split, what: str, data: Dataset) -> None:
    shares = clipped_shares(layer, split.x)
    if not shares.any():
        return
    worst, columns = int(shares.argmax()), data.front_end.get("columns", ())
    where = f"column {columns[worst]!r}" if len(columns) == len(shares) else f"channel {worst}"
    most = f", most in {where} ({100 * shares[worst]:.2g}%)" if len(shares) > 1 else ""
    note(f"The input's range clips {100 * shares.mean():.2g}% of the {what} values{most}.")
