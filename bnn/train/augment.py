"""Random shifts, turns and zooms of training pictures."""

from __future__ import annotations

import numpy as np

from bnn.backend import tf
from bnn.train.recipe import Recipe


def random_transforms(
    recipe: Recipe, shape: tuple[int, ...], count: int, rng: np.random.Generator
) -> np.ndarray:
    """One row of 8 for each picture: the map from an output pixel to its place in the source."""
    angle, zoom, shift_x, shift_y = rng.uniform(-1, 1, (4, count))
    angle = np.radians(angle * recipe.rotation)
    cos, sin = (1 + zoom * recipe.zoom) * np.array([np.cos(angle), np.sin(angle)])
    centre_y, centre_x = (np.array(shape[:2]) - 1) / 2
    x = centre_x - cos * centre_x + sin * centre_y + shift_x * recipe.shift
    y = centre_y - sin * centre_x - cos * centre_y + shift_y * recipe.shift
    return np.stack([cos, -sin, x, sin, cos, y, 0 * x, 0 * x], axis=1).astype(np.float32)


def transform(pictures: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """Resample raw pictures, repeating their edges, so that any background stays as it is."""
    moved = tf.raw_ops.ImageProjectiveTransformV3(
        images=pictures.reshape(*pictures.shape[:3], -1).astype(np.float32),
        transforms=transforms,
        output_shape=pictures.shape[1:3],
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="NEAREST",
    )
    return moved.numpy().reshape(pictures.shape)
