"""Choosing how raw samples become bits or levels, and giving them to a model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnn.errors import BnnError
from bnn.network import BINARY, Input, ValueSet, reference
from bnn.train.layer_spec import INPUT
from bnn.train.recipe import Recipe

_TABLE_THERMOMETER = 15
# A thermometer code multiplies the first layer's weights, so larger samples get levels.
_MOST_THERMOMETER_VALUES = 512
# Levels span all but this share of a channel's values at each end, so outliers cost no precision.
_CLIPPED_SHARE = 0.001

RawRange = tuple[float, float] | None


def with_default_encoding(recipe: Recipe, x: np.ndarray, features: bool) -> Recipe:
    """`features` says that the samples are a table's, and not pixels."""
    if recipe.input_threshold is not None or recipe.input_bits or recipe.thermometer:
        return recipe
    if features and x[0].size > _MOST_THERMOMETER_VALUES:
        return replace(recipe, input_bits=8)
    if features:
        gaps = max(len(np.unique(column)) for column in x.reshape(-1, x.shape[-1]).T) - 1
        return replace(recipe, thermometer=min(max(gaps, 1), _TABLE_THERMOMETER))
    if recipe.activation_bits == 1:
        return recipe
    bits = recipe.activation_bits
    return replace(recipe, input_bits=2 if isinstance(bits, str) else bits)


def choose_input(recipe: Recipe, x: np.ndarray, pixels: RawRange) -> Input:
    """Pixels share thresholds, spaced evenly over their range; other channels get their own."""
    low, high = x.min().item(), x.max().item()
    if low == high:
        raise BnnError(f"Every value in the training data is {low:g}. Check how it was saved.")
    bits = recipe.input_bits or 1
    count = recipe.thermometer or 2**bits - 1
    channels = x.reshape(-1, x.shape[-1]).T
    values, spans = BINARY, []
    if recipe.input_threshold is not None:
        if not low <= recipe.input_threshold < high:
            raise BnnError(
                f"The recipe's input_threshold is {recipe.input_threshold:g}, but the data runs "
                f"from {low:g} to {high:g}. Pass the data unscaled, or use a recipe without that "
                "setting."
            )
        thresholds = [np.array([recipe.input_threshold])]
    elif pixels:
        thresholds = [_between_levels(low, high, count)]
        values = ValueSet(0, count) if bits > 1 else BINARY
    elif bits > 1:
        spans = [_usual_span(channel) for channel in channels]
        thresholds = [_between_levels(*span, count) for span in spans]
        values = ValueSet(-(count + 1) // 2, count // 2)
    else:
        thresholds = [_even_cuts(channel, count) for channel in channels]
        spans = [(channel.min(), channel.max()) for channel in channels] if count > 1 else []
    return Input(
        INPUT,
        (),
        x.shape[1:],
        np.array(thresholds),
        pixels,
        values,
        thermometer=bits == 1 and count > 1,
        spans=tuple(float(end) for span in spans for end in span),
    )


def as_values(layer: Input, x: np.ndarray) -> np.ndarray:
    """The network's own encoding, as one flat row of float32 for each sample."""
    return reference.apply(layer, x).reshape(len(x), -1).astype(np.float32)


def as_scaled(layer: Input, x: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Values in [-1, 1] that are above 0 where the bit is +1."""
    scaled = np.clip((x - layer.thresholds[:, 0]) / spread, -1, 1)
    return scaled.reshape(len(x), -1).astype(np.float32)


def spread_around(layer: Input, x: np.ndarray) -> np.ndarray:
    """How far each channel strays from its threshold."""
    channels = x.reshape(-1, len(layer.thresholds))
    ends = np.stack([channels.min(axis=0), channels.max(axis=0)])
    spread = np.abs(ends - layer.thresholds[:, 0]).max(axis=0)
    return np.where(spread > 0, spread, 1)


def _between_levels(low: float, high: float, count: int) -> np.ndarray:
    """Thresholds that round to the nearest of `count + 1` even levels from `low` to `high`."""
    shares = (np.arange(count) + 0.5) / count
    return np.sort(low * (1 - shares) + high * shares)


def _usual_span(values: np.ndarray) -> tuple[float, float]:
    low = np.quantile(values, _CLIPPED_SHARE, method="lower")
    high = np.quantile(values, 1 - _CLIPPED_SHARE, method="higher")
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def _even_cuts(values: np.ndarray, count: int) -> np.ndarray:
    """Thresholds halfway between neighbouring values, which share the samples out most evenly."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return np.full(count, float(distinct[0]))
    gaps = distinct[:-1].astype(np.float64) / 2 + distinct[1:].astype(np.float64) / 2
    if len(gaps) <= count:
        return gaps[np.arange(count) * len(gaps) // count]
    below, chosen, first = counts.cumsum(), [], 0
    for left in range(count, 0, -1):
        # Each cut takes its share of what remains, so a frequent value uses up only one.
        taken = below[first - 1] if first else 0
        wanted = taken + (len(values) - taken) / (left + 1)
        first += int(np.abs(below[first : len(gaps) - left + 1] - wanted).argmin()) + 1
        chosen.append(first - 1)
    return gaps[chosen]
