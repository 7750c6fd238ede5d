from pathlib import Path

import numpy as np
import pytest

import bnn
from bnn.data import held_out
from bnn.network import BINARY, dense_chain
from bnn.train.recipe import Recipe, load_recipe

FASHION = Path("/usr/share/datasets/fashion-mnist")
LEAST_ACCURACY = {"mnist-tfc": 0.955, "mnist-sfc": 0.983, "mnist-lfc": 0.9905}


@pytest.mark.parametrize("name", [*LEAST_ACCURACY, "camera-digits"])
def test_network_is_binary_and_made_by_its_recipe(name):
    graph, recipe = bnn.load(name).graph, load_recipe(name)
    chain = dense_chain(graph)
    assert Recipe(**graph.notes["recipe"]) == recipe
    assert [layer.neurons for layer in chain.dense_layers] == [*recipe.layers, 10]
    assert {layer.values for layer in chain.dense_layers} == {BINARY}
    assert chain.scores.scale.tolist() == [1] * 10
    assert graph.input.thresholds.tolist() == [[127.5]] and graph.class_names == tuple("0123456789")


@pytest.mark.parametrize(("name", "input_levels"), [("mnist-conv", 2), ("fashion-conv", 256)])
def test_a_convolutional_network_is_binary_and_made_by_its_recipe(name, input_levels):
    graph = bnn.load(name).graph
    assert Recipe(**graph.notes["recipe"]) == load_recipe(name)
    assert {layer.values for layer in graph.layers[1:] if hasattr(layer, "values")} == {BINARY}
    assert graph.input.values.levels == input_levels and graph.layers[1].kind == "conv"


@pytest.mark.parametrize("name", ["mnist-mcu", "mnist-mcu-fast"])
def test_a_small_network_is_made_by_its_recipe(name):
    graph = bnn.load(name).graph
    assert Recipe(**graph.notes["recipe"]) == load_recipe(name)
    assert graph.input.shape == (28, 28, 1) and bnn.inspect(name).weight_bits <= 8 * 11_000


@pytest.mark.parametrize("name", [*LEAST_ACCURACY, "mnist-conv", "mnist-mcu", "mnist-mcu-fast"])
def test_accuracy_on_the_test_digits(name, outside_data):
    network = bnn.load(name)
    test = held_out(outside_data / "mnist", network.graph)
    accuracy = np.mean(network.predict(test.x) == test.y)
    assert len(test) == 10_000
    assert (
        accuracy
        == network.graph.notes["accuracy"]
        >= LEAST_ACCURACY.get(name, 0.99 if "fast" in name else 0.994)
    )


def test_accuracy_on_fashion():
    if not FASHION.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    result = bnn.evaluate("fashion-conv", FASHION)
    assert result.count == 10_000 and result.accuracy >= 0.91
