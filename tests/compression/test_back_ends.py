"""A compressed network is an ordinary one: every back end gives the reference's scores."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from tests.compression.models import compressed, resnet
from tests.convert.qonnx_models import executed
from tests.engines import simulator
from tests.mcu.programs import assert_matches
from tests.pipeline.designs import build


def tiny(net):
    x = net.pool("MaxPool", net.unit("x", 1, 3, 1))
    return net.head(net("Relu", net("Add", x, net.conv(x, 3, 3))), 3, 2)


@pytest.fixture(
    scope="module",
    params=[(resnet, (3, 8, 8), 2, "signed"), (tiny, (1, 8), 3, "paper")],
    ids=["signed", "paper"],
)
def case(request, tmp_path_factory):
    make, shape, terms, encoding = request.param
    folder = tmp_path_factory.mktemp("net")
    result, x, _ = compressed(folder, make, shape, terms=terms, encoding=encoding)
    return result.network, x[:8]


def test_the_file_and_the_kernels(case, tmp_path):
    network, x = case
    network.save(tmp_path / "net.bnn")
    assert_array_equal(bnn.load(tmp_path / "net.bnn").scores(x), network.reference_scores(x))


def test_c(case, tmp_path):
    network, x = case
    assert_matches(network.graph, tmp_path, x)


def test_qonnx(case, tmp_path):
    network, x = case
    bnn.export(network, path := tmp_path / "net.onnx", to="qonnx")
    assert_array_equal(executed(path, x[:2])[0], network.reference_scores(x[:2]))


def test_qonnx_of_many_terms_is_imported_again(tmp_path):
    result, x, _ = compressed(tmp_path, tiny, (1, 8), terms=4)
    (path,) = bnn.export(result.network, tmp_path / "again.onnx").files
    again = bnn.import_model(path, check=False).network
    assert_array_equal(again.reference_scores(x), result.network.reference_scores(x))


def test_a_pipeline(tmp_path):
    result, x, _ = compressed(tmp_path, tiny, (1, 8), terms=2)
    assert len(np.unique(result.network.scores(x))) > 100
    simulator("ghdl")
    design = build(tmp_path / "design", result.network.graph, cycles=300)
    assert not bnn.simulate(design.folder, count=4, simulator="ghdl").mismatches
