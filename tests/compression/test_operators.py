"""Each kind of layer, against the logits of ONNX Runtime and Keras."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from bnn.data import Dataset, Split
from bnn.network import Pool, Requantise, Rescale, Weighted
from tests.compression.models import (
    SHAPE,
    Floats,
    compressed,
    error_share,
    joins,
    labelled,
    pictures,
    resnet,
)
from tests.train.extra import backend, needs_training


def pool_before_norm(net, falling=False):
    x = net.norm(net.pool("MaxPool", net.conv("x", 3, 6)), 6, falling)
    return net.dense(net("Relu", x), 96, 4)


def pool_before_falling_norm(net):
    return pool_before_norm(net, falling=True)


def norm_after_relu(net):
    x = net.norm(net("Relu", net.conv("x", 3, 6)), 6)
    return net.head(net.unit(x, 6, 6), 6)


def average_pools(net):
    x = net.pool("AveragePool", net.unit("x", 3, 6), 3, 1, count_include_pad=1)
    return net.dense(net.pool("AveragePool", net.unit(x, 6, 6), 3, 1), 24, 4)


def inverted_bottleneck(net):
    x = net.norm(net.conv("x", 3, 6, 1), 6)
    wide = net("Clip", net.conv(net.unit(x, 6, 12, 1), 12, 12, 3, 1, 12), 0, 1.5)
    return net.head(net("Add", x, net.conv(wide, 12, 6, 3, 1, 2, 2)), 6)


def activated_before(net):
    x = net.conv("x", 3, 6)
    for _ in range(2):
        x = net("Add", x, net.conv(net("Relu", net.norm(x, 6)), 6, 6))
    return net.head(net("Relu", x), 6)


def dense_only(net):
    x = net("Dropout", net("Relu", net.norm(net.dense("x", 192, 24), 24)))
    return net.dense(x, 24, 4)


def one_logit(net):
    return net.head(net.unit("x", 3, 8), 8, 1)


def no_dense(net):
    padded = net("Pad", net.unit("x", 3, 6), np.array([0, 0, 1, 0, 0, 0, 0, 1]))
    return net("Flatten", net("GlobalAveragePool", net.conv(padded, 6, 4)))


MODELS = (
    *(resnet, pool_before_norm, pool_before_falling_norm, norm_after_relu, average_pools),
    *(inverted_bottleneck, activated_before, joins, dense_only, one_logit, no_dense),
)


@pytest.mark.parametrize("make", MODELS)
def test_four_terms_give_the_logits_of_onnx_runtime(make, tmp_path):
    result, x, logits = compressed(tmp_path, make)
    assert error_share(result.network, x, logits) < 0.05
    assert_array_equal(result.network.scores(x), result.network.reference_scores(x))
    assert result.float_accuracy == 1 and result.accuracy > 0.93


@pytest.mark.parametrize("make", [resnet, inverted_bottleneck, activated_before, joins])
def test_the_papers_encoding_gives_them_with_eight_terms(make, tmp_path):
    result, x, logits = compressed(tmp_path, make, terms=8, encoding="paper")
    assert error_share(result.network, x, logits) < 0.1
    assert result.bits_per_weight == 48


@pytest.mark.parametrize(("make", "last"), [(resnet, "Softmax"), (one_logit, "Sigmoid")])
def test_a_last_softmax_or_sigmoid_is_left_out(make, last, tmp_path):
    result, x, logits = compressed(tmp_path, make, last=last)
    assert error_share(result.network, x, logits) < 0.05 and result.float_accuracy == 1


@pytest.mark.parametrize(
    ("scale", "offset"), [(1 / 127.5, -1), ([0.017, 0.018, 0.016], [-2.1, -2.0, -1.8])]
)
def test_padding_is_the_zero_of_a_normalised_input(scale, offset, tmp_path):
    result, x, logits = compressed(tmp_path, resnet, input_scale=scale, input_offset=offset)
    assert error_share(result.network, x, logits) < 0.05


def test_signed_recordings_with_a_scale_for_each_channel(tmp_path):
    rng, net = np.random.default_rng(0), Floats(2, 32)
    raw = rng.normal(0, 1, (400, 2, 32)) * rng.uniform(0.2, 1, (400, 2, 1)) * [[0.01], [500]]
    raw[:, 1] += 3000
    scaling = {"input_scale": [100, 1 / 500], "input_offset": [0, -6]}
    output, data, logits = labelled(net, resnet(net), raw, *scaling.values())
    network = bnn.compress(
        net.save(tmp_path, output), data=data, terms=4, max_loss=100, **scaling
    ).network
    assert error_share(network, data.test.x, logits) < 0.05
    assert isinstance(network.graph.layers[1], Weighted)
    last = np.moveaxis(data.test.x, 1, -1)
    assert_array_equal(network.scores(last), network.reference_scores(data.test.x))


@pytest.mark.parametrize("make", [resnet, pool_before_norm])
def test_the_layers_suit_adders(make, tmp_path):
    graph = compressed(tmp_path, make, terms=2)[0].network.graph
    for layer in graph.layers:
        source = graph.tensors[layer.sources[0]] if layer.sources else None
        if isinstance(layer, Weighted | Pool):
            assert (source.values.low, source.values.high) == (0, 255)
        if isinstance(layer, Weighted):
            assert layer.weight_bits == 8 and getattr(layer, "pad_value", 0) == 0
        if isinstance(layer, Requantise | Rescale):
            assert 0 <= layer.scale.min() <= layer.scale.max() < 2**12
    kinds = [layer.kind for layer in graph.layers]
    assert kinds[:4] == ["input", "conv", "requantise", "pool"]
    assert kinds.count("rescale") <= kinds.count("add")


@pytest.mark.parametrize(
    ("operator", "told"),
    [("Tanh", "tanh"), ("Sigmoid", "sigmoid"), ("LeakyRelu", "leaky"), ("Softplus", "'Softplus'")],
)
def test_an_operator_that_cannot_be_converted_is_refused_by_name(operator, told, tmp_path):
    def make(net):
        return net.head(net(operator, net.conv("x", 3, 4), name="odd"), 4)

    with pytest.raises(bnn.BnnError, match=f"Cannot compress .* Layer 'odd' .*{told}"):
        compressed(tmp_path, make)


@needs_training
@pytest.mark.parametrize("suffix", [None, ".h5", ".keras"])
def test_a_keras_model_gives_its_own_logits(suffix, tmp_path):
    keras = backend().keras
    keras.utils.set_random_seed(0)
    layers, given = keras.layers, keras.Input((8, 8, 3))
    x = layers.Conv2D(8, 3, 2, "same", activation="relu")(layers.Rescaling(1 / 255)(given))
    branch = layers.BatchNormalization()(layers.SeparableConv2D(8, 3, padding="same")(x))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D()(layers.ReLU()(x + branch)))
    model = keras.Model(given, layers.Dense(4)(layers.Dropout(0.5)(layers.Flatten()(x))))
    raw = np.moveaxis(pictures(SHAPE, 400), 1, -1)
    model.layers[-1].bias.assign(-np.mean(model(raw), axis=0))
    logits = np.array(model(raw))
    train, test = (Split(raw[n::2], logits[n::2].argmax(axis=1)) for n in (0, 1))
    if suffix:
        model.save(model := tmp_path / f"model{suffix}")
    result = bnn.compress(model, data=Dataset("made", train, test), terms=4, max_loss=100)
    assert error_share(result.network, test.x, logits[1::2]) < 0.05 and result.float_accuracy == 1
