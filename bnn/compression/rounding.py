"""Rounding a layer's weights so that its sums, rather than each weight, stay close."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

from bnn.compression.encodings import Encoding
from bnn.network import Powers
from bnn.pack.shape import ceil_div

# Inputs whose covariance is held at once. Later ones take up what earlier ones leave.
_MOST_INPUTS = 2560
_BLOCK = 64
# Shares of the inputs' mean variance that hold weights near their own values: one always, and
# one that grows as the samples get few for the inputs.
_DAMPING, _DAMPING_WHEN_SHORT = 0.003, 0.3

_Rounding = Callable[[np.ndarray], np.ndarray]


def fitted(
    weights: np.ndarray, inputs: np.ndarray, sums: np.ndarray, encoding: Encoding, powers: Powers
) -> np.ndarray:
    """Integers near `weights` (neurons, fan-in), with which `inputs` (places, fan-in) give about
    `sums` (places, neurons), but for a constant."""
    nearest = partial(encoding.round, powers=powers)
    if not encoding.compensated:
        return nearest(weights)
    # Inputs that never change, as those that only meet padding, can make up for nothing.
    live = inputs.max(axis=0) > inputs.min(axis=0)
    integers = nearest(weights)
    if live.any():
        varying = inputs.compress(live, axis=1)
        wanted = sums if encoding.refitted else None
        integers[:, live] = _together(weights[:, live].astype(np.float32), varying, wanted, nearest)
    return integers


def _together(
    weights: np.ndarray, inputs: np.ndarray, sums: np.ndarray | None, nearest: _Rounding
) -> np.ndarray:
    """Without `sums`, those of the real weights are aimed at."""
    inputs = inputs - inputs.mean(axis=0, dtype=np.float32)
    lacking = np.zeros((len(inputs), len(weights)), np.float32)
    if sums is not None:
        lacking += sums - sums.mean(axis=0) - inputs @ weights.T
    # The input that varies most is rounded first, while the most others can make up for it.
    order = np.argsort(np.einsum("ij,ij->j", inputs, inputs), kind="stable")
    for part in np.array_split(order, ceil_div(len(order), _MOST_INPUTS))[::-1]:
        some = inputs.take(part, axis=1)
        factor = _factor(some)
        change = linalg.cho_solve((factor, True), some.T @ lacking, check_finite=False)
        rounded = _compensated(weights[:, part].T + change, factor, nearest).T
        if len(part) < len(order):
            lacking -= some @ (rounded - weights[:, part]).T
        weights[:, part] = rounded
    return weights


def _factor(inputs: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor of the damped covariance."""
    places, count = inputs.shape
    products = inputs.T @ inputs
    damping = _DAMPING + _DAMPING_WHEN_SHORT * count / places
    products[np.diag_indices(count)] += damping * (products.trace() / count or 1)
    return linalg.cholesky(products, lower=True, overwrite_a=True, check_finite=False)


def _compensated(weights: np.ndarray, factor: np.ndarray, nearest: _Rounding) -> np.ndarray:
    """Rounds (inputs, neurons) from the last input to the first, as GPTQ does.

    The sums' squared error is `|factorᵀ · error|²`. Row `j` of that holds only the errors from `j`
    on, so weight `j` is moved to cancel those of the later ones before it is rounded.
    """
    shares = np.ascontiguousarray((factor / factor.diagonal()).T)
    rounded, errors = np.empty_like(weights, order="C"), np.zeros_like(weights, order="C")
    for stop in range(len(weights), 0, -_BLOCK):
        start = max(0, stop - _BLOCK)
        moved = weights[start:stop] + shares[start:stop, stop:] @ errors[stop:]
        for row in range(stop - 1, start - 1, -1):
            later = slice(row + 1, stop)
            rounded[row] = nearest(moved[row - start] + shares[row, later] @ errors[later])
            errors[row] = weights[row] - rounded[row]
    return rounded
