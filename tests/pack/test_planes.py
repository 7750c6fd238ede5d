from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn import BnnError
from bnn.build.script import synthetic_samples
from bnn.network import (
    BINARY,
    TERNARY,
    Dense,
    Scores,
    ValueSet,
    chain_graph,
    dense_chain,
    reference,
)
from bnn.pack.packets import sample_packets
from bnn.pack.program import pack_network, unpack_weights
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from bnn.pack.spec import EngineSpec
from tests.branched import low_bit_chain
from tests.low_bit import byte_levels, even_chain, signed, unsigned
from tests.networks import random_graph

SHAPE = Shape(2, 8)


@given(st.integers(0, 2**16), st.lists(st.integers(1, 40), min_size=2, max_size=4), st.booleans())
def test_unpacking_gives_the_weights_back(seed, sizes, loadable):
    chain = dense_chain(low_bit_chain(seed, sizes))
    spec = size_engine(chain, SHAPE, loadable=loadable)
    assert EngineSpec.from_json(spec.to_json()) == spec
    shapes, values = zip(*((n.weights.shape, n.values) for n in chain.dense_layers), strict=True)
    unpacked = unpack_weights(pack_network(chain, spec), spec, shapes, values)
    for layer, weights in zip(chain.dense_layers, unpacked, strict=True):
        assert np.array_equal(weights, layer.weights)


def test_the_order_of_planes_is_the_documented_one():
    dense = Dense("d", (), [[-2, -1, 0, 1]], signed(2))
    graph = chain_graph([byte_levels((4,), unsigned(2)), dense, Scores("s", (), [1], [0])])
    chain = dense_chain(graph)
    weights = pack_network(chain, size_engine(chain, Shape(1, 8)))["weights"]
    assert weights.values() == [0b1111_1100, 0b1111_1010]
    assert sample_packets(graph, [0, 100, 150, 255], 16)[0].beats == (0b1010, 0b1100)


@pytest.mark.parametrize("options", [{}, {"whole": True}, {"channels_first": True}], ids=str)
def test_synthetic_samples_reach_every_level(options):
    first = byte_levels((2, 3), unsigned(4), **options)
    graph = even_chain([6, 2], BINARY, None, first)
    assert set(reference.encode(graph, synthetic_samples(graph, 50)).flat) == set(range(16))


@pytest.mark.parametrize(
    ("weights", "activations", "multi_bit"),
    [(TERNARY, BINARY, False), (BINARY, unsigned(1), False), (signed(2), BINARY, True)],
    ids=str,
)
def test_only_a_network_that_needs_it_gets_a_multi_bit_engine(weights, activations, multi_bit):
    spec = size_engine(dense_chain(even_chain([9, 4, 2], weights, activations)), SHAPE)
    assert bool(spec.multi_bit) == multi_bit


def test_the_rotating_shape_is_refused():
    with pytest.raises(BnnError, match=r"'dense0' needs a multi-bit engine.*8x1"):
        size_engine(dense_chain(even_chain([9, 2], signed(3), BINARY)), Shape(8, 1))


@pytest.mark.parametrize(
    ("built", "loaded", "message"),
    [
        ((TERNARY, BINARY), (TERNARY, TERNARY), "'input' needs a multi-bit engine"),
        ((TERNARY, TERNARY), (TERNARY, unsigned(3)), "needs 3 input bits, and the engine has 2"),
        ((TERNARY, TERNARY), (TERNARY, unsigned(3), byte_levels((9,), BINARY)), "3 activation"),
        ((signed(3), TERNARY), (signed(4), TERNARY), "needs 4 planes, and the engine has 3"),
    ],
)
def test_a_loadable_engine_refuses_a_wider_network(built, loaded, message):
    spec = size_engine(dense_chain(even_chain([9, 4, 2], *built)), SHAPE, loadable=True)
    with pytest.raises(BnnError, match=message):
        pack_network(dense_chain(even_chain([9, 4, 2], *loaded)), spec)


def test_wide_scores_are_never_tabled():
    chain = dense_chain(even_chain([900, 3], ValueSet(-32767, 32767), unsigned(8)))
    spec = size_engine(chain, SHAPE, loadable=True)
    assert not spec.capacity.table_rows
    tabled = size_engine(dense_chain(random_graph([9, 3], scores="ranks")), SHAPE).capacity
    spec = replace(spec, capacity=replace(spec.capacity, table_rows=tabled.table_rows))
    with pytest.raises(BnnError, match="table rows"):
        pack_network(chain, spec)
