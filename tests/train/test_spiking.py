import json
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bnn
from bnn.cli import main
from bnn.convert.spiking import floats, fused
from bnn.data import Dataset, Split
from bnn.errors import BnnError
from bnn.network import reference
from bnn.train.checkpoint import Checkpoint
from bnn.train.prepare import Parts
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.spiking import classes
from bnn.train.spiking.augment import varied
from bnn.train.spiking.encoding import clip_input
from tests.train.extra import backend, needs_training


def part(name):
    return import_module(f"bnn.train.spiking.{name}")


def counts(*shape):
    return np.random.default_rng(0).poisson(0.6, shape).astype(np.uint8)


def model_of(clips, layers, **spiking):
    recipe = Recipe(layers=layers, spiking=spiking, batch_norm=spiking.pop("batch_norm", True))
    plan = classes.classifier_plan(recipe, clip_input(recipe, clips), 3)
    return part("model").SpikingModel(plan, 0), recipe


def orders(count, seed):
    """Two groups of inputs fire in turn. Only their order tells the classes apart."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    active = (np.arange(4)[:, None] // 2 + np.arange(8) // 4 + y[:, None, None]) % 2
    return Split((rng.random(active.shape) < 0.1 + 0.7 * active).astype(np.uint8), y)


PADDED_POOLS = [
    {"kind": "conv", "channels": 4, "dilation": 2},
    {"kind": "max_pool", "padding": "same"},
    {"kind": "conv", "channels": 4},
    {"kind": "average_pool", "size": 3, "stride": 1, "padding": "same"},
]
ORDERS = Dataset("orders", orders(128, 0), orders(64, 1))
SMALL = Recipe(layers=(16,), epochs=8, learning_rate=0.05, spiking={"neuron": "plif"})


@needs_training
@pytest.mark.parametrize(
    ("settings", "drive", "spikes"),
    [
        ({"neuron": "if", "reset": "soft"}, 0.625, [0, 1, 0, 1, 1]),
        ({"neuron": "if", "reset": "hard"}, 0.625, [0, 1, 0, 1, 0]),
        ({"neuron": "lif", "tau": 2}, 0.625, [0, 0, 1, 0, 0]),
        ({"neuron": "plif", "tau": 4}, 0.5, [0, 0, 1, 0, 0]),
        ({"neuron": "lif", "tau": 1}, 1.0, [1, 1, 1, 1, 1]),
    ],
)
def test_neurons_leak_add_fire_and_reset_in_that_order(settings, drive, spikes):
    neurons = part("neurons").SpikingNeurons(part("settings").LayerSettings(**settings), "n")
    fired, _ = neurons(np.full((5, 1), drive, np.float32), np.zeros(1, np.float32))
    assert fired.numpy().ravel().tolist() == spikes


@needs_training
def test_the_gradient_is_the_surrogates_and_reaches_back_through_the_leak():
    tf = backend().tf
    neurons = part("neurons").SpikingNeurons(part("settings").LayerSettings(), "n")
    drives = tf.Variable([[0.5], [0.25]])
    with tf.GradientTape() as tape:
        last = neurons(drives * 1, tf.zeros(1))[0][1]
    slope = 1 / (1 + (np.pi * 0.5) ** 2)
    assert_allclose(tape.gradient(last, drives).numpy().ravel(), [slope / 2, slope], 1e-6)


@needs_training
@pytest.mark.parametrize(
    ("shape", "layers", "spiking"),
    [
        ((7, 6, 2), "c4,c6k3x2s2g2,5", {"norm": "before", "neuron": "plif", "chunk": 2}),
        ((7, 6, 2), PADDED_POOLS, {"norm": "after", "reset": "soft", "threshold": 3}),
        ((9, 3), "a2s1,c4k4,c5v", {"norm": "before", "readout": "spikes", "neuron": "if"}),
        ((6,), "7", {"batch_norm": False, "readout": "spikes"}),
    ],
)
def test_the_fused_network_is_the_keras_one_on_its_borders_too(shape, layers, spiking):
    clips, rng = counts(4, 4, *shape), np.random.default_rng(1)
    model, _ = model_of(clips, layers, format="Q10.20", **spiking)
    model.measure_batch_norm(iter([clips]))
    for variable in model.variables:
        if variable.shape.rank < 2:
            variable.assign_add(rng.uniform(0, 0.4, variable.shape).astype(np.float32))
    chunk = part("encoding").as_floats(model.plan.input, clips.swapaxes(0, 1))
    theirs, _ = model(backend().tf.constant(chunk), model.at_rest(4), training=False)
    network, graph = fused(part("lowering").described(model)), part("lowering").lowered(model)
    ours = floats.frames(network, reference.apply(graph.input, clips), [*model.neurons, "scores"])
    exact = reference.trace(graph, clips)
    for name in model.neurons:
        assert 0.05 < ours[name].mean() < 0.95
        assert_array_equal(ours[name], np.swapaxes(theirs[name], 0, 1))
        assert_array_equal(exact[name], ours[name])
    positions = np.prod(model.plan.shapes.get("output", (1,))[:-1])
    assert_allclose(model.outputs(clips)["scores"] * positions, ours["scores"], atol=1e-4)


@needs_training
def test_one_bias_for_border_and_middle_would_give_other_spikes():
    clips = counts(4, 3, 6, 6, 2)
    model, _ = model_of(clips, "c4", norm="before")
    model.measure_batch_norm(iter([clips[:2], clips[2:]]))
    graph = part("lowering").lowered(model)
    seen = part("encoding").as_floats(graph.input, clips)
    assert_allclose(model.synapses["conv1"].norm.moving_mean, seen.mean(axis=(0, 1, 2, 3)), 1e-5)
    neurons = graph.layer("conv1")
    plain = replace(neurons, bias=neurons.bias[1, 1], edges=())
    wrong = replace(graph, layers=tuple(plain if x is neurons else x for x in graph.layers))
    differs = reference.trace(graph, clips)["conv1"] != reference.trace(wrong, clips)["conv1"]
    assert differs.any() and not differs[:, :, 1:-1, 1:-1].any()


@needs_training
def test_potentials_pass_from_chunk_to_chunk_in_training():
    clips, seen = np.zeros((2, 4, 3), np.uint8), []
    clips[:, 0] = 1
    model, recipe = model_of(clips, "1", neuron="if", reset="soft", chunk=2, batch_norm=False)
    model.synapses["dense1"].kernel.assign(np.ones((3, 1)))
    model.synapses["scores"].kernel.assign(np.ones((1, 3)))

    class Spy(classes.Classification):
        def loss(self, outputs, targets):
            seen.append(outputs["scores"].shape)
            return backend().tf.reduce_mean(outputs["scores"])

    spy = Spy(recipe, Parts(*[Split(clips, np.zeros(2, int))] * 2), 3)
    learner = part("loop").Learner(model, spy, 1e-9, 2)
    # The first frame's drive of 3 lasts for three spikes, of which one is in the second chunk.
    assert learner.learn(*spy.batch(np.arange(2), None)) == pytest.approx(0.75)
    assert seen == [(2, 2, 3)]


@pytest.fixture(scope="module")
def small():
    return bnn.train_network(SMALL, data=ORDERS)


@needs_training
def test_it_learns_an_order_in_time_and_reports_what_the_network_does(small):
    graph = small.network.graph
    assert min(small.accuracy, small.real_accuracy) > 0.9
    assert small.accuracy == np.mean(
        reference.scores(graph, ORDERS.test.x).argmax(1) == ORDERS.test.y
    )
    spikes = reference.trace(graph, ORDERS.train.x)["dense1"]
    assert small.activity == pytest.approx(
        {"input": ORDERS.train.x.mean(), "dense1": spikes.mean()}
    )
    neurons = graph.layer("dense1")
    assert (neurons.bits, neurons.unit) == (16, 2**-8)
    assert abs(neurons.decay[0] / 2**neurons.decay_bits - 0.5) > 0.01
    assert Recipe(**graph.notes["recipe"]) == SMALL
    assert [entry["epoch"] for entry in graph.notes["history"]] == [*range(1, SMALL.epochs + 1)]


@needs_training
def test_the_activity_penalty_makes_spikes_rarer(small):
    recipe = replace(SMALL, spiking=replace(SMALL.spiking, activity_penalty=3))
    assert bnn.train_network(recipe, data=ORDERS).activity["dense1"] < small.activity["dense1"] / 2


@needs_training
def test_a_stopped_run_ends_as_an_unbroken_one_and_takes_other_formats(
    small, tmp_path, monkeypatch, capsys
):
    save, options = Checkpoint.save, {"data": ORDERS, "checkpoint": tmp_path / "state"}

    def save_then_stop(checkpoint, state):
        save(checkpoint, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_then_stop)
        bnn.train_network(SMALL, **options)
    assert bnn.train_network(SMALL, resume=True, **options).network.graph == small.network.graph
    formats = ["Q3.3", "dense1=Q-1.5/Q6.4"]
    graph = bnn.train_network(SMALL, resume=True, formats=formats, **options).network.graph
    assert [graph.layer(name).bits for name in ("dense1", "scores")] == [10, 6]
    assert graph.layer("dense1.sums").weight_bits == 4
    errors = capsys.readouterr().err
    assert "Resuming after epoch 8" in errors and "Q-1.5 cannot hold" in errors


@needs_training
def test_a_folder_of_events_needs_no_recipe(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for number in range(20):
        events = np.zeros((40, 5), np.uint8)
        events[:, :2], events[:, 2] = rng.integers(0, 6, (40, 2)), number % 2 << 7
        events[:, 3] = np.arange(40)
        (folder := tmp_path / "data" / ("off", "on")[number % 2]).mkdir(parents=True, exist_ok=True)
        events.tofile(folder / f"{number}.bin")
    line = f"train --data {tmp_path}/data -o {tmp_path}/n.bnn --layers c4 --epochs 2 --json"
    with pytest.raises(SystemExit, match="0"):
        main(f"{line} --frames 2 --frame-ms 6 --neuron if --validation 0.2".split())
    result, graph = json.loads(capsys.readouterr().out), bnn.load(tmp_path / "n.bnn").graph
    assert list(result["activity"]) == ["input", "conv1"] and result["count"] == 4
    assert graph.class_names == ("off", "on") and graph.front_end["frame_ms"] == 6
    assert all(0 <= entry["validation_accuracy"] <= 1 for entry in graph.notes["history"])
    assert graph.layer("conv1").decay[0] == 1 << graph.layer("conv1").decay_bits
    with pytest.raises(BnnError, match="Clips need a spiking network"):
        bnn.train_network("conv", data=tmp_path / "data")


def test_the_keyword_recipe_has_the_papers_parameters():
    recipe, clips = load_recipe("keyword"), np.random.default_rng(0).normal(size=(9, 2, 24, 10))
    plan = classes.classifier_plan(recipe, clip_input(recipe, clips), 35)
    layers = [block.layer for block in plan.blocks if block.fires]
    assert sum(layer.neurons for layer in layers) == 227
    assert sum(layer.weights.size + layer.neurons for layer in layers) == 25_763


def test_a_hot_pixel_costs_no_input_bits():
    clips = counts(50, 4, 8, 8, 2).clip(0, 3)
    clips[0, 0, 0, 0] = 200
    assert clip_input(SMALL, clips).values.high == 3


@given(st.integers(0, 999), st.sampled_from([(5, 7, 2), (6, 3)]))
def test_varied_clips_keep_their_values_and_their_frames_move_alike(seed, shape):
    clips = np.arange(2 * 3 * np.prod(shape)).reshape(2, 3, *shape)
    sound, rng = len(shape) == 2, np.random.default_rng(seed)
    assert_array_equal(varied(replace(SMALL, shift=0), clips, sound, rng), clips)
    moved = varied(replace(SMALL, shift=2, rotation=20, zoom=0.2), clips, sound, rng)
    assert_array_equal(moved // clips[0].size, clips // clips[0].size)
    assert_array_equal(moved % shape[-1], clips % shape[-1])
    if sound:
        assert (np.diff(moved[..., 0].reshape(2, -1)) >= 0).all()
    else:
        assert (np.diff(moved, axis=1) == np.prod(shape)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[spiking]\nneuron = "izhikevich"', "neuron must be 'if' or"),
        ('[spiking]\nneuron = "plif"\ntau = 1', "tau must be a number from 1.01"),
        ("[spiking]\nformat = 8", "format must be a text"),
        ('[spiking.layers.conv1]\nformat = "Q40.40"', "'conv1' cannot be trained. 'Q40.40' is"),
        ("[spiking.layers.conv1]\nchunk = 2", "no setting 'chunk'"),
        ('layers = "c4"\n[spiking.layers.conv2]\ntau = 3', "'conv2', which is no layer.*conv1"),
        ('[spiking]\nlayers = "c4"', "Put the list of layers above"),
        ("bits = 4\n[spiking]", "weight_bits is not for spiking"),
        ("[clips]\nframes = 4", "Only a spiking network takes clips"),
        ('layers = "c4w2"\n[spiking]', "'conv1' gives spikes"),
        ('layers = "c4,u"\n[spiking]', "'upsample2' is of the kind upsample"),
        ('layers = "p,c4"\n[spiking]', "'pool1' takes the maximum of values that are not"),
        ('layers = "c90000"\n[spiking]', "values a chunk, and the limit"),
    ],
)
def test_what_cannot_be_trained_is_refused(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    splits = [Split(x, np.arange(16) % 2) for x in counts(2, 16, 4, 6, 6, 2)]
    with pytest.raises(BnnError, match=message):
        bnn.train_network(tmp_path / "r.toml", data=Dataset("counts", *splits))
