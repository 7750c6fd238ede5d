"""A chain has its graph's scores, whatever was folded to make it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnn import BnnError
from bnn.network import (
    BINARY,
    Dense,
    Rescale,
    Reshape,
    Scores,
    Threshold,
    ValueSet,
    chain_graph,
    dense_chain,
    reference,
)
from tests.branched import Grower
from tests.low_bit import byte_levels, signed, unsigned
from tests.networks import byte_input, random_bytes


def chain_scores(graph, raw):
    chain = dense_chain(graph)
    hidden = [layer for pair in chain.hidden for layer in pair]
    return reference.scores(chain_graph([chain.input, *hidden, chain.last, chain.scores]), raw)


def cluttered_chain(seed):
    """Reshapes, small rescales and second thresholds, wherever they can be folded."""
    grower, end = Grower(seed, (2, 3), most_bits=3), "input"
    rng = grower.rng

    def reshape(source):
        size = grower.tensors[source].size
        return grower.add(Reshape, source, (size // 2, 2) if size % 2 == 0 else (1, size))

    def rescale(source, clamps=False):
        scale, offset = rng.integers(-2, 3, (2, grower.tensors[source].channels))
        bounds = (grower.pick(None, -1, 0), grower.pick(None, 3)) if clamps else ()
        return grower.add(Rescale, source, scale, offset, *bounds)

    def clamp(source):
        return rescale(source, clamps=True)

    def clutter(source, *steps):
        for step in steps:
            source = grower.maybe(0.4, step, source)
        return source

    if not grower.layers[0].thermometer:
        end = clutter(end, rescale, grower.threshold, clamp)
    for _ in range(grower.pick(0, 1, 2)):
        sums = grower.dense(clutter(end, reshape, rescale), grower.pick(3, 4, 6))
        end = grower.threshold(clutter(sums, rescale, reshape, rescale, clamp))
        end = clutter(end, rescale, reshape, grower.threshold, clamp)
    sums = clutter(grower.dense(end, 4), rescale, reshape)
    return grower.graph(grower.add(Reshape, grower.scores(sums), (4,)))


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_folding_keeps_every_score(seed):
    graph = cluttered_chain(seed)
    raw = random_bytes(graph, 200)
    assert np.array_equal(chain_scores(graph, raw), reference.scores(graph, raw))


@pytest.mark.parametrize(
    ("values", "weights", "widened"),
    [
        (BINARY, [1, -1], BINARY),
        (signed(4), [7, -7], signed(4)),
        (signed(4), [7, -8], ValueSet(-8, 8)),
    ],
)
def test_negated_weights_widen_their_set_only_as_needed(values, weights, widened):
    layers = [Dense("d", (), [weights], values), Rescale("turn", (), [-1], [0])]
    chain = dense_chain(chain_graph([byte_input(2), *layers, Scores("s", (), [1], [0])]))
    assert chain.last.weights.tolist() == [[-weight for weight in weights]]
    assert chain.last.values == widened


def test_a_convolution_is_refused_by_name():
    grower = Grower(0, (5, 5, 2))
    with pytest.raises(BnnError, match="'conv1' is a conv layer"):
        dense_chain(grower.graph(grower.scores(grower.dense(grower.conv("input"), 3))))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ([Rescale("odd", (), [1, 2**20], [0, 0])], [], "'odd' .* weights would pass 16 bits"),
        ([Rescale("odd", (), [1, 999], [0, 0], 1)], [], "'odd' .* more than 8 bits"),
        ([Reshape("flat", (), (4,)), Threshold("odd", (), [[1], [1], [2], [2]])], [], "'odd'"),
        ([], [Rescale("odd", (), [1], [0], 0)], "'odd' clamps sums"),
    ],
)
def test_what_does_not_fold_is_refused_by_name(before, after, message):
    dense, scores = Dense("d", (), np.ones((1, 4))), Scores("s", (), [1], [0])
    graph = chain_graph([byte_levels((2, 2), unsigned(2)), *before, dense, *after, scores])
    with pytest.raises(BnnError, match=message):
        dense_chain(graph)
