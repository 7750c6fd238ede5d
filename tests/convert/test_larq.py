"""Live Larq models against their lowered form. The expected values are Larq's, or arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from bnn.convert.keras import functions
from bnn.network import Ranks, reference
from tests.convert.larq_models import RandomLarq
from tests.train.extra import backend, needs_training

pytestmark = needs_training


def dense(neurons, **options):
    defaults = {"input_quantizer": "ste_sign", "kernel_quantizer": "ste_sign", "use_bias": False}
    options = defaults | {"kernel_constraint": "weight_clip"} | options
    return backend().larq.layers.QuantDense(neurons, **options)


def norm():
    return backend().keras.layers.BatchNormalization(epsilon=2**-10)


def set_norm(layer, gamma=1, beta=0, mean=0, variance=1 - 2**-10):
    layer.set_weights(
        [np.broadcast_to(v, layer.gamma.shape) for v in (gamma, beta, mean, variance)]
    )


def chain(inputs, *layers):
    keras = backend().keras
    return keras.Sequential([keras.Input(np.atleast_1d(inputs).tolist()), *layers])


def imported(model, **options):
    """Unless told otherwise, bytes above 127 are +1 and the rest -1."""
    bits = {"input_threshold": 127, "input_scale": 2, "input_offset": -1}
    result = bnn.import_model(model, **options or bits)
    assert result.check.count
    return result


def lowered(model, **options):
    return imported(model, **options).network.graph


def conv(filters, size, **options):
    options = {"kernel_quantizer": "ste_sign", "kernel_constraint": "weight_clip"} | options
    return backend().larq.layers.QuantConv2D(filters, size, use_bias=False, **options)


def raw(bits):
    return np.where(np.array(bits) > 0, 255, 0)


def neuron_outputs(inputs, sums, **statistics):
    """What one neuron with weights of +1 gives at these sums. Larq must give the same."""
    model = chain(inputs, dense(1, kernel_initializer="ones", name="one"), norm(), dense(2))
    set_norm(model.layers[1], **statistics)
    bits = np.where(np.arange(inputs) < (np.array(sums)[:, None] + inputs) // 2, 1.0, -1.0)
    graph = lowered(model)
    ours = reference.trace(graph, raw(bits))[graph.layers[-2].sources[0]]
    assert_array_equal(ours, backend().larq.math.sign(model.layers[1](model.layers[0](bits))))
    return ours[:, 0].tolist()


@pytest.mark.parametrize(
    ("inputs", "sums", "statistics", "expected"),
    [
        pytest.param(2, [0], {}, [1], id="sign of zero"),
        pytest.param(3, [-1, 1, 3], {"gamma": -1, "mean": 1}, [1, 1, -1], id="negative gamma"),
        pytest.param(4, [-4, 0, 4], {"mean": -10}, [1, 1, 1], id="mean out of reach"),
        pytest.param(4, [-4, 4], {"gamma": 0, "beta": -0.5}, [-1, -1], id="constant -1"),
        pytest.param(4, [-4, 4], {"gamma": 0}, [1, 1], id="constant zero"),
        pytest.param(255, [255], {"mean": 256}, [-1], id="threshold past the range"),
        pytest.param(300, [300, 100, 98], {"mean": 100}, [1, 1, -1], id="wide comparison"),
    ],
)
def test_neuron(inputs, sums, statistics, expected):
    assert neuron_outputs(inputs, sums, **statistics) == expected


def test_rounding_while_folding():
    outputs = neuron_outputs(7, range(-7, 8, 2), gamma=0.1, variance=0.7, mean=3)
    assert outputs[:5] == [-1] * 5 and outputs[6:] == [1, 1]


def test_a_shadow_weight_of_zero_is_plus_one():
    graph = lowered(chain(2, dense(1, kernel_initializer="zeros")))
    assert graph.layers[1].weights.tolist() == [[1, 1]] * 2


def test_the_last_layers_scaling_is_kept():
    model = chain(10, dense(2), norm())
    model.layers[0].set_weights([np.array([[1, 1]] * 9 + [[1, -1]])])
    set_norm(model.layers[1], gamma=[1, 2])
    assert reference.scores(lowered(model), raw([[1] * 10])).tolist() == [[10, 16]]


def test_a_tie_goes_to_the_lowest_class():
    model = chain(1, dense(3, use_bias=True, activation="softmax"))
    model.layers[0].set_weights([np.ones((1, 3)), np.array([4, 6, 6])])
    scores = reference.scores(lowered(model), raw([[1]]))
    assert scores.tolist() == [[5, 7, 7]] and scores.argmax() == 1


def test_softmax_is_not_approximated():
    model = chain(1, dense(2, use_bias=True, activation="softmax"))
    model.layers[0].set_weights([np.ones((1, 2)), np.array([99, 100])])
    assert reference.scores(lowered(model), raw([[1]])).tolist() == [[100, 101]]


@pytest.mark.parametrize(("pool_first", "expected"), [(True, -1), (False, 1)])
def test_pooling_is_not_swapped_with_a_falling_threshold(pool_first, expected):
    tools = backend()
    pool, falling, sign = tools.keras.layers.MaxPool2D(), norm(), tools.larq.quantizers.SteSign()
    order = (pool, falling, sign) if pool_first else (falling, sign, pool)
    model = chain((2, 2, 3), conv(1, 1, kernel_initializer="ones"), *order)
    set_norm(falling, gamma=-1)
    bits = [[[[-1, -1, -1], [1, 1, -1]], [[1, -1, 1], [1, 1, 1]]]]  # sums -3, 1, 1, 3
    assert reference.scores(lowered(model), raw(bits)).ravel().tolist() == [0, expected]


@pytest.mark.parametrize(("pad", "corner", "edge"), [(0.0, 4, 6), (1.0, 9, 9), (-1.0, -1, 3)])
def test_padding_values(pad, corner, edge):
    model = chain((3, 3, 1), conv(1, 3, padding="same", pad_values=pad, kernel_initializer="ones"))
    scores = reference.scores(lowered(model), raw(np.ones((1, 3, 3, 1))))
    assert scores[0, ..., 0].tolist() == [
        [corner, edge, corner],
        [edge, 9, edge],
        [corner, edge, corner],
    ]


def test_padding_twice_with_two_values():
    padded = conv(1, 5, padding="same", pad_values=-1.0, kernel_initializer="ones")
    model = chain((1, 1, 1), backend().keras.layers.ZeroPadding2D(1), padded)
    assert reference.scores(lowered(model), raw([[[[1]]]]))[0, 1, 1, 0] == 1 - 16


def test_zeros_added_before_a_sign_are_plus_one():
    padding = backend().keras.layers.ZeroPadding2D(1)
    model = chain(
        (1, 1, 1), padding, conv(1, 3, input_quantizer="ste_sign", kernel_initializer="ones")
    )
    assert reference.scores(lowered(model), raw([[[[-1]]]])).tolist() == [[0, 7]]


@pytest.mark.parametrize(
    ("order", "expected"), [("channels_last", [1, 2, 3, 4]), ("channels_first", [1, 3, 2, 4])]
)
def test_flatten_order(order, expected):
    layers = backend().keras.layers
    model = chain((2, 1, 2), layers.Flatten(order), layers.Dense(4, kernel_initializer="identity"))
    scores = reference.scores(lowered(model, input_scale=1), np.reshape([1, 2, 3, 4], (1, 2, 1, 2)))
    assert scores.tolist() == [expected]


def test_real_numbers_reach_a_first_quantizer_exactly():
    model = chain(5, norm(), dense(3, input_quantizer=backend().larq.quantizers.DoReFa(3)))
    set_norm(model.layers[0], gamma=[1, -1, 0.3, 0, -7], beta=0.4)
    x = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    scores = imported(model, input_scale=1).network.scores(x)
    assert_array_equal(np.diff(scores), np.rint(7 * np.diff(model(x))))


def test_a_first_layer_on_bytes_refuses_scaled_data():
    network = imported(chain(4, dense(2, input_quantizer=None)), input_scale=1 / 255).network
    with pytest.raises(bnn.BnnError, match="whole raw values"):
        network.scores([[0.1, 0.5, 0.9, 1.0]])


@pytest.mark.parametrize(("activation", "boundary"), [("sigmoid", 0.5), (None, 0)])
def test_one_logit_is_two_classes(activation, boundary):
    model = chain(9, dense(1, use_bias=True, activation=activation))
    model.layers[0].bias.assign([1.0])
    bits = np.random.default_rng(0).choice([-1.0, 1.0], (100, 9))
    assert_array_equal(imported(model).network.predict(raw(bits)), model(bits)[:, 0] > boundary)


def test_sigmoids_that_saturate_tie_as_in_the_source():
    model = chain(1, dense(2, use_bias=True, activation="sigmoid"))
    model.layers[0].set_weights([np.ones((1, 2)), np.array([30, 40])])
    assert imported(model).network.predict(raw([[1]])) == np.argmax(model(np.ones((1, 1)))) == 0


def test_ranks_serve_where_rounding_merges_neighbouring_sums():
    model = chain(20, dense(2), norm())
    set_norm(model.layers[1], gamma=0.15, beta=2**23)
    graph, bits = lowered(model), np.random.default_rng(0).choice([-1.0, 1.0], (100, 20))
    assert isinstance(graph.layers[-1], Ranks)
    assert_array_equal(graph.layers[-1].logits[reference.scores(graph, raw(bits))], model(bits))


@pytest.mark.parametrize("suffix", [None, "h5", "keras"])
def test_nested_shared_and_branched_models(suffix, tmp_path):
    keras = backend().keras
    given, shared = keras.Input((6,)), chain(6, dense(6), norm(), dense(6), norm())
    once = shared(given)
    joined = keras.layers.Concatenate()([dense(6)(once) + dense(6)(given), shared(once)])
    model = keras.Model(given, [dense(3, name="kind")(joined), dense(2, name="size")(once)])
    rng = np.random.default_rng(0)
    model.set_weights([rng.uniform(-1 * (w.ndim > 1), 1, w.shape) for w in model.get_weights()])
    if suffix:
        model.save(path := tmp_path / f"model.{suffix}")
    bits = rng.choice([-1.0, 1.0], (64, 6))
    outputs = imported(path if suffix else model).network.outputs(raw(bits))
    assert list(outputs) == ["kind_scores", "size_scores"]
    for ours, theirs in zip(outputs.values(), model(bits), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(14))
def test_random_models_give_larqs_labels(seed):
    case = RandomLarq(seed, exact=seed % 2 == 0)
    network, samples = imported(case.model, **case.options).network, case.raw(200)
    same = network.reference_scores(samples).argmax(axis=1) == case.labels(samples)
    assert same.mean() >= (1 if case.exact else 0.9)


def test_nested_layers_get_their_own_weights(tmp_path):
    inner = chain(6, dense(6, name="block/fc"), norm(), dense(6, name="fc"))
    model, bits = chain(6, inner), np.random.default_rng(0).choice([-1.0, 1.0], (64, 6))
    model.save(tmp_path / "model.h5")
    assert_array_equal(imported(tmp_path / "model.h5").network.scores(raw(bits)), model(bits))


def test_a_shared_layer_is_not_taken_for_one_with_a_numbered_name():
    keras = backend().keras
    given, shared = keras.Input((7,)), dense(7, name="fc")
    middle = dense(7, name="fc_3")(shared(given))
    model = keras.Model(given, keras.layers.Subtract()([shared(middle), middle]))
    bits = np.random.default_rng(0).choice([-1.0, 1.0], (64, 7))
    assert_array_equal(imported(model).network.scores(raw(bits)), model(bits))


def test_a_scale_may_be_an_array():
    model = chain(3, backend().keras.layers.Rescaling(np.float32([1, 2, 4])))
    assert imported(model, input_scale=1).network.scores([[7, 5, 3]]).tolist() == [[7, 10, 12]]


def test_a_live_keras_3_model_may_compute_on_tensors():
    import keras

    given = keras.Input((3,))
    doubled = keras.layers.Rescaling(2.0, -9.0)(given)
    model = keras.Model(given, keras.ops.relu(doubled) - given)
    assert imported(model, input_scale=1).network.scores([[1, 5, 20]]).tolist() == [[-1, -4, 11]]


def test_a_real_valued_head_stays_as_fine_as_float32():
    layers, rng = backend().keras.layers, np.random.default_rng(0)
    head = (layers.ReLU(), layers.GlobalAvgPool2D(), dense(5, input_quantizer=None), norm())
    model = chain((5, 5, 8), conv(32, 3), norm(), *head)
    model.set_weights(
        [rng.uniform(-1 * (w.ndim > 1) + 0.1, 1, w.shape) for w in model.get_weights()]
    )
    bits, graph = rng.choice([-1.0, 1.0], (50, 5, 5, 8)), lowered(model)
    logits = reference.scores(graph, raw(bits)) * graph.layers[-1].unit
    np.testing.assert_allclose(logits, model(bits), atol=1e-4)


def test_rounding_leaves_a_quantised_input_open_to_any_number():
    model, x = chain(3, dense(4), norm(), dense(2)), np.random.default_rng(0).normal(size=(20, 3))
    data = bnn.data.Dataset("real", bnn.data.Split(x, np.zeros(20, int)), None)
    assert lowered(model, input_scale=1, quantise=8, data=data).input.raw_range is None


def test_the_check_catches_one_flipped_weight(monkeypatch):
    def flipped(*arguments, original=functions.quantised_kernel):
        weights = original(*arguments)
        weights.integers[0, 0] *= -1 if arguments[0].owner == "first" else 1
        return weights

    monkeypatch.setattr(functions, "quantised_kernel", flipped)
    # In the last layer, the flip shows only where it changes the order of the classes.
    backend().keras.utils.set_random_seed(0)
    with pytest.raises(bnn.CheckError, match=r"'first_sign' differs .* more than rounding"):
        imported(chain(30, dense(20, name="first"), dense(3)))
    with pytest.raises(bnn.CheckError, match="'scores' differs"):
        imported(chain(30, dense(3, name="first")))


def test_float_layers_are_rounded_on_request_and_the_loss_is_reported():
    keras = backend().keras
    keras.utils.set_random_seed(0)
    hidden = (keras.layers.Dense(24, activation) for activation in ("relu", "tanh"))
    model = chain(
        (28, 28),
        keras.layers.Rescaling(1 / 255),
        keras.layers.Flatten(),
        *hidden,
        keras.layers.Dense(10),
    )
    with pytest.raises(bnn.BnnError, match=r"float weights.*--quantise"):
        bnn.import_model(model)
    fine, coarse = (bnn.import_model(model, quantise=bits, data="mnist-5k") for bits in (8, 2))
    assert len(fine.losses) == 5 and "8 bits, with an error of" in fine.losses[0]
    assert coarse.check.same_labels < 0.95 * fine.check.count < fine.check.same_labels
    assert abs(fine.accuracy - fine.source_accuracy) < 0.02


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda k: [k.Reshape((2, 2)), k.Softmax(name="odd"), k.Flatten()], "another axis"),
        (lambda k: [k.Dense(2, name="odd")], "float weights"),
        (lambda k: [k.Lambda(abs, name="odd"), dense(2)], "is a Lambda"),
        (lambda k: [k.LayerNormalization(name="odd"), dense(2)], "LayerNormalization"),
        (lambda k: [dense(2, activation="swish", name="odd"), dense(2)], "swish"),
        (lambda k: [dense(2, activation="softmax", name="odd"), dense(2)], "softmax"),
        (
            lambda k: [dense(2, activation="tanh", name="odd"), dense(2, input_quantizer=None)],
            "real values",
        ),
        (lambda k: [dense(2), k.LeakyReLU(-0.1, name="odd"), dense(2)], "negative slope"),
        (lambda k: [dense(2, input_quantizer="magnitude_aware_sign", name="odd")], "other samples"),
        (
            lambda k: [dense(2, kernel_quantizer=backend().larq.quantizers.DoReFa(9), name="odd")],
            "9 bits",
        ),
        (lambda k: [dense(2), k.Rescaling(2.0, dtype="float16", name="odd")], "float16"),
        (lambda k: [dense(2), k.Rescaling(float("nan"), name="odd")], "NaN"),
        (lambda k: [k.Normalization(mean=0, variance=2, invert=True, name="odd")], "'invert'"),
        (
            lambda k: [k.Reshape((2, 2, 1)), k.UpSampling2D(interpolation="bilinear", name="odd")],
            "bilinear",
        ),
    ],
)
def test_anything_else_is_refused_by_name(make, message):
    with pytest.raises(bnn.BnnError, match=f"'odd'.*{message}"):
        lowered(chain(4, *make(backend().keras.layers)))


def test_a_layer_that_trains_at_inference_is_refused():
    keras = backend().keras
    given = keras.Input((4,))
    model = keras.Model(
        given, dense(2)(keras.layers.Dropout(0.5, name="odd")(given, training=True))
    )
    with pytest.raises(bnn.BnnError, match="'odd' is called with the argument True"):
        lowered(model)
