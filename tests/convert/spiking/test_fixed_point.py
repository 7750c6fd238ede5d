"""Batch-norm fusion and fixed point, against plain arithmetic and the unfused float network."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnn.convert.spiking import (
    Formats,
    RealConv,
    RealDense,
    RealFlatten,
    RealInput,
    RealNetwork,
    RealNeurons,
    RealNorm,
    RealPool,
    floats,
    fused,
    to_fixed_point,
)
from bnn.cpu.spiking.model import with_activity
from bnn.errors import BnnError
from bnn.network import ValueSet, reference

COUNTS = ValueSet(0, 15)


def one_neuron(weight=1.0, **neuron):
    layers = RealDense("fc", "input", np.array([[weight]])), RealNeurons("lif", "fc", **neuron)
    return RealNetwork(RealInput((1,), COUNTS), layers, ("lif",))


def norm(rng, name, source, channels):
    gamma, beta, mean = rng.normal(size=(3, channels))
    variance = rng.uniform(0.5, 2, channels)
    return RealNorm.of_batch_norm(name, source, gamma, beta, mean, variance, 1e-3)


def random_tree(seed):
    """Norms on both sides of a padded convolution, one shared, and one before bare neurons."""
    rng = np.random.default_rng(seed)
    groups, stride, window = rng.choice([1, 2], 3).tolist()
    kernel = rng.normal(size=(4, 3, 3, 2 // groups))
    layers = (
        norm(rng, "before", "input", 2),
        RealConv("conv", "before", kernel, rng.normal(size=4), (stride, 1), (), (1,) * 4, groups),
        RealPool("mean", "conv", "sum", (window, 3), (1, 1), (0, 0, 1, 1), divisor=3 * window),
        norm(rng, "after", "mean", 4),
        RealNeurons("current", "after", decay=0.5, reset="none"),
        RealNorm("resistance", "current", 0.7),
        RealNeurons("lif", "resistance", rng.uniform(size=4), 0.8, rng.choice(["hard", "soft"])),
        RealPool("max", "lif", "max", (2, 2)),
        norm(rng, "shared", "max", 4),
        RealNeurons("bare", "shared", 0.75, rest=-0.25),
        RealConv("head", "shared", rng.normal(size=(3, 1, 1, 4)), rng.normal(size=3)),
        RealFlatten("flat", "head"),
    )
    first = RealInput((6, 5, 2), COUNTS, scale=0.1)
    return RealNetwork(first, layers, ("flat", "bare", "lif")), rng.integers(0, 16, (2, 5, 6, 5, 2))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_fusion_and_wide_formats_change_no_result(seed):
    network, clips = random_tree(seed)
    expected = list(floats.frames(network, clips).values())
    assert not any(isinstance(layer, RealNorm) for layer in fused(network).layers)
    for ours, theirs in zip(floats.frames(fused(network), clips).values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    graph = to_fixed_point(network, Formats.parse("Q8.22"))
    scores, *spikes = reference.frames(graph, clips).values()
    np.testing.assert_allclose(scores * graph.layer("flat.out").unit, expected[0], atol=1e-4)
    np.testing.assert_array_equal(spikes[0], expected[1])
    np.testing.assert_array_equal(spikes[1], expected[2])


def test_a_norm_before_padding_gives_the_border_its_own_bias():
    layers = (
        RealNorm("norm", "input", 2.0, 1.0),
        RealConv("conv", "norm", np.ones((1, 3, 3, 1)), padding=(1, 1, 1, 1)),
    )
    graph = to_fixed_point(RealNetwork(RealInput((5, 6, 1)), layers, ("conv",)))
    assert (graph.layer("conv").weights == 2 * 256).all()
    assert (graph.layers[-1].bias[..., 0] / 256).tolist() == [[4, 6, 4], [6, 9, 6], [4, 6, 4]]


@pytest.mark.parametrize(
    ("neuron", "steps"),
    [
        ({"threshold": 10, "reset": "soft"}, [2, 4, 5]),
        ({"threshold": 10, "reset": "hard"}, [2, 4]),
        ({"threshold": 12}, [2, 4]),
        ({"threshold": 12, "strict": True}, [3]),
    ],
)
def test_resets_and_ties(neuron, steps):
    network, clip = one_neuron(**neuron), np.full((1, 5, 1), 6)
    for spikes in (floats.frames(network, clip), reference.frames(to_fixed_point(network), clip)):
        assert (np.flatnonzero(spikes["lif"]) + 1).tolist() == steps


def test_a_finer_sum_is_rounded_to_nearest():
    network = one_neuron(0.25, decay=0, reset="none")
    graph = to_fixed_point(network, Formats.parse(["Q2.2", "lif=Q8.0"]))
    assert reference.scores(graph, np.arange(7)[:, None, None]).T.tolist() == [
        [0, 0, 1, 1, 1, 1, 2]
    ]


def test_a_real_input_gets_a_power_of_two_step():
    first = RealInput.spanning((1,), -3.0, 5.0)
    assert (first.step, first.values) == (1 / 16, ValueSet(-128, 127))
    graph = to_fixed_point(replace(one_neuron(0.5, decay=0, reset="none"), input=first))
    assert reference.scores(graph, [[[-1.26]]]).item() / 256 == -0.625


@pytest.mark.parametrize(
    ("decay", "level", "bits"), [(1, 1, 0), (0, 0, 0), (0.5, 1, 1), (0.875, 7, 3), (0.9, 461, 9)]
)
def test_decays_take_few_bits(decay, level, bits):
    neurons = to_fixed_point(one_neuron(decay=decay)).layer("lif")
    assert (neurons.decay.item(), neurons.decay_bits) == (level, bits)


@pytest.mark.parametrize(
    ("network", "message", "remedy"),
    [
        (one_neuron(128.0), "'fc' has weights reaching 128", "fc=Q9.8"),
        (one_neuron(0.001), "'fc' has weights of at most 0.001", "fc=Q8.15"),
        (one_neuron(bias=-600.0), "'lif' has a bias", "lif=Q11.8"),
        (one_neuron(threshold=300.0), "'lif' has a threshold", "lif=Q10.8"),
    ],
)
def test_what_does_not_fit_is_refused_with_a_format_that_would(network, message, remedy):
    with pytest.raises(BnnError, match=f"{message}.*{remedy.partition('=')[2]}"):
        to_fixed_point(network)
    to_fixed_point(network, Formats.parse(remedy))
    to_fixed_point(network, clip=True)


def test_the_narrowest_and_the_widest_formats():
    narrow = to_fixed_point(one_neuron(-7.0), Formats.parse("Q2.0"), clip=True)
    assert narrow.layer("fc").weights.item() == -2
    wide = to_fixed_point(one_neuron(0.5, decay=0, reset="none"), Formats.parse("Q8.50"))
    assert reference.scores(wide, [[[3]]]).item() == 3 << 49
    with pytest.raises(BnnError, match="'fc' can reach a value past 63 bits"):
        to_fixed_point(one_neuron(), Formats.parse("Q12.50"))


@pytest.mark.parametrize("text", ["8.8", "Q1.0", "Q40.40", "Q8.8/", "", "other=Q8.8"])
def test_bad_formats_are_refused(text):
    with pytest.raises(BnnError, match="format"):
        to_fixed_point(one_neuron(), Formats.parse(text))


def test_activity_counts_set_bits():
    graph = with_activity(to_fixed_point(one_neuron()), [[[7], [0]]])
    assert graph.notes["activity"]["input"] == 3 / 8
