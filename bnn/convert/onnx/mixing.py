"""ONNX operators that move or mix values. Their channels come first, and ours last."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from qonnx.custom_op.registry import getCustomOp

from bnn.convert import curves, operations
from bnn.convert.onnx.site import Site
from bnn.convert.real import Form, Real, Step
from bnn.convert.settle import Quantizer
from bnn.network.window import Window

_REPEATING_MODES = {("asymmetric", "floor")} | {
    (places, f"round_prefer_{side}")
    for places in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
    for side in ("ceil", "floor")
}


@dataclass(frozen=True, eq=False)
class Patches:
    """FINN's Im2Col. The product that follows makes it a convolution."""

    real: Real
    window: Window
    pad: float


def matmul(site: Site) -> Real:
    return _product(site, site.operand(0), _matrix(site))


def gemm(site: Site) -> Real:
    if site.get("transA"):
        site.refuse("transposes its first input, which mixes the samples of a batch")
    sums = _product(site, site.real(), _matrix(site).T if site.get("transB") else _matrix(site))
    alpha, beta = (np.float32(site.get(name, 1)) for name in ("alpha", "beta"))
    bias = site.each(2, sums, np.float32(0)) * beta
    return site.then(sums, curves.times(site.name, alpha), curves.plus(site.name, np.float32(bias)))


def xnor_popcount(site: Site) -> Real:
    """The matches between bits of 0 and 1: `Σ (2w − 1)·x`, plus the weights that are 0."""
    bits = _matrix(site)
    sums = _product(site, site.operand(0), 2 * bits - 1)
    return site.then(sums, curves.plus(site.name, (1 - bits).sum(axis=0)))


def im2col(site: Site) -> Patches:
    window = Window.plain(site.get("kernel_size"), site.get("stride"), site.get("dilations", ()))
    padding = _pairs(site.get("pad_amount", [0] * 4))
    return Patches(site.real(), replace(window, padding=padding), site.get("pad_value", 0))


def conv(site: Site) -> Real:
    real = site.real().moved(0, -1)
    weights = operations.integer_weights(site.lowering, np.moveaxis(site.constant(1), 1, -1))
    window = _window(site, real, weights.integers.shape[1:-1])
    sums = operations.conv(site.lowering, real, weights, window, groups=site.get("group", 1))
    return site.then(sums, curves.plus(site.name, site.constant(2, np.float32(0)))).moved(-1, 0)


def pool(site: Site) -> Real:
    kind = site.node.op_type
    if any(site.node.output[1:]):
        site.refuse("also gives the places of its maxima, which is not supported")
    real = site.real() if kind == "MaxPoolNHWC" else site.real().moved(0, -1)
    window = declared = _window(site, real, site.get("kernel_shape"))
    if site.get("ceil_mode"):
        window = _with_partial_windows(window, real.shape[:-1])
    pad = 0.0 if site.get("count_include_pad") and declared.padded else None
    if pad is not None and window != declared:
        site.refuse("counts its padding and has a ceil_mode. Use one of the two")
    result = operations.pool(
        site.lowering, real, "max" if "Max" in kind else "average", window, pad
    )
    return result if kind == "MaxPoolNHWC" else result.moved(-1, 0)


def quant_average_pool(site: Site) -> Real:
    """FINN's: each window's sum, shifted right."""
    first = site.get("data_layout", "NCHW") == "NCHW"
    real = site.real().moved(0, -1) if first else site.real()
    window = Window.plain([site.get("kernel")] * 2, [site.get("stride")] * 2)
    means = operations.pool(site.lowering, real, "average", window)
    divisor = 2 ** getCustomOp(site.node).get_shifts()
    step = Step(site.name, Form.CURVE, lambda x: np.floor(np.rint(x * window.taps) / divisor))
    return site.quantise(means.moved(-1, 0) if first else means, Quantizer(step, 1, 0, None))


def reduce(site: Site) -> Real:
    real, kind = site.real(), site.node.op_type
    given = range(2, len(real.shape) + 1) if "Global" in kind else site.listed(1, "axes") or [0]
    kept = set(range(len(real.shape))) - {site.axis(axis, real) for axis in given}
    if len(kept) != 1:
        site.refuse("must reduce every axis but the batch and the channels")
    real = real.moved(kept.pop(), -1)
    result = operations.global_pool(site.lowering, real, "max" if "Max" in kind else "average")
    if kind == "ReduceSum":
        slope, offset = np.array(result.line(real.shape[-1])) * math.prod(real.shape[:-1])
        result = Real.scaled(result.base, result.index, slope, offset, result.dtype)
    return site.shaped(result)


def pad(site: Site) -> Real:
    if site.get("mode", "constant") != "constant" or site.operand(3) is not None:
        site.refuse(f"pads in the mode {site.get('mode')!r}, or by axes. Pad with a constant")
    batch, *amounts = _pairs(site.listed(1, "pads"))
    if any(batch):
        site.refuse("pads the batch")
    (value,) = site.listed(2, "value") or [0.0]
    return operations.pad_with(site.lowering, site.real(), amounts, float(value))


def resize(site: Site) -> Real:
    real, whole = site.real(), _repeats(site)
    if whole[0] == 1 and (whole[-1] > 1 or real.shape[0] == site.lowering.tensor(real).channels):
        return operations.upsample(site.lowering, real.moved(0, -1), whole[1:]).moved(-1, 0)
    if whole[-1] != 1:
        site.refuse("repeats its channels, which is not supported")
    return operations.upsample(site.lowering, real, whole[:-1])


def concat(site: Site) -> Real:
    parts = [site.real(number) for number in range(len(site.node.input))]
    return operations.concat(site.lowering, parts, site.axis(site.get("axis"), parts[0]))


def reshape(site: Site) -> Real:
    return site.shaped(site.real())


def transpose(site: Site) -> Real:
    return site.real().transposed(
        site.axis(axis, site.real()) for axis in site.get("perm", [0, 0])[1:]
    )


def unchanged(site: Site) -> Real:
    if site.node.op_type == "Dropout" and site.constant(2, False):
        site.refuse("is in training mode. Export the model for inference")
    return site.real()


def _repeats(site: Site) -> list[int]:
    """How often a Resize or Upsample repeats each cell, along each axis but the batch."""
    old = site.node.op_type == "Upsample" or site.opset < 11
    batch, *factors = site.listed(1 if old else 2, "scales") or np.divide(
        site.listed(3, "sizes"), (site.batch, *site.real().shape)
    )
    modes = (
        site.get("coordinate_transformation_mode", "half_pixel"),
        site.get("nearest_mode", "round_prefer_floor"),
    )
    nearest = site.get("mode", "nearest") == "nearest" and (old or modes in _REPEATING_MODES)
    as_given = not site.get("axes") and site.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    whole = [int(factor) for factor in factors]
    if not nearest or not as_given or whole != factors:
        site.refuse(
            "does not just repeat each cell a whole number of times. Use nearest neighbours"
        )
    if batch != 1:
        site.refuse("resizes the batch. Export the model with a fixed batch")
    return whole


def _matrix(site: Site) -> np.ndarray:
    if (matrix := site.constant(1)).ndim != 2:
        site.refuse(f"has weights of shape {matrix.shape}, where a matrix is needed")
    return matrix


def _product(site: Site, source: Real | Patches, matrix: np.ndarray) -> Real:
    weights = operations.integer_weights(site.lowering, matrix.T)
    if not isinstance(source, Patches):
        return operations.dense(site.lowering, site.real(), weights)
    weights = weights.reshaped(*source.window.size, source.real.shape[-1])
    return operations.conv(site.lowering, source.real, weights, source.window, source.pad)


def _window(site: Site, real: Real, size: Sequence[int]) -> Window:
    window = Window.plain(size, site.get("strides", ()), site.get("dilations", ()))
    automatic = site.get("auto_pad", "NOTSET")
    if not automatic.startswith("SAME"):
        amounts = site.get("pads") if automatic != "VALID" else None
        return replace(window, padding=_pairs(amounts)) if amounts else window
    padding = window.padded_same(real.shape[:-1]).padding
    lower = automatic == "SAME_LOWER"
    return replace(window, padding=tuple((b, a) if lower else (a, b) for a, b in padding))


def _with_partial_windows(window: Window, lengths: Sequence[int]) -> Window:
    """Pad for a last window that is not whole, as long as it starts inside the source."""
    padding = []
    for axis, (length, (before, after)) in enumerate(zip(lengths, window.padding, strict=True)):
        start = window.positions(axis, length) * window.stride[axis]
        lacking = start + window.span(axis) - (before + length + after)
        partial = lacking < window.stride[axis] and start < before + length
        padding.append((before, after + lacking * partial))
    return replace(window, padding=tuple(padding))


def _pairs(amounts: Sequence[int]) -> tuple[tuple[int, int], ...]:
    """ONNX lists every axis's start, then every axis's end."""
    return tuple(zip(amounts[: len(amounts) // 2], amounts[len(amounts) // 2 :], strict=True))
