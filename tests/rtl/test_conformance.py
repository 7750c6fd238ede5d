"""Every back end gives the reference's scores, on random networks and random engines."""

import os

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import bnn
from bnn.build.script import Script
from bnn.network import dense_chain
from bnn.pack.packets import sample_packets
from bnn.pack.schedule import timing
from bnn.sim.check import check_build
from bnn.sim.driver import Options
from tests.engines import check_script, engine_options, make_build, simulator
from tests.networks import graphs, random_bytes, random_graph

EXAMPLES = int(os.environ.get("BNN_TEST_EXAMPLES", 12))


def disturbed_script(build, graph, reset_after):
    """Samples, after a reset that cut one sample off and others short in the pipeline."""
    spec, script = build.spec, Script(build.spec)
    raw = random_bytes(graph, 2 * spec.batch + 1)
    first = sample_packets(graph, raw, spec.stream_width)[0]
    if spec.loadable:
        script.load(graph)
    script.send_samples(graph, raw[: spec.batch])
    script.send_part(first, len(first.beats) // 2)
    script.reset(reset_after)
    if spec.loadable:
        script.load(graph)
    script.send_samples(graph, raw)
    return script


def check_everywhere(folder, graph, options, names, stall=0.3, reset_after=20):
    build = make_build(folder, graph, **options)
    script = disturbed_script(build, graph, reset_after)
    traces = [
        check_script(build, script, name, stall=stall, vhdl_standard=standard)
        for name in names
        for standard in (("93", "08") if name == "ghdl" else ("93",))
    ]
    assert all(trace.answered == traces[0].answered for trace in traces)
    raw = random_bytes(graph, 3 * build.spec.batch)
    (outcome,) = check_build(build, [(graph, raw)], simulator(names[-1]), Options())
    predicted = timing(dense_chain(graph), build.spec)
    assert outcome.mismatches == 0
    assert outcome.cycles_per_sample == predicted.cycles_per_sample
    assert outcome.latency_cycles == predicted.latency_cycles
    assert np.array_equal(outcome.labels, bnn.Network(graph).predict(raw))


@pytest.mark.parametrize("names", [("myhdl",), ("myhdl", "ghdl")], ids="+".join)
def test_random_networks_on_random_engines(tmp_path_factory, names):
    for name in names:
        simulator(name)

    @settings(max_examples=EXAMPLES if "ghdl" in names else 3, phases=[Phase.generate])
    @given(graphs(widest=90), engine_options, st.sampled_from([0, 0.3, 0.9]), st.integers(0, 200))
    def check(graph, options, stall, reset_after):
        folder = tmp_path_factory.mktemp("build")
        check_everywhere(folder, graph, options, names, stall, reset_after)

    check()


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (random_graph([1, 1]), {"shape": "4x16"}),
        (random_graph([97, 65, 33, 19], 1, [1], "ranks"), {"shape": "2x8", "banks": 2}),
        (
            random_graph([97, 65, 33, 7], 2, [0, 2], "scaled"),
            {"shape": "2x8", "banks": 2, "loadable": True, "batch": 2},
        ),
        (random_graph([21, 70, 5], 3, [0]), {"shape": "32x1", "stream_width": 8}),
    ],
    ids=["one neuron", "banks and ranks", "loadable batch", "rotating"],
)
def test_all_simulators_agree_cycle_for_cycle(tmp_path, graph, options):
    check_everywhere(tmp_path, graph, options, ("myhdl", "ghdl", "verilator"))


@pytest.mark.parametrize("shape", ["8x128", "128x1"])
def test_sizes_that_divide_nothing(tmp_path, shape):
    graph = random_graph([784, 1025, 33, 10])
    check_everywhere(tmp_path, graph, {"shape": shape, "banks": 2}, ("verilator",))


def test_several_words_a_cycle_with_an_uneven_tree(tmp_path):
    graph = random_graph([200, 100, 10], ternary=[1])
    check_everywhere(tmp_path, graph, {"shape": "32x96"}, ("ghdl",))
