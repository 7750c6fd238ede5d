"""Larq's quantizers and Keras's activations, in NumPy, with TensorFlow's own rounding."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnn.convert import curves
from bnn.convert.grid import Weights
from bnn.convert.keras.calls import class_of
from bnn.convert.lowering import Lowering
from bnn.convert.operations import integer_weights
from bnn.convert.real import Form, Real, Step
from bnn.convert.settle import Quantizer, quantise

_ALIASES = {
    "approx_sign": "ApproxSign",
    "dorefa_quantizer": "DoReFa",
    "DoReFaQuantizer": "DoReFa",
    "magnitude_aware_sign": "MagnitudeAwareSign",
    "NoOpQuantizer": "NoOp",
    "ste_heaviside": "SteHeaviside",
    "ste_sign": "SteSign",
    "ste_tern": "SteTern",
    "swish_sign": "SwishSign",
}
_SIGNS = ("ApproxSign", "SteSign", "SwishSign")

QUANTIZERS = {
    **dict.fromkeys((*_SIGNS, "MagnitudeAwareSign", "SteHeaviside"), ()),
    "DoReFa": ("k_bit", "mode"),
    "NoOp": ("precision",),
    "SteTern": ("threshold_value", "ternary_weight_networks"),
}
"""Each of Larq's quantizers, and the settings that shape its result."""


@dataclass(frozen=True)
class Arithmetic:
    """The functions whose last bit differs between libraries. These are NumPy's."""

    rsqrt: Callable[[np.ndarray], np.ndarray] = lambda x: 1 / np.sqrt(x)
    sigmoid: Callable[[np.ndarray], np.ndarray] = curves.sigmoid
    tanh: Callable[[np.ndarray], np.ndarray] = np.tanh
    total: Callable[[np.ndarray], np.ndarray] = np.sum


def named(function: Any) -> tuple[str | None, dict[str, Any]]:
    """The name and settings of a function, in any of the ways in which Keras writes one."""
    if isinstance(function, Mapping) and class_of(function) == "function":
        function = function["config"]
    if isinstance(function, Mapping) and "class_name" in function:
        name, config = class_of(function), function["config"]
    else:
        name, config = function and str(function)[:60], {}
    name = _ALIASES.get(name, name)
    return name, {key: config[key] for key in QUANTIZERS.get(name, ()) if key in config}


def activate(
    lowering: Lowering, real: Real, function: Any, key: Hashable, arithmetic: Arithmetic
) -> Real:
    """Apply a quantizer or an activation. `key` names the result in the source."""
    (name, settings), owner = named(function), lowering.owner
    if name in (None, "linear", "NoOp"):
        return real
    if name in ("softmax", "log_softmax", "log_softmax_v2"):
        return lowering.softmax(real, -1)
    if name in QUANTIZERS:
        return quantise(lowering, real, _quantizer(lowering, name, settings), key)
    steps = {
        "elu": curves.elu(owner, 1.0),
        "hard_tanh": Step.clamp(owner, -1, 1),
        "leaky_relu": curves.leaky(owner, np.float32(0.2)),
        "leaky_tanh": Step(owner, Form.CURVE, _leaky_tanh, kind="leaky_tanh"),
        "relu": Step.clamp(owner, 0),
        "relu6": Step.clamp(owner, 0, 6),
        "sigmoid": Step(owner, Form.SIGMOID, arithmetic.sigmoid, kind="a sigmoid"),
        "tanh": Step(owner, Form.CURVE, arithmetic.tanh, kind="tanh"),
    }
    if name not in steps:
        lowering.refuse(f"applies {name!r}. Use a Larq quantizer, or one of {', '.join(steps)}")
    return lowering.then(real, steps[name])


def quantised_kernel(
    lowering: Lowering,
    kernel: np.ndarray,
    function: Any,
    arithmetic: Arithmetic,
    arranged: Callable[[np.ndarray], np.ndarray],
) -> Weights:
    """`arranged` puts an array in the kernel's shape into ours, with the neurons first."""
    name, settings = named(function)
    if name in (None, "NoOp") or not np.isfinite(kernel).all():
        return integer_weights(lowering, arranged(kernel))
    unit: np.ndarray | float = 1.0
    if name == "MagnitudeAwareSign":
        integers, unit = _sign(kernel), np.abs(kernel).mean(axis=tuple(range(kernel.ndim - 1)))
    elif name == "SteTern" and settings.get("ternary_weight_networks"):
        total = np.float32(arithmetic.total(np.abs(kernel)))
        integers = _ternary(kernel, np.float32(0.7) * total / np.float32(kernel.size))
    elif name == "DoReFa" and settings.get("mode") == "weights":
        steps, limited = _dorefa_steps(lowering, settings), arithmetic.tanh(kernel)
        shares = limited / (np.float32(2) * np.abs(limited).max() or np.float32(1)) + np.float32(
            0.5
        )
        integers, unit = 2 * np.rint(shares * steps) - steps, 1 / float(steps)
    elif name in QUANTIZERS:
        quantizer = _quantizer(lowering, name, settings)
        unit = 1.0 if name in _SIGNS else float(np.asarray(quantizer.unit))
        integers = np.rint(quantizer.step.function(kernel) / unit)
    else:
        lowering.refuse(f"has the kernel quantizer {name!r}. Use one of Larq's own")
    units = arranged(np.broadcast_to(unit, kernel.shape))
    first_of_each = units[(slice(None), *[0] * (units.ndim - 1))]
    return Weights(arranged(integers).astype(np.int16), first_of_each.astype(np.float64))


def _quantizer(lowering: Lowering, name: str, settings: Mapping[str, Any]) -> Quantizer:
    def levels(function: Callable, unit: float, lowest: float, count: int) -> Quantizer:
        return Quantizer(Step(lowering.owner, Form.CURVE, function), unit, lowest, count)

    if name in _SIGNS:
        return levels(_sign, 2, -1, 2)
    if name == "SteHeaviside":
        return levels(lambda x: (x > 0).astype(np.float32), 1, 0, 2)
    if name == "SteTern" and not settings.get("ternary_weight_networks"):
        threshold = np.float32(settings.get("threshold_value", 0.05))
        return levels(lambda x: _ternary(x, threshold), 1, -1, 3)
    if name == "DoReFa" and settings.get("mode", "activations") == "activations":
        steps = _dorefa_steps(lowering, settings)
        count = int(steps) + 1
        return levels(lambda x: np.rint(x.clip(0, 1) * steps) / steps, 1 / (count - 1), 0, count)
    lowering.refuse(
        f"applies {name} to activations, in a form whose result depends on the other samples in a "
        "batch. Use that form for weights only"
    )


def _dorefa_steps(lowering: Lowering, settings: Mapping[str, Any]) -> np.float32:
    if (bits := settings.get("k_bit", 2)) not in range(1, 9):
        lowering.refuse(f"is quantised to {bits} bits. Use 1 to 8")
    return np.float32(2**bits - 1)


def _sign(x: np.ndarray) -> np.ndarray:
    """+1 from 0 up. TensorFlow takes a number too small for float32's full precision as 0."""
    return np.where(x > -np.finfo(np.float32).tiny, np.float32(1), np.float32(-1))


def _ternary(x: np.ndarray, threshold: np.float32) -> np.ndarray:
    """0 between the thresholds. A value exactly on one counts as beyond it."""
    return np.sign(np.sign(x + threshold) + np.sign(x - threshold))


def _leaky_tanh(x: np.ndarray) -> np.ndarray:
    slope = np.float32(0.2)
    return x.clip(-1, 1) + (np.maximum(x, 1) - 1) * slope + (np.minimum(x, -1) + 1) * slope
