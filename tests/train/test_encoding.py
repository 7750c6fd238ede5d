import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bnn.data import load_data
from bnn.errors import BnnError
from bnn.network import reference
from bnn.network.raw import clipped_shares
from bnn.train import encoding, samples
from bnn.train.recipe import Recipe

DIGITS = load_data("mnist-5k").test.x
TABLE = np.array([[0, 1, 1000, 7], [255, 1, 1010, 7], [3, 1, 1020, 7], [5, 0, 9000, 7]])


def choose_input(x, **settings):
    return encoding.choose_input(Recipe(**settings), x, samples.pixel_range(x))


@pytest.mark.parametrize(
    ("x", "threshold", "raw_range"),
    [
        (DIGITS, 127.5, (0, 255)),
        (DIGITS.reshape(-1, 784).astype(float), 127.5, (0, 255)),
        (DIGITS / 255, 0.5, (0, 1)),
    ],
)
def test_pixels_share_the_middle_of_their_range(x, threshold, raw_range):
    layer = choose_input(x)
    assert (layer.thresholds.tolist(), layer.raw_range) == ([[threshold]], raw_range)


def test_each_column_of_a_table_is_cut_evenly():
    layer = choose_input(TABLE)
    assert layer.thresholds[:, 0].tolist() == [4, 0.5, 1015, 7] and layer.raw_range is None


@pytest.mark.parametrize("x", [TABLE, DIGITS[:20], np.float32(DIGITS[:20]) / 7 - 3])
def test_models_see_the_networks_own_encoding(x):
    layer = choose_input(x)
    bits = reference.apply(layer, x).reshape(len(x), -1)
    scaled = encoding.as_scaled(layer, x, encoding.spread_around(layer, x))
    assert_array_equal(encoding.as_values(layer, x), bits)
    assert_array_equal(scaled > 0, bits > 0)
    assert np.abs(scaled).max() == 1


def test_sensor_windows_are_not_taken_for_pixels():
    windows = np.random.default_rng(0).random((30, 50, 3)) * [1, 0.1, 0.01]
    layer = choose_input(windows)
    assert layer.raw_range is None
    assert (windows > layer.thresholds[:, 0]).mean(axis=(0, 1)).tolist() == [0.5] * 3


def test_data_that_would_encode_as_blank_is_refused():
    with pytest.raises(BnnError, match="runs from 0 to 1"):
        choose_input(DIGITS / 255, input_threshold=127.5)
    with pytest.raises(BnnError, match="Every value"):
        choose_input(0 * DIGITS)


def test_only_pictures_count_as_pictures():
    rng = np.random.default_rng(0)
    scrambled = DIGITS.reshape(-1, 784)[:, rng.permutation(784)].reshape(DIGITS.shape)
    sensors = rng.normal(size=(50, 32, 32)).cumsum(axis=1)
    assert all(map(samples.are_pictures, [DIGITS, DIGITS[..., None] / 255]))
    assert not any(map(samples.are_pictures, [scrambled, sensors, DIGITS.reshape(-1, 784), TABLE]))


def test_eight_bits_of_a_pixel_are_the_pixel():
    assert_array_equal(reference.apply(choose_input(DIGITS, input_bits=8), DIGITS[:9]), DIGITS[:9])


def test_levels_are_even_and_leave_outliers_out():
    x = np.append(np.tile([10.0, 12, 14, 16], 500), 1e9)[:, None]
    layer = choose_input(x, input_bits=2)
    assert_allclose(layer.thresholds, [[11, 13, 15]])
    assert reference.apply(layer, x[-5:])[:, 0].tolist() == [-2, -1, 0, 1, 1]
    assert clipped_shares(layer, x).tolist() == [1 / 2001]


def test_a_thermometer_shares_samples_out_and_spends_one_cut_on_a_frequent_value():
    x = np.stack([np.arange(16) ** 2, np.maximum(np.arange(16) - 9, 0), np.arange(16) % 2], axis=1)
    layer = choose_input(x, thermometer=3)
    assert layer.thresholds.tolist() == [[12.5, 56.5, 132.5], [0.5, 2.5, 4.5], [0.5] * 3]
    assert layer.spans == (0, 225, 0, 6, 0, 1) and layer.gives().shape == (9,)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e30, 1e30, width=64), min_size=2, max_size=40), st.integers(2, 20))
def test_a_thermometer_wastes_no_bit(numbers, count):
    x = np.float32(numbers)[:, None]
    distinct = len(np.unique(x))
    assume(distinct > 1)
    codes = reference.apply(choose_input(x, thermometer=count), x)
    assert len(np.unique(codes, axis=0)) == min(distinct, count + 1)


@pytest.mark.parametrize(
    ("x", "features", "asked", "chosen"),
    [
        (np.arange(100.0).reshape(50, 2), True, {}, {"thermometer": 15}),
        (np.eye(5), True, {}, {"thermometer": 1}),
        (np.eye(600), True, {}, {"input_bits": 8}),
        (TABLE, True, {"input_bits": 1}, {}),
        (TABLE, False, {}, {}),
        (DIGITS, False, {"activation_bits": 4}, {"input_bits": 4}),
    ],
)
def test_default_encodings(x, features, asked, chosen):
    assert encoding.with_default_encoding(Recipe(**asked), x, features) == Recipe(**asked | chosen)
