import ctypes
from dataclasses import replace

import numpy as np
import pytest

from bnn.build.dma import dma_files
from bnn.network import BINARY, TERNARY, Input, dense_chain, reference
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from tests.dma.cases import TOP, make_case, run_bench, with_huge_scores
from tests.dma.driver import Network, call, compile_driver, library, packed_samples
from tests.low_bit import byte_levels, even_chain, signed, unsigned
from tests.networks import random_bytes, random_graph

NETWORK = random_graph([70, 24, 6])


@pytest.mark.parametrize(
    ("graph", "width", "other"),
    [(NETWORK, 32, random_graph([21, 8, 3], seed=1)), (with_huge_scores(NETWORK), 64, None)],
    ids=["loadable", "preloaded"],
)
def test_the_driver_runs_the_simulated_wrapper(tmp_path, graph, width, other):
    case = make_case(tmp_path, graph, width, other)
    compile_driver(tmp_path)
    assert run_bench(case, "driver_bench", "ghdl") == 0


def test_the_driver_loads_and_runs_low_bit_networks(tmp_path):
    graph, other = (
        even_chain([21, 3], signed(2), unsigned(3)),
        even_chain([9, 2], BINARY, TERNARY),
    )
    case = make_case(tmp_path, graph, 32, other, shape="2x16", stream_width=16)
    compile_driver(tmp_path)
    assert run_bench(case, "driver_bench", "ghdl", only="loads_are_judged") == 0


@pytest.mark.parametrize(
    "first",
    [
        byte_levels((7, 3), unsigned(8)),
        Input("input", (), (2, 5), [[9, 99], [99, 200]], values=TERNARY, channels_first=True),
        Input("input", (), (5, 2), [[9, 50, 99], [0, 99, 200]], thermometer=True),
        Input("input", (), (2, 5), [[99], [200]], channels_first=True),
    ],
    ids=["8 bits", "ternary, channels first", "thermometer", "binary, channels first"],
)
def test_levels_are_encoded_as_the_reference_does(tmp_path, first):
    graph = even_chain([first.gives().size, 3], BINARY, None, first)
    spec = size_engine(dense_chain(graph), Shape.parse("4x16"), stream_width=16)
    for name, text in dma_files("bnn_test", "verilog", spec, graph, 32).items():
        (tmp_path / name).write_text(text)
    compile_driver(tmp_path)
    network = Network.in_dll(library(tmp_path), f"{TOP}_built_network")
    raw = random_bytes(graph, 20)
    wanted = packed_samples(graph, raw, 16)
    packed = np.full_like(wanted, 0xA5)
    for sample, row in zip(raw, packed, strict=True):
        call(tmp_path, "encode", network, sample, row)
    assert packed.tolist() == wanted.tolist()


def test_encoding_is_the_references_and_class_names_stay_text(tmp_path):
    names = ('"); exit(1); /*', "a\\\nb??/", "größe */ 7")
    thresholds = np.array([[-0.5], [0], [99.9], [254.5], [1e9]])
    graph = random_graph([35, 3])
    first = Input("input", (), (7, 5), thresholds, (0, 255))
    graph = replace(graph, layers=(first, *graph.layers[1:]), class_names=names)
    spec = size_engine(dense_chain(graph), Shape.parse("4x16"))
    for name, text in dma_files("bnn_test", "verilog", spec, graph, 32).items():
        (tmp_path / name).write_text(text)
    compile_driver(tmp_path)
    found = (ctypes.c_char_p * 3).in_dll(library(tmp_path), f"{TOP}_class_names")
    assert tuple(name.decode() for name in found) == names

    network = Network.in_dll(library(tmp_path), f"{TOP}_built_network")
    raw = np.random.default_rng(0).choice([0, 1, 99, 100, 254, 255], (20, 7, 5)).astype(np.uint8)
    packed = np.zeros((20, 5), np.uint8)
    for sample, row in zip(raw, packed, strict=True):
        call(tmp_path, "encode", network, sample, row)
    wanted = np.packbits(reference.encode(graph, raw) > 0, axis=1, bitorder="little")
    assert packed.tolist() == wanted.tolist()
