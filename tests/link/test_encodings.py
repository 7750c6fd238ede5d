"""A device's description carries every kind of input."""

from dataclasses import replace

import numpy as np
import pytest

import bnn
from bnn.host.description import MAX_RECORD_BYTES, note_record, read_note
from bnn.network import BINARY, TERNARY, dense_chain, reference
from bnn.pack.packets import sample_packets
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from tests.engines import make_build, simulator
from tests.link.test_commands import serving
from tests.low_bit import byte_levels, even_chain, signed, unsigned
from tests.network.test_chain import cluttered_chain
from tests.networks import random_bytes


@pytest.mark.parametrize("seed", range(30))
def test_an_outline_encodes_as_its_network_does(seed):
    graph = replace(cluttered_chain(seed), front_end={"table": {"label": "kind"}})
    engine, raw = size_engine(dense_chain(graph), Shape(1, 8)), random_bytes(graph, 20)
    outline = read_note(note_record(graph, MAX_RECORD_BYTES), engine).graph
    assert sample_packets(outline, raw, 8) == sample_packets(graph, raw, 8)
    assert outline.front_end == graph.front_end


def test_an_outline_leaves_out_what_only_finds_test_samples():
    graph = replace(cluttered_chain(0), front_end={"label": "kind"})
    trained = replace(graph, front_end={"label": "kind", "training_sketch": "A", "held_out": ["a"]})
    assert note_record(trained, MAX_RECORD_BYTES) == note_record(graph, MAX_RECORD_BYTES)


def test_later_sessions_score_low_bit_networks(tmp_path):
    simulator("verilator")
    first = byte_levels((3, 7), unsigned(3), channels_first=True, whole=True)
    thermometer = replace(byte_levels((5,), unsigned(2)), values=BINARY, thermometer=True)
    graphs = [
        even_chain([21, 6, 3], signed(3), TERNARY, first),
        even_chain([15, 4], TERNARY, None, thermometer),
    ]
    build = make_build(tmp_path, graphs[0], "1x8", loadable=True, stream_width=16)
    with bnn.listen(build.folder, simulator="verilator") as server, serving(server) as url:
        for graph in graphs:
            bnn.run(url, load=bnn.Network(graph))
            raw = random_bytes(graph, 5)
            with bnn.connect(url) as device:
                assert np.array_equal(device.scores(raw), reference.scores(graph, raw))
