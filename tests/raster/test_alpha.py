"""An alpha band says where there is data, and is none itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bnn.raster import reading
from bnn.raster.bands import Band
from bnn.raster.settings import RasterSettings
from tests.raster.files import write

PIXELS = np.random.default_rng(0).integers(1, 256, (4, 5, 4), np.uint8)


def used(path, bands=(), needed=()):
    with reading.opened(path) as file:
        found = reading.used_bands(file, RasterSettings(bands), needed)
        return found, reading.read(file, found)


@pytest.fixture
def rgba(tmp_path):
    pixels = PIXELS.copy()
    pixels[0, 0, 3] = 0
    return write(tmp_path / "rgba.tif", pixels, photometric="RGB", alpha="YES")


def test_alpha_is_left_out_and_masks_its_pixels(rgba, capsys):
    expected = PIXELS[..., :3].astype(np.float32)
    expected[0, 0] = np.nan
    assert_array_equal(used(rgba)[1], expected)
    assert "Band 4 is alpha" in capsys.readouterr().err


def test_files_with_and_without_alpha_stand_for_each_other(rgba, tmp_path):
    rgb = write(tmp_path / "rgb.tif", PIXELS[..., :3])
    for trained_on, scene in ((rgb, rgba), (rgba, rgb)):
        assert_array_equal(used(scene, needed=used(trained_on)[0])[1][1:], PIXELS[1:, :, :3])


@pytest.mark.parametrize("numbers", [(1, 2, 3), (1, 2, 3, 4)])
def test_a_network_that_counted_the_alpha_band_finds_its_bands(rgba, numbers):
    needed = [Band(number, 4, unnamed=True) for number in numbers]
    assert used(rgba, needed=needed)[0] == needed


def test_a_fourth_band_that_is_asked_for_or_named_is_data(rgba, tmp_path):
    assert_array_equal(used(rgba, ("4", "1"))[1][1:], PIXELS[1:, :, [3, 0]])
    named = write(tmp_path / "named.tif", PIXELS, ("red", "green", "blue", "nir"), alpha="YES")
    assert_array_equal(used(named)[1], PIXELS)
