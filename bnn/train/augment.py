"""Random shifts, turns, zooms, mirrors and warps of training pictures."""

from __future__ import annotations

import numpy as np

from bnn.train.recipe import Recipe
from bnn.vision.compiling import compiled

# A picture is moved at this many points along each side, and smoothly between them.
_KNOTS = 5


def random_moves(
    recipe: Recipe, shape: tuple[int, ...], count: int, rng: np.random.Generator
) -> np.ndarray:
    """For each picture and each of its 5 × 5 knots, the row and column that it is taken from."""
    centre = (np.array(shape[:2]) - 1) / 2
    knots = np.stack(np.meshgrid(*[np.linspace(-n, n, _KNOTS) for n in centre], indexing="ij"), -1)
    angle, zoom, *shift = rng.uniform(-1, 1, (4, count))
    angle = np.radians(angle * recipe.rotation)
    cos, sin = (1 + zoom * recipe.zoom) * np.array([np.cos(angle), np.sin(angle)])
    mirror = rng.choice([-1, 1], count) if recipe.mirror else 1
    turn = np.array([[cos, sin], [-sin * mirror, cos * mirror]]).transpose(2, 1, 0)
    places = knots.reshape(-1, 2) @ turn + centre + np.array(shift).T[:, None] * recipe.shift
    if recipe.warp:
        places += recipe.warp * rng.standard_normal(places.shape, np.float32)
    return places.reshape(count, _KNOTS, _KNOTS, 2).astype(np.float32)


def moved(pictures: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Resample raw pictures, repeating their edges, so that any background stays as it is."""
    source = pictures.reshape(*pictures.shape[:3], -1).astype(np.float32)
    result = np.empty_like(source)
    _resample(source, np.ascontiguousarray(moves), result)
    return result.reshape(pictures.shape)


@compiled
def _resample(source: np.ndarray, moves: np.ndarray, result: np.ndarray) -> None:
    count, height, width, channels = source.shape
    one, zero = np.float32(1), np.float32(0)
    across = np.arange(width) * (_KNOTS - 1) / (width - 1)
    lefts = np.minimum(across.astype(np.uint32), np.uint32(_KNOTS - 2))
    shares = (across - lefts).astype(np.float32)
    line = np.empty((_KNOTS, 2), np.float32)
    for n in range(count):
        picture = source[n]
        for row in range(height):
            down = row * (_KNOTS - 1) / (height - 1)
            above = min(int(down), _KNOTS - 2)
            for knot in range(_KNOTS):
                for axis in range(2):
                    upper, lower = moves[n, above, knot, axis], moves[n, above + 1, knot, axis]
                    line[knot, axis] = upper + (lower - upper) * (down - above)
            for column in range(width):
                knot, share = lefts[column], shares[column]
                y = line[knot, 0] * (one - share) + line[knot + 1, 0] * share
                x = line[knot, 1] * (one - share) + line[knot + 1, 1] * share
                y = min(max(y, zero), np.float32(height - 1))
                x = min(max(x, zero), np.float32(width - 1))
                top, left = np.uint32(min(int(y), height - 2)), np.uint32(min(int(x), width - 2))
                y, x = y - np.float32(top), x - np.float32(left)
                for c in range(channels):
                    a, b = picture[top, left, c], picture[top, left + 1, c]
                    upper = a + (b - a) * x
                    a, b = picture[top + 1, left, c], picture[top + 1, left + 1, c]
                    result[n, row, column, c] = upper + (a + (b - a) * x - upper) * y
