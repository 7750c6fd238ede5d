"""Model files, written here without Keras, and other people's."""

import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from bnn.data import load_data

KERNEL = np.array([[0.5, -0.5], [0.0, 0.2], [-0.1, 0.3]], np.float32)
DENSE = {"name": "dense", "units": 2, "use_bias": False, "kernel_quantizer": "ste_sign"}


def sequential(kind="QuantDense", shape=(None, 3), **settings):
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": shape}},
        {"class_name": kind, "config": DENSE | settings},
    ]
    return {"class_name": "Sequential", "config": {"name": "model", "layers": layers}}


def write_h5(path, config, put=lambda group: group.create_dataset("kernel", data=KERNEL)):
    with h5py.File(path, "w") as file:
        file.attrs["model_config"] = json.dumps(config)
        group = file.create_group("model_weights/dense")
        group.attrs["weight_names"] = ["kernel"]
        put(group)
    return path


def unchecked(path, **options):
    return bnn.import_model(path, **{"input_scale": 1, "check": False} | options).network


def test_import_needs_no_tensorflow(tmp_path):
    program = "import sys; sys.modules['tensorflow'] = None; from bnn.cli import main; main()"
    model, output = write_h5(tmp_path / "MODEL.HDF5", sequential()), tmp_path / "net.bnn"
    arguments = ["import", model, "--input-scale", "1", "--classes", "a, b", "-o", output, "--json"]
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, check=True
    )
    result = json.loads(run.stdout)
    assert result["checked"].startswith("nothing, as TensorFlow")
    assert [layer["kind"] for layer in result["layers"]] == ["input", "dense", "scores"]
    network = bnn.load(output)
    assert network.reference_scores([[1, 2, 7]]).tolist() == [[-4, 8]]
    assert network.graph.class_names == ("a", "b")


def test_a_keras_3_archive(tmp_path):
    def use(name):
        return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, 0, 0]}}

    policy = {"class_name": "DTypePolicy", "config": {"name": "float32"}}
    calls = [
        ("InputLayer", "x", {"batch_shape": [None, 3]}, None),
        ("Dense", "a", {"use_bias": False, "dtype": policy, "quantization_config": None}, use("x")),
        ("Dense", "b", {"use_bias": False}, use("x")),
        ("Subtract", "y", {}, [use("a"), use("b")]),
    ]
    layers = [
        {"module": "keras.layers", "class_name": kind, "name": name, "config": config}
        | {"inbound_nodes": [{"args": [given], "kwargs": {"mask": None}}] if given else []}
        for kind, name, config, given in calls
    ]
    config = {"layers": layers, "input_layers": ["x", 0, 0], "output_layers": ["y", 0, 0]}
    with h5py.File(tmp_path / "weights", "w") as file:
        file["layers/dense/vars/0"], file["layers/dense_1/vars/0"] = np.ones((3, 2)), np.eye(3, 2)
    with zipfile.ZipFile(path := tmp_path / "model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps({"class_name": "Functional", "config": config}))
        archive.write(tmp_path / "weights", "model.weights.h5")
    assert unchecked(path).reference_scores([[1, 2, 7]]).tolist() == [[9, 8]]


def test_the_inputs_scale_is_asked_for(tmp_path):
    with pytest.raises(bnn.BnnError, match="does not say how its input was scaled"):
        unchecked(write_h5(tmp_path / "m.h5", sequential()), input_scale=None)


def test_a_free_size_is_asked_for(tmp_path):
    path = write_h5(tmp_path / "m.h5", sequential(shape=(None, None, 3)))
    with pytest.raises(bnn.BnnError, match="--input-shape"):
        unchecked(path)
    assert unchecked(path, input_shape=(5, 3)).reference_scores(np.ones((5, 3))).shape == (1, 5, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_scale": [1, 2]}, "2 numbers, and the input has 3 channels"),
        ({"input_scale": 0}, "cannot be 0"),
        ({"input_offset": float("nan")}, "cannot be nan"),
        ({"input_range": (5, 1)}, "range cannot be"),
        ({"input_range": (0, 4095)}, "--quantise 8"),
        ({"input_shape": (4,)}, "takes samples of 3"),
        ({"class_names": ["one"]}, "2 class names"),
        ({"quantise": 9}, "1 to 8"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(bnn.BnnError, match=message):
        unchecked(write_h5(tmp_path / "m.h5", sequential()), output=tmp_path / "n.bnn", **options)
    assert not (tmp_path / "n.bnn").exists()


def nested(depth):
    inner = sequential() if depth == 0 else nested(depth - 1)
    return {"class_name": "Sequential", "config": {"name": "outer", "layers": [inner]}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (sequential("Lambda", function="ZXhpdCgp"), "'dense' is a Lambda"),
        (sequential("TFOpLambda", function="io.write_file"), "'dense' is a 'tf.io.write_file'"),
        (
            sequential(activation={"module": "os", "class_name": "SteSign", "config": {}}),
            "os.SteSign",
        ),
        (
            sequential(input_quantizer={"module": None, "class_name": "SteSign", "config": {}}),
            "__main__.SteSign",
        ),
        (sequential(dtype={"config": {"mode": "int8"}}), "'dense' computes in int8"),
        (sequential(lora_rank=4), "'dense' has the setting 'lora_rank'"),
        (sequential(use_bias=True), "'dense' lacks some of its weights"),
        (sequential(shape=(None, 4)), "'dense' has weights of shape"),
        (sequential(shape=(None, 2**20, 2**20, 3)), "limit"),
        (nested(20), "limit of 16"),
        ({"class_name": "Mine", "config": {}}, "only its own code"),
        ({"class_name": "Sequential", "config": 7}, "damaged"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, config, message):
    with pytest.raises(bnn.BnnError, match=message):
        unchecked(write_h5(tmp_path / "m.h5", config))


def test_weights_are_never_taken_from_other_files(tmp_path):
    other = write_h5(tmp_path / "other.h5", sequential())
    KERNEL.tofile(tmp_path / "raw")
    link = h5py.ExternalLink(other, "model_weights/dense/kernel")
    outside = [(tmp_path / "raw", 0, KERNEL.nbytes)]
    for put in (
        lambda group: group.update(kernel=link),
        lambda group: group.create_dataset("kernel", (3, 2), "f4", external=outside),
    ):
        with pytest.raises(bnn.BnnError, match="Save it again"):
            unchecked(write_h5(tmp_path / "m.h5", sequential(), put))


def test_a_small_file_cannot_unfold_into_a_huge_model(tmp_path):
    path = write_h5(
        tmp_path / "m.h5",
        sequential(),
        lambda g: g.create_dataset("kernel", (2**20,) * 2, "f4", chunks=(8, 8)),
    )
    with pytest.raises(bnn.BnnError, match="limit of 100,000,000 weights"):
        unchecked(path)


@pytest.mark.parametrize("keep", [0, 3, 100, 2000])
def test_a_cut_off_file(tmp_path, keep):
    path = write_h5(tmp_path / "m.h5", sequential())
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(bnn.BnnError, match="cut off"):
        unchecked(path)


def test_other_peoples_models_give_larqs_label_on_every_input(outside_data):
    folder, digits = outside_data / "larq", load_data(outside_data / "mnist").test.x
    network = unchecked(folder / "mnist_bnn_unconverted.h5", input_threshold=127)
    assert_array_equal(
        network.predict(digits), np.load(folder / "mnist_bnn_mnist_test_predictions.npy")
    )

    signs = np.load(folder / "gtsrb_test_first500_30x30.npz")
    network = unchecked(next(folder.glob("3_30_30*.h5")))
    assert_array_equal(network.scores(signs["images"]), signs["scores"])
    assert_array_equal(network.predict(signs["images"]), signs["predictions"])
