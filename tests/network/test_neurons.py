from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn.errors import BnnError
from bnn.network import (
    Add,
    Conv,
    Dense,
    Graph,
    Input,
    Neurons,
    Pool,
    ValueSet,
    raw,
    reference,
    storage,
)
from bnn.network.neurons import zoned
from bnn.network.populations import populations
from tests.spiking import clip_input, one_neuron, random_clips, random_spiking


def run(graph, inputs):
    return reference.frames(graph, np.reshape(inputs, (1, -1, 1)))["neuron"].ravel().tolist()


def test_the_two_kinds_of_reset():
    assert run(one_neuron(reset="soft"), [6] * 5) == [0, 1, 0, 1, 1]
    assert run(one_neuron(reset="hard"), [6] * 5) == [0, 1, 0, 1, 0]


def test_a_late_reset_subtracts_after_the_next_leak():
    # 16, then 8 - 10 + 11; a soft reset gives 3 + 11.
    assert run(one_neuron(decay=128, reset="late"), [16, 11]) == [1, 0]
    assert run(one_neuron(decay=128, reset="soft"), [16, 11]) == [1, 1]


def test_an_empty_frame_leaks_toward_zero_from_both_sides():
    leaky = one_neuron(decay=128, reset="none")
    assert run(leaky, [7, 0, 0, 0]) == [7, 3, 1, 0]
    assert run(leaky, [-7, 0, 0, 0]) == [-7, -3, -1, 0]


def test_a_frames_inputs_are_summed_before_they_saturate():
    dense = Dense("sum", ("input",), [[100, 100, -100, -100, 3]], ValueSet(-128, 127))
    neuron = Neurons("neuron", ("sum",), [0], [256], [0], "none", bits=4)
    graph = Graph((clip_input((5,)), dense, neuron), ("neuron",))
    clip = [[1, 1, 1, 1, 1], [1, 0, 0, 0, 0], [0, 0, 1, 1, 0]]
    assert reference.frames(graph, clip)["neuron"].ravel().tolist() == [3, 7, -8]


def test_each_clip_starts_at_rest_and_scores_are_its_totals():
    clips = np.full((2, 3, 1), 6)
    assert reference.scores(one_neuron(), clips).tolist() == [[1], [1]]


@given(
    st.lists(st.integers(-128, 127), min_size=1, max_size=12),
    st.integers(0, 256),
    st.integers(-40, 40),
    st.sampled_from(["hard", "soft"]),
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
)
def test_a_neuron_is_its_plain_arithmetic(inputs, decay, bias, reset, shifts):
    potential, spikes, (lift, shift) = 0, [], shifts
    for value in inputs:
        potential = int(Fraction(potential * decay, 256)) + (value * 2**lift + bias) // 2**shift
        potential = max(-128, min(127, potential))
        spikes.append(int(potential >= 50))
        if spikes[-1]:
            potential = potential - 50 if reset == "soft" else -3
    graph = one_neuron(50, decay, bias, reset=reset, rest=-3, bits=8, lift=lift, shift=shift)
    assert run(graph, inputs) == spikes


@given(st.integers(0, 10**6))
def test_zones_say_the_same_as_a_bias_for_each_position(seed):
    rng = np.random.default_rng(seed)
    rows, columns = (np.sort(rng.integers(0, 3, rng.integers(1, 7))) for _ in range(2))
    full = rng.integers(-9, 9, (3, 3, 2))[np.ix_(rows, columns)]
    bias, edges = zoned(full)
    layer = Neurons("n", ("x",), bias, [0, 0], [1, 1], edges=edges)
    assert (layer.bias_at(full.shape[:2]) == full).all()
    assert bias.size <= full.size


@pytest.mark.parametrize("seed", range(12))
def test_a_spiking_network_is_stored_whole(seed, tmp_path):
    graph = replace(random_spiking(seed, most_bits=40), notes={"a": 1})
    storage.save(graph, tmp_path / "net.bnn")
    again, clips = storage.load(tmp_path / "net.bnn"), random_clips(graph)
    assert again == graph
    assert (reference.scores(again, clips) == reference.scores(graph, clips)).all()


def test_wide_weights_are_exact_and_a_sum_past_63_bits_is_refused():
    def graph(bits):
        half = 1 << bits - 1
        dense = Dense("sum", ("input",), [[half - 1] * 3], ValueSet(-half, half - 1))
        return Graph((clip_input((3,)), dense), ("sum",))

    assert reference.scores(graph(61), np.ones((1, 1, 3))).item() == 3 * (2**60 - 1)
    with pytest.raises(BnnError, match="over a clip can pass 63 bits"):
        reference.scores(graph(61), np.ones((1, 3, 3)))
    with pytest.raises(BnnError, match="62 bits"):
        graph(64)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bits": 1}, "2 to 63 bits"),
        ({"bits": 60}, "past 63 bits"),
        ({"bits": 4}, "thresholds from 0 to 7"),
        ({"decay": 300}, "decays from 0 to 256"),
        ({"reset": "zero"}, "hard, soft, none"),
        ({"rest": 2**20}, "cannot reset"),
        ({"lift": 60}, "past 63 bits"),
    ],
)
def test_impossible_neurons_are_refused(settings, cause):
    with pytest.raises(BnnError, match=cause):
        one_neuron(**settings)


def test_neurons_need_clips_and_clips_need_frames():
    source, neuron = one_neuron().layers
    with pytest.raises(BnnError, match="must take clips"):
        Graph((replace(source, clips=False), neuron), ("neuron",))
    for shape in ((3,), (2, 0, 1), (2, 3, 2)):
        with pytest.raises(BnnError, match="one or more frames"):
            reference.scores(one_neuron(), np.zeros(shape))


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Add("it", ("input", "input")), "of the kind add"),
        (Pool("it", ("input",), "max", (2,)), "not spikes"),
        (Pool("it", ("input",), "average", (2,), padding=(1, 0)), "pad with 0"),
        (Conv("it", ("input",), np.ones((1, 2, 1)), padding=(1, 0), pad_value=1), "pad with 0"),
    ],
)
def test_a_layer_without_an_event_driven_form_is_named(layer, cause):
    with pytest.raises(BnnError, match=f"'it' .*{cause}"):
        populations(Graph((clip_input((4, 1), ValueSet(0, 3)), layer), ("it",)))


def test_a_faint_frame_is_no_sign_of_scaled_data():
    pixels = Input("input", (), (2,), [[127.5]], (0, 255), clips=True)
    assert raw.checked_frame(pixels, [0, 1]).tolist() == [0, 1]
    with pytest.raises(BnnError, match="unscaled"):
        raw.checked_batch(pixels, [[[0, 1]]])
    with pytest.raises(BnnError, match="unscaled"):
        raw.checked_frame(pixels, [0, 256])
