"""Spiking networks in the kernels, against the reference and arithmetic."""

import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.cpu.spiking import model
from bnn.network import Dense, Input, ValueSet, reference
from tests.networks import random_graph
from tests.spiking import one_neuron, random_clips, random_spiking
from tests.spiking_cases import EDGES, burst, chained, hard_clips, potentials_of_63_bits, readout

EXAMPLES = int(os.environ.get("BNN_TEST_EXAMPLES", 40))


def same(found, wanted):
    return found.keys() == wanted.keys() and all(np.array_equal(found[n], wanted[n]) for n in found)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_random_networks(seed):
    graph = random_spiking(seed, most_bits=(16, 40)[seed % 2])
    network, clips = bnn.Network(graph), hard_clips(graph, seed)
    assert same(network.frames(clips), reference.frames(graph, clips))
    assert same(network.outputs(clips), reference.outputs(graph, clips))


@pytest.mark.parametrize("case", EDGES)
def test_edges(case):
    graph = EDGES[case]()
    clips = hard_clips(graph)
    for raw in (clips, clips.astype(np.uint8), clips > 0, clips.astype(np.float32) / 2):
        assert same(bnn.Network(graph).frames(raw), reference.frames(graph, raw))


def test_a_burst_loses_no_spike():
    assert (bnn.Network(burst()).scores(hard_clips(burst())) == 4 * 5 * 6).all()


def test_one_changed_weight_is_seen():
    graph = EDGES["16-bit weights"]()
    first, dense, last = graph.layers
    weights = dense.weights.copy()
    weights[74, 149] ^= 1
    changed, clips = chained(first, replace(dense, weights=weights), last), hard_clips(graph)
    assert not same(bnn.Network(changed).frames(clips), reference.frames(graph, clips))


@pytest.mark.parametrize(
    ("reset", "spikes"), [("soft", [0, 1, 0, 1, 1]), ("hard", [0, 1, 0, 1, 0])]
)
def test_the_two_resets(reset, spikes):
    frames = bnn.Network(one_neuron(reset=reset)).frames(np.full((5, 1), 6))
    assert frames["neuron"].ravel().tolist() == spikes


def test_an_empty_frame_leaks_toward_zero():
    network = bnn.Network(one_neuron(decay=128, reset="none"))
    frames = network.frames([[[7], [0], [0], [0]], [[-7], [0], [0], [0]]])["neuron"]
    assert frames[..., 0].tolist() == [[7, 3, 1, 0], [-7, -3, -1, 0]]


@given(st.lists(st.floats(-200, 200), min_size=1, max_size=6))
def test_floats_are_rounded_to_their_levels(values):
    frames = bnn.Network(one_neuron(decay=0, reset="none")).frames(np.array(values)[:, None])
    levels = [sum(value > cut + 0.5 for cut in range(-128, 127)) - 128 for value in values]
    assert frames["neuron"].ravel().tolist() == levels


def test_streams_keep_their_own_state_until_cleared():
    network = pickle.loads(pickle.dumps(bnn.Network(one_neuron(reset="none"))))
    first, second = network.stream(), network.stream()
    assert [s.step([n])["neuron"][0] for s, n in ((first, 3), (second, 4), (first, 5))] == [3, 4, 8]
    network.scores([[100]])
    with pytest.raises(bnn.BnnError, match="shape"):
        first.step([[1], [2]])
    assert first.step([1])["neuron"] == 9
    first.clear()
    assert first.step([1])["neuron"] == 1


def test_a_stream_takes_a_faint_frame():
    first = Input("input", (), (1,), [[1.5]], (0, 255), ValueSet(0, 1), clips=True)
    assert bnn.Network(chained(first, readout("input", 1, 8))).stream().step([1])["readout"] == 0


def test_clips_shared_among_threads(monkeypatch):
    monkeypatch.setattr(model, "_CHUNK_MACS", 1)
    graph = random_spiking(0)
    network, clips = bnn.Network(graph), random_clips(graph, 9)
    assert same(network.frames(clips), reference.frames(graph, clips))
    assert network.scores(clips[:0]).shape == (0, *graph.tensors[graph.outputs[0]].shape)


def test_probabilities_are_of_the_mean_potential():
    dense = Dense("dense", ("input",), [[1], [0]], ValueSet(0, 1))
    last = readout("dense", 2, 16, decay=0, unit=0.25)
    network = bnn.Network(chained(one_neuron().input, dense, last))
    assert network.predict([[2], [6]]) == 0
    assert network.probabilities([[2], [6]])[0, 0] == pytest.approx(1 / (1 + np.exp(-1)))


def test_activity_is_the_share_of_set_bits():
    graph = one_neuron()
    network = bnn.Network(chained(*graph.layers, readout("neuron", 1, 8)))
    # 2 + 2 + 8 + 0 bits of four bytes, and one spike.
    assert network.activity([[6], [6], [-1], [0]]) == {"input": 12 / 32, "neuron": 1 / 4}


def test_refusals():
    with pytest.raises(bnn.BnnError, match="63 bits"):
        bnn.Network(potentials_of_63_bits()).scores(np.ones((2, 2)))
    with pytest.raises(bnn.BnnError, match="not a spiking network"):
        bnn.Network(random_graph([8, 2])).stream()
    with pytest.raises(bnn.BnnError, match="NaN"):
        bnn.Network(one_neuron()).stream().step([np.nan])
