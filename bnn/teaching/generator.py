"""Samples made without data or gradients: random shapes, bred for the teacher's confidence."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, special

from bnn.progress import note
from bnn.teaching.teacher import Teacher
from bnn.train import augment
from bnn.train.recipe import Recipe

_GENERATIONS = 6
_LEAST_SIDE = 8
_STROKE_POINTS = 24


def generate(
    teacher: Teacher, shape: tuple[int, ...], count: int, ends: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Raw samples between `ends`, about as many for each class."""
    kept = _fittest(teacher, raw_values(random_shapes(shape, 2 * count, rng), ends), count)
    for generation in range(_GENERATIONS):
        note(f"Generating samples: round {generation + 1} of {_GENERATIONS}")
        fresh = raw_values(random_shapes(shape, count // 2, rng), ends)
        kept = _fittest(teacher, np.concatenate([offspring(kept, count, rng), fresh]), count)
    return kept


def raw_values(shares: np.ndarray, ends: np.ndarray) -> np.ndarray:
    low, high = ends.astype(np.float32)
    return low + shares.astype(np.float32, copy=False) * (high - low)


def is_picture_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and min(shape[:2]) >= _LEAST_SIDE


def random_shapes(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Values from 0 to 1. Pictures get strokes or blots, and other samples smooth noise."""
    if not is_picture_shape(shape):
        noise = _smooth_noise(shape, count, rng)
        return special.ndtr(noise * rng.uniform(0.3, 2, (count, *[1] * len(shape))))
    height, width, channels = shape
    drawn = count * 3 // 4
    fields = _smooth_noise((height, width, 1), count - drawn, rng)[..., 0]
    edge, sharpness = rng.uniform((-0.5, 1), (1.2, 6), (len(fields), 1, 1, 2)).T.swapaxes(1, 3)
    blots = special.expit((fields - edge) * sharpness)
    figures = np.concatenate([_strokes(height, width, drawn, rng), blots], dtype=np.float32)[
        ..., None
    ]
    # Half are light on black, as digits and spectrograms are. The rest have any two colours.
    ground, ink = rng.random((2, count, 1, 1, channels), np.float32)
    plain = rng.random(count) < 0.5
    ground[plain], ink[plain] = 0, 1
    return ground + figures * (ink - ground)


def offspring(parents: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each is one parent with a little of another, and if it is a picture, bent."""
    first, second = parents[rng.integers(0, len(parents), (2, count))].astype(np.float32)
    shares = rng.uniform(-0.5, 0.5, (count, *[1] * (parents.ndim - 1))).clip(0).astype(np.float32)
    children = first + shares * (second - first)
    if not is_picture_shape(parents.shape[1:]):
        spread = parents.std(axis=0, dtype=np.float32) / 5
        children += spread * rng.standard_normal(children.shape, np.float32)
        return children.clip(parents.min(axis=0), parents.max(axis=0))
    side = min(parents.shape[1:3])
    bends = Recipe(shift=min(side / 16, 64), rotation=12, zoom=0.12, warp=min(side / 28, 16))
    return augment.moved(children, augment.random_moves(bends, parents.shape[1:], count, rng))


def _fittest(teacher: Teacher, samples: np.ndarray, count: int) -> np.ndarray:
    """For each class, those to which the teacher gives most of it."""
    chances = special.log_softmax(teacher(samples), axis=-1)
    best = np.argsort(-chances, axis=0, kind="stable")[: -(-count // teacher.classes)]
    return samples[best.ravel()[:count]]


def _smooth_noise(shape: tuple[int, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    """Of unit spread, and at several sizes of grain along all axes but the channels."""
    parts = np.array_split(rng.standard_normal((count, *shape), np.float32), 4)
    for part, grain in zip(parts, (1 / 24, 1 / 14, 1 / 9, 1 / 6), strict=True):
        if len(part) and len(shape) > 1:
            part[:] = ndimage.gaussian_filter(part, (0, *np.multiply(shape[:-1], grain), 0))
            part /= part.std()
    return np.concatenate(parts)


def _strokes(height: int, width: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """One or two cubic curves each, of one thickness."""
    t = np.linspace(0, 1, _STROKE_POINTS * max(1, max(height, width) // 16))[:, None]
    curve = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    knots = rng.uniform(-1, 1, (count, 2, 4, 2)) * np.array([0.35, 0.6, 0.6, 0.35])[:, None] + 0.5
    single = rng.random(count) < 0.4
    knots[single, 1] = knots[single, 0]
    places = ((curve @ knots).reshape(count, -1, 2).clip(0, 1) * (height - 1, width - 1)).round()
    canvas = np.zeros((count, height, width), np.float32)
    canvas[np.arange(count)[:, None], *places.astype(int).transpose(2, 0, 1)] = 1
    blur = max(0.7, min(height, width) / 36)
    canvas = ndimage.gaussian_filter(canvas, (0, blur, blur)) * blur
    return (canvas * rng.uniform(3, 10, (count, 1, 1)).astype(np.float32) - 0.25).clip(0, 1)
