"""Encodings and rounding, against plain arithmetic."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn.compression import rounding
from bnn.compression.encodings import ENCODINGS
from bnn.network import Powers

SIGNED, PAPER = ENCODINGS["signed"], ENCODINGS["paper"]


@given(st.floats(-200, 200), st.integers(1, 3))
def test_signed_digits_give_the_nearest_sum(weight, terms):
    digits = [0, *(sign << n for n in range(7) for sign in (1, -1))]
    sums = {sum(some) for some in itertools.combinations_with_replacement(digits, terms)}
    (rounded,) = SIGNED.round(np.array([weight]), Powers(terms, 7))
    assert rounded in sums
    assert abs(rounded - weight) == min(abs(n - weight) for n in sums if abs(n) < 128)


@given(st.integers(-32767, 32767), st.integers(1, 8))
def test_the_papers_encoding_keeps_the_top_ones(weight, terms):
    ones = [1 << n for n in range(14, -1, -1) if abs(weight) >> n & 1]
    assert PAPER.round(np.array([weight]), Powers(terms, 15)) == np.sign(weight) * sum(ones[:terms])


@given(st.integers(0, 99), st.integers(1, 3))
def test_a_scale_for_each_neuron_keeps_small_neurons(seed, terms):
    weights = np.random.default_rng(seed).normal(size=(3, 50)) * [[1], [1e-2], [1e-4]]
    powers = Powers(terms, 7)
    units = SIGNED.units(weights, powers)[:, None]
    errors = SIGNED.round(weights / units, powers) * units - weights
    assert (errors.std(axis=1) < 0.25 / terms**2 * weights.std(axis=1)).all()


def layer(seed, inputs):
    """Weights, and inputs that vary together, of which one is constant."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4000, 8)) @ rng.normal(size=(8, inputs)) * 10
    x += rng.normal(100, 2, x.shape)
    x[:, 0] = 7
    return rng.normal(0, 25, (5, inputs)), x.astype(np.int16)


@pytest.mark.parametrize(("inputs", "held"), [(70, 2560), (150, 64)])
def test_weights_make_up_for_each_other(inputs, held, monkeypatch):
    monkeypatch.setattr(rounding, "_MOST_INPUTS", held)
    (weights, x), powers = layer(0, inputs), Powers(1, 7)
    alone, together = (
        rounding.fitted(weights, x, x @ weights.T, encoding, powers)
        for encoding in (replace(SIGNED, compensated=False), SIGNED)
    )
    assert powers.holds(together)
    assert (
        np.std(x @ (together - weights).T, 0).max() < np.std(x @ (alone - weights).T, 0).mean() / 3
    )


def test_a_refit_makes_up_for_earlier_layers():
    weights, x = layer(1, 30)
    sums = 1.1 * x @ weights.T
    kept, refitted = (
        rounding.fitted(weights, x, sums, encoding, Powers(3, 7))
        for encoding in (replace(SIGNED, refitted=False), SIGNED)
    )
    assert np.std(x @ refitted.T - sums, 0).mean() < np.std(x @ kept.T - sums, 0).mean() / 5


@given(st.integers(1, 2**15), st.integers(1, 8), st.sampled_from([SIGNED, PAPER]))
def test_sums_stay_within_what_the_fast_kernels_take(fan_in, terms, encoding):
    assert encoding.powers(terms, fan_in).magnitude * 255 * fan_in < 2**30
