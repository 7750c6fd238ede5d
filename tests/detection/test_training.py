from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import bnn
from bnn.data.clips.settings import EVENTS
from bnn.detection.boxes import Boxes
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.spiking import ssd
from tests.detectors import FRAME_US, write_recording
from tests.spiking import clip_input

RECIPE = """
layers = "c8k4s2,c12s2"
epochs = 20
batch_size = 8
learning_rate = 0.02
shift = 2
mirror = true
[clips]
frames = 1
frame_ms = 50
[spiking]
[detection]
maps = ["conv1", "conv2"]
sizes = [5, 8]
ratios = [1]
classes = ["off", "on"]
"""


def write_squares(folder, count, seed):
    """A square's polarity is its class."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        frames, boxes = rng.random((4, 16, 20, 2)) < 0.01, []
        for index, frame in enumerate(frames):
            x, y, side, label = rng.integers((0, 0, 6, 0), (12, 8, 9, 2))
            frame[y : y + side, x : x + side, label] = True
            boxes.append(((index + 1) * FRAME_US, x, y, side, side, label))
        write_recording(folder, str(number), frames, boxes)


def test_a_detector_learns_to_find_squares(run):
    write_squares(Path("data/train"), 16, 0)
    write_squares(Path("data/test"), 3, 1)
    Path("squares.toml").write_text(RECIPE)
    result = run("train squares.toml --data data --validation 0.1 -o squares.bnn --json")
    assert result["map_50"] > 0.7 and abs(result["map_50"] - result["real_map_50"]) < 0.1
    assert (result["split"], result["count"]) == ("test", 12) and result["validation_map_50"]
    assert list(result["activity"]) == ["input", "conv1", "conv2"]
    assert bnn.load("squares.bnn").graph.notes["history"][-1]["validation_map_50"] > 0.5
    assert bnn.load("squares.bnn").graph.class_names == ("off", "on")
    assert run("eval squares.bnn --data data --json")["map"] == result["map"]
    assert run("eval squares.bnn --data data/train --json")["count"] == 8, "the two for validation"


def test_the_loss_is_that_of_ssd():
    from bnn.train.spiking.ssd_model import multibox_loss

    rng = np.random.default_rng(0)
    head = rng.normal(0, 2, (1, 2, 3, 4, 7)).astype(np.float32)
    offsets = rng.normal(size=(1, 2, 12, 4)).astype(np.float32)
    classes = np.array([[[2, 1, *[0] * 10], [-1] * 12]], np.int32)
    rows = head[0, 0].reshape(12, 7)
    surprise, error = -log_softmax(rows[:, 4:], axis=1), abs(rows[:2, :4] - offsets[0, 0, :2])
    placing = np.where(error < 1, error**2 / 2, error - 0.5).sum()
    wanted = (surprise[0, 2] + surprise[1, 1] + np.sort(surprise[2:, 0])[-6:].sum() + placing) / 2
    assert float(multibox_loss([head], classes, offsets, 7)) == pytest.approx(wanted, 1e-5)
    assert float(multibox_loss([head], classes * 0 - 1, offsets, 7)) == 0


@given(st.integers(0, 2**32 - 1))
def test_boxes_move_with_their_events(seed):
    clip = np.zeros((2, 30, 40, 2), np.uint8)
    clip[1, 10:25, :12] = 1
    recipe, truths = Recipe(shift=4, zoom=0.2, mirror=True), {1: Boxes.true([0, 10, 12, 25], [0])}
    clip, truths = ssd.moved(recipe, clip, truths, np.random.default_rng(seed))
    _, y, x, _ = np.nonzero(clip)
    events = [[x.min(), y.min(), x.max() + 1, y.max() + 1]]
    np.testing.assert_allclose(truths[1].corners, events, atol=0.5)


def test_the_papers_recipe_has_the_papers_maps():
    recipe = load_recipe("st-vgg")
    plan = ssd.detector_plan(recipe, clip_input(recipe.clips.completed(EVENTS).shape), 2)
    maps = [plan.shapes[name][1::-1] for name in plan.outputs]
    assert maps == [(38, 30), (19, 15), (10, 8), (5, 4), (3, 2), (2, 1)]
    layers = [block.layer for block in plan.blocks if block.fires]
    assert sum(layer.weights.size + layer.neurons for layer in layers) == 886_752


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"conv2"]', '"conv3"]', "'conv3' among its maps"),
        ('"conv2"]', '"conv1"]', "different layers"),
        ("c12s2", "c12s2,c12", "leads to no output"),
        ("[5, 8]", "[5]", "each of the 2 maps"),
        ("ratios = [1]", "ratios = [0]", "ratios must be"),
        ('"off", "on"', '"off"', "box of the class 1"),
        ("ratios", "min_side = 20\nratios", "No box in"),
        ("mirror = true", "rotation = 5", "not for detectors"),
        ("frames = 1", "frames = 60000\nsize = [99, 99]", "limit of 2 GB"),
        ("[spiking]", "", "spiking"),
    ],
)
def test_a_wrong_recipe_is_refused(run, old, new, cause):
    for seed, split in enumerate(("train", "test")):
        write_squares(Path("data", split), 1, seed)
    Path("wrong.toml").write_text(RECIPE.replace(old, new))
    assert cause in run("train wrong.toml --data data -o out.bnn", status=2)


def test_training_needs_recordings_that_it_does_not_see(run):
    write_squares(Path("data/test"), 1, 0)
    assert "no recordings in train/" in run("train --data data -o out.bnn", status=2)
    write_squares(Path("data/train"), 2, 0)
    assert "trains the network" in run("train detector --data data -o out.bnn", status=2)
    assert "nothing held out" in run("train detector --data data/train -o out.bnn", status=2)
