"""Turning the steps that a tensor has piled up into integer layers."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert import folding
from bnn.convert.grid import common_unit, natural_values, on_grid
from bnn.convert.lowering import RAW, Lowering, NeedsLevelsError, Probe
from bnn.convert.real import Form, Real, Step, composed
from bnn.network import Rescale, Threshold, ValueSet
from bnn.network.levels import MAX_ACTIVATION_BITS

MOST_LEVELS = 2**MAX_ACTIVATION_BITS


@dataclass(frozen=True, eq=False)
class Quantizer:
    """A step whose results are `lowest`, `lowest + unit`, and so on, `levels` in all.

    With no `levels`, they go on in both directions as far as its input does.
    """

    step: Step
    unit: ArrayLike
    lowest: ArrayLike
    levels: int | None


def quantise(lowering: Lowering, real: Real, quantizer: Quantizer, key: Hashable = None) -> Real:
    """Apply a quantizer, as thresholds. `key` names its result in the source, for the check."""
    real = lowering.by_channel(lowering.then(real, quantizer.step))
    place, channels = real.placer(lowering.tensor(real).channels), lowering.tensor(real).channels
    unit, lowest = (
        np.resize(place(np.asarray(given, np.float64)), channels)
        for given in (quantizer.unit, quantizer.lowest)
    )
    if not unit.all():
        lowering.refuse("has a scale of 0. Train it again")
    levels = quantizer.levels
    if levels is None:
        values = _integers(lowering, real)
        ends = np.repeat([[values.low], [values.high]], channels, axis=1)
        reached = np.rint((real.respond(ends) - lowest) / unit)
        lowest, levels = lowest + unit * reached.min(), int(np.ptp(reached)) + 1
    if levels > MOST_LEVELS:
        return real  # a later quantizer or an output may still take it
    return _thresholded(lowering, real, unit, lowest, max(levels, 2), key)


def linear(lowering: Lowering, real: Real) -> Real:
    """The same tensor, on a base from which only lines lead to it."""
    real = lowering.mixable(real)
    values = _integers(lowering, real)
    if real.has_only(Form.LINE):
        return real
    real = lowering.by_channel(real)
    channels = lowering.tensor(real).channels
    # A clamp on wide sums needs no table, and stays exact.
    clamped = real.has_only(Form.LINE, Form.CLAMP)
    few = MOST_LEVELS if clamped else folding.MAX_TABLE // channels
    if values.levels <= few and (tabled := _from_table(lowering, real)):
        return tabled
    if not clamped:
        curve = next(step for step in real.steps if step.form not in (Form.LINE, Form.CLAMP))
        lowering.refuse(
            f"gives real values of more than {MAX_ACTIVATION_BITS} bits to {lowering.owner!r}. Put "
            "a quantizer between them, or pass --quantise and --data",
            curve.owner,
        )
    return linear(lowering, _clamped(lowering, real))


def summable(lowering: Lowering, real: Real, pad: float | None) -> tuple[Real, int]:
    """The tensor with one unit for all channels, and the base's value that stands for `pad`."""
    values = _integers(lowering, lowering.usable(real))
    wide = values.levels > MOST_LEVELS or not real.has_only(Form.LINE)
    if wide and lowering.samples is not None:
        real = _calibrated(lowering, real)
    real = lowering.by_channel(linear(lowering, real))
    tensor = lowering.tensor(real)
    slope, offset = real.line(tensor.channels)
    terms = slope if pad is None else np.concatenate([slope, offset - pad])
    magnitudes = np.repeat([tensor.values.magnitude, 1], len(slope))[: len(terms)]
    multipliers, (unit,) = common_unit(terms[:, None], magnitudes)
    scale, shift = multipliers[: len(slope), 0], multipliers[len(slope) :, 0]
    if pad is None:
        shift, fill, bias = 0 * scale, 0, offset
    else:
        # One shift for all channels is the same as another padding value.
        fill = 0 if np.ptp(shift) else -int(shift[0])
        shift, bias = shift + fill, pad - unit * fill
    base = rescaled(lowering, real.base, scale, shift)
    return replace(Real.scaled(base, real.index, unit, bias, real.dtype), pad=real.pad), fill


def rescaled(
    lowering: Lowering, base: str, scale: np.ndarray, offset: np.ndarray, *bounds: int | None
) -> str:
    if (scale == 1).all() and not offset.any() and not bounds:
        return base
    if max(np.abs(scale).max(), np.abs(offset).max()) >= 2**62:
        lowering.refuse_as_too_wide()
    return lowering.emit(Rescale, f"{base}_scaled", (base,), scale, offset, *bounds)


def _integers(lowering: Lowering, real: Real) -> ValueSet:
    if real.base == RAW:
        raise NeedsLevelsError
    return lowering.tensor(real).values


def _thresholded(
    lowering: Lowering, real: Real, unit: np.ndarray, lowest: np.ndarray, levels: int, key: Hashable
) -> Real:
    channels, name = len(unit), real.base
    if real.base == RAW:
        # Raw data cannot be negated, so a falling channel counts its levels from the other end.
        ends = (-folding.LARGEST_RAW, folding.LARGEST_RAW)
        signs = lowering.signs(real, lambda x: real.respond(x) * unit, ends)
        unit, lowest = unit * signs, np.where(signs < 0, lowest + unit * (levels - 1), lowest)
    else:
        real = lowering.rising(real, unit)

    def level(values: np.ndarray) -> np.ndarray:
        return np.rint((real.respond(values) - lowest) / unit)

    values, value_unit, bias = natural_values(levels, unit, lowest)
    if real.base == RAW:
        base = _encode(lowering, folding.raw_thresholds(level, channels, levels), values)
    else:
        sums = lowering.tensor(real).values
        thresholds = folding.sum_thresholds(level, sums, channels, levels)
        if sums == values and (thresholds == values.members()[1:]).all():
            base, key = real.base, None
        else:
            name = f"{name}_{'sign' if levels == 2 else 'levels'}"
            base = lowering.emit(Threshold, name, (real.base,), thresholds, values)
    if key is not None:
        lowering.probes[base] = Probe(key, real, value_unit, bias)
    return replace(Real.scaled(base, real.index, value_unit, bias, real.dtype), pad=real.pad)


def _encode(lowering: Lowering, thresholds: np.ndarray, values: ValueSet) -> str:
    rows = thresholds[:1] if (thresholds == thresholds[0]).all() else thresholds
    layer = replace(lowering.input, thresholds=rows, values=values)
    if lowering.layers and layer != lowering.input:
        raise NeedsLevelsError
    lowering.encode_with(layer)
    return layer.name


def _from_table(lowering: Lowering, real: Real) -> Real | None:
    """Evaluate the steps at every value of the base, and see whether the results are levels."""
    tensor = lowering.tensor(real)
    members = tensor.values.members()[:, None]
    table = real.respond(np.repeat(members, tensor.channels, axis=1)).astype(np.float64)
    if not np.isfinite(table).all():
        return None
    slope = (table[-1] - table[0]) / max(1, members[-1, 0] - members[0, 0])
    offset = table[0] - slope * members[0]
    if (np.abs(members * slope + offset - table) <= np.abs(table).max(axis=0) * 2.0**-22).all():
        return replace(Real.scaled(real.base, real.index, slope, offset, real.dtype), pad=real.pad)
    lowest = table.min(axis=0)
    if (grid := on_grid((table - lowest).T)) is None:
        return None
    return _thresholded(lowering, real, grid.unit, lowest, int(grid.integers.max()) + 1, None)


def _clamped(lowering: Lowering, real: Real) -> Real:
    """Fold the steps up to the first clamp into one layer."""
    first = next(n for n, step in enumerate(real.steps) if step.form == Form.CLAMP)
    least, most = (float(bound[0]) for bound in real.steps[first].terms)
    tensor = lowering.tensor(real)
    slope, offset = composed(real.steps[:first], tensor.channels)
    reach = (np.abs(slope) * tensor.values.magnitude + np.abs(offset)).max()
    least, most = least if least > -reach else -math.inf, most if most < reach else math.inf
    pivot = least if least > -math.inf else most
    if not math.isfinite(pivot):
        return replace(real, steps=real.steps[:first] + real.steps[first + 1 :])
    # The channels share a unit, as they have one upper bound and will be summed.
    span = most - least if math.isfinite(most - least) else 0
    terms = np.concatenate([slope, offset - pivot, [span]])[:, None]
    magnitudes = np.repeat([tensor.values.magnitude, 1], [len(slope), len(slope) + 1])
    multipliers, unit = common_unit(terms, magnitudes, lean=True)
    scale, shift = multipliers[:-1].reshape(2, -1)
    top = int(multipliers[-1, 0]) if math.isfinite(most - least) else None
    bounds = (0, top) if pivot == least else (None, 0)
    base = rescaled(lowering, real.base, scale, shift, *bounds)
    start = Real.scaled(base, real.index, unit, pivot, real.dtype)
    return replace(start, steps=start.steps + real.steps[first + 1 :], pad=real.pad)


def _calibrated(lowering: Lowering, real: Real) -> Real:
    """Round to 8 bits, over the range that the samples reach. Zero stays a level, for padding."""
    real = lowering.by_channel(real)
    seen = lowering.seen(real.base)
    results = real.respond(seen.reshape(-1, seen.shape[-1]))
    low, high = min(0.0, float(results.min())), max(0.0, float(results.max()))
    unit = (high - low) / (MOST_LEVELS - 1) or 1.0
    first = round(low / unit)

    def nearest(x: np.ndarray) -> np.ndarray:
        return np.rint(x / unit).clip(first, first + MOST_LEVELS - 1) * unit

    lowering.losses.append(
        f"{lowering.owner}: its input is rounded to 8 bits, from {low:.3g} to {high:.3g}"
    )
    step = Step(lowering.owner, Form.CURVE, nearest)
    return quantise(lowering, real, Quantizer(step, unit, first * unit, MOST_LEVELS))
