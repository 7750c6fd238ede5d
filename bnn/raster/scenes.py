"""Labelled images in memory, and squares cut from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnn.data import Split
from bnn.data.dataset import UNLABELLED
from bnn.errors import BnnError
from bnn.raster import reading
from bnn.raster.bands import Band
from bnn.raster.pairs import Pair
from bnn.raster.settings import RasterSettings

MAX_BYTES = 8 * 2**30
MAX_CODE = 254
_MOST_OFFSET_PIXELS = 0.1

Box = tuple[int, int, int, int]
"""The first row, the row after the last, and the same of the columns."""


@dataclass(frozen=True, eq=False)
class Scene:
    """`x` has NaN where there is no data, and `y` is -1 there and where there is no label.

    `source` is a hash of the whole image, and `box` this part of it.
    """

    x: np.ndarray
    y: np.ndarray
    group: str
    source: str
    box: Box

    def part(self, box: Box) -> Scene:
        """`box` counts from the whole image's corner."""
        top, left = self.box[::2]
        cut = np.s_[box[0] - top : box[1] - top, box[2] - left : box[3] - left]
        return replace(self, x=self.x[cut], y=self.y[cut], box=box)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.y[self.y >= 0], minlength=MAX_CODE + 1)


@dataclass(frozen=True, eq=False)
class Squares:
    """Each row of `places` has a scene, a square's corner, and the box of the labels that count.

    Pixels outside the scene or without data become `fill`.
    """

    scenes: Sequence[Scene]
    places: np.ndarray
    shape: tuple[int, ...]
    fill: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray | slice) -> Split:
        places, (height, width) = self.places[rows].tolist(), self.shape
        x = np.full((len(places), *self.shape, len(self.fill)), np.nan, np.float32)
        y = np.full(x.shape[:-1], UNLABELLED)
        for n, (number, top, left, *box) in enumerate(places):
            scene = self.scenes[number]
            pixels = scene.x[top : top + height, left : left + width]
            x[n, : len(pixels), : pixels.shape[1]] = pixels
            labels = scene.y[box[0] : box[1], box[2] : box[3]]
            y[n, box[0] - top :, box[2] - left :][: len(labels), : labels.shape[1]] = labels
        return Split(np.where(np.isnan(x), self.fill, x), y)


def covering(scenes: Sequence[Scene], shape: tuple[int, ...], fill: np.ndarray) -> Squares:
    """Squares that hold each label once, and away from their own edges where they can."""

    def along(length: int, side: int) -> list[tuple[int, int, int]]:
        step = max(1, side // 2)
        return [
            (max(0, min(first - side // 4, length - side)), first, min(first + step, length))
            for first in range(0, length, step)
        ]

    places = [
        (number, top, left, *rows, *columns)
        for number, scene in enumerate(scenes)
        for top, *rows in along(len(scene.y), shape[0])
        for left, *columns in along(scene.y.shape[1], shape[1])
        if (scene.y[slice(*rows), slice(*columns)] >= 0).any()
    ]
    return Squares(scenes, np.array(places), shape, fill)


def read_scenes(
    pairs: Sequence[Pair], settings: RasterSettings, needed: Sequence[Band] = ()
) -> tuple[list[Scene], list[Band]]:
    """With the masks' own values as labels. Also gives the first image's bands."""
    scenes, first, size = [], list(needed), 0
    for pair in pairs:
        with reading.opened(pair.image) as image:
            bands = reading.used_bands(image, settings, first)
            first = first or bands
            if (size := size + 4 * math.prod(image.shape) * (len(bands) + 1)) > MAX_BYTES:
                raise BnnError(
                    f"With it, the images pass the limit of {MAX_BYTES >> 30} GB, at 4 bytes a "
                    "value. Use fewer images or bands."
                )
            x, grid = reading.read(image, bands), (image.shape, image.crs, image.bounds)
            source = reading.content_hash(image)
        y = _read_mask(pair, settings.unlabelled, *grid)
        y[np.isnan(x[..., 0])] = UNLABELLED
        scenes.append(Scene(x, y, pair.group, source, (0, len(y), 0, y.shape[1])))
    return scenes, first


def _read_mask(
    pair: Pair, unlabelled: int | None, shape: tuple[int, int], crs: Any, bounds: Any
) -> np.ndarray:
    with reading.opened(pair.mask) as mask:
        if mask.count != 1:
            raise BnnError(f"It has {mask.count} bands. Save a mask as one band of class numbers.")
        offset = np.abs(np.subtract(mask.bounds, bounds)).max() / min(mask.res)
        elsewhere = mask.crs and crs and (mask.crs != crs or offset > _MOST_OFFSET_PIXELS)
        if mask.shape != shape or elsewhere:
            raise BnnError(f"It is not on the grid of {pair.image.name}. Resample it to that.")
        codes = mask.read(1, masked=True)
        absent = np.ma.getmaskarray(codes) | np.isnan(codes.data)
        if unlabelled is not None:
            absent |= codes.data == unlabelled
        if pair.is_marida:
            absent |= codes.data == 0
        used = np.unique(codes.data[~absent])
        if (wrong := used[(used < 0) | (used > MAX_CODE) | (used % 1 != 0)]).size:
            raise BnnError(
                f"It holds the value {wrong[0]:g}. Number the classes from 0 to {MAX_CODE}, and "
                "give the value of pixels without one as --unlabelled."
            )
        return np.where(absent, UNLABELLED, np.nan_to_num(codes.data).astype(np.int16))
