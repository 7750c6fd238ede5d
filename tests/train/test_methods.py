"""The parts of training that a recipe switches, against plain arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bnn
from bnn.data import load_data
from bnn.train import augment
from bnn.train.recipe import Recipe
from tests.train.extra import backend, needs_training


def test_a_mirror_turns_about_half_and_a_warp_moves_knots_by_its_size():
    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 256, (200, 9, 13, 2))
    moves = augment.random_moves(Recipe(shift=0, mirror=True), (9, 13), 200, rng)
    moved = augment.moved(pictures, moves).round()
    plain, turned = ((moved == n).all(axis=(1, 2, 3)) for n in (pictures, pictures[:, :, ::-1]))
    assert (plain ^ turned).all() and 70 < turned.sum() < 130
    rows = np.broadcast_to(np.arange(33)[:, None], (2000, 33, 33))
    moves = augment.random_moves(Recipe(shift=0, warp=1.5), (33, 33), 2000, rng)
    assert augment.moved(rows, moves)[:, 16, 16].std() == pytest.approx(1.5, abs=0.1)


@needs_training
@pytest.mark.parametrize(
    ("peaked", "smooth", "slopes"),
    [
        (True, [-1, -0.75, 0, 0.4375, 1], [0, 1, 2, 1.5, 0]),
        (False, [-1, -0.5, 0, 0.25, 1], [0, 1, 1, 1, 0]),
    ],
)
def test_a_sign_hardens_from_its_smooth_form(peaked, smooth, slopes):
    tf = backend().tf
    from bnn.train.quantizers import LearningSign

    sign, x = LearningSign(peaked, "sign"), tf.Variable([-3, -0.5, 0, 0.25, 2])
    for softness, values in ((1.0, smooth), (0.0, [-1, -1, 1, 1, 1])):
        sign.softness = tf.constant(softness)
        with tf.GradientTape() as tape:
            result = sign(x * 1)
        assert_allclose([result, tape.gradient(result, x)], [values, slopes])


@needs_training
def test_the_loss_skips_missing_labels_and_weighs_rare_classes():
    tf = backend().tf
    from bnn.train.loss import Loss

    logits, taught = np.random.default_rng(0).normal(size=(2, 1, 3, 2)).astype(np.float32)
    recipe = Recipe(label_smoothing=0, balance=0.5, teacher_weight=0.25, temperature=3)
    loss, logs = Loss(recipe, np.array([1, 16])), special.log_softmax(logits[0], 1)
    own = -(4 * logs[0, 0] + logs[2, 1]) / 5
    copied = -9 * (special.softmax(taught / 3, -1) * special.log_softmax(logits / 3, -1)).sum() / 3
    for teacher, expected in ((None, own), (taught, 0.75 * own + 0.25 * copied)):
        assert float(loss(tf.constant(logits), [[0, -1, 1]], teacher)) == pytest.approx(
            expected, 1e-5
        )


@needs_training
@pytest.mark.parametrize(
    "settings",
    [
        {"bop": True, "real_share": 0, "recalibrate": False},
        {"real_share": 1, "weight_bits": 6, "activation_bits": 6},
        {"layers": "c8s2,p", "bfloat16": True},
    ],
)
def test_each_variant_learns(settings):
    recipe = Recipe(**{"layers": (64,), "epochs": 3, "shift": 0} | settings)
    result = bnn.train_network(recipe, data=load_data("mnist-5k"))
    assert result.accuracy > 0.8
    if recipe.real_share == 1:
        assert result.accuracy == pytest.approx(result.real_accuracy, abs=0.01)
    assert (result.real_accuracy is None) == (recipe.real_share == 0)
