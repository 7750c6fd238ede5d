"""The operations that mix values. Each takes and gives tensors with their channels last."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnn.convert.grid import Weights, common_unit, on_grid, rounded, whole_numbers
from bnn.convert.lowering import Lowering
from bnn.convert.real import PADDING, Form, Real, Step, in_order
from bnn.convert.settle import linear, rescaled, summable
from bnn.network import Add, Concat, Conv, Dense, Pool, Upsample
from bnn.network.window import Window


def integer_weights(lowering: Lowering, weights: np.ndarray) -> Weights:
    """Weights whose neurons lie on the first axis. Float ones are rounded only on request."""
    if not np.isfinite(weights).all():
        lowering.refuse("has weights that are NaN or infinite. Train it again")
    if grid := on_grid(weights) or whole_numbers(weights):
        return grid
    if not (bits := lowering.lossy_bits):
        lowering.refuse(
            "has float weights, or weights of more than 8 bits. Give it a quantizer, or pass "
            "--quantise 8 to round them"
        )
    grid = rounded(weights, bits)
    error = np.linalg.norm((grid.integers.T * grid.unit).T - weights) / np.linalg.norm(weights)
    lowering.losses.append(
        f"{lowering.owner}: its weights are rounded to {bits} bits, with an error of {error:.2%}"
    )
    return grid


def dense(lowering: Lowering, real: Real, weights: Weights) -> Real:
    """Applies `weights` (neurons, inputs) along the last axis."""
    *outer, inputs = real.shape
    if weights.integers.shape[1:] != (inputs,):
        lowering.refuse(f"has weights of shape {weights.integers.shape} for {inputs} inputs")
    if math.prod(outer) > 1:
        rows = real if len(outer) == 2 else real.reshaped((-1, inputs))
        window = Window.plain((1,) * (len(rows.shape) - 1))
        result = conv(lowering, rows, weights.reshaped(*window.size, inputs), window)
        return result.reshaped((*outer, -1))
    real, _ = summable(lowering, real, None)
    index = real.index.ravel()
    cells = index != PADDING
    integers = np.empty((len(weights.integers), cells.sum()), weights.integers.dtype)
    integers[:, index[cells]] = weights.integers[:, cells]
    slope, offset = real.line(integers.shape[1])
    constant = _weighted(integers, offset) + weights.integers[:, ~cells].sum(1) * (real.pad or 0)
    base = lowering.emit(Dense, lowering.owner, (real.base,), integers, weights.values)
    result = _sums(lowering, base, weights, slope[0], constant, real)
    return result.reshaped((*outer, -1))


def conv(
    lowering: Lowering,
    real: Real,
    weights: Weights,
    window: Window,
    pad: float = 0.0,
    groups: int = 1,
) -> Real:
    """`weights` is (neurons, *window, channels of a group), and `pad` the real value of padding."""
    real, window, padding = _with_own_padding(lowering, real, window, pad)
    real, fill = summable(lowering, real, padding)
    if real.shape[-1] % real.period:  # the offsets differ from pixel to pixel
        real, fill = summable(lowering, real, padding or 0.0)
    real = _laid_out(lowering, real)
    fields = {**_window_fields(window), "pad_value": fill, "groups": groups}
    integers = weights.integers
    base = lowering.emit(Conv, lowering.owner, (real.base,), integers, weights.values, **fields)
    slope, offset = real.line(real.shape[-1])
    by_channel = integers.reshape(groups, len(integers) // groups, -1, integers.shape[-1]).sum(2)
    constant = np.concatenate(list(map(_weighted, by_channel, offset.reshape(groups, -1))))
    return _sums(lowering, base, weights, slope[0], constant, real)


def pool(
    lowering: Lowering, real: Real, mode: str, window: Window, pad: float | None = None
) -> Real:
    """With no `pad`, the window's padding does not count."""
    real, window, pad = _with_own_padding(lowering, lowering.mixable(real), window, pad)
    fill = None
    if pad is not None or real.shape[-1] % real.period:
        real, fill = summable(lowering, real, pad or 0.0)
    # The greatest result of a rising function is its result at the greatest value.
    real = _laid_out(lowering, real if mode == "max" else linear(lowering, real))
    real = lowering.rising(real) if mode == "max" else real
    fields = {**_window_fields(window), "pad_value": None if pad is None else fill}
    base = lowering.emit(Pool, lowering.owner, (real.base,), mode, window.size, **fields)
    if mode == "max":
        return replace(real, base=base, index=_index(lowering, base))
    layer = lowering.layers[base]
    assert isinstance(layer, Pool)
    slope, offset = real.line(real.shape[-1])
    unit = slope / layer.multiple(real.shape[:-1])
    return Real.scaled(base, _index(lowering, base), unit, offset, real.dtype)


def global_pool(lowering: Lowering, real: Real, mode: str) -> Real:
    return pool(lowering, real, mode, Window.plain(real.shape[:-1]))


def upsample(lowering: Lowering, real: Real, factor: Sequence[int]) -> Real:
    real = lowering.mixable(real)
    if real.shape[-1] % real.period:
        real, _ = summable(lowering, real, 0.0)
    real = _laid_out(lowering, real)
    base = lowering.emit(Upsample, lowering.owner, (real.base,), tuple(factor))
    return replace(real, base=base, index=_index(lowering, base))


def pad_with(
    lowering: Lowering, real: Real, amounts: Sequence[Sequence[int]], value: float
) -> Real:
    """`amounts` holds (before, after) for every axis. A later convolution or pool takes them."""
    if not any(map(any, amounts)):
        return real
    if min(map(min, amounts)) < 0 or real.pad not in (None, value):
        lowering.refuse("crops, or pads with a second value; neither is supported")
    lowering.check_size(tuple(n + sum(pair) for n, pair in zip(real.shape, amounts, strict=True)))
    index = np.pad(lowering.usable(real).index, amounts, constant_values=PADDING)
    return replace(real, index=index, pad=value)


def add(lowering: Lowering, parts: Sequence[Real], factors: Sequence[float]) -> Real:
    """`Σ factor · part`."""
    parts = [lowering.by_channel(linear(lowering, part)) for part in parts]
    first = parts[0]
    if any(part.pad is not None or not np.array_equal(part.index, first.index) for part in parts):
        lowering.refuse("adds tensors that differ in shape, order or padding")
    if len({lowering.tensor(part).shape for part in parts}) > 1:
        parts = [lowering.rebased(part, (first.index.size,)) for part in parts]
    tensors = [lowering.tensor(part) for part in parts]
    lines = np.array([part.line(tensors[0].channels) for part in parts])
    slopes, offsets = (lines * np.array(factors)[:, None, None]).transpose(1, 0, 2)
    multipliers, unit = common_unit(slopes, np.array([float(t.values.magnitude) for t in tensors]))
    pairs = zip(parts, multipliers, strict=True)
    bases = tuple(rescaled(lowering, part.base, scale, 0 * scale) for part, scale in pairs)
    base = lowering.emit(Add, lowering.owner, bases)
    return Real.scaled(base, first.index, unit, offsets.sum(axis=0), first.dtype)


def concat(lowering: Lowering, parts: Sequence[Real], axis: int) -> Real:
    """Joins along `axis`, which must be that of the channels."""
    parts = [lowering.mixable(part).moved(axis, -1) for part in parts]
    if len(parts) == 1:
        return parts[0].moved(-1, axis)
    if any(part.pad is not None for part in parts):
        lowering.refuse("joins padded tensors. Pad after it")
    flat = all(part.index.size == part.shape[-1] for part in parts)
    parts = [
        lowering.rebased(part, (part.index.size,)) if flat else _laid_out(lowering, part)
        for part in parts
    ]
    if any(part.shape[-1] % part.period for part in parts):
        lowering.refuse("joins tensors whose scaling differs from pixel to pixel")
    if not all(part.has_only(Form.LINE) for part in parts):
        # Clamps are settled now, as a later sum could not undo them channel by channel.
        parts = [linear(lowering, p) if p.has_only(Form.LINE, Form.CLAMP) else p for p in parts]
    base = lowering.emit(Concat, lowering.owner, tuple(part.base for part in parts))
    starts = np.cumsum([0, *(part.shape[-1] for part in parts)])
    index = _index(lowering, base)
    if flat:
        index = np.concatenate([p.index + at for p, at in zip(parts, starts, strict=False)], -1)
    return Real(base, index, (_side_by_side(lowering.owner, parts, starts),)).moved(-1, axis)


def _side_by_side(owner: str, parts: Sequence[Real], starts: np.ndarray) -> Step:
    """One step in which each channel keeps the arithmetic of the part that it came from."""

    def respond(values: np.ndarray, channel: np.ndarray) -> np.ndarray:
        results = np.empty(values.shape, parts[0].dtype)
        for part, start in zip(parts, starts, strict=False):
            own = (channel >= start) & (channel < start + part.shape[-1])
            results[..., own] = part.respond(values[..., own], channel[own] - start)
        return results

    channels = np.arange(starts[-1])
    if not all(part.has_only(Form.LINE) for part in parts):
        tabled = any(step.form == Form.TABLE for part in parts for step in part.steps)
        return Step(owner, Form.TABLE if tabled else Form.CURVE, respond, (channels,))
    slope, offset = np.concatenate([part.line(part.shape[-1]) for part in parts], axis=1)
    return Step.line(owner, respond, channels, slope=slope, offset=offset)


def _weighted(integers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`integers @ offsets`. Equal offsets are multiplied once, so that what cancels gives 0."""
    return integers.sum(axis=1) * offsets[0] + integers @ (offsets - offsets[0])


def _sums(
    lowering: Lowering, base: str, weights: Weights, unit: float, constant: np.ndarray, real: Real
) -> Real:
    scale, bias = weights.unit * unit, weights.unit * constant
    return Real.scaled(base, _index(lowering, base), scale, bias, real.dtype)


def _index(lowering: Lowering, base: str) -> np.ndarray:
    return in_order(lowering.tensors[base].sizes)


def _laid_out(lowering: Lowering, real: Real) -> Real:
    """The tensor on a base of its own shape."""
    if not np.array_equal(lowering.usable(real).index, in_order(real.shape)):
        lowering.refuse(
            "works across axes that an earlier layer reordered or padded. Only a dense layer can "
            "take those"
        )
    return lowering.rebased(real, real.shape)


def _with_own_padding(
    lowering: Lowering, real: Real, window: Window, pad: float | None
) -> tuple[Real, Window, float | None]:
    """Move the padding of an earlier layer into the window. The value is None if there is none."""
    if len(window.size) not in (1, 2) or len(real.shape) != len(window.size) + 1:
        lowering.refuse(f"has a window of {window.size} on a tensor of shape {real.shape}")
    if real.pad is None:
        return real, window, pad if window.padded else None
    if window.padded and pad != real.pad:
        # A pool of single cells only pads.
        return pool(lowering, real, "max", Window.plain([1] * len(window.size))), window, pad
    inside = [(cells.min(), cells.max() + 1) for cells in np.nonzero(real.index != PADDING)][:-1]
    padding = tuple(
        (before + int(start), after + length - int(stop))
        for (before, after), (start, stop), length in zip(
            window.padding, inside, real.shape, strict=False
        )
    )
    bare = replace(real, index=real.index[tuple(slice(*ends) for ends in inside)], pad=None)
    if (bare.index == PADDING).any():
        lowering.refuse("takes padding among its channels, which is not supported")
    return bare, replace(window, padding=padding), real.pad


def _window_fields(window: Window) -> dict[str, tuple[int, ...]]:
    return {"stride": window.stride, "dilation": window.dilation, "padding": window.flat_padding}
