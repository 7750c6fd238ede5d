import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from bnn.data import load_data
from bnn.errors import BnnError
from bnn.train.camera import camera_views, continental
from bnn.train.recipe import Recipe
from bnn.vision import find_digit
from bnn.vision.scenes import render_scene


def test_views_differ_but_keep_their_labels():
    digits = load_data("mnist-5k").train.take(slice(100))
    views = camera_views(digits.x, digits.y, 2, seed=0)
    assert_array_equal(views[:1], camera_views(digits.x, digits.y, 1, seed=0))
    assert (views[0] != views[1]).any(axis=(1, 2)).mean() > 0.9
    for view in views:
        assert (
            bnn.load("camera-digits").reference_scores(view).argmax(axis=1) == digits.y
        ).sum() >= 88


def test_continental_strokes():
    stem, rng = np.zeros((28, 28), np.uint8), np.random.default_rng(0)
    stem[4:24, 15:17] = 255
    ys, xs = np.nonzero(continental(stem, 1, rng) > stem + 0.5)
    assert xs.min() < 13 and xs.max() < 18 and ys.mean() < 12
    ys, xs = np.nonzero(continental(stem, 7, rng) > stem + 0.5)
    assert xs.min() < 13 and xs.max() > 18 and 12 < ys.mean() < 18


def test_scenes_need_digits(tmp_path):
    np.savez(tmp_path / "table.npz", x=np.arange(200).reshape(40, 5), y=np.arange(40) % 2)
    with pytest.raises(BnnError, match="Scenes are made of 28 x 28 bytes"):
        bnn.train_network(Recipe(scenes=1), data=tmp_path / "table.npz")


def test_shipped_network_reads_vga_scenes_of_test_digits(outside_data):
    digits = load_data(outside_data / "mnist").test.take(slice(1000))
    found = np.stack([find_digit(render_scene(x, n)) for n, x in enumerate(digits.x)])
    labels = bnn.load("camera-digits").reference_scores(found).argmax(axis=1)
    # docs/vision.md gives 978. Rendering rounds differently on other processors.
    assert ((labels == digits.y) & found.any(axis=(1, 2))).sum() >= 970
