"""What each known Keras and Larq layer does to a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnn.convert import curves, operations
from bnn.convert.keras.calls import Call
from bnn.convert.keras.site import Site
from bnn.convert.real import Form, Real, Step
from bnn.network.window import Window


def input_key(call: Call) -> tuple[str, str]:
    """Names the result of a Larq layer's input quantizer."""
    return call.key, "input"


def dense(site: Site, real: Real) -> Real:
    real = site.activate(real, site.get("input_quantizer"), input_key(site.call))
    sums = operations.dense(site.lowering, real, site.kernel("kernel_quantizer", np.transpose))
    return site.activate(_biased(site, sums), site.get("activation"), site.call.key)


def conv(site: Site, real: Real) -> Real:
    def neurons_first(kernel: np.ndarray) -> np.ndarray:
        return np.moveaxis(kernel, -1, 0)

    def by_channel(kernel: np.ndarray) -> np.ndarray:
        return neurons_first(kernel.reshape(*kernel.shape[:-2], 1, -1))

    def convolve(real: Real) -> Real:
        if "Depthwise" in site.call.kind or "Separable" in site.call.kind:
            weights, groups = site.kernel("depthwise_quantizer", by_channel), real.shape[-1]
        else:
            weights, groups = site.kernel("kernel_quantizer", neurons_first), site.get("groups", 1)
        window = site.window(real, weights.integers.shape[1:-1], site.get("strides", ()))
        pad = float(np.float32(site.get("pad_values", 0)))
        sums = operations.conv(site.lowering, real, weights, window, pad, groups)
        if "Separable" in site.call.kind:
            weights = site.kernel("pointwise_quantizer", neurons_first)
            sums = operations.conv(
                site.lowering, sums, weights, Window.plain([1] * len(window.size))
            )
        return _biased(site, sums)

    real = site.activate(real, site.get("input_quantizer"), input_key(site.call))
    return site.activate(site.spatially(real, convolve), site.get("activation"), site.call.key)


def batch_norm(site: Site, real: Real) -> Real:
    axes = _axes(site, real)
    gamma, beta = site.variable(site.get("scale", True), 1), site.variable(site.get("center", True))
    mean, variance = site.variable(), site.variable()
    with np.errstate(all="ignore"):
        factor = site.arithmetic.rsqrt(variance + np.float32(site.get("epsilon", 1e-3))) * gamma
    factor, mean, beta = (_along(real, axes, array) for array in (factor, mean, beta))
    # Keras 2, which lists its axes, has a fused kernel for the channels of a picture.
    fused = len(real.shape) == 3 and axes in ([0], [2]) and isinstance(site.get("axis"), list)
    fused = fused and not site.get("renorm") and not site.get("virtual_batch_size")
    return site.then(real, curves.batch_norm(site.call.name, factor, mean, beta, fused))


def normalization(site: Site, real: Real) -> Real:
    given = site.get("mean") is not None
    mean, variance = (
        _along(real, _axes(site, real), np.float32(site.get(name)) if given else site.variable())
        for name in ("mean", "variance")
    )
    deviation = np.maximum(np.sqrt(variance), np.float32(1e-7))
    return site.then(
        real, curves.plus(site.call.name, -mean), curves.over(site.call.name, deviation)
    )


def rescaling(site: Site, real: Real) -> Real:
    scale, offset = (np.array(site.get(name, 0), np.float32) for name in ("scale", "offset"))
    return site.then(real, curves.times(site.call.name, scale), curves.plus(site.call.name, offset))


def activation(site: Site, real: Real) -> Real:
    return site.activate(real, site.get("activation"), site.call.key)


def quantizer(site: Site, real: Real) -> Real:
    function = {"class_name": site.call.kind, "config": site.call.config}
    return site.activate(real, function, site.call.key)


def softmax(site: Site, real: Real) -> Real:
    (axis,) = _axes(site, real)
    return site.lowering.softmax(real, axis)


def relu(site: Site, real: Real) -> Real:
    name, slope = site.call.name, np.float32(site.get("negative_slope", 0))
    most, start = (
        float(np.float32(site.get("max_value", np.inf))),
        np.float32(site.get("threshold", 0)),
    )
    if not slope and not start:
        return site.then(real, Step.clamp(name, 0, most))
    if slope < 0 or start < 0:
        site.call.refuse("needs a negative_slope and a threshold of 0 or more")

    def shifted(x: np.ndarray) -> np.ndarray:
        return (x * (x > start)).clip(0, most) - slope * np.maximum(start - x, 0)

    return site.then(real, Step(name, Form.CURVE, shifted))


def leaky_relu(site: Site, real: Real) -> Real:
    slope = site.get("alpha", site.get("negative_slope", 0.3))
    slopes = site.variable() if site.call.kind == "PReLU" else np.float32(slope)
    return site.then(real, curves.leaky(site.call.name, slopes))


def elu(site: Site, real: Real) -> Real:
    return site.then(real, curves.elu(site.call.name, site.get("alpha", 1.0)))


def pool(site: Site, real: Real) -> Real:
    mode = "max" if "Max" in site.call.kind else "average"

    def windowed(real: Real) -> Real:
        size = site.get("pool_size")
        return operations.pool(
            site.lowering, real, mode, site.window(real, size, site.get("strides", size))
        )

    if not site.call.kind.startswith("Global"):
        return site.spatially(real, windowed)
    result = site.spatially(real, lambda real: operations.global_pool(site.lowering, real, mode))
    return result if site.get("keepdims") else result.reshaped([-1])


def upsampling(site: Site, real: Real) -> Real:
    if site.get("interpolation", "nearest") != "nearest":
        site.call.refuse(f"has the interpolation {site.get('interpolation')!r}. Use nearest")
    factor = np.atleast_1d(site.get("size")).tolist()
    return site.spatially(real, lambda real: operations.upsample(site.lowering, real, factor))


def zero_padding(site: Site, real: Real) -> Real:
    amounts = [*np.reshape(site.get("padding"), (-1, 2)).tolist(), (0, 0)]
    return site.spatially(real, lambda real: operations.pad_with(site.lowering, real, amounts, 0.0))


def flatten(site: Site, real: Real) -> Real:
    # Keras puts the channels last before it flattens.
    channels_first = site.get("data_format") == "channels_first"
    return (real.moved(0, -1) if channels_first else real).reshaped([-1])


def reshape(site: Site, real: Real) -> Real:
    return real.reshaped(site.get("target_shape"))


def permute(site: Site, real: Real) -> Real:
    return real.transposed(axis - 1 for axis in site.get("dims"))


def unchanged(site: Site, real: Real) -> Real:
    return real


def merge(site: Site, *parts: Real) -> Real:
    factors = {
        "Add": [1.0] * len(parts),
        "Average": [1 / len(parts)] * len(parts),
        "Subtract": [1.0, -1.0],
    }
    return operations.add(site.lowering, parts, factors[site.call.kind])


def concatenate(site: Site, *parts: Real) -> Real:
    (axis,) = _axes(site, parts[0])
    return operations.concat(site.lowering, parts, axis)


def _biased(site: Site, sums: Real) -> Real:
    if not site.get("use_bias", True):
        return sums
    return site.then(sums, curves.plus(site.call.name, site.variable()))


def _axes(site: Site, real: Real) -> list[int]:
    """The layer's axes, counted without the batch."""
    given = site.call.config.get("axis", -1)
    axes = [
        n % (len(real.shape) + 1) - 1
        for n in np.atleast_1d([] if given is None else given).tolist()
    ]
    if -1 in axes:
        site.call.refuse("works along the batch. Give it another axis")
    return sorted(axes)


def _along(real: Real, axes: Sequence[int], array: Any) -> np.ndarray:
    shape = [size if axis in axes else 1 for axis, size in enumerate(real.shape)]
    return np.reshape(array, shape if np.size(array) > 1 else ())
