import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bnn
from bnn.cli import main
from bnn.data import Dataset, Split
from bnn.errors import BnnError
from bnn.network import BINARY, TERNARY, Input, ValueSet, reference, storage
from bnn.train.checkpoint import Checkpoint
from bnn.train.plan import make_plan
from bnn.train.recipe import Recipe
from tests.train.extra import backend, needs_training
from tests.train.test_plan import DIGITS, layer

pytestmark = needs_training

TINY = Dataset(
    "tiny",
    Split(DIGITS.train.x[:800, 2:26:2, 2:26:2], DIGITS.train.y[:800]),
    Split(DIGITS.test.x[:200, 2:26:2, 2:26:2], DIGITS.test.y[:200]),
)
BRANCHED = Recipe(
    epochs=4,
    input_bits=3,
    layers=[
        layer("conv", name="stem", channels=8, pad_value=-1, weight_bits=8),
        layer("max_pool", name="half"),
        layer("conv", name="wide", channels=8, dilation=2, groups=4, pad_value=1, bits="ternary"),
        layer("add", ["half", "wide"], name="joined"),
        layer("conv", name="down", channels=8, size=[3, 2], stride=2, bits=3),
        layer("upsample", name="up"),
        layer("concat", ["up", "joined"], name="both"),
        layer("output", name="early"),
        layer("average_pool", size=3, stride=2, padding="same", activation_bits=4),
        layer("dense", name="hidden", neurons=32, weight_bits=2, activation_bits=8),
        layer("output", name="last", weight_bits=5),
    ],
)


@pytest.fixture(scope="module")
def branched():
    return bnn.train_network(BRANCHED, data=TINY)


def test_every_head_learns_and_is_larqs(branched):
    graph = branched.network.graph
    logits = branched.larq_model(reference.encode(graph, TINY.test.x).astype(np.float32))
    outputs = reference.outputs(graph, TINY.test.x)
    assert list(outputs) == ["scores", "early_scores"]
    for (name, scores), theirs in zip(outputs.items(), logits, strict=True):
        assert_allclose(scores * graph.layer(name).unit, theirs, atol=1e-3)
        assert np.mean(scores.argmax(1) == TINY.test.y) > 0.7
        assert graph.layer(name).scale.tolist() == [1] * 10


def test_each_layer_has_its_own_widths_and_geometry(branched):
    graph = branched.network.graph
    weights = {x.name: x.values for x in graph.layers if hasattr(x, "weights")}
    assert weights == {
        "stem": ValueSet(-127, 127),
        "wide": TERNARY,
        "down": ValueSet(-3, 3),
        "early": BINARY,
        "hidden": ValueSet(-3, 3, 2),
        "last": ValueSet(-15, 15),
    }
    assert [x.values.levels for x in graph.layers if hasattr(x, "thresholds")] == [
        *(8, 2, 3, 8, 16, 256)
    ]
    stem, wide = graph.layer("stem"), graph.layer("wide")
    assert (stem.pad_value, wide.pad_value, wide.groups, wide.dilation) == (-1, 1, 4, (2, 2))
    assert not any(x.kind == "rescale" for x in graph.layers)


def test_a_branched_run_resumes_to_the_same_bytes(branched, tmp_path, monkeypatch):
    save = Checkpoint.save

    def save_then_stop(checkpoint, state):
        save(checkpoint, state)
        if state.batches == 100:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    output = tmp_path / "net.bnn"
    with pytest.raises(KeyboardInterrupt):
        bnn.train_network(BRANCHED, data=TINY, output=output)
    bnn.train_network(BRANCHED, data=TINY, output=output, resume=True)
    assert output.read_bytes() == storage.to_bytes(branched.network.graph)


def test_sums_are_added_before_one_activation():
    rows = [
        layer("conv", name="near", channels=16, activation_bits="none"),
        layer("conv", "input", name="here", channels=16, size=1, groups=4, activation_bits="none"),
        layer("add", ["near", "here"], activation_bits=2),
        layer("conv", channels=32, bits=4),
        layer("max_pool", size="global"),
    ]
    recipe = Recipe(layers=rows, epochs=4, input_shape=(12, 12), thermometer=3, batch_norm=False)
    result = bnn.train_network(replace(recipe, learning_rate=0.02), data=TINY)
    (add,) = (x for x in result.network.graph.layers if x.kind == "add")
    assert add.sources == ("near", "here") and result.accuracy > 0.6


def test_a_sensor_table_from_the_command_line(tmp_path, capsys, monkeypatch):
    """Synthetic: a slow and a fast wave of one strength, which no single row tells apart."""
    rng, ticks = np.random.default_rng(0), np.arange(4000)
    fast = ticks // 500 % 2
    wave = 300 + np.sin(ticks * (0.3 + 0.9 * fast)) + rng.normal(0, 0.1, 4000)
    wave[-50:] *= 2
    rows = (
        f"{t},{t % 7},{w},{['slow', 'fast'][f]}" for t, w, f in zip(ticks, wave, fast, strict=True)
    )
    table, output = tmp_path / "waves.csv", tmp_path / "waves.bnn"
    table.write_text("\n".join(["tick,spare,wave,state", *rows]))
    options = "--label state --ignore spare --time tick --window 16 --hop 4 --epochs 4 --json"
    command = ["bnn", "train", "sensor", "--data", str(table), "-o", str(output), *options.split()]
    monkeypatch.setattr("sys.argv", command)
    with pytest.raises(SystemExit) as stopped:
        main()
    printed = capsys.readouterr()
    assert not stopped.value.code and "range clips" in printed.err
    graph = bnn.load(output).graph
    assert graph.input.thermometer and graph.input.spans[1] < 302
    assert (graph.front_end["columns"], graph.front_end["hop"]) == (["wave"], 4)
    assert json.loads(printed.out)["accuracy"] == bnn.evaluate(output, table).accuracy > 0.85


SIZES = st.integers(1, 4)
PADDINGS = st.sampled_from(["same", "valid"])
CONVS = st.fixed_dictionaries(
    {"kind": st.just("conv"), "channels": st.just(4), "size": SIZES},
    optional={"stride": SIZES, "dilation": SIZES, "groups": st.sampled_from([2, 4])},
)
PADDED_CONVS = st.builds(lambda c, n: c | {"pad_value": n}, CONVS, st.integers(-1, 1))
POOLS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["max_pool", "average_pool"]), "size": SIZES, "padding": PADDINGS},
    optional={"stride": SIZES},
)
UPSAMPLINGS = st.fixed_dictionaries({"kind": st.just("upsample"), "factor": SIZES})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(PADDED_CONVS | POOLS | UPSAMPLINGS, st.lists(st.integers(1, 9), min_size=1, max_size=2))
def test_training_computes_the_planned_integer_layer(table, lengths):
    backend()
    from bnn.train.models import build_model
    from bnn.train.quantizers import Form

    rng, recipe = np.random.default_rng(0), Recipe(layers=[table])
    first = Input("input", (), (*lengths, 4), [[0.5, 1.5, 2.5]], values=ValueSet(0, 3))
    try:
        plan = make_plan(recipe, first, 2)
    except BnnError:
        assume(False)
    planned, x = plan.nodes[0].layer, rng.integers(0, 4, (3, *first.shape))
    model = build_model(recipe, plan, Form.QUANTIZED)
    if table["kind"] == "conv":
        planned = replace(planned, weights=rng.choice([-1, 1], planned.weights.shape))
        model.get_layer("conv1").set_weights([np.moveaxis(planned.weights, 0, -1)])
    values = x.reshape(3, -1).astype(np.float32)
    for each in model.layers:
        if each.name in ("norm1", "dense2.flat"):
            break
        values = each(values)
    assert_array_equal(np.rint(values), reference.apply(planned, x))
