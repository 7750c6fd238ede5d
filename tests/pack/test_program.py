import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn import BnnError
from bnn.network import TERNARY, Dense, Scores, chain_graph, dense_chain
from bnn.pack.image import load_image
from bnn.pack.program import pack_network, unpack_weights
from bnn.pack.schedule import timing
from bnn.pack.shape import Shape
from bnn.pack.sizing import bank_depths, size_engine
from bnn.pack.words import as_words
from tests.engines import SMALL_SHAPES
from tests.networks import byte_input, graphs, random_graph

LFC = [784, 1024, 1024, 1024, 10]


def packed_rows(weights, shape, values=None):
    weights = np.array(weights)
    classes, inputs = weights.shape
    dense = Dense("d", (), weights, *([values] if values else []))
    scores = Scores("s", (), np.ones(classes), np.zeros(classes))
    chain = dense_chain(chain_graph([byte_input(inputs), dense, scores]))
    return pack_network(chain, size_engine(chain, Shape.parse(shape)))["weights"].values()


@given(graphs(), st.sampled_from([*SMALL_SHAPES, "16x64", "1024x1", "32x96"]), st.booleans())
def test_unpacking_gives_the_weights_back(graph, shape, loadable):
    chain = dense_chain(graph)
    spec = size_engine(chain, Shape.parse(shape), loadable=loadable)
    program = pack_network(chain, spec)
    from_words = as_words(program)["weights"].recut(spec.shape.lanes)
    sizes = [layer.weights.shape for layer in chain.dense_layers]
    unpacked = unpack_weights(program | {"weights": from_words}, spec, sizes)
    for layer, weights in zip(chain.dense_layers, unpacked, strict=True):
        assert np.array_equal(weights, layer.weights)


def test_the_bit_order_is_the_documented_one():
    weights = [[1, -1, -1, -1, -1, 1], [-1, -1, 1, -1, 1, -1], [-1, -1, -1, 1, -1, -1]]
    assert packed_rows(weights, "2x4") == [0b0100_0001, 0b1101_1110, 0b1111_1000, 0b1111_1100]


def test_a_ternary_weight_is_two_planes():
    assert packed_rows([[-1, 0, 1, 1, 0, -1, -1, -1]], "1x8", TERNARY) == [0b11110, 0b01100]


def test_the_rotating_shape_stores_diagonals():
    assert packed_rows(2 * np.eye(8, k=2) - 1, "8x1") == [0, 0, 0b111111, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(("shape", "most"), [("8x128", 3000), ("1024x1", 4100)])
def test_lfc_cycles(shape, most):
    chain = dense_chain(random_graph(LFC))
    assert 2842 <= timing(chain, size_engine(chain, Shape.parse(shape))).cycles_per_sample <= most


@given(st.integers(1, 10**6), st.integers(1, 4))
def test_banks_hold_every_row(rows, most):
    depths = bank_depths(rows, most)
    assert len(depths) <= most
    assert all(depth.bit_count() == 1 for depth in depths)
    assert rows <= sum(depths) - (len(depths) if len(depths) > 1 else 0) <= 2 * rows


@pytest.mark.parametrize("width", [8, 24, 32, 128])
def test_an_image_names_its_engine_and_ends_in_a_crc(width):
    chain = dense_chain(random_graph([40, 9, 3]))
    spec = size_engine(chain, Shape(2, 16), loadable=True, stream_width=width)
    image = load_image(pack_network(chain, spec), spec)
    assert image[:8] == b"BNN\x01\x02\x00\x10\x00"
    assert len(image) % (width // 8) == 0
    assert int.from_bytes(image[-4:], "little") == zlib.crc32(image[:-4])


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (random_graph([1025, 3]), "needs 1025 inputs, and the engine has 1024"),
        (random_graph([9, 17]), "17 classes"),
        (random_graph([1024, 1024, 3]), "weight rows"),
        (random_graph([9] * 10), "9 layers"),
        (random_graph([9, 3], scores="ranks"), "table rows"),
    ],
)
def test_a_network_too_large_for_the_engine_is_refused(graph, message):
    spec = size_engine(dense_chain(random_graph([40, 9, 3])), Shape(16, 64), loadable=True)
    with pytest.raises(BnnError, match=message):
        pack_network(dense_chain(graph), spec)
