import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import bnn
from bnn.data import Dataset, Split, TableSettings, load_data
from bnn.errors import BnnError
from bnn.train.checkpoint import Checkpoint
from bnn.train.prepare import prepare
from bnn.train.recipe import Recipe, load_recipe

DIGITS = load_data("mnist-5k")
FEW = Dataset("few", DIGITS.train.take(slice(200)), DIGITS.test.take(slice(20)))


def layer(kind, source=None, **settings):
    return {"kind": kind, **settings} | ({"from": source} if source else {})


def shapes(recipe, data=FEW):
    return [node.result.shape for node in prepare(recipe, data).job.plan.nodes]


@pytest.mark.parametrize("text", ["8,16", "8x16", "8-16", " 8; 16, ", "8 X 16"])
def test_plain_sizes_in_any_punctuation(text):
    assert Recipe(layers=text).layers == (8, 16)


def test_the_short_form_gives_the_tables():
    assert Recipe(layers="C8k5x3s2g4vw2at, p3s2, a, c4d2, u3, gp, ga, 9w8, 7") == Recipe(
        layers=[
            layer("conv", channels=8, size=[5, 3], stride=2, groups=4, padding="valid")
            | {"weight_bits": 2, "activation_bits": "ternary"},
            layer("max_pool", size=3, stride=2),
            layer("average_pool"),
            layer("conv", channels=4, dilation=2),
            layer("upsample", factor=3),
            layer("max_pool", size="global"),
            layer("average_pool", size="global"),
            layer("dense", neurons=9, weight_bits=8),
            7,
        ]
    )


def test_shapes_follow_from_the_data():
    expected = [(24, 24, 8), (12, 12, 8), (6, 6, 4), (18, 18, 4), (4,), (10,)]
    assert shapes(Recipe(layers="c8k5v,p,c4s2,u3,ga")) == expected


@pytest.mark.parametrize(
    ("sample", "settings", "first"),
    [
        ((40, 3), {}, (40, 4)),
        ((40,), {}, (40, 4)),
        ((40, 3), {"layers": "c4k3x3"}, (40, 3, 4)),
        ((40,), {"input_shape": [5, 4, 2]}, (5, 4, 4)),
    ],
)
def test_what_a_convolution_slides_over(sample, settings, first):
    x = np.random.default_rng(0).normal(size=(20, *sample))
    data = Dataset("signals", Split(x, np.arange(20) % 2), None, undivided=True)
    assert shapes(Recipe(**{"layers": "c4"} | settings), data)[0] == first


def test_the_manuals_recipe_joins_and_survives_json():
    manual = (Path(__file__).parents[2] / "docs/training.md").read_text("utf-8")
    settings = tomllib.loads(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    recipe = Recipe(**settings)
    assert shapes(recipe) == [(28, 28, 16), *[(14, 14, 16)] * 3, (10,), (7, 7, 16), (64,), (10,)]
    assert Recipe(**json.loads(json.dumps(recipe.settings()))) == recipe


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("c8w9", "'conv1'.*weight_bits must be a whole number from 1 to 8"),
        ("8,8a0", "'dense2'.*activation_bits must be"),
        ([layer("dense", neurons=8, bits=1.5)], "'dense1'.*bits must be"),
        ("c8k29v", "'conv1' has a window larger than its source"),
        ("p,p,p,p,p", "'pool5' has a window larger"),
        ("c8s2d2", "'conv1' has both a stride and a dilation"),
        ("c8,c8g3", "'conv2' cannot share its source's 8 channels"),
        ("c8,c6g4", "'conv2' cannot share 6 neurons"),
        ("8,c8", "'conv2' needs a 1-D or 2-D source"),
        ("c8,u2000", "'upsample2' gives more than the limit"),
        ("c8k999999", "'conv1'.*limit is 100,000,000"),
        ("c1024,u4,gp", "values a batch.*Set batch_size to 39"),
        ("c", "'conv1'.*Add the setting channels"),
        ("c8k3k5", "sets something twice"),
        ("c8,q", "'q' is not a layer"),
        ("-8", "not a layer"),
        ([layer("convv")], "Layer 1 has the unknown kind 'convv'. Use conv"),
        ([{"neurons": 8}], "Layer 1 has no kind"),
        ([layer("conv", name="stem", chanels=8)], "'stem'.*no setting 'chanels'. Use channels"),
        ([layer("conv", channels=8, pad_value=2)], "pad_value must be -1, 0 or 1"),
        ([layer("conv", channels=8, pad_value=1, padding="valid")], "pad_value needs"),
        ([layer("max_pool", size="global", stride=2)], "no stride"),
        ([layer("dense", name="2nd try", neurons=8)], "name must be"),
        ([8, layer("dense", name="dense1", neurons=8)], "'dense1' has the name of an earlier"),
        ([8, layer("dense", "dense", neurons=8)], "'dense2' reads 'dense'.*Use dense1"),
        ([8, layer("dense", "input", neurons=8)], "'dense1' leads to no output"),
        ([8, 9, layer("add", ["dense1", "dense2"])], "'add3' cannot add the shapes"),
        ([8, layer("add", "dense1")], "'add2' needs 2 or more"),
        ([layer("max_pool"), layer("concat", ["input", "pool1"])], "'concat2' cannot join"),
    ],
)
def test_layers_are_refused_by_name_before_tensorflow(layers, message, capsys):
    with pytest.raises(BnnError, match=message):
        bnn.train_network(data=FEW, layers=layers, epochs=1000)
    assert "TensorFlow" not in capsys.readouterr().err


def test_options_displace_the_settings_that_they_contradict():
    assert load_recipe("ternary").overridden({"bits": 4}).weight_width == 4
    assert load_recipe("low-bit").overridden({"sparsity": 0.3}).weight_width == "ternary"
    assert load_recipe("mnist-tfc").overridden({"thermometer": 3}).input_threshold is None
    both = Recipe().overridden({"bits": 4, "activation_bits": 2})
    assert (both.weight_bits, both.activation_bits) == (4, 2)
    windows = Recipe(table={"label": "state", "window": 100, "hop": 100})
    assert windows.overridden({"window": 8}).table == TableSettings("state", window=8)
    with pytest.raises(BnnError, match="Choose one"):
        Recipe().overridden({"sparsity": 0.5, "weight_bits": 4})


def test_checkpoints_of_the_first_release_are_recognised():
    # From that release's `Checkpoint.of_run`.
    run = "a6ffd173c3e0ae5e95b622826d52e8da922ec6632de81e251543b3ad3169fe63"
    assert Checkpoint.of_run(Path("c"), Recipe(), np.zeros(1)).run == run
