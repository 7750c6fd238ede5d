"""The wrapper and its driver around a pipeline."""

import numpy as np
import pytest

import bnn
from bnn.build.dma import built_sample_bytes, dma_files
from bnn.network import TERNARY, Graph, Input
from bnn.plan.spec import PipelineSpec
from tests.branched import Grower
from tests.dma.cases import TOP, make_pipeline_case, run_bench
from tests.dma.driver import Network, call, compile_driver, library, packed_levels
from tests.low_bit import byte_levels, unsigned
from tests.networks import random_bytes, random_graph


def test_the_wrapper_keeps_the_pace_with_many_samples_in_flight(tmp_path):
    graph = random_graph([40, 4, 4, 4, 2])
    case = make_pipeline_case(tmp_path, graph, 64, cycles=3, hdl="verilog")
    assert run_bench(case, "wrapper_bench", "icarus", only="the_pace|cut_off") == 0


@pytest.mark.parametrize(
    ("first", "width"),
    [
        (byte_levels((11,), unsigned(5)), 16),
        (Input("input", (), (2, 5), [[9, 99], [99, 200]], values=TERNARY, channels_first=True), 8),
        (Input("input", (), (5, 2), [[9, 50, 99], [0, 99, 200]], thermometer=True), 16),
    ],
    ids=["5 bits", "ternary, channels first", "thermometer"],
)
def test_levels_are_packed_value_by_value(tmp_path, first, width):
    graph = Graph((first, *random_graph([first.gives().size, 3]).layers[1:]), ("scores",))
    spec = PipelineSpec(width, False, value_bits=16, output_width=16)
    for name, text in dma_files("bnn_test", "verilog", spec, graph, 32).items():
        (tmp_path / name).write_text(text)
    compile_driver(tmp_path)
    network, raw = (
        Network.in_dll(library(tmp_path), f"{TOP}_built_network"),
        random_bytes(graph, 20),
    )
    wanted = packed_levels(graph, raw, width)
    packed = np.full_like(wanted, 0xA5)
    for sample, row in zip(raw, packed, strict=True):
        call(tmp_path, "encode", network, sample, row)
    assert packed.tolist() == wanted.tolist()
    assert built_sample_bytes(graph, spec) == wanted.shape[1]


def test_maps_and_second_outputs_are_refused_by_name(tmp_path):
    grower = Grower(0, (4, 4, 1))
    picture, row = grower.conv("input", 2, same=True), grower.dense("input", 2)
    for outputs, cause in [((picture,), "has the shape"), ((row, picture), "is a second")]:
        with pytest.raises(bnn.BnnError, match=f"'{picture}' {cause}"):
            bnn.build_design(bnn.Network(grower.graph(*outputs)), tmp_path / "out", axi_dma=32)
    assert not (tmp_path / "out").exists()
