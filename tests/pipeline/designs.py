"""Building pipelines with random settings, and checking them in a simulator."""

import numpy as np

import bnn
from bnn.build.folder import open_build
from bnn.network import Weighted
from tests.branched import branched_graph, low_bit_chain
from tests.engines import simulator


def random_case(seed):
    """A graph, and a random reuse and width of stream for its layers."""
    rng = np.random.default_rng(seed)
    if seed % 5:
        graph = branched_graph(seed, most_bits=[1, 2, 4, 8][seed % 4], most_channels=6)
    else:
        graph = low_bit_chain(seed, [37, 11, 9, 4], [1, 3][seed % 2])
    overrides = {}
    for layer in graph.layers:
        own = (
            {"reuse": int(rng.choice([1, 2, 3, 7, 20, 70]))} if isinstance(layer, Weighted) else {}
        )
        if rng.random() < 0.3:
            own["lanes"] = int(rng.integers(1, graph.tensors[layer.name].channels + 1))
        overrides |= {layer.name: own} if own else {}
    return graph, {"overrides": overrides, "stream_width": [None, 8, 40][seed % 3]}


def build(folder, graph, **options):
    bnn.build_design(bnn.Network(graph), folder, arch="pipeline", **options)
    return open_build(folder)


def check(design, name, stall=0.4, count=2):
    """The reference's scores, at the predicted pace and under stalls."""
    simulator(name)
    run = bnn.simulate(design.folder, count=count, simulator=name)
    assert run.first_mismatch is None
    assert (run.cycles_per_sample, run.latency_cycles) == (
        design.cycles_per_sample,
        design.latency_cycles,
    )
    assert not bnn.simulate(design.folder, count=count, simulator=name, stall=stall).mismatches
