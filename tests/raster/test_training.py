from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from bnn.raster.settings import RasterSettings
from bnn.train.recipe import load_recipe
from tests.raster.files import CODES, NAMES, landscape, read_mask, write
from tests.train.extra import backend, needs_training

SMALL = RasterSettings(classes={1: "water", 4: "reed", 7: "raft"}, patch=8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Only a twentieth of the training pixels have a label."""
    folder = tmp_path_factory.mktemp("scenes")
    for seed, part in enumerate(("train", "test")):
        pixels, codes = landscape(90, 90, seed)
        if part == "train":
            codes[np.random.default_rng(0).random(codes.shape) > 0.05] = 0
            pixels[:5] = 0
        write(folder / part / "a.tif", pixels, NAMES, nodata=0)
        write(folder / part / "a_mask.tif", codes, nodata=0)
    return folder


@needs_training
def test_a_u_shaped_network_learns_from_sparse_labels(folder, tmp_path):
    recipe = replace(load_recipe("unet"), raster=SMALL, epochs=20, learning_rate=0.02)
    result = bnn.train_network(recipe, data=folder, output=tmp_path / "u.bnn")
    measured = bnn.evaluate(tmp_path / "u.bnn", folder)
    assert (measured.accuracy, measured.count) == (result.accuracy, 8100)
    assert min(figures.iou for figures in measured.classes) > 0.85
    mask = read_mask(bnn.segment(tmp_path / "u.bnn", folder / "test/a.tif", tmp_path))
    assert np.mean(mask == landscape(90, 90, 1)[1]) == result.accuracy


@needs_training
def test_a_student_goes_from_its_teacher_to_a_pipeline(folder, tmp_path):
    keras = backend().keras
    teacher = keras.Sequential([keras.Input((None, None, 4)), keras.layers.Conv2D(3, 1)])
    teacher.set_weights([np.eye(4, 3).reshape(1, 1, 4, 3) * 10, np.zeros(3)])
    recipe = replace(load_recipe("segment"), raster=SMALL, layers="c4k1,c4", teacher_weight=1)
    options = {"bits": 2, "input_bits": 3, "epochs": 30, "input_scale": 1e-3}
    result = bnn.distill(teacher, recipe, data=folder, **options)
    assert result.teacher_accuracy > 0.99 and result.agreement > 0.93

    scene = write(tmp_path / "s.tif", landscape(13, 22, 5)[0][..., ::-1], NAMES[::-1])
    bnn.build_design(result.network, tmp_path / "design", cycles=256)
    run = bnn.simulate(tmp_path / "design", image=scene)
    assert (run.mismatches, run.tiling.values) == (0, 13 * 22 * 3)
    assert bnn.simulate(tmp_path / "design", folder, count=2).held_out
    labels = bnn.tiled(result.network, scene, 8)["scores"].argmax(-1)
    assert_array_equal(
        np.take(CODES, labels), read_mask(bnn.segment(result.network, scene, tmp_path))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "c8,16"}, "cannot label pixels"),
        ({"layers": "c8,p"}, "upsample as much as you pool"),
        ({"bands": "B5"}, "no band 'B5'"),
        ({"window": 4}, "no table"),
        ({"data": "mnist-5k", "bands": "B4"}, "no images with masks"),
    ],
)
def test_refusals_come_before_tensorflow(folder, capsys, options, message):
    with pytest.raises(bnn.BnnError, match=message):
        bnn.train_network(**{"data": folder} | options)
    assert "TensorFlow" not in capsys.readouterr().err
