"""The search, its judgement of risk, and the check of the loss."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.compression import tracing
from bnn.compression.risk import Judge, allowed_mistakes
from bnn.data import Split
from tests.compression.models import Floats, labelled, pictures, run

SHAPE = (2, 6, 6)


def chain(net, width=16):
    x = net.unit(net.unit("x", 2, width), width, width, 3, 2)
    return net.dense(x, width * 9, 3)


def saved(folder, width=16):
    net = Floats(*SHAPE)
    output, data, _ = labelled(net, chain(net, width), pictures(SHAPE, 1200), 1 / 255)
    return net.save(folder, output), data, net.model(output)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("model"))


def compress(model, output=None, **options):
    return bnn.compress(model[0], output, **{"data": model[1], "input_scale": 1 / 255} | options)


def test_the_search_lowers_layers_and_gives_both_tables(model):
    result, test = compress(model, max_loss=7), model[1].test
    assert [row.terms for row in result.uniform] == [None, 1, 2, 3, 4]
    assert [row.layer for row in result.lowered] == list(result.terms)
    assert result.uniform[1].changed > result.uniform[2].changed >= result.uniform[4].changed
    assert set(result.terms.values()) == {1, 2}
    weighted = [result.network.graph.layer(name) for name in result.terms]
    bits = sum(4 * layer.terms * layer.weights.size for layer in weighted)
    assert result.bits_per_weight == pytest.approx(bits / sum(n.weights.size for n in weighted))
    assert result.accuracy == np.mean(result.network.reference_scores(test.x).argmax(1) == test.y)
    assert result.float_accuracy == np.mean(run(model[2], test.x / 255).argmax(1) == test.y)
    assert result.loss == pytest.approx(100 * (result.float_accuracy - result.accuracy))
    assert result.loss <= 7


def test_test_samples_do_not_steer_the_search(model):
    other = replace(model[1], test=Split(255 - model[1].test.x, model[1].test.y))
    ours, theirs = (compress(model, data=data, max_loss=30) for data in (model[1], other))
    assert ours.network.graph.layers == theirs.network.graph.layers
    assert set(ours.terms.values()) == {1} and len(ours.lowered) == 3


def test_our_encoding_beats_the_papers_with_fewer_bits(model):
    ours, paper = (compress(model, terms=2, max_loss=100, encoding=n) for n in ("signed", "paper"))
    assert (ours.bits_per_weight, paper.bits_per_weight) == (8, 12)
    assert ours.loss < paper.loss / 3


def test_too_great_a_loss_is_an_error_and_nothing_is_written(model, tmp_path):
    with pytest.raises(bnn.CheckError, match=r"from 100.00% to .* --max-loss is 0.2.*--terms 2"):
        compress(model, tmp_path / "net.bnn", terms=1)
    assert not list(tmp_path.iterdir())


def test_a_device_stops_the_search_once_the_weights_fit(tmp_path):
    model = saved(tmp_path, 44)
    assert set(compress(model, max_loss=4, device="xc7a35t").terms.values()) == {2}
    with pytest.raises(bnn.CheckError, match=r"At 4\.\d+ bits a weight, .* a larger device"):
        compress(model, max_loss=2, device="ice40-up5k")
    tight = compress(model, max_loss=7, device="ice40-up5k")
    # Its 30 blocks hold 4,096 bits each.
    assert tight.bits_per_weight * 19_404 / 4096 <= tight.brams <= 27
    with pytest.raises(bnn.BnnError, match=r"block RAMs, and the ice40-up5k can spare 27"):
        compress(model, terms=3, device="ice40-up5k")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"terms": 0}, "cannot have 0 terms"),
        ({"terms": 9}, "cannot have 9 terms"),
        ({"max_loss": -1}, "cannot be -1"),
        ({"max_loss": float("nan")}, "cannot be nan"),
        ({"encoding": "csd"}, "no encoding 'csd'"),
        ({"device": "z80"}, "z80"),
        ({"input_scale": None}, "--input-scale"),
        ({"input_scale": -1}, "Check --input-scale"),
        ({"class_names": ["a", "b"]}, "The model has 3 classes"),
        ({"data": "mnist-5k"}, "takes samples of shape"),
    ],
)
def test_bad_input_is_refused(model, options, told):
    with pytest.raises(bnn.BnnError, match=told):
        compress(model, **options)


def test_the_model_is_not_replaced_and_its_size_is_limited(model, monkeypatch):
    with pytest.raises(bnn.BnnError, match="would replace the model"):
        compress(model, model[0])
    monkeypatch.setattr(tracing, "MAX_WEIGHTS", 3000)
    with pytest.raises(bnn.BnnError, match="3,024 weights, and the limit is 3,000"):
        compress(model)


@given(st.integers(0, 1000), st.integers(1, 10**5))
def test_the_allowed_mistakes_are_exact(tenths, count):
    assert allowed_mistakes(tenths / 10, count) == tenths * count // 1000


@pytest.mark.parametrize("noise", [0.05, 0.3, 0.6])
def test_the_risk_is_how_often_a_test_would_fail(noise):
    rng = np.random.default_rng(0)

    def draw(*count):
        """Logits whose softmax is the true chance of each class, and a noisy copy."""
        logits = rng.normal(0, 3, (*count, 3))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)
        return logits, labels, logits + rng.normal(0, noise, logits.shape)

    logits, labels, noisy = draw(20_000)
    risk = Judge(logits, labels, 1000, 0.5).risk(noisy)
    logits, labels, noisy = draw(400, 1000)
    lost = np.sum(logits.argmax(-1) == labels, 1) - np.sum(noisy.argmax(-1) == labels, 1)
    assert risk == pytest.approx(np.mean(lost > 5), abs=0.1)
