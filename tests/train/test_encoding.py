import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bnn.data import load_data
from bnn.errors import BnnError
from bnn.network import reference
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
