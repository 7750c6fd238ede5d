"""Exported networks in the qonnx executor, and imported again."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bnn
from bnn.data import load_data
from bnn.network import Conv, Dense, Graph, Input, Rescale, Scores, ValueSet, chain_graph, reference
from tests.branched import branched_graph, low_bit_chain
from tests.convert.qonnx_models import Sketch, executed
from tests.networks import random_bytes


def round_trip(graph, raw, folder):
    (path,) = bnn.export(bnn.Network(graph), folder).files
    onnx.checker.check_model(path)
    again = bnn.import_model(path, check=False).network
    expected, found = reference.outputs(graph, raw), reference.outputs(again.graph, raw)
    assert list(found) == list(expected)
    for name, theirs in zip(expected, executed(path, raw[:3], infer=False), strict=True):
        assert_array_equal(theirs, expected[name][:3])
        assert_array_equal(found[name], expected[name])
    return again, [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_keep_their_scores(seed, tmp_path):
    graph = branched_graph(seed) if seed % 4 else low_bit_chain(seed, [40, 9, 7, 3])
    round_trip(graph, random_bytes(graph, 30), tmp_path)


def test_thresholds_find_their_channels_among_five_axes(tmp_path):
    rng, shape, thresholds = np.random.default_rng(0), (2,) * 5, np.array([[1, 3, 8], [4, 5, 6]])
    layers = (
        Input("input", (), shape, thresholds, values=ValueSet(0, 3)),
        Dense("sums", ("input",), rng.choice([-1, 1], (3, 32))),
        Scores("scores", ("sums",), np.ones(3), np.zeros(3)),
    )
    round_trip(Graph(layers, ("scores",)), rng.integers(0, 10, (4, *shape)), tmp_path)


def test_a_shipped_network_keeps_its_names_range_and_probabilities(tmp_path):
    network, digits = bnn.load("mnist-tfc"), load_data("mnist-5k").test.x
    graph = replace(network.graph, class_names=tuple(f"<{n}>" for n in range(10)))
    again, operators = round_trip(graph, digits, tmp_path)
    assert set(operators) <= {"Add", "BipolarQuant", "MatMul", "Mul", "Reshape"}
    assert again.graph.class_names == graph.class_names
    assert again.graph.input.raw_range == (0, 255)
    assert_allclose(again.probabilities(digits), network.probabilities(digits))


def test_even_levels_become_a_quant_node(tmp_path):
    add, rng = Sketch(20), np.random.default_rng(0)
    x = add("MatMul", "x", rng.integers(-3, 4, (20, 8)) / 50)
    x = add.quant(add("Add", add("Mul", x, rng.normal(size=8)), rng.normal(size=8)), 0.3, 4)
    model = add.save(tmp_path, add("MatMul", x, rng.choice([-1.0, 1.0], (8, 3))))
    graph = bnn.import_model(model, input_scale=1 / 255, check=False).network.graph
    _, operators = round_trip(graph, random_bytes(graph, 200), tmp_path)
    assert "MultiThreshold" not in operators


@pytest.mark.parametrize("scale", [1, 2**30 + 12345])
def test_convolutions_past_float32_stay_exact(scale, tmp_path):
    rng, halfway = np.random.default_rng(0), np.arange(255)[None] + 0.5
    weights = rng.integers(100, 128, (2, 3, 3, 80))
    layers = [
        Input("input", (), (3, 3, 80), halfway, (0, 255), ValueSet(0, 255), whole=True),
        Rescale(
            "wide",
            (),
            rng.integers(1, scale + 1, 80),
            rng.integers(-scale, scale, 80) * (scale > 1),
        ),
        Conv(
            "conv",
            (),
            weights // (1 if scale == 1 else 64),
            ValueSet(0, 127),
            padding=(1, 1, 1, 1),
            pad_value=-3,
        ),
        Scores("scores", (), [1, 1], [0, 1]),
    ]
    raw = rng.integers(250, 256, (4, 3, 3, 80))
    graph = chain_graph(layers)
    assert reference.scores(graph, raw).max() > 2**24
    round_trip(graph, raw, tmp_path)


def test_nothing_is_written_for_a_bad_request(tmp_path):
    for output, options in (("net.bnn", {}), ("net.onnx", {"to": "tflite"})):
        with pytest.raises(bnn.BnnError):
            bnn.export("mnist-tfc", tmp_path / output, **options)
    assert not list(tmp_path.iterdir())
