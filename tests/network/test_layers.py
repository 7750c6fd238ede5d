"""The layers with windows and branches, against loops over single numbers."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bnn
from bnn.network import (
    Add,
    Conv,
    Graph,
    Input,
    Pool,
    Rescale,
    Threshold,
    Upsample,
    ValueSet,
    chain_graph,
    reference,
    storage,
)
from tests.branched import Grower, branched_graph
from tests.networks import byte_input, random_bytes

seeds = st.integers(0, 2**16)


def cells(layer, size, sample, place):
    """Each tap of the window at a place, with its pixel or None."""
    for tap in itertools.product(*map(range, size)):
        axes = zip(place, tap, layer.stride, layer.dilation, layer.padding[::2], strict=True)
        at = tuple(p * stride + t * apart - before for p, t, stride, apart, before in axes)
        inside = all(0 <= n < length for n, length in zip(at, sample.shape, strict=False))
        yield tap, sample[at] if inside else None


@given(seeds)
def test_convolution(seed):
    grower = Grower(seed, most_channels=4)
    result, layer = grower.seen[grower.conv("input")][0], grower.layers[-1]
    sample, share = grower.seen["input"][0], layer.weights.shape[-1]
    for *place, neuron in np.ndindex(result.shape):
        first = neuron // (layer.neurons // layer.groups) * share
        assert result[*place, neuron] == sum(
            int(layer.weights[neuron, *tap, n])
            * (layer.pad_value if pixel is None else pixel[first + n])
            for tap, pixel in cells(layer, layer.weights.shape[1:-1], sample, place)
            for n in range(share)
        )


@given(seeds)
def test_pooling(seed):
    grower = Grower(seed)
    result, layer = grower.seen[grower.pool("input")][0], grower.layers[-1]
    sample = grower.seen["input"][0]
    for *place, channel in np.ndindex(result.shape):
        window = [
            layer.pad_value if p is None else int(p[channel])
            for _, p in cells(layer, layer.size, sample, place)
        ]
        counted = [value for value in window if value is not None]
        mean = Fraction(sum(counted), len(counted)) * layer.multiple(sample.shape[:-1])
        assert result[*place, channel] == (max(counted) if layer.mode == "max" else mean)


@given(seeds)
def test_every_result_lies_in_its_declared_set_and_the_file_keeps_the_graph(tmp_path_factory, seed):
    graph, path = branched_graph(seed), tmp_path_factory.getbasetemp() / "branched.bnn"
    raw = np.concatenate(
        [random_bytes(graph, 4), np.zeros((1, *graph.input.shape)) + seed % 2 * 255]
    )
    for name, result in reference.trace(graph, raw).items():
        assert graph.tensors[name].values.holds(result)
        assert result.shape[1:] == graph.tensors[name].shape
    storage.save(graph, path)
    assert storage.load(path) == graph


@pytest.mark.parametrize("count", [3, 255])
def test_a_sum_reaches_a_threshold_and_raw_data_must_exceed_it(count):
    steps, values = np.arange(count)[None] * 10, ValueSet(0, count)
    x = np.array([[-1], [0], [1], [10], [9999]])
    assert reference.apply(Threshold("t", (), steps, values), x)[:, 0].tolist() == [
        0,
        1,
        1,
        2,
        count,
    ]
    assert reference.apply(Input("i", (), (1,), steps, None, values), x)[:, 0].tolist() == [
        0,
        0,
        1,
        1,
        count,
    ]


def test_a_thermometer_code_keeps_each_channels_bits_together():
    layer = Input("input", (), (2,), [[1, 2, 3], [10, 20, 30]], thermometer=True)
    assert reference.apply(layer, np.array([[2.5, 11]])).tolist() == [[1, 1, -1, 1, -1, -1]]


def test_upsampling_and_rescaling():
    x = np.array([[[1, -2], [3, 4]]])
    assert reference.apply(Upsample("u", (), (2,)), x).tolist() == [
        [[1, -2], [1, -2], [3, 4], [3, 4]]
    ]
    assert reference.apply(Rescale("r", (), [2, -1], [1, 0], -3, 5), x).tolist() == [
        [[3, 2], [5, -3]]
    ]


def test_a_free_height_and_width_take_any_size():
    conv = Conv("conv", (), np.ones((2, 3, 3, 1)), padding=(1, 1, 1, 1))
    graph = chain_graph([byte_input(None, None, 1), conv])
    # Without its axis of channels, a batch that is one pixel wide would be a lone picture.
    for size, channels in (((4, 9), ()), ((1, 1), (1,))):
        raw = np.random.default_rng(0).integers(0, 256, (2, *size, *channels))
        fixed = chain_graph([byte_input(*size, 1), conv])
        assert_array_equal(bnn.Network(graph).scores(raw), reference.scores(fixed, raw))
        assert reference.scores(graph, raw[0].reshape(*size, 1)).shape == (1, *size, 2)


@pytest.mark.parametrize(("most", "bits"), [(2**25 - 1, 25), (2**25, 26), (2**60 - 1, 60)])
def test_widths_are_not_computed_in_floating_point(most, bits):
    assert ValueSet(0, most).bits == bits


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Conv("odd", ("input",), np.ones((1, 5, 5, 2))), "window larger"),
        (lambda: Conv("odd", ("input",), np.ones((1, 1, 1, 3))), "3 channels"),
        (lambda: Conv("odd", ("input",), np.ones((1, 1, 2))), "is 1-D"),
        (lambda: Conv("odd", ("input",), np.ones((3, 1, 1, 1)), groups=2), "2 groups"),
        (lambda: Conv("odd", ("input",), np.ones((1, 1, 1, 2)), stride=(0, 1)), "stride"),
        (lambda: Conv("odd", ("input",), np.ones((1, 1, 1, 2)), padding=(2**40,) * 4), "limit"),
        (lambda: Pool("odd", ("input",), "max", (2, 2), padding=(2, 0, 0, 0)), "only padding"),
        (lambda: Upsample("odd", ("input",), (2**20, 2**20)), "limit"),
        (lambda: Add("odd", ("input",)), "2 or more"),
        (lambda: Rescale("odd", ("input",), [2**62] * 2, [2**62] * 2), "63 bits"),
        (lambda: Threshold("odd", ("input",), [[2, 1]] * 2, ValueSet(0, 2)), "rising"),
        (lambda: Threshold("odd", ("input",), np.zeros((2, 256)), ValueSet(0, 256)), "1 to 8 bits"),
    ],
)
def test_layers_that_do_not_fit_are_refused_by_name(make, message):
    with pytest.raises(bnn.BnnError, match=f"'odd'.*{message}"):
        Graph((byte_input(4, 4, 2), make()), ("odd",))
