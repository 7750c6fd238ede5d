"""Graphs of every kind on the CPU kernels, against the reference interpreter and arithmetic."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from bnn.cpu import threads
from bnn.cpu.model import CpuModel
from bnn.errors import BnnError
from bnn.network import (
    BINARY,
    TERNARY,
    Add,
    Concat,
    Conv,
    Dense,
    Graph,
    Input,
    Pool,
    Rescale,
    Scores,
    Threshold,
    Upsample,
    ValueSet,
    chain_graph,
    reference,
)
from tests.branched import branched_graph, low_bit_chain

BYTES = ValueSet(0, 255)


def taking(shape, values=BYTES, **options):
    cuts = np.arange(1, values.levels) * 256 / values.levels - 0.5
    return Input("input", (), shape, cuts[None], None, values, **options)


def noise(graph, count=5, shape=None):
    shape = shape or graph.input.shape
    return np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)


def drawn(values, *shape):
    return np.random.default_rng(1).choice(values.members(), shape), values


def assert_matches(graph, raw):
    got, expected = CpuModel(graph).outputs(raw), reference.outputs(graph, raw)
    assert got.keys() == expected.keys()
    for name, result in got.items():
        assert result.dtype == np.int64
        assert np.array_equal(result, expected[name]), name


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs(seed):
    graph = branched_graph(seed, most_bits=(8, 1, 2)[seed % 3], most_channels=(12, 50)[seed % 2])
    # A wrong bit could hide from the scores, so the activations leave too.
    seen = tuple(layer.name for layer in graph.layers if isinstance(layer, Threshold))
    assert_matches(replace(graph, outputs=graph.outputs + seen), noise(graph, 101))
    raw = noise(graph) * 0.99
    assert np.array_equal(CpuModel(graph).scores(raw), reference.scores(graph, raw))


@pytest.mark.parametrize("seed", range(4))
def test_low_bit_chains(seed):
    graph = low_bit_chain(seed, (784, 65, 33, 10))
    assert_matches(graph, noise(graph, 101))


@pytest.mark.parametrize(("channels", "pad_value"), [(1, 0), (32, 0), (32, 1), (32, -1), (32, 7)])
def test_padding_that_has_no_one_bit_code(channels, pad_value):
    conv = Conv("conv", (), np.ones((1, 3, 3, channels)), padding=(1,) * 4, pad_value=pad_value)
    graph = chain_graph([taking((3, 3, channels), BINARY), conv])
    inside = np.outer([2, 3, 2], [2, 3, 2])
    sums = CpuModel(graph).scores(np.full((3, 3, channels), 255))[0, ..., 0]
    assert np.array_equal(sums, channels * (inside + pad_value * (9 - inside)))


@pytest.mark.parametrize("weights", [BINARY, TERNARY], ids=str)
@pytest.mark.parametrize(
    ("channels", "neurons", "groups"),
    [(13, 7, 1), (40, 88, 1), (64, 32, 2), (30, 35, 5), (9, 9, 9)],
)
def test_binary_convolutions(weights, channels, neurons, groups):
    window = {"stride": (2, 1), "dilation": (1, 1 + groups % 2), "padding": (1, 4, 2, 0)}
    conv = Conv(
        "c", (), *drawn(weights, neurons, 3, 3, channels // groups), **window, groups=groups
    )
    graph = chain_graph([taking((7, 6, channels), BINARY), conv])
    assert_matches(graph, noise(graph))


@pytest.mark.parametrize(
    ("inputs", "weight", "size"),
    [
        *((BINARY, 1, 32 * words) for words in (1, 2, 27, 29, 30, 2200)),
        *((BYTES, weight, 1000) for weight in (1, 21, 22, -128, 32767)),
        (ValueSet(0, 3), -128, 1000),
        (BYTES, -128, 70_000),
    ],
    ids=str,
)
def test_no_counter_overflows(inputs, weight, size):
    values = ValueSet.covering([weight, -weight if inputs == BINARY else 0])
    dense = Dense("dense", (), np.full((1, size), weight), values)
    model = CpuModel(chain_graph([taking((size,), inputs), dense]))
    sums = model.scores(np.repeat(np.uint8([[0], [255]] * 3), size, axis=1))
    assert sums.ravel().tolist() == [size * weight * end for end in (inputs.low, inputs.high)] * 3


@pytest.mark.parametrize("unit", [1, 3, 1000, 2**40, 2**54 + 2**50])
@pytest.mark.parametrize("count", [1, 6, 16, 255])
def test_every_number_against_thresholds_of_any_spacing(unit, count):
    rng, even = np.random.default_rng(count), np.linspace(0.5, 254.5, count)
    rows = [even, even / 50, even * 1.7 - 90, even**2 / 255, even * 0 + 77, even - 260]
    rows += [even + 256, rng.uniform(0, 255, count), rng.choice([3, 200], count)]
    thresholds = np.sort(np.round(rows).astype(np.int64) * unit + rng.integers(-1, 2, (9, count)))
    thresholds[-1, 0], thresholds[-2, -1] = -(2**63), 2**63 - 1
    levels = Threshold("levels", (), thresholds, ValueSet(0, count))
    graph = chain_graph([taking((9,)), Rescale("wide", (), [unit] * 9, [0] * 9), levels])
    raw = np.arange(256).repeat(9).reshape(256, 9)
    expected = (raw[..., None] * unit >= thresholds).sum(axis=-1)
    assert np.array_equal(CpuModel(graph).scores(raw), expected)


def test_a_pool_keeps_its_place_before_a_falling_threshold():
    sums = Conv("sums", (), np.ones((2, 1, 1)))
    pool, turn = Pool("pool", (), "max", (4,)), Rescale("turn", (), [-1, 1], [0, 0])
    first, sign = taking((4, 1), ValueSet(-3, 3, 2)), Threshold("sign", (), [[0], [0]])
    raw = [[0, 130, 130, 255], [0, 0, 70, 0]]
    assert CpuModel(chain_graph([first, sums, pool, turn, sign])).scores(raw).tolist() == [
        [[-1, 1]],
        [[1, -1]],
    ]
    assert CpuModel(chain_graph([first, sums, turn, sign, pool])).scores(raw).tolist() == [
        [[1, 1]],
        [[1, -1]],
    ]


@pytest.mark.parametrize("mode", ["max", "average"])
@pytest.mark.parametrize("pad_value", [-5, 0, 100])
@pytest.mark.parametrize("padding", [(1, 1), (3, 4)])
def test_pools_whose_padding_counts(mode, pad_value, padding):
    pool = Pool("pool", (), mode, (2,), padding=padding, pad_value=pad_value)
    graph = chain_graph([taking((6, 3)), pool])
    assert_matches(graph, noise(graph))


@pytest.mark.parametrize("unit", [1, 200, 2**21, 2**45])
def test_every_layer_on_wide_numbers(unit):
    layers = (
        taking((4, 4, 3)),
        Rescale("wide", ("input",), [unit, -unit, 1], [5, 0, -unit]),
        Rescale("held", ("wide",), [1, 1, 2], [0] * 3, -9 * unit, 99 * unit),
        Add("add", ("wide", "held", "input", "wide")),
        Concat("both", ("add", "input")),
        Upsample("up", ("both",), (2, 1)),
        Pool("max", ("up",), "max", (3, 3), padding=(1,) * 4),
        Pool("mean", ("wide",), "average", (4, 4)),
        Conv("conv", ("wide",), *drawn(TERNARY, 4, 2, 2, 3), padding=(1,) * 4, pad_value=-unit),
    )
    graph = Graph(layers, ("max", "mean", "conv", "input"))
    assert_matches(graph, noise(graph))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"thermometer": True}, {"channels_first": True}], ids=str)
def test_number_types_and_encodings(dtype, options):
    cuts = np.array([[-np.inf, -1, 0], [0.1, 1, 127.5], [254.9, 255, np.inf]])
    values = BINARY if "thermometer" in options else ValueSet(-2, 1)
    graph = chain_graph([Input("input", (), (3, 6, 3), cuts, None, values, **options)])
    for choices in ([0, 1, 2, 127, 128, 254, 255], [-1, -128, 0.1, 1, 127]):
        raw = np.random.default_rng(0).choice(choices, (9, 3, 6, 3))
        assert_matches(graph, (raw if dtype[0] == "f" else raw.astype(int)).astype(dtype)[::-1])
    assert_matches(graph, np.zeros((0, 3, 6, 3), dtype))


def test_a_free_size_follows_the_data():
    conv = Conv("conv", (), *drawn(BINARY, 5, 3, 3, 2))
    graph = chain_graph([taking((None, None, 2)), conv])
    model = CpuModel(graph)
    for shape in [(3, 3, 2), (70, 41, 2), (3, 3, 2)]:
        raw = noise(graph, 2, shape)
        assert np.array_equal(model.scores(raw), reference.scores(graph, raw))
    with pytest.raises(BnnError, match="'conv' has a window larger"):
        model.scores(noise(graph, 2, (2, 9, 2)))


@pytest.mark.parametrize("values", [BINARY, TERNARY], ids=str)
@pytest.mark.parametrize(("stray", "words"), [(np.uint8(201), "to 201"), (20.5, "fractions")])
def test_refusals(values, stray, words):
    first = replace(taking((70,), values, whole=True), raw_range=(10, 200))
    dense, scores = Dense("d", (), np.ones((1, 70))), Scores("s", (), [1], [0])
    raw = np.full((20_001, 70), 100, type(stray))
    model = CpuModel(chain_graph([first, dense, scores]))
    model.scores(raw)
    raw[17_000, 3] = stray
    for run in (model.scores, model.outputs):
        with pytest.raises(BnnError, match=words):
            run(raw)


def test_a_branch_of_dense_layers_is_not_taken_for_a_chain():
    layers = (
        taking((8,), BINARY),
        Dense("unused", ("input",), *drawn(BINARY, 8, 8)),
        Threshold("sign", ("unused",), np.zeros((8, 1))),
        Dense("last", ("input",), *drawn(BINARY, 3, 8)),
        Scores("scores", ("last",), [1] * 3, [0] * 3),
    )
    graph = Graph(layers, ("scores",))
    assert_matches(graph, noise(graph))


def test_several_callers_at_once(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr("bnn.cpu.model._CHUNK_VALUES", 2**13)
    graph = branched_graph(0)
    model, raw = CpuModel(graph), noise(graph, 400)
    expected, counts = reference.scores(graph, raw), [1, 400, 70, 300] * 6
    with ThreadPoolExecutor(6) as callers:
        results = callers.map(model.scores, [raw[-count:] for count in counts])
    for count, scores in zip(counts, results, strict=True):
        assert np.array_equal(scores, expected[-count:])


def test_memory_does_not_grow_with_the_batch(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    conv = Conv("conv", (), *drawn(BINARY, 8, 3, 3, 1))
    model = CpuModel(chain_graph([taking((30, 30, 1)), conv, Pool("p", (), "max", (28, 28))]))
    raw = np.broadcast_to(np.uint8(200), (50_000, 30, 30, 1))
    model.scores(raw[0])
    tracemalloc.start()
    try:
        model.scores(raw)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < raw.size / 5
