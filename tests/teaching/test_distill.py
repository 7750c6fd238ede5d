"""Teachers whose answers are plain arithmetic, so that no test has to train one."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from scipy import special

import bnn
from bnn.cli import main
from bnn.convert.inputs import Scaling
from bnn.convert.keras.calls import Call
from bnn.convert.keras.rebuilding import twin
from bnn.data import Dataset, Split, load_data, provenance
from bnn.teaching.opening import open_model
from bnn.teaching.teacher import Teacher
from bnn.train.recipe import Recipe
from tests.train.extra import backend, needs_training

pytestmark = needs_training

DIGITS = load_data("mnist-5k")
# The nearest mean of a class wins.
MEANS = np.stack([DIGITS.train.x[DIGITS.train.y == n].mean(0).ravel() / 255 for n in range(10)])
KERNEL, BIAS = MEANS.T.astype(np.float32), -(MEANS**2).sum(1).astype(np.float32) / 2
LOGITS = DIGITS.test.x.reshape(-1, 784) / 255 @ KERNEL + BIAS
STUDENT = Recipe(layers=(32,), weight_bits=4, activation_bits=4, epochs=3, shift=0, xla=False)


def keras_teacher(activation=None):
    keras = backend().keras
    layers = [keras.layers.Flatten(), keras.layers.Dense(10, activation)]
    model = keras.Sequential([keras.Input((28, 28, 1)), *layers])
    model.set_weights([KERNEL, BIAS])
    return model


def onnx_teacher(path, batch="N", last="Identity"):
    nodes = [
        onnx.helper.make_node("Flatten", ["x"], ["flat"]),
        onnx.helper.make_node("Gemm", ["flat", "kernel", "bias"], ["logits"]),
        onnx.helper.make_node(last, ["logits"], ["y"]),
    ]
    weights = [onnx.numpy_helper.from_array(*n) for n in ((KERNEL, "kernel"), (BIAS, "bias"))]
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [batch, 1, 28, 28])
    graph = onnx.helper.make_graph(nodes, "t", [x], [onnx.ValueInfoProto(name="y")], weights)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def test_every_form_of_a_teacher_gives_its_logits(tmp_path):
    keras_teacher("softmax").save(tmp_path / "soft.keras")
    files = [onnx_teacher(tmp_path / "a.onnx"), onnx_teacher(tmp_path / "b.onnx", 3, "Softmax")]
    flat = backend().keras.Sequential([backend().keras.Input((784,)), keras_teacher().layers[1]])
    for source in (keras_teacher(), flat, tmp_path / "soft.keras", *files):
        model = open_model(source)
        found = Teacher(model, Scaling(1 / 255), DIGITS.train.x[:4])(DIGITS.test.x[:50])
        assert_allclose(*(special.log_softmax(n, 1) for n in (found, LOGITS[:50])), atol=1e-3)
        assert model.parameters == 7850


def test_a_file_with_layers_that_import_refuses_still_teaches(tmp_path):
    keras = backend().keras
    x = keras.Input((None, None, 2))
    down = keras.layers.Conv2D(3, 3, 2, "same", activation="swish")(x)
    up = keras.layers.Conv2DTranspose(2, 2, 2)(keras.layers.LayerNormalization()(down))
    model = keras.Model(
        x, keras.layers.Conv2D(1, 1, activation="sigmoid")(keras.layers.Multiply()([up, x]))
    )
    model.save(tmp_path / "u.keras")
    raw = np.random.default_rng(0).normal(size=(3, 6, 4, 2)).astype(np.float32)
    teacher = Teacher(open_model(tmp_path / "u.keras").at_shape((6, 4, 2)), Scaling(), raw)
    assert_allclose(special.softmax(teacher(raw), -1)[..., 1:], model(raw), atol=1e-5)
    keras.Sequential([keras.Input((3,)), keras.layers.Lambda(abs)]).save(tmp_path / "code.keras")
    with pytest.raises(bnn.BnnError, match="Lambda"):
        open_model(tmp_path / "code.keras")


def test_the_command_distils_from_the_answers_and_not_the_labels(tmp_path, capsys):
    (tmp_path / "r.toml").write_text("layers = [32]\nteacher_weight = 1\nshift = 0\n")
    teacher, output = onnx_teacher(tmp_path / "t.onnx"), tmp_path / "s.bnn"
    command = f"distill {teacher} {tmp_path}/r.toml --data mnist-5k --input-scale 1/255 --bits 5"
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--epochs", "6", "-o", str(output), "--json"])
    result, labels = json.loads(capsys.readouterr().out), bnn.load(output).predict(DIGITS.test.x)
    assert result["teacher_accuracy"] == np.mean(LOGITS.argmax(1) == DIGITS.test.y)
    assert result["accuracy"] == bnn.evaluate(output, "mnist-5k").accuracy < 0.86
    assert result["agreement"] == np.mean(labels == LOGITS.argmax(1)) > 0.92
    assert result["size_ratio"] == 7850 / (784 * 32 + 2 * 32 + 32 * 10 + 10)


@pytest.mark.parametrize(
    ("options", "least"),
    [({"samples": 40}, 0.8), ({"samples": 0}, 0.7), ({"samples": 0, "synthesis": "generate"}, 0.7)],
)
def test_a_student_learns_from_few_samples_or_none(options, least):
    result = bnn.distill(
        keras_teacher(), STUDENT, data=DIGITS, input_scale=1 / 255, synthetic=2000, **options
    )
    assert np.mean(result.network.predict(DIGITS.test.x) == LOGITS.argmax(1)) > least
    seen = provenance.trained_share(DIGITS.train, result.network.graph) * len(DIGITS.train)
    assert seen == pytest.approx(options["samples"])


def test_without_any_data_no_accuracy_is_claimed():
    keras = backend().keras
    teacher = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid")])
    teacher.set_weights([np.array([[1.0], [-1.0], [0.0]]), np.zeros(1)])
    options = {"input_scale": 1, "input_range": (-5, 5), "class_names": ("low", "high")}
    result = bnn.distill(teacher, replace(STUDENT, input_bits=6), synthetic=2000, **options)
    x = np.random.default_rng(0).uniform(-5, 5, (500, 3))
    assert np.mean(result.network.predict(x) == (x[:, 0] > x[:, 1])) > 0.9
    assert (result.accuracy, result.teacher_accuracy, result.count) == (None, None, 0)
    assert result.network.graph.class_names == ("low", "high")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_scale": None}, "does not say how its input was scaled"),
        ({"input_scale": -1 / 255}, "finds only"),
        ({"input_scale": -1 / 255, "samples": 0}, "finds only"),
        ({"data": Dataset("d", Split(DIGITS.train.x, DIGITS.train.y + 1), None)}, "has 10 classes"),
        (
            {"data": Dataset("d", Split(DIGITS.train.x[:, 1:], DIGITS.train.y), None)},
            "teacher takes",
        ),
        ({"data": None, "input_scale": 1}, "--input-range"),
        ({"data": None, "synthesis": "recover"}, "only from a Keras"),
        ({"samples": -1}, "whole number"),
        ({"bits": 9}, "bits must be"),
        ({"output": "t.onnx"}, "would replace the teacher"),
    ],
)
def test_refusals(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    usual = {"data": DIGITS, "input_scale": 1 / 255, "output": "s.bnn"}
    with pytest.raises(bnn.BnnError, match=message):
        bnn.distill(onnx_teacher(tmp_path / "t.onnx"), **usual | options)
    assert [path.name for path in tmp_path.iterdir()] == ["t.onnx"]


def test_keras_3s_hard_sigmoid_keeps_its_own_slope():
    config = {"name": "hard", "activation": "hard_sigmoid"}
    call = Call("Activation", config, (("hard", "Activation", 0),), ("input",), "hard")
    x = np.array([-4, 1.5, 4], np.float32)
    assert_allclose(
        [twin(call, new)(x) for new in (True, False)], [[0, 0.75, 1], [0, 0.8, 1]], 1e-6
    )
