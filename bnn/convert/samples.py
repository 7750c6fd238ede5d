"""Raw inputs for checking an import, and what to tell the user about them."""

from __future__ import annotations

import numpy as np

from bnn.convert.folding import LARGEST_RAW
from bnn.convert.inputs import BYTES, Scaling, suits_bytes
from bnn.network import Input


def random_raw(layer: Input, count: int) -> np.ndarray:
    """Seeded noise across the input's range, each sample with a brightness of its own."""
    rng, shape = np.random.default_rng(0), tuple(size or 1 for size in layer.shape)
    low, high = layer.raw_range or _span(layer)
    shares = rng.random((count, *shape)) ** rng.uniform(0.3, 3, (count, *[1] * len(shape)))
    raw = low + (high - low) * shares
    return np.rint(raw) if layer.whole or layer.raw_range == BYTES else raw.astype(np.float32)


def are_bytes(x: np.ndarray) -> bool:
    return bool(x.min() >= 0 and x.max() <= 255 and (x.dtype.kind != "f" or not (x % 1).any()))


def describe(layer: Input, scaling: Scaling) -> str:
    text = f"the model's input is {scaling}"
    if layer.raw_range:
        kind = "whole numbers" if layer.whole else "values"
        text += ", for raw {} from {:g} to {:g}".format(kind, *layer.raw_range)
    blind = not ((layer.thresholds >= 0) & (layer.thresholds < 255)).any()
    if blind and suits_bytes(scaling.scale, scaling.offset):
        text += ". Its quantizer takes all of 0 to 255 alike, so pixels need an --input-offset"
    return text


def _span(layer: Input) -> tuple[float, float]:
    """A little more than the thresholds cover."""
    used = layer.thresholds[np.abs(layer.thresholds) < LARGEST_RAW / 2]
    low, high = (used.min(), used.max()) if used.size else (0, 0)
    margin = (high - low) / 4 or max(abs(low), 1)
    return float(low - margin), float(high + margin)
