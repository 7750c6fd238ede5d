"""Engines for 1 to 8 bits give the reference's scores, in the predicted cycles."""

import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bnn.build.script import Script
from bnn.network import BINARY, TERNARY, Dense, Scores, Threshold, ValueSet, chain_graph
from bnn.pack.packets import Packet, sample_packets, status_packet
from bnn.pack.spec import Request, Status
from tests.branched import low_bit_chain
from tests.engines import check_script, engine_options, make_build
from tests.low_bit import byte_levels, even_chain, signed, unsigned
from tests.network.test_chain import cluttered_chain
from tests.networks import random_bytes, random_graph
from tests.rtl.test_conformance import check_everywhere

EXAMPLES = int(os.environ.get("BNN_TEST_EXAMPLES", 2))


def test_random_widths_on_random_engines(tmp_path_factory):
    seeds, sizes = st.integers(0, 2**16), st.lists(st.integers(1, 12), min_size=2, max_size=4)
    graphs = st.builds(low_bit_chain, seeds, sizes, st.just(4)) | seeds.map(cluttered_chain)
    shapes = ("1x8", "4x2", "2x16", "8x8", "16x4")
    paired = engine_options.filter(lambda options: options["shape"] in shapes)

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(graphs, paired, st.integers(0, 200))
    def check(graph, options, reset_after):
        folder = tmp_path_factory.mktemp("build")
        check_everywhere(folder, graph, options | {"spare": False}, ("ghdl",), 0.3, reset_after)

    check()


def test_myhdl_and_the_vhdl_agree_cycle_for_cycle(tmp_path):
    graph = even_chain([9, 3, 2], signed(2), ValueSet(-2, 2))
    check_everywhere(tmp_path, graph, {"shape": "2x4"}, ("myhdl", "ghdl"))


def test_eight_bits_with_wide_scores(tmp_path):
    graph = even_chain([9, 2, 3], signed(8), unsigned(8), most_scale=2**24)
    *layers, scores = graph.layers
    graph = chain_graph([*layers, replace(scores, offset=scores.offset << 58)])
    check_everywhere(tmp_path, graph, {"shape": "1x8"}, ("ghdl",))


@pytest.mark.parametrize("values", [signed(3), ValueSet(-7, 7, 2)], ids=str)
def test_every_weight_against_every_level_in_all_lanes_at_once(tmp_path, values):
    """Random data never fills a count, as blank pixels and pruned weights do."""
    weights = np.repeat(values.members()[:, None], 16, axis=1)
    first, dense = byte_levels((16,), unsigned(2)), Dense("dense", (), weights, values)
    scores = Scores("scores", (), [1] * 8, [0] * 8)
    limits = [[-(2**62), 16 * weight, 48 * weight] for weight in values.members()]
    hidden = [Threshold("levels", (), np.sort(limits), unsigned(2))]
    hidden.append(Dense("last", (), np.eye(8), values.including(0)))
    graphs = [chain_graph([first, dense, *middle, scores]) for middle in (hidden, [])]
    build = make_build(tmp_path, graphs[0], "2x16", loadable=True)
    script = Script(build.spec)
    for graph in graphs:
        script.load(graph)
        script.send_samples(graph, np.repeat([[0], [100], [150], [255]], 16, axis=1))
    check_script(build, script, "ghdl")


def test_one_engine_takes_narrower_networks_bad_packets_and_resets(tmp_path):
    widest = even_chain([37, 9, 6, 5], signed(3), unsigned(3))
    build = make_build(tmp_path, widest, "4x8", loadable=True, stream_width=8, batch=2)
    script, raw = Script(build.spec), random_bytes(widest, 3)
    beats = sample_packets(widest, raw, 8)[0].beats
    for cycles in range(0, 260, 3):
        script.load(widest)
        script.send_samples(widest, raw[:1])
        script.send_part(Packet(Request.SAMPLE, beats), cycles % len(beats))
        script.reset(cycles)
    script.send(Packet(Request.SAMPLE, beats), status_packet(Status.NO_NETWORK))
    script.load(widest)
    for length in (1, 5, 6, 14, 16, 31):
        script.send(
            Packet(Request.SAMPLE, (beats * 3)[:length]), status_packet(Status.WRONG_LENGTH)
        )
        script.await_replies()
        script.send_samples(widest, raw)
    # The spare bits of each plane's last beat are ignored.
    filled = tuple(beat | 0xE0 * (n % 5 == 4) for n, beat in enumerate(beats))
    script.send(Packet(Request.SAMPLE, filled), script.expected[-3])
    thermometer = replace(byte_levels((2, 5), unsigned(2)), values=BINARY, thermometer=True)
    first = byte_levels((2, 5), TERNARY, channels_first=True)
    for graph in (
        random_graph([70, 20, 5], ternary=[1], scores="scaled"),
        random_graph([3, 2]),
        even_chain([30, 5, 4], ValueSet(-3, 3, 2), signed(2), thermometer),
        even_chain([10, 4], unsigned(2), None, first),
    ):
        script.load(graph)
        script.send(Packet(Request.CLEAR, (0,)), status_packet(Status.DONE))
        script.await_replies()
        script.send_samples(graph, random_bytes(graph, 5))
    check_script(build, script, "verilator", stall=0.1)
