"""What a few samples show of a float model: its ranges, and the sums that its layers give."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnn.compression.floats import Activation, FloatModel
from bnn.network import Input, ValueSet, reference
from bnn.pack.shape import ceil_div

# The most places, over all samples, at which a layer's weights are fitted.
_PLACES = 2**14
# New samples reach a little further than the few that are seen.
_HEADROOM = 1.25
# Of the largest raw value, the shares that an input's levels may span.
_INPUT_SHARES = 2.0 ** -np.arange(0, 5, 0.5)
_INPUT_SAMPLES = 128


class Coded(NamedTuple):
    """The float model's tensor is `unit[c] · x + bias[c]`, where the layer `name` gives `x`."""

    name: str
    unit: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True, eq=False)
class Calibration:
    """`encoded` holds the samples as `input` gives them, and `entry` says what that stands for.

    `ranges` has each activation's least and greatest value to allow for. `targets` has each
    weighted layer's sums at its `places`.
    """

    input: Input
    entry: Coded
    encoded: np.ndarray
    ranges: dict[str, tuple[float, float]]
    places: dict[str, np.ndarray]
    targets: dict[str, np.ndarray]


def calibrate(model: FloatModel, raw: np.ndarray, ends: np.ndarray, may_clip: bool) -> Calibration:
    """`ends` holds the least and the greatest raw values, by channel."""
    rng, entered = np.random.default_rng(0), model.entered(raw)
    cells = {n.name: math.prod(model.graph.tensors[n.name].sizes[:-1]) for n in model.weighted}
    places = {name: np.sort(rng.permutation(n * len(raw))[:_PLACES]) for name, n in cells.items()}
    targets: dict[str, list[np.ndarray]] = {name: [] for name in cells}
    activations = [layer for layer in model.graph.layers if isinstance(layer, Activation)]
    ranges = {layer.name: (0.0, 0.0) for layer in activations}
    for first in range(0, len(raw), model.chunk):
        results = model.trace(entered[first : first + model.chunk])
        for each in activations:
            values = results[each.name]
            reach = np.array([values.min(), values.max()], float) * _HEADROOM
            reached = (*ranges[each.name], *reach.clip(each.least, each.most).tolist())
            ranges[each.name] = min(reached), max(reached)
        for name, parts in targets.items():
            rows = results[name].reshape(-1, results[name].shape[-1])
            own = places[name] - first * cells[name]
            parts.append(rows[own[(own >= 0) & (own < len(rows))]])
    layer = model.graph.input
    entry = Coded(layer.name, np.ones(ends.shape[1]), np.zeros(ends.shape[1]))
    if not model.exact:
        layer, entry = _best_input(model, raw, ends, _INPUT_SHARES if may_clip else np.ones(1))
    sums = {name: np.concatenate(parts) for name, parts in targets.items()}
    return Calibration(layer, entry, reference.apply(layer, raw), ranges, places, sums)


def byte_levels(low: float, high: float) -> tuple[ValueSet, float]:
    """The values and the unit of a byte that spans a range. Zero is a level, for padding."""
    values = ValueSet(0, 255) if low >= 0 else ValueSet(-128, 127)
    return values, max(-low, high) / values.high or 1.0


def _best_input(
    model: FloatModel, raw: np.ndarray, ends: np.ndarray, shares: np.ndarray
) -> tuple[Input, Coded]:
    """Rare peaks would leave a recording's quiet parts few levels, so clipping them may pay."""
    raw = raw[:: ceil_div(len(raw), _INPUT_SAMPLES)]
    wanted = model.logits(model.entered(raw))

    def error(choice: tuple[Input, Coded]) -> float:
        layer, entry = choice
        logits = model.logits(reference.apply(layer, raw) * entry.unit + entry.bias)
        return float(np.var(logits - wanted, axis=-1).mean())

    best = _spanning(model, ends, shares[0])
    least = error(best)
    for share in shares[1:]:
        if (found := error(choice := _spanning(model, ends, share))) >= least:
            break
        best, least = choice, found
    return best


def _spanning(model: FloatModel, ends: np.ndarray, share: float) -> tuple[Input, Coded]:
    """The levels are even in the model's own input, so that its scaling needs no layer."""
    outline = model.graph.input
    slope, offset = np.ones(ends.shape[1]), np.zeros(ends.shape[1])
    first = model.readers(outline.name)[0]
    if isinstance(first, Activation) and first.slope.min() > 0:
        slope, offset = first.slope, first.offset
    reached = (ends * slope + offset) * share
    values, unit = byte_levels(float(reached.min()), float(reached.max()))
    entry = Coded(outline.name, unit / slope, -offset / slope)
    rows = 1 if not np.ptp(slope) and not np.ptp(offset) else len(slope)
    levels = (values.members() * entry.unit[:, None] + entry.bias[:, None])[:rows]
    # A little wider, so that rounding does not count the very ends as clipped.
    spans = levels[:, [0, -1]] + entry.unit[:rows, None] * [-0.5, 0.5]
    layer = replace(
        outline,
        thresholds=(levels[:, 1:] + levels[:, :-1]) / 2,
        values=values,
        raw_range=None,
        whole=False,
        spans=tuple(spans.ravel().tolist()),
    )
    return layer, entry
