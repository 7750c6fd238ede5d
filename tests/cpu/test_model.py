"""The CPU kernels against the reference interpreter, and against plain arithmetic."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn.cpu.layout import NARROW
from bnn.cpu.model import CpuModel
from bnn.errors import BnnError
from bnn.network import BINARY, TERNARY, Dense, Input, Scores, Threshold, chain_graph, reference
from tests.networks import byte_input, graphs, random_bytes, random_graph

# The widest layer of the popcount kernel, and the narrowest of the sliced kernel.
both_kernels = pytest.mark.parametrize("neurons", [NARROW, NARROW + 1])


def assert_matches(graph, raw):
    scores = CpuModel(graph).scores(raw)
    assert scores.dtype == np.int64
    assert np.array_equal(scores, reference.scores(graph, raw))


def assert_same_refusal(graph, raw, words):
    with pytest.raises(BnnError, match=words) as expected:
        reference.scores(graph, raw)
    # After the first call, the kernels check the range of bytes themselves.
    used = CpuModel(graph)
    used.scores(np.full(graph.input.shape, 100))
    for model in (CpuModel(graph), used):
        with pytest.raises(BnnError) as got:
            model.scores(raw)
        assert str(got.value) == str(expected.value)


def from_dark_to_bright(size, count, seed=0):
    brightness = np.linspace(0, 1, count)[:, None]
    return (np.random.default_rng(seed).random((count, size)) < brightness) * np.uint8(255)


def with_leading_ones(size, counts):
    return (np.arange(size) < np.array(counts)[:, None]) * np.uint8(255)


def showing_each_bit(count):
    """Last layers whose scores are their inputs, so that no wrong bit can hide."""
    return [
        Dense("copy", (), np.eye(count), TERNARY),
        Scores("scores", (), np.ones(count), np.zeros(count)),
    ]


def one_layer(weights, thresholds, values=BINARY):
    neurons, fan_in = weights.shape
    sign = Threshold("sign", (), np.resize(thresholds, (neurons, 1)))
    dense = Dense("dense", (), weights, values)
    return chain_graph([byte_input(fan_in), dense, sign, *showing_each_bit(neurons)])


def only_scores(weights, scale, offset):
    dense = Dense("dense", (), weights)
    return chain_graph([byte_input(dense.fan_in), dense, Scores("scores", (), scale, offset)])


@given(st.one_of(graphs(), graphs(widest=1100)), st.integers(1, 140))
def test_random_networks(graph, count):
    assert_matches(graph, random_bytes(graph, count))
    assert_matches(graph, from_dark_to_bright(graph.input.shape[0], count))


@pytest.mark.parametrize("ternary", [(), (0, 1, 2, 3)])
@pytest.mark.parametrize(
    "sizes",
    [(784, 1025, 33, 10), (1, 1), (1, 1, 1), (1, 513, 512, 1023, 1), (64, 1024, 65, 129, 1025)],
)
def test_sizes_that_divide_nothing(sizes, ternary):
    assert_matches(random_graph(sizes, ternary=ternary), from_dark_to_bright(sizes[0], 67))


@both_kernels
def test_counts_past_16_bits(neurons):
    size = 140_001
    sums = np.array([-size, -1, 1, size])
    thresholds = np.resize([sums, sums + 1], neurons)
    model = CpuModel(one_layer(np.ones((neurons, size), np.int8), thresholds))
    scores = model.scores(with_leading_ones(size, (sums + size) // 2))
    assert np.array_equal(scores, np.where(sums[:, None] >= thresholds, 1, -1))


@both_kernels
@pytest.mark.parametrize("fan_in", [1, 2, 21, 42, 43, 63, 64, 85, 170, 255, 300, 1024])
@pytest.mark.parametrize("values", [BINARY, TERNARY], ids=str)
@pytest.mark.parametrize("halves", [(1, 1), (-1, -1), (1, -1), (-1, 1)])
def test_extreme_sums_against_thresholds_at_the_edges(neurons, fan_in, values, halves):
    near = np.add.outer([-fan_in, 0, 100, fan_in], np.arange(-2, 3)).ravel()
    thresholds = np.resize(np.append(near, [-(2**63), 2**63 - 1, -(2**32), 2**32]), neurons)
    row = np.where(np.arange(fan_in) < fan_in // 2, *halves)
    model = CpuModel(one_layer(np.tile(row, (neurons, 1)), thresholds, values))
    ones = np.arange(fan_in + 1)
    sums = np.array([row[:count].sum() - row[count:].sum() for count in ones])
    scores = model.scores(with_leading_ones(fan_in, ones))
    assert np.array_equal(scores, np.where(sums[:, None] >= thresholds, 1, -1))


@both_kernels
def test_a_flipped_weight_changes_its_neuron_alone(neurons):
    weights = np.random.default_rng(0).choice([-1, 1], (neurons, 131))
    raw = (weights[-1:] > 0) * np.uint8(255)
    thresholds = weights @ weights[-1]
    assert (CpuModel(one_layer(weights, thresholds)).scores(raw) == 1).all()
    for place in range(131):
        flipped = weights.copy()
        flipped[-1, place] *= -1
        scores = CpuModel(one_layer(flipped, thresholds)).scores(raw)
        assert scores.tolist() == [[1] * (neurons - 1) + [-1]]


@pytest.mark.parametrize("size", [1024, 70_000])
def test_a_sum_keeps_its_full_width(size):
    model = CpuModel(only_scores(np.ones((1, size)), [1], [0]))
    assert model.scores(with_leading_ones(size, [size, 0])).tolist() == [[size], [-size]]


def test_scores_keep_their_scale_and_all_64_bits():
    model = CpuModel(only_scores(np.ones((3, 8)), [1, 2, 2**60 - 1], [2, 0, 7]))
    assert model.scores([255] * 8).tolist() == [[10, 16, 2**63 - 1]]


def test_a_tie_stays_a_tie():
    model = CpuModel(only_scores(np.ones((3, 1)), [1, 1, 1], [4, 6, 6]))
    assert model.scores([255]).tolist() == [[5, 7, 7]]


def test_idle_lanes_give_no_scores():
    model = CpuModel(only_scores(-np.ones((10, 5)), np.ones(10), np.zeros(10)))
    assert model.scores([255] * 5).tolist() == [[-5] * 10]


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", ">i2", "i4", "u8", "i8", "f2", "f4", ">f4", "f8", "g"]
)
def test_number_types_and_a_threshold_for_each_channel(dtype):
    cuts = np.array([-np.inf, -300, -1, -0.5, 0, 0.1, 1, 127, 127.5, 254.9, 255, 1e300, np.inf])
    layer = Input("input", (), (2, 3, len(cuts)), cuts[:, None])
    graph = chain_graph([layer, *showing_each_bit(6 * len(cuts))])
    choices = np.array([0, 1, 2, 127, 128, 254, 255, -1, -128]).astype(dtype)
    choices = np.append(choices, np.array([0.1]).astype(dtype))
    assert_matches(graph, np.random.default_rng(0).choice(choices, (50, 2, 3, 13)).astype(dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    "view",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda raw: raw[0],
        lambda raw: raw[:0],
        lambda raw: raw[::-2, ::-1],
        lambda raw: raw[:, None, :, None],
        lambda raw: np.broadcast_to(raw[0], raw.shape),
        lambda raw: np.frombuffer(b"\0" + raw.tobytes(), raw.dtype, offset=1).reshape(raw.shape),
    ],
)
def test_layouts_in_memory(view, dtype):
    graph = random_graph((70, 40, 5), scores="ranks")
    assert_matches(graph, view(random_bytes(graph, 9).astype(dtype)))


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (np.linspace(0, 1, 70), "from 0 to 255"),
        (np.eye(70, dtype=np.uint8), "from 0 to 255"),
        (np.eye(70, dtype=bool), "from 0 to 255"),
        (np.arange(-1, 69), "runs from -1 to 68"),
        (np.append(np.arange(69), np.nan), "NaN"),
        (np.zeros((2, 71), np.uint8), "shape"),
        (np.zeros(70, complex), "real numbers"),
    ],
)
def test_refusals(raw, words):
    assert_same_refusal(random_graph((70, 5)), raw, words)


@pytest.mark.parametrize("place", [0, 1_500_000, -1])
@pytest.mark.parametrize("byte", [9, 201])
def test_one_stray_byte_in_a_large_batch_is_refused(place, byte):
    graph = random_graph((70, 5))
    graph = chain_graph([replace(graph.input, raw_range=(10, 200)), *graph.layers[1:]])
    raw = np.full((50_001, 70), 100, np.uint8)
    raw.flat[place] = byte
    assert_same_refusal(graph, raw, str(byte))


def test_the_range_is_that_of_the_whole_batch():
    raw = np.ones((50_001, 70), np.uint8)
    raw[-1] = 255
    graph = random_graph((70, 5), scores="ranks")
    model = CpuModel(graph)
    for _ in range(2):
        assert np.array_equal(model.scores(raw), reference.scores(graph, raw))


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_large_batch_is_never_copied_whole(dtype, monkeypatch):
    monkeypatch.setattr("bnn.cpu.threads.thread_count", lambda: 2)
    model = CpuModel(random_graph((1000, 8, 2)))
    raw = np.broadcast_to(dtype(200), (50_000, 1000))
    tracemalloc.start()
    try:
        model.scores(raw)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < raw.size / 5
