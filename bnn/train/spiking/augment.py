"""Random shifts, turns and zooms of clips. Values move whole, so counts and spikes stay so."""

from __future__ import annotations

import numpy as np

from bnn.train.recipe import Recipe


def varied(recipe: Recipe, clips: np.ndarray, sound: bool, rng: np.random.Generator) -> np.ndarray:
    """All frames of a clip move alike, and what comes in over an edge repeats that edge.

    Clips that are neither pictures nor sound stay as they are.
    """
    if clips.ndim == 5 and min(clips.shape[2:4]) > 1:
        return _moved_pictures(recipe, clips, rng)
    return _moved_in_time(recipe, clips, rng) if sound else clips


def _moved_pictures(recipe: Recipe, clips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from bnn.train.augment import moved, random_moves

    count, frames, height, width, channels = clips.shape
    grid = np.broadcast_to(
        np.moveaxis(np.indices((height, width)), 0, 2), (count, height, width, 2)
    )
    places = np.rint(moved(grid, random_moves(recipe, (height, width), count, rng)))
    pixels = (places.astype(np.intp) @ (width, 1)).reshape(count, -1)
    flat = clips.reshape(count, frames, -1, channels)
    taken = [clip.take(own, axis=1) for clip, own in zip(flat, pixels, strict=True)]
    return np.reshape(taken, clips.shape)


def _moved_in_time(recipe: Recipe, clips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows of one frame of sound go on in the next."""
    rows = clips.reshape(len(clips), -1, clips.shape[-1])
    centre = (rows.shape[1] - 1) / 2
    zoom, shift = rng.uniform(-1, 1, (2, len(clips), 1))
    places = (np.arange(rows.shape[1]) - centre) * (1 + zoom * recipe.zoom) + shift * recipe.shift
    places = np.rint(places + centre).clip(0, rows.shape[1] - 1).astype(np.intp)
    return np.take_along_axis(rows, places[..., None], axis=1).reshape(clips.shape)
