"""Checks on raw data, shared by every back end, so that none scores a wrongly scaled input."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.errors import BnnError
from bnn.network.levels import Input

_CHUNK_VALUES = 2**20


def checked_batch(layer: Input, raw: ArrayLike, may_be_faint: bool = False) -> np.ndarray:
    """Raw data as a batch of the input's shape, in its own number type.

    One frame of a clip `may_be_faint`: that none of its values passes 1 says nothing of its scale.
    """
    batch = shaped_batch(layer, raw)
    if batch.size:
        check_range(layer, batch.min().item(), batch.max().item(), may_be_faint)
        parts = np.array_split(batch, batch.size // _CHUNK_VALUES + 1) if layer.whole else []
        if batch.dtype.kind == "f" and any((part != part.round()).any() for part in parts):
            raise BnnError(
                "The network takes whole raw values, such as pixels of 0 to 255, but the data "
                "holds fractions. Pass it unscaled."
            )
    return batch


def checked_frame(layer: Input, frame: ArrayLike) -> np.ndarray:
    """One frame of a clip."""
    clips: Any = [[frame]]
    return checked_batch(layer, clips, may_be_faint=True)[0, 0]


def shaped_batch(layer: Input, raw: ArrayLike, noun: str = "network") -> np.ndarray:
    """Samples may be flattened, or differ by axes of size 1. A lone sample is a batch of one.

    A network that takes channels first also takes them last, as pictures have them.
    """
    try:
        batch = np.asarray(raw)
    except ValueError as error:
        raise BnnError("The samples differ in shape. Pass one array.") from error
    if batch.dtype.kind not in "biuf":
        raise BnnError(f"The data must be real numbers, not {batch.dtype}.")
    if layer.clips:
        return _shaped_clips(layer, batch)
    if batch.shape[1:] == layer.shape:
        return batch
    if batch.shape[1:] == layer.channels_last_shape:
        return np.moveaxis(batch, -1, 1)
    if None in layer.shape and batch.ndim == len(layer.shape) and _fitted(batch.shape, layer.shape):
        return batch[None]
    # The first reading that fits wins: a batch before a lone sample, the input's own order first.
    for samples in (
        (batch, batch[None]) if batch.ndim > 1 or None in layer.shape else (batch[None],)
    ):
        if (shape := _fitted(samples.shape[1:], layer.shape)) is not None:
            return samples.reshape(len(samples), *shape)
        if (shape := _fitted(samples.shape[1:], layer.channels_last_shape)) is not None:
            return np.moveaxis(samples.reshape(len(samples), *shape), -1, 1)
    raise BnnError(
        f"The {noun} takes samples of shape {layer.shape}, but the data has the shape "
        f"{batch.shape}. Pass one sample a row."
    )


def _shaped_clips(layer: Input, batch: np.ndarray) -> np.ndarray:
    """By (clip, frame). A lone clip is a batch of one."""
    clips = batch[None] if batch.ndim == len(layer.shape) + 1 else batch
    if clips.shape[2:] not in (layer.shape, layer.channels_last_shape) or not clips.shape[1]:
        raise BnnError(
            f"The network takes clips of one or more frames of shape {layer.shape}, but the data "
            f"has the shape {batch.shape}. Pass it by clip, and then by frame."
        )
    return clips if clips.shape[2:] == layer.shape else np.moveaxis(clips, -1, 2)


def check_range(layer: Input, low: float, high: float, may_be_faint: bool = False) -> None:
    """Refuse a batch whose least and greatest values show that it is not raw data."""
    if not (math.isfinite(low) and math.isfinite(high)):
        raise BnnError("The data holds NaN or infinity. Remove or fill those values.")
    if layer.raw_range is None:
        return
    least, most = layer.raw_range
    normalised = low >= 0 and 0 < high <= 1 and looks_blank_when_normalised(layer)
    if low < least or high > most or (normalised and not may_be_faint):
        raise BnnError(
            f"The network takes raw values from {least:g} to {most:g}, but the data runs from "
            f"{low:g} to {high:g}. Pass it unscaled."
        )


def looks_blank_when_normalised(layer: Input) -> bool:
    """Data scaled to 0..1 lies inside a byte's range, but would encode as a blank sample."""
    return bool(layer.raw_range and layer.raw_range[1] > 1 and layer.thresholds.min() >= 1)


def clipped_shares(layer: Input, batch: np.ndarray) -> np.ndarray:
    """For each row of thresholds, the share of a checked batch's values beyond its span."""
    if not layer.spans or not batch.size:
        return np.zeros(len(layer.thresholds))
    values = np.moveaxis(batch, 1 + layer.clips, -1) if layer.channels_first else batch
    beyond = (values < np.array(layer.spans[::2])) | (values > np.array(layer.spans[1::2]))
    return beyond.reshape(-1, len(layer.thresholds)).mean(axis=0)


def _fitted(given: tuple[int, ...], wanted: tuple[int | None, ...]) -> tuple[int, ...] | None:
    """The wanted shape, with any free size filled in, if the given one can stand for it."""
    fixed = tuple(size for size in wanted if size is not None)
    if fixed == wanted:
        accepted = (_squeezed(fixed), _squeezed([math.prod(fixed)]))
        return fixed if _squeezed(given) in accepted else None
    if len(given) == len(wanted) - 1 and 1 in wanted:
        given = (*given[: wanted.index(1)], 1, *given[wanted.index(1) :])
    fits = len(given) == len(wanted) and all(map(lambda n, w: w in (n, None), given, wanted))
    return given if fits and all(given) else None


def _squeezed(shape: tuple[int, ...] | list[int]) -> list[int]:
    return [size for size in shape if size != 1]
