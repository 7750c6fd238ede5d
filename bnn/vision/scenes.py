"""Synthetic camera frames of a digit on paper. docs/vision.md lists what varies, and how far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from bnn.errors import BnnError
from bnn.vision.compiling import compiled
from bnn.vision.framing import SIDE, SPAN, VGA, Framing
from bnn.vision.strokes import brush, pen

Seed = int | Sequence[int]

_LEAST_CELLS = 15
_NOISE_SAMPLES = 2**16


def render_scene(digit: np.ndarray, seed: Seed, framing: Framing = VGA) -> np.ndarray:
    """A frame that shows `digit`, 28 x 28 bytes of light ink, to a camera mounted as `framing`."""
    _check_digit(digit)
    rng, page = np.random.default_rng(seed), _page(framing)
    _write(page, digit, rng, 1 << framing.cell_bits)
    return framing.as_seen(_photograph(page, rng))


def render_blank(seed: Seed, framing: Framing = VGA) -> np.ndarray:
    """A frame with no digit: paper in the same light, with the same specks. One in five is dark."""
    rng = np.random.default_rng(seed)
    exposure = rng.uniform(0, 0.3) if rng.random() < 0.2 else 1.0
    return framing.as_seen(_photograph(_page(framing), rng, exposure))


def render_card(
    digit: np.ndarray, seed: Seed, framing: Framing = VGA, *, blank: bool = False
) -> np.ndarray:
    """`digit` on a card of any shape, darker or lighter than what lies behind it.

    With `blank`, it is the same card with nothing written on it.
    """
    _check_digit(digit)
    rng, page = np.random.default_rng(seed), _page(framing)
    height, width = page.shape
    # Smaller than usual, so that most cards have background on both sides.
    middle = page[height // 5 : -height // 5, width // 4 : -width // 4]
    written = np.zeros_like(middle)
    _write(written, digit, rng, 1 << framing.cell_bits)
    middle[:] = written
    card = _card_around(page, rng)
    darker = card if rng.random() < 0.75 else 1 - card
    tone = 1 - 0.05 * 16 ** rng.random() * darker
    frame = _photograph(page * (not blank), rng) * tone
    return framing.as_seen(frame.round().astype(np.uint8))


def _card_around(page: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The share of each pixel that a card covers: an oblong or an oval, with room for the ink."""
    ys, xs = np.nonzero(page if page.any() else np.ones_like(page))
    turn = rng.uniform(-math.pi / 4, math.pi / 4) * rng.choice([0, 0.25, 1])
    y, x = np.ogrid[: page.shape[0], : page.shape[1]]
    cos, sin, outside, halves = math.cos(turn), math.sin(turn), [], []
    for along in (x * cos + y * sin, y * cos - x * sin):
        before, after = rng.uniform(0.08, 0.35, 2) * min(page.shape)
        low, high = along[ys, xs].min() - before, along[ys, xs].max() + after
        halves.append((high - low) / 2)
        outside.append(abs(along - (low + high) / 2) - halves[-1])
    distance = np.maximum(*outside)
    if rng.random() < 0.2:
        radius = np.hypot(outside[0] / halves[0] + 1, outside[1] / halves[1] + 1)
        distance = (radius - 1.25) * min(halves)
    blur = 1 + rng.random() ** 2 * min(page.shape) / 40
    return np.clip(0.5 - distance / blur, 0, 1)


def _check_digit(digit: np.ndarray) -> None:
    if digit.shape != (SIDE, SIDE) or digit.dtype != np.uint8:
        raise BnnError(f"The digit is {digit.dtype} of shape {digit.shape}. Give 28 x 28 bytes.")


def _page(framing: Framing) -> np.ndarray:
    """The share of each upright pixel that ink covers."""
    shape = (framing.height, framing.width)
    return np.zeros(shape[::-1] if framing.sideways else shape, np.float32)


def _write(page: np.ndarray, digit: np.ndarray, rng: np.random.Generator, cell: int) -> None:
    largest = 0.85 * min(page.shape)
    smallest = min(_LEAST_CELLS * cell, largest)
    size = smallest * (largest / smallest) ** rng.random()
    tilt, slant = math.radians(rng.uniform(-15, 15)), rng.uniform(-0.15, 0.15)
    cos, sin, stretch = math.cos(tilt), math.sin(tilt), rng.uniform(0.8, 1.2)
    shape = np.array([[cos, -sin], [sin, cos]]) @ [[stretch, slant], [0, 1]] * (size / SPAN)
    place = _placed(digit, shape, page.shape, 2.0 * cell, rng.random(2))
    if rng.random() < 0.5:
        brush(page, digit, place, rng.uniform(70, 170))
    else:
        thinnest = 0.6 * cell
        pen(page, digit, place, thinnest * (size / 7 / thinnest) ** rng.random())


@compiled
def _placed(
    digit: np.ndarray, shape: np.ndarray, page: tuple[int, int], margin: float, where: np.ndarray
) -> np.ndarray:
    """`shape` with a shift that puts the digit anywhere on the page, shrunk if it must be."""
    ys, xs = np.nonzero(digit)
    place, low, extent, room = np.zeros((2, 3)), np.zeros(2), np.ones(2), np.zeros(2)
    for axis in range(2):
        room[axis] = page[1 - axis] - 2 * margin
        if len(xs):
            along = shape[axis, 0] * xs + shape[axis, 1] * ys
            half_stroke = 1.5 * abs(shape[1, 1])
            low[axis] = along.min() - half_stroke
            extent[axis] = along.max() + half_stroke - low[axis]
    scale = min(1.0, room[0] / extent[0], room[1] / extent[1])
    for axis in range(2):
        place[axis, 0], place[axis, 1] = shape[axis, 0] * scale, shape[axis, 1] * scale
        spare = room[axis] - extent[axis] * scale
        place[axis, 2] = margin - low[axis] * scale + spare * where[axis]
    return place


def _photograph(page: np.ndarray, rng: np.random.Generator, exposure: float = 1.0) -> np.ndarray:
    for x, y, radius in rng.random((rng.integers(4), 3)):
        _speck(page, x, y, (0.2 + radius) * min(page.shape) / 100)
    light = rng.uniform(
        # Paper, ink, slopes, vignetting; the shadow's depth, direction, place and softness.
        (90 * exposure, 0.35, -0.2, -0.2, 0, -0.45, 0, -0.8, 0.25),
        (245 * exposure, 0.95, 0.2, 0.2, 0.35, 0.45, 2 * math.pi, 0.8, 0.8),
    )
    starts = rng.integers(_NOISE_SAMPLES - page.shape[1], size=len(page))
    return _expose(page, light, rng.uniform(0, 10), _normal_noise(), starts)


@cache
def _normal_noise() -> np.ndarray:
    """Each line of a frame takes a random stretch of this, which is faster than drawing anew."""
    return np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32)


@compiled
def _speck(page: np.ndarray, across: float, down: float, radius: float) -> None:
    height, width = page.shape
    middle_x, middle_y, reach = int(across * width), int(down * height), int(radius) + 1
    for y in range(max(middle_y - reach, 0), min(middle_y + reach + 1, height)):
        for x in range(max(middle_x - reach, 0), min(middle_x + reach + 1, width)):
            cover = radius + 0.5 - math.hypot(x - middle_x, y - middle_y)
            page[y, x] = max(page[y, x], min(cover, 1))


@compiled
def _expose(
    page: np.ndarray, light: np.ndarray, sigma: float, noise: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    paper, ink, slope_x, slope_y, vignetting, depth, direction, place, softness = light
    cos, sin, depth = math.cos(direction) / softness, math.sin(direction) / softness, max(depth, 0)
    height, width = page.shape
    frame = np.empty((height, width), np.uint8)
    for y in range(height):
        v, line_noise = 2 * y / height - 1, noise[starts[y] :]
        for x in range(width):
            u = x * (2 / width) - 1
            shade = min(max(u * cos + v * sin - place / softness, 0.0), 1.0)
            lit = (1 + slope_x * u + slope_y * v) * (1 - vignetting * (u * u + v * v) * 0.5)
            lit *= 1 - depth * shade * shade * (3 - 2 * shade)
            grey = paper * lit * (1 - ink * page[y, x]) + sigma * line_noise[x]
            frame[y, x] = int(min(max(grey + 0.5, 0.0), 255.0))
    return frame
