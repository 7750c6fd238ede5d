import numpy as np
import pytest

import bnn
from bnn.data import held_out
from bnn.network import BINARY, dense_chain
from bnn.train.recipe import Recipe, load_recipe

# Published figures for binary networks of the same sizes.
LEAST_ACCURACY = {"mnist-tfc": 0.9317, "mnist-sfc": 0.9781, "mnist-lfc": 0.984}


@pytest.mark.parametrize("name", [*LEAST_ACCURACY, "camera-digits"])
def test_network_is_binary_and_made_by_its_recipe(name):
    graph, recipe = bnn.load(name).graph, load_recipe(name)
    chain = dense_chain(graph)
    assert Recipe(**graph.notes["recipe"]) == recipe
    assert [layer.neurons for layer in chain.dense_layers] == [*recipe.layers, 10]
    assert {layer.values for layer in chain.dense_layers} == {BINARY}
    assert chain.scores.scale.tolist() == [1] * 10
    assert graph.input.thresholds.tolist() == [[127.5]] and graph.class_names == tuple("0123456789")


def test_the_convolutional_network_is_binary_and_made_by_its_recipe():
    graph = bnn.load("mnist-conv").graph
    assert Recipe(**graph.notes["recipe"]) == load_recipe("mnist-conv")
    assert {layer.values for layer in graph.layers if hasattr(layer, "values")} == {BINARY}
    assert [layer.kind for layer in graph.layers].count("conv") == 2


@pytest.mark.parametrize("name", [*LEAST_ACCURACY, "mnist-conv"])
def test_accuracy_on_the_test_digits(name, outside_data):
    network = bnn.load(name)
    test = held_out(outside_data / "mnist", network.graph)
    accuracy = np.mean(network.predict(test.x) == test.y)
    assert len(test) == 10_000
    assert accuracy == network.graph.notes["accuracy"] >= LEAST_ACCURACY.get(name, 0.99)
