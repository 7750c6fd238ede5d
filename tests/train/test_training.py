import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bnn
from bnn.api.training import train_network
from bnn.convert import keras as convert
from bnn.data import Dataset, Split, held_out, load_data
from bnn.errors import BnnError, CheckError
from bnn.network import BINARY, TERNARY, dense_chain, storage
from bnn.train.checkpoint import Checkpoint, State
from bnn.train.recipe import Recipe, load_recipe
from tests.train.extra import backend, needs_training

DIGITS = load_data("mnist-5k")
SMALL = Recipe(layers=(64,), epochs=4, real_share=0.4, weights="ternary", sparsity=0.7)


@pytest.fixture(scope="module")
def small():
    return train_network(SMALL, data=DIGITS)


def python(code, *options):
    """A fresh interpreter, without the settings that this one has made for TensorFlow."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("TF_")}
    command = [sys.executable, *options, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@needs_training
def test_both_steps_learn_and_the_network_is_larqs(small):
    bits = np.where(DIGITS.test.x > 127.5, 1.0, -1.0).reshape(-1, 784)
    logits, scores = small.larq_model(bits).numpy(), small.network.reference_scores(DIGITS.test.x)
    assert_array_equal(scores.argmax(1), logits.argmax(1))
    assert_allclose(scores * dense_chain(small.network.graph).scores.unit, logits, atol=1e-4)
    assert small.accuracy == np.mean(logits.argmax(1) == DIGITS.test.y)
    assert min(small.accuracy, small.real_accuracy) > 0.8


@needs_training
def test_sparsity_is_the_chosen_one_and_scores_need_no_multiplier(small):
    chain = dense_chain(small.network.graph)
    assert chain.scores.scale.tolist() == [1] * 10
    for layer in chain.dense_layers:
        assert layer.values == TERNARY
        assert np.mean(layer.weights == 0) == pytest.approx(0.7, abs=0.005)


@needs_training
def test_a_run_stopped_in_each_step_ends_as_an_unbroken_one(small, tmp_path, monkeypatch, capsys):
    save, saved = Checkpoint.save, []

    def save_then_stop(checkpoint, state):
        save(checkpoint, state)
        saved.append(state.batches)
        if state.batches in (250, 750):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    output = tmp_path / "net.bnn"
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train_network(SMALL, data=DIGITS, output=output)
        assert not output.exists()
    with pytest.raises(BnnError, match="another recipe or other data"):
        train_network(SMALL, data=DIGITS, seed=1, output=output, resume=True)
    train_network(SMALL, data=DIGITS, output=output, resume=True)

    assert saved == [250, 400, 500, 750, 1000]
    assert output.read_bytes() == storage.to_bytes(small.network.graph)
    assert list(tmp_path.iterdir()) == [output]
    printed = capsys.readouterr()
    history = small.network.graph.notes["history"]
    assert [entry["epoch"] for entry in history] == [1, 1.6, 2, 3, 4]
    assert not printed.out and "Epoch 4 of 4, ternary" in printed.err
    assert float(printed.err.rpartition(": loss ")[2].split()[0]) == pytest.approx(
        history[-1]["loss"], abs=1e-4
    )


@needs_training
def test_majority_recipe_learns_without_batch_norm():
    result = train_network(
        replace(load_recipe("majority"), validation=0.1), data=DIGITS, layers=[64], epochs=6
    )
    assert not any("Norm" in type(layer).__name__ for layer in result.larq_model.layers)
    assert {layer.values for layer in dense_chain(result.network.graph).dense_layers} == {BINARY}
    assert min(result.accuracy, result.real_accuracy, result.validation_accuracy) > 0.75
    assert result.network.graph.notes["data"]["training_samples"] == 3600
    first, *_, last = result.network.graph.notes["history"]
    assert (first["step"], last["step"], last["epoch"]) == ("real-valued", "binary", 6)
    assert last["validation_accuracy"] == pytest.approx(result.validation_accuracy, abs=0.01)


@needs_training
def test_one_epoch_on_an_undivided_table(tmp_path, capsys):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2000)
    x = (rng.normal(size=(2000, 9)) + 2 * y[:, None]) * np.logspace(-3, 5, 9)
    np.savez(tmp_path / "table.npz", x=x, y=np.array(["off", "on"])[y])
    result = train_network(
        data=tmp_path / "table.npz", layers=[15], epochs=1, output=tmp_path / "t.bnn"
    )
    network = bnn.load(tmp_path / "t.bnn")
    test = held_out(tmp_path / "table.npz", network.graph)
    assert network.graph.class_names == ("off", "on") and len(test) == result.count == 400
    assert np.mean(network.reference_scores(test.x).argmax(1) == test.y) == result.accuracy > 0.9
    assert "not pictures" in capsys.readouterr().err


@needs_training
def test_a_lowering_that_differs_from_larq_fails_and_saves_nothing(tmp_path, monkeypatch):
    finish = convert.finish

    def finish_wrongly(*arguments):
        lowered = finish(*arguments)
        first, dense, scores = lowered.graph.layers
        layers = (first, replace(dense, weights=-dense.weights), scores)
        return replace(lowered, graph=replace(lowered.graph, layers=layers))

    monkeypatch.setattr(convert, "finish", finish_wrongly)
    with pytest.raises(CheckError, match="differs from"):
        train_network(data=DIGITS, layers=[], epochs=1, output=tmp_path / "net.bnn")
    assert not (tmp_path / "net.bnn").exists()


@needs_training
def test_shifts_move_a_picture_and_turns_keep_its_centre():
    backend()
    from bnn.train import augment

    def centres(**settings):
        dots = np.zeros((200, 21, 17), np.uint8)
        dots[:, 10, 8] = 255
        moved = augment.moved(dots, augment.random_moves(Recipe(**settings), (21, 17), 200, rng))
        offsets = np.indices((21, 17)) - np.array([10, 8])[:, None, None]
        return np.einsum("nhw,ahw->na", moved, offsets) / moved.sum(axis=(1, 2))[:, None]

    rng = np.random.default_rng(0)
    assert_allclose(np.abs(centres(shift=2)).max(axis=0), 2, atol=0.1)
    assert_allclose(centres(shift=0, rotation=45, zoom=0.2), 0, atol=1e-4)


@needs_training
def test_tensorflow_imported_first_works_or_gives_the_cure():
    result = python(
        "import tensorflow as tf, bnn; tf.keras.layers\n"
        "try: from bnn.backend import keras, larq\n"
        "except bnn.BnnError as error: print(error)\n"
        "else: print(keras.Sequential([larq.layers.QuantDense(2)])(tf.ones((1, 3))).shape)"
    )
    assert "TF_USE_LEGACY_KERAS=1" in result.stdout or result.stdout.strip() == "(1, 2)"


@needs_training
def test_tensorflow_loads_in_silence():
    result = python("import sys; from bnn.backend import tf; tf.ones(1); sys.exit('heard')")
    assert result.stderr.strip() == "heard"


def test_a_missing_extra_gives_the_install_command():
    result = python(
        "import sys, bnn; sys.modules['tensorflow'] = None\n"
        "from bnn.api.training import train_network\n"
        "try: train_network(data='mnist-5k')\n"
        "except bnn.BnnError as error: print(error)"
    )
    assert result.stdout.count("\n") == 1 and 'pip install "bnn-kit[train]"' in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"sparsity": 1.0}, "sparsity must be"),
        ({"layers": [10**6]}, "limit is 100,000,000"),
        ({"resume": True}, "nothing to resume"),
        ({"resume": True, "output": "net.bnn"}, "no checkpoint"),
        ({"output": "."}, "is a folder"),
        ({"checkpoint": "thesis.txt"}, "not a checkpoint"),
        (
            {"data": Dataset("d", DIGITS.train, Split(DIGITS.test.x / 255, DIGITS.test.y))},
            "unscaled",
        ),
    ],
)
def test_refusals_come_before_tensorflow(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(BnnError, match=message):
        train_network(**{"data": DIGITS} | arguments)
    assert "TensorFlow" not in capsys.readouterr().err


def test_a_checkpoint_of_other_data_is_not_used(tmp_path, capsys):
    ours, theirs = (Checkpoint.of_run(tmp_path / "c", SMALL, np.array([n])) for n in (1, 2))
    theirs.save(State(3, [np.ones(2)], None))
    assert theirs.load().batches == 3
    assert ours.load() is None and "Starting afresh" in capsys.readouterr().err
