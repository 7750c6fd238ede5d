import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bnn.convert import folding
from bnn.convert.grid import common_unit, on_grid, rounded
from bnn.network import BINARY, TERNARY, ValueSet

awkward = st.sampled_from([0, 1, -1, 0.1, -0.1, 0.5, 3, -10]) | st.floats(-8, 8, width=32)
norms = st.lists(st.tuples(awkward, awkward, awkward), min_size=1, max_size=6)
sum_sets = st.builds(lambda n, step: ValueSet(-n, n, step), st.integers(1, 300), st.integers(1, 2))


def rising_norm(neurons):
    gamma, beta, mean = np.array(neurons, np.float32).T
    return lambda x: (np.float32(x) - mean) * (abs(gamma) / np.sqrt(np.float32(0.7))) + beta


def every(sums, channels):
    return np.repeat(sums.members()[:, None], channels, axis=1)


@given(norms, sum_sets, st.sampled_from([2, 3, 16, 256]))
def test_thresholds_give_the_sources_level_at_every_sum(neurons, sums, levels):
    def level(x):
        return np.rint(rising_norm(neurons)(x)).clip(0, levels - 1)

    thresholds = folding.sum_thresholds(level, sums, len(neurons), levels)
    grid = every(sums, len(neurons))
    assert_array_equal((grid[..., None] >= thresholds).sum(axis=-1), level(grid))


@given(st.floats(0.001, 100), st.floats(-300, 300))
def test_a_raw_threshold_is_the_last_number_below_the_boundary(scale, offset):
    def level(x):
        return np.float32(x * scale + offset) >= 0

    ((threshold,),) = folding.raw_thresholds(level, 1, 2)
    assert not level(threshold) and level(np.nextafter(threshold, np.inf))


@given(norms, sum_sets)
def test_a_line_keeps_every_order_and_tie(neurons, sums):
    logits = rising_norm(neurons)(grid := every(sums, len(neurons)))
    if line := folding.ordered_line(logits, sums):
        scores = grid * line.scale + line.offset
        assert_array_equal(
            *(np.unique(v.ravel(), return_inverse=True)[1] for v in (scores, logits))
        )
        assert np.abs(scores).max() < 2**31


@pytest.mark.parametrize("step", [1, 2])
def test_one_shared_factor_and_whole_biases_need_no_multiplier(step):
    bias, sums = np.float32([3, -2, 0, 3, 700]), ValueSet(-1024, 1024, step)
    line = folding.ordered_line((np.float32(every(sums, 5)) + bias) * np.float32(0.0137), sums)
    assert line.scale.tolist() == [1] * 5 and line.offset.tolist() == bias.tolist()
    assert_allclose(line.unit, 0.0137, rtol=1e-5)


def test_scales_are_the_smallest_that_keep_the_order():
    sums = ValueSet(-64, 64, 2)
    line = folding.ordered_line(every(sums, 3) * np.float32([0.5, 0.75, 0]), sums)
    assert line.scale.tolist() == [2, 3, 0]


def test_no_line_serves_where_rounding_merges_neighbouring_sums():
    sums = ValueSet(-20, 20)
    logits = np.float32(every(sums, 2)) * np.float32(0.3) + np.float32(2**23)
    assert folding.ordered_line(logits, sums) is None


@given(st.integers(0, 2**16), st.integers(2, 8))
def test_scaled_integers_are_found_again(seed, bits):
    rng, most = np.random.default_rng(seed), 2 ** (bits - 1) - 1
    weights = np.float32(rng.integers(-most, most + 1, (5, 40))) * rng.random((5, 1), np.float32)
    grid = on_grid(weights)
    assert_allclose(grid.integers * grid.unit[:, None], weights, rtol=1e-6)
    assert grid.values.bits <= bits
    weights[3, 30] += np.abs(weights[3]).max() / 1237
    assert on_grid(weights) is None


def test_scales_that_are_powers_of_two_leave_weights_binary():
    assert on_grid(np.array([[1, -1], [4, 4], [-0.5, 0.5]])).values == BINARY
    assert on_grid(np.array([[3, -3], [0, 0]])).values == TERNARY


def test_rounding_loses_less_with_each_bit():
    weights = np.random.default_rng(0).normal(size=(4, 300))
    grids = [rounded(weights, bits) for bits in range(1, 9)]
    errors = [np.abs(grid.integers * grid.unit[:, None] - weights).mean() for grid in grids]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 0.01
    assert [grid.values.bits for grid in grids] == list(range(1, 9))


@given(st.lists(st.floats(-4, 4, width=32), min_size=2, max_size=5), st.integers(1, 2**20))
def test_a_common_unit_errs_by_less_than_float32(terms, magnitude):
    terms, magnitudes = np.array(terms)[:, None], np.array([magnitude, *[3] * (len(terms) - 1)])
    multipliers, unit = common_unit(terms, magnitudes)
    errors = np.abs(multipliers * unit - terms)[:, 0] * magnitudes
    assert unit > 0 and errors.max() <= (np.abs(terms[:, 0]) * magnitudes).max() * 2**-22


def test_a_common_unit_is_small_where_it_can_be():
    terms = np.float32([[0.2, 0.1, 2**24 + 2], [0.3, 0.1, 2**24]]).astype(float)
    assert common_unit(terms, [9, 9])[0].tolist() == [[2, 1, 2**23 + 1], [3, 1, 2**23]]
