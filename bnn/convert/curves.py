"""Steps that several kinds of source share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert.real import Form, Step
from bnn.errors import BnnError


def plus(owner: str, addend: ArrayLike) -> Step:
    return Step.line(owner, np.add, addend, offset=addend)


def times(owner: str, factor: ArrayLike) -> Step:
    return Step.line(owner, np.multiply, factor, slope=factor)


def over(owner: str, divisor: ArrayLike) -> Step:
    with np.errstate(divide="ignore"):
        return Step.line(owner, np.divide, divisor, slope=1 / np.asarray(divisor, np.float64))


def batch_norm(
    owner: str, factor: np.ndarray, mean: np.ndarray, beta: np.ndarray, centred: bool = False
) -> Step:
    """`factor` is gamma over the deviation. Kernels differ in whether they subtract first."""
    exact = {"slope": factor, "offset": beta - mean.astype(np.float64) * factor}
    if centred:
        return Step.line(owner, lambda x, a, m, b: (x - m) * a + b, factor, mean, beta, **exact)
    return Step.line(owner, lambda x, a, b: x * a + b, factor, beta - mean * factor, **exact)


def leaky(owner: str, slope: ArrayLike) -> Step:
    """`x` from 0 up, and `slope · x` below."""
    if np.min(slope) < 0:
        raise BnnError(
            f"Layer {owner!r} has a negative slope, so it falls and then rises, which thresholds "
            "cannot follow. Constrain the slope to be 0 or more."
        )
    slopes, kind = (np.asarray(slope),), "a leaky ReLU"
    return Step(owner, Form.CURVE, lambda x, a: np.where(x < 0, x * a, x), slopes, kind=kind)


def elu(owner: str, alpha: float) -> Step:
    if alpha < 0:
        raise BnnError(f"Layer {owner!r} has a negative alpha. Use one of 0 or more.")
    return Step(owner, Form.CURVE, lambda x: np.where(x < 0, alpha * np.expm1(x), x), kind="ELU")


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))
