"""QONNX models against their lowered form. Expected values are the executor's, or arithmetic."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

import bnn
from bnn.data import load_data
from tests.convert.qonnx_models import RandomQonnx, Sketch, executed

RNG = np.random.default_rng(0)


def imported(path, **options):
    result = bnn.import_model(path, **options or {"input_scale": 1})
    assert result.check.count
    return result.network


def logits(network, raw):
    return network.reference_scores(raw) * network.graph.layers[-1].unit


def signs(*shape):
    return RNG.choice([-1.0, 1.0], shape)


@pytest.mark.parametrize("seed", range(12))
def test_random_models_give_the_executors_labels(seed, tmp_path):
    case = RandomQonnx(seed, tmp_path, exact=seed % 2 == 0)
    raw = case.raw(12)
    data = bnn.data.Dataset("random", None, bnn.data.Split(raw, np.zeros(len(raw), int)))
    network = imported(case.path, data=data, **case.options)
    same = network.reference_scores(raw).argmax(axis=1) == case.labels(raw)
    assert same.mean() >= (1 if case.exact else 0.9)


def test_levels_change_exactly_at_the_quantizers_boundaries(tmp_path):
    add = Sketch(1)
    path = add.save(tmp_path, add.quant("x", 0.1, 2, signed=0))
    boundaries = np.float32([0.05, 0.15, 0.25])
    x = np.concatenate([boundaries + n * np.spacing(boundaries) for n in range(-2, 3)])[:, None]
    assert_array_equal(
        imported(path).reference_scores(x)[:, 1:], np.rint(executed(path, x)[0] * 10)
    )


def test_flatten_puts_the_channels_first(tmp_path):
    add = Sketch(2, 1, 2)
    network = imported(add.save(tmp_path, add("MatMul", add("Flatten", "x"), np.eye(4))))
    pixels = np.reshape([1, 2, 3, 4], (1, 1, 2, 2))  # (a, b) and (c, d), as a picture has them
    assert network.reference_scores(pixels).tolist() == [[1, 3, 2, 4]]
    assert network.reference_scores(np.moveaxis(pixels, -1, 1)).tolist() == [[1, 3, 2, 4]]


def test_a_model_as_finn_streamlines_it(tmp_path):
    add, last = Sketch(6, 6, 2), {"data_layout": "NHWC"}
    x = add("MultiThreshold", "x", [[60, 120, 180]], out_dtype="UINT2", **last)
    window = {"kernel_size": [3, 3], "stride": [1, 1], "pad_amount": [1, 1, 1, 1]}
    sums = add("MatMul", add("Im2Col", x, input_shape="(1, 6, 6, 2)", **window), signs(18, 4))
    y = add("MultiThreshold", sums, np.sort(RNG.normal(0, 4, (4, 3))), out_dtype="UINT2", **last)
    pooled = add("MaxPoolNHWC", y, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    means = add("QuantAvgPool2d", pooled, kernel=2, stride=1, ibits=2, obits=2, signed=0, **last)
    bits = add("MultiThreshold", add("Flatten", means), [[2]], out_dtype="BINARY")
    scores = add("XnorPopcountMatMul", bits, (signs(16, 5) + 1) / 2)
    model = ModelWrapper(add.model(scores))
    model.set_tensor_shape(y, (1, 6, 6, 4))
    model.set_tensor_shape(pooled, (1, 3, 3, 4))
    model.set_tensor_datatype(x, DataType["UINT2"])
    model.set_tensor_datatype("x", DataType["UINT8"])
    model.save(path := str(tmp_path / "model.onnx"))
    raw, result = RNG.integers(0, 256, (9, 6, 6, 2)), bnn.import_model(path)
    assert result.check.activations
    assert_allclose(logits(result.network, raw), executed(path, raw)[0])


def test_a_fixed_batch_linear_quantizers_and_a_final_argmax(tmp_path):
    add = Sketch(2, 3, batch=4)
    x = add("QuantizeLinear", add("Reshape", "x", np.array([4, 6])), 3.0, np.array(7, np.uint8))
    x = add("DequantizeLinear", x, 0.5, np.array(7, np.uint8))
    model = add.model(add("ArgMax", add("MatMul", x, weights := signs(6, 3)), axis=1))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    onnx.save(model, path := tmp_path / "model.onnx")
    raw = RNG.integers(0, 256, (9, 2, 3))
    assert_allclose(logits(imported(path), raw), np.rint(raw.reshape(9, 6) / 3) / 2 @ weights)


@pytest.mark.parametrize(("shape", "channels"), [((4, 4, 1), 1), ((4, 4), 1), ((48,), 3)])
def test_an_input_that_is_reshaped_into_a_picture(shape, channels, tmp_path):
    add = Sketch(*shape)
    picture = add("Reshape", "x", np.array([1, channels, 4, 4]))
    path = add.save(tmp_path, add("Flatten", add("Conv", picture, signs(2, channels, 4, 4))))
    raw = RNG.integers(0, 256, (3, *shape))
    assert_array_equal(imported(path).reference_scores(raw), executed(path, raw)[0])


def test_a_model_that_takes_bytes_is_not_scaled_again(tmp_path):
    add = Sketch(4)
    model = add.model(add("MatMul", add("Cast", "x", to=onnx.TensorProto.FLOAT), signs(4, 2)))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path := tmp_path / "model.onnx")
    assert bnn.import_model(path).check.same_labels == 64
    with pytest.raises(bnn.BnnError, match="scales them itself"):
        bnn.import_model(path, input_scale=1 / 255)


def test_a_map_of_scores_has_its_classes_last(tmp_path):
    add = Sketch(3, 4, 5)
    path = add.save(tmp_path, add("Conv", "x", signs(2, 3, 1, 1)))
    raw = RNG.integers(0, 256, (2, 3, 4, 5))
    assert_array_equal(
        imported(path).reference_scores(raw), np.moveaxis(executed(path, raw)[0], 1, -1)
    )


def test_each_channel_can_have_its_own_scale(tmp_path):
    add, scale, offset = (
        Sketch(3, 4, 4),
        1 / 255 / np.array([0.229, 0.224, 0.225]),
        [-2.1, -2, -1.8],
    )
    path = add.save(tmp_path, add("Conv", "x", signs(2, 3, 3, 3), pads=[1] * 4))
    raw = RNG.integers(0, 256, (2, 4, 4, 3))
    (expected,) = executed(path, np.moveaxis(raw * scale + offset, -1, 1))
    network = imported(path, input_scale=scale, input_offset=offset)
    assert_allclose(logits(network, raw), np.moveaxis(expected, 1, -1), atol=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda add: add("Erf", "x", name="odd"), "'Erf'"),
        (lambda add: add("Quant", "x", 1, 0, 2, name="odd", domain="antigravity"), "antigravity"),
        (lambda add: add("Mul", "x", "x", name="odd"), "two results"),
        (lambda add: add("Abs", "x", name="odd"), "Abs of a result"),
        (lambda add: add("Conv", "x", RNG.normal(size=(2, 1, 3, 3)), name="odd"), "float weights"),
        (lambda add: add("Resize", "x", "", [1, 1, 2, 2], mode="linear", name="odd"), "nearest"),
        (lambda add: add("Resize", "x", "", [1, 1, 1.5, 1.5], name="odd"), "whole number"),
        (lambda add: add("Resize", "x", "", [2, 1, 2, 2], name="odd"), "the batch"),
        (lambda add: add("Sum", "x", 1, 2, name="odd"), "on its own"),
        (lambda add: add("MaxPool", add("Add", "x", [1, 2, 3], name="odd")), "do not fit"),
        (lambda add: add("Pad", "x", np.array([0, 0, 1, 1] * 2), mode="edge", name="odd"), "edge"),
        (lambda add: add("Reshape", "x", np.array([4, 4]), name="odd"), "batch"),
        (lambda add: add("Concat", "x", "x", axis=2, name="odd"), "reordered"),
        (lambda add: add("Resize", "x", "", [1, 1, 2**20, 2**20], name="odd"), "limit"),
        (lambda add: add("Add", np.ones((2**15, 1)), np.ones((1, 2**15)), name="odd"), "limit"),
    ],
)
def test_anything_else_is_refused_by_name(make, message, tmp_path):
    add = Sketch(1, 4, 4)
    with pytest.raises(bnn.BnnError, match=f"'odd'.*{message}"):
        imported(add.save(tmp_path, make(add)))


def test_attributes_of_other_opsets_are_not_passed_over(tmp_path):
    add = Sketch(2, 2, opset=6)
    path = add.save(tmp_path, add("Add", "x", [10, 20], broadcast=1, axis=1, name="odd"))
    with pytest.raises(bnn.BnnError, match=r"'odd'.*opset 7"):
        imported(path)
    add, policy = Sketch(1, 2, 2, opset=18), {"keep_aspect_ratio_policy": "not_larger"}
    resized = add("Resize", "x", "", "", np.array([1, 1, 4, 4]), name="odd", **policy)
    with pytest.raises(bnn.BnnError, match=r"'odd'.*repeat"):
        imported(add.save(tmp_path, resized))


def test_a_quantizer_is_signed_unless_it_says_otherwise(tmp_path):
    add = Sketch(3)
    network = bnn.import_model(
        add.save(tmp_path, add("Quant", "x", 1, 0, 4)), input_scale=1
    ).network
    assert logits(network, [[-9, -3, 12]]).tolist() == [[-8, -3, 7]]


def test_a_constant_can_add_an_axis(tmp_path):
    add = Sketch(2)
    differences = add("Sub", np.ones((1, 1, 1)), "x")
    path = add.save(tmp_path, add("Flatten", add("Transpose", differences, perm=[0, 2, 1])))
    assert logits(imported(path), [[3, 7]]).tolist() == [[-2, -6]]


@pytest.mark.parametrize(("name", "accuracy"), [("TFC_1W1A", 0.9296), ("TFC_2W2A", 0.9660)])
def test_the_zoos_models_give_the_executors_label_on_every_digit(name, accuracy, outside_data):
    network = imported(outside_data / f"qonnx/{name}.onnx", input_scale=1 / 255)
    digits = load_data(outside_data / "mnist").test
    labels = network.predict(digits.x)
    assert_array_equal(labels, np.load(outside_data / f"qonnx/{name}_mnist_test_predictions.npy"))
    assert np.mean(labels == digits.y) == accuracy
    with pytest.raises(bnn.BnnError, match="0 to 255"):
        network.predict(digits.x / 255)


def test_the_two_bit_model_runs_in_the_engine(outside_data, tmp_path):
    model = outside_data / "qonnx/TFC_2W2A.onnx"
    bnn.build_design(bnn.import_model(model, input_scale=1 / 255, check=False).network, tmp_path)
    result = bnn.simulate(tmp_path, outside_data / "mnist", count=10_000, simulator="verilator")
    assert (result.count, result.mismatches, result.accuracy) == (10_000, 0, 0.9660)
