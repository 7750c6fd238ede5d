"""Weights as sums of powers of two, and activations by multiply and shift."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnn
from bnn.network import (
    Dense,
    Powers,
    Requantise,
    Scores,
    Threshold,
    ValueSet,
    chain_graph,
    reference,
)
from tests.networks import byte_input

BYTES = ValueSet(-127, 127)


@pytest.mark.parametrize(("terms", "exponents"), [(1, 7), (2, 7), (3, 7), (2, 15), (2, 1), (3, 4)])
def test_members_are_all_sums_and_split_again(terms, exponents):
    single = [0, *(sign << n for n in range(exponents) for sign in (1, -1))]
    sums = {sum(some) for some in itertools.product(single, repeat=terms)}
    powers = Powers(terms, exponents)
    assert powers.members().tolist() == sorted(n for n in sums if abs(n) < 2**exponents)
    parts = powers.split(powers.members())
    assert (parts.sum(axis=-1) == powers.members()).all() and np.isin(parts, single).all()


def test_two_terms_of_a_byte_take_eight_bits():
    assert Dense("d", (), [[96, -63]], BYTES, terms=2).weight_bits == 8


@pytest.mark.parametrize(
    ("weight", "terms"), [(11, 2), (127, 2), (3, 1), (1, 9), (1, -1), (1, 1.0)]
)
def test_weights_that_need_more_terms_are_refused(weight, terms):
    with pytest.raises(bnn.BnnError, match="'d'"):
        Dense("d", (), [[weight]], BYTES, terms=terms)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 5000), st.integers(-(2**20), 2**20), st.integers(0, 14), st.integers(1, 255))
def test_its_thresholds_give_what_multiplying_gives(scale, offset, shift, most):
    values, sums = ValueSet(-3, 2 * most - 3, 2), range(-700, 700)
    layer = Requantise("r", (), values=values, scale=[scale], offset=[offset], shift=shift)
    expected = [2 * min(max((scale * n + offset) // 2**shift, 0), most) - 3 for n in sums]
    for form in (layer, Threshold("t", (), layer.thresholds, values)):
        assert reference.apply(form, np.array(sums)[:, None]).ravel().tolist() == expected


def test_the_file_keeps_both(tmp_path):
    graph = chain_graph(
        [
            byte_input(2),
            Dense("d", (), [[96, -63], [0, 5]], BYTES, terms=2),
            Requantise("r", (), values=ValueSet(0, 255), scale=[3, 0], offset=[900, 77], shift=2),
            Scores("s", (), [1, 1], [0, 0]),
        ]
    )
    bnn.Network(graph).save(tmp_path / "n.bnn")
    loaded = bnn.load(tmp_path / "n.bnn")
    assert loaded.graph.layers == graph.layers and loaded.graph.layers[1].terms == 2
    assert loaded.scores([[255, 0]]).tolist() == [[255, 19]]
