"""The model that is to be compressed, and its data in the three roles that it plays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnn.compression.calibration import Calibration, calibrate
from bnn.compression.floats import FloatModel
from bnn.compression.tracing import float_model
from bnn.convert.inputs import Scaling
from bnn.convert.opening import open_source
from bnn.convert.samples import are_bytes
from bnn.convert.settle import MOST_LEVELS
from bnn.convert.source import Source
from bnn.data import Dataset, Split, validation_split
from bnn.errors import BnnError
from bnn.network import Input
from bnn.network.raw import checked_batch
from bnn.teaching.judging import some_of_each
from bnn.teaching.teacher import Model, Teacher

# The least and the most samples, and between those the multiply-accumulates that they may take.
_CALIBRATION = (64, 512, 2**35)
_VALIDATION = (1000, 10_000, 2**36)
_VALIDATION_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Subject:
    """`original` runs the model in its own framework. The splits have the input's shape."""

    model: FloatModel
    original: Teacher
    calibration: Calibration
    validation: Split
    test: Split


def source_of(given: Any, model: Model, sample: tuple[int, ...]) -> Source:
    """Sizes that the model leaves free are those of a `sample`, in its own order or ours."""
    shape = None
    if None in model.shape:
        pairs = zip(model.shape, sample, strict=False)
        own_order = len(sample) == len(model.shape) and all(n in (None, m) for n, m in pairs)
        shape = sample if own_order else [size or 0 for size in model.at_shape(sample).shape]
    return open_source(given, shape, use_tensorflow=False)


def prepare(
    source: Source, model: Model, scaling: Scaling, data: Dataset, train: Split, test: Split
) -> Subject:
    scaling.check(source.shape[0 if source.channels_first else -1])
    exact = _enters_exactly(scaling, train.x)
    floats = float_model(source, scaling, exact)
    layer, rng = floats.graph.input, np.random.default_rng(0)
    entry = layer if exact else replace(layer, raw_range=None, whole=False)
    rest, validation = validation_split(data, train, _VALIDATION_SHARE)
    samples = some_of_each(rest, _count(floats, *_CALIBRATION), rng)
    validation = validation or train
    kept = rng.permutation(len(validation))[: _count(floats, *_VALIDATION)]
    train, samples, validation, test = (
        _shaped(entry, split) for split in (train, samples, validation.take(kept), test)
    )
    values = np.moveaxis(train.x, 1, -1) if layer.channels_first else train.x
    others = tuple(range(values.ndim - 1))
    ends = np.array([values.min(axis=others), values.max(axis=others)], float)
    if scaling.raw_range:
        ends[:] = np.array(scaling.raw_range)[:, None]
    calibration = calibrate(floats, samples.x, ends, may_clip=not scaling.raw_range)
    original = Teacher(_taking(model, source), scaling, samples.x[:16])
    return Subject(floats, original, calibration, validation, test)


def _enters_exactly(scaling: Scaling, x: np.ndarray) -> bool:
    if scaling.threshold is not None:
        return True
    if not scaling.raw_range:
        return are_bytes(x)
    low, high = scaling.raw_range
    return low % 1 == high % 1 == 0 and high - low < MOST_LEVELS and not (x % 1).any()


def _count(model: FloatModel, least: int, most: int, macs: int) -> int:
    return min(most, max(least, macs // model.macs))


def _shaped(layer: Input, split: Split) -> Split:
    flat = layer.shape == (split.x[0].size,)
    x = checked_batch(layer, split.x.reshape(len(split), -1) if flat else split.x)
    if len(x) != len(split):
        raise BnnError(f"It takes samples of shape {layer.shape}. Save one a row.")
    return Split(x, split.y)


def _taking(model: Model, source: Source) -> Model:
    """The importer may take a flat input for the picture that it becomes."""
    shape = source.shape if None in model.shape else model.shape
    return replace(
        model,
        shape=source.shape,
        channels_first=source.channels_first and len(source.shape) > 1,
        run=lambda batch: model.run(batch.reshape(len(batch), *shape)),
    )
