import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.network import storage
from tests.networks import graphs, random_graph

CONTENT = storage.to_bytes(random_graph([20, 7, 3]))


def rewritten(path, change):
    size = int.from_bytes(CONTENT[:8], "little")
    description = json.loads(json.loads(CONTENT[8 : 8 + size])["__metadata__"]["bnn"])
    change(description)
    metadata = {"bnn": json.dumps(description)}
    safetensors.numpy.save_file(safetensors.numpy.load(CONTENT), path, metadata)
    return path


@given(graphs())
def test_a_network_survives_saving(tmp_path_factory, graph):
    path = tmp_path_factory.mktemp("saved") / "net.bnn"
    bnn.Network(graph).save(path)
    assert bnn.load(path).graph == graph
    assert storage.to_bytes(bnn.load(path).graph) == path.read_bytes()


def test_a_version_1_file_gives_its_scores(tmp_path):
    """Written from docs/formats.md alone. Files like this must open in every later release."""
    binary = {"low": -1, "high": 1, "step": 2}
    layers = [
        {"kind": "input", "name": "in", "sources": [], "shape": [3], "raw_range": [0, 255]}
        | {"thresholds": {"shape": [1, 1]}, "values": binary},
        {"kind": "dense", "name": "d1", "sources": ["in"], "weights": {"shape": [2, 3]}}
        | {"values": {"low": -1, "high": 1, "step": 1}},
        {"kind": "threshold", "name": "t", "sources": ["d1"], "thresholds": {"shape": [2, 1]}}
        | {"values": binary},
        {"kind": "dense", "name": "d2", "sources": ["t"], "weights": {"shape": [2, 2]}}
        | {"values": binary},
        {"kind": "scores", "name": "out", "sources": ["d2"], "unit": 0.5}
        | {"scale": {"shape": [2]}, "offset": {"shape": [2]}},
    ]
    tensors = {
        "0.thresholds": np.array([[127.5]]),
        # [[1, 0, -1], [0, 1, 1]] are the levels 2, 1, 0, 1, 2, 2.
        "1.weights": np.array([[0b001010], [0b110001]], np.uint8),
        "2.thresholds": np.array([[2], [-1]], np.int64),
        # [[1, -1], [1, 1]]
        "3.weights": np.array([[0b1101]], np.uint8),
        "4.scale": np.array([3, 1], np.int64),
        "4.offset": np.array([0, 5], np.int64),
    }
    description = {"version": 1, "layers": layers, "outputs": ["out"]}
    description |= {"class_names": ["a", "b"], "notes": {}}
    safetensors.numpy.save_file(tensors, tmp_path / "v1.bnn", {"bnn": json.dumps(description)})
    # The input is +1 -1 -1, the sums are 2 and -2, and their signs +1 and -1.
    assert bnn.load(tmp_path / "v1.bnn").reference_scores([[200, 0, 127]]).tolist() == [[6, 5]]


@given(st.integers(0, len(CONTENT) - 1))
def test_a_cut_off_file_is_refused(tmp_path_factory, length):
    path = tmp_path_factory.mktemp("cut") / "net.bnn"
    path.write_bytes(CONTENT[:length])
    with pytest.raises(bnn.BnnError, match="cut off"):
        bnn.load(path)


@given(st.integers(0, len(CONTENT) - 1), st.integers(0, 255))
def test_a_damaged_file_opens_whole_or_is_refused_in_one_line(tmp_path_factory, index, byte):
    path = tmp_path_factory.mktemp("damaged") / "net.bnn"
    path.write_bytes(CONTENT[:index] + bytes([byte]) + CONTENT[index + 1 :])
    try:
        assert bnn.load(path).graph.classes == 3
    except bnn.BnnError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "content",
    [pickle.dumps(print), b"PK\x03\x04" * 9, safetensors.numpy.save({"w": np.ones(3)})],
    ids=["pickle", "zip", "other safetensors"],
)
def test_a_foreign_file_is_refused(tmp_path, content):
    (tmp_path / "net.bnn").write_bytes(content)
    with pytest.raises(bnn.BnnError, match=r"not a \.bnn file"):
        bnn.load(tmp_path / "net.bnn")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=2), "version 2.*Upgrade"),
        (lambda d: d["layers"][1].update(kind="lstm"), "'lstm'.*Upgrade"),
        (lambda d: d["layers"][1].update(stride=2), "'stride'.*Upgrade"),
        (lambda d: d["layers"][1]["weights"].update(shape=[2**40, 2**20]), "damaged"),
        (lambda d: d["layers"][0].update(shape=[21]), "takes 20 inputs"),
        (lambda d: d["layers"][2].update(sources=["scores"]), "earlier layer"),
        (lambda d: d.update(class_names=["only"]), "3 class names"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, change, message):
    with pytest.raises(bnn.BnnError, match=message):
        bnn.load(rewritten(tmp_path / "net.bnn", change))


def test_an_unknown_name_lists_the_shipped_networks():
    with pytest.raises(bnn.BnnError, match=r"mnist-conv, mnist-lfc, .*mnist-tfc"):
        bnn.load("mnist-xl")
