"""A compressed network is an ordinary one: every back end gives the reference's scores."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bnn
from tests.compression.models import compressed, joins, resnet
from tests.convert.qonnx_models import executed
from tests.mcu.programs import assert_matches
from tests.pipeline.designs import build, check


@pytest.fixture(
    scope="module",
    params=[(resnet, 2, "signed"), (joins, 4, "signed"), (resnet, 3, "paper")],
    ids=["resnet", "joins", "paper"],
)
def case(request, tmp_path_factory):
    make, terms, encoding = request.param
    result, x, _ = compressed(tmp_path_factory.mktemp("net"), make, terms=terms, encoding=encoding)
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
    assert_array_equal(np.squeeze(executed(path, np.float32(x))), network.reference_scores(x))


def test_a_pipeline(tmp_path):
    graph = compressed(tmp_path, resnet, terms=2)[0].network.graph
    design = build(tmp_path / "design", graph, cycles=3000)
    check(design, "ghdl", count=1)
