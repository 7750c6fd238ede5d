"""Every feature on every back end, held to the reference and to docs/back-ends.md."""

from dataclasses import replace

import numpy as np
import pytest

import bnn
from tests.conformance import table
from tests.conformance.back_ends import BACK_ENDS, expected, fixed
from tests.conformance.features import BY_TITLE
from tests.conformance.nets import samples
from tests.engines import needs_tools

STALE = f"docs/back-ends.md is stale. Run `{table.COMMAND}`."


def outputs(title):
    graph = fixed(BY_TITLE[title].graph, BY_TITLE[title].tile)
    return list(expected(graph, samples(graph)).values())


@pytest.mark.parametrize("title", BY_TITLE)
def test_each_back_end_is_exact_or_refuses_as_the_page_says(title, tmp_path):
    needs_tools("ghdl", "cc")
    page = table.rows_in(table.PAGE.read_text("utf-8"))
    assert table.row(BY_TITLE[title], tmp_path) == page.get(title), STALE


def test_the_page_holds_nothing_else():
    page = table.PAGE.read_text("utf-8")
    rows = table.rows_in(page)
    assert list(rows) == list(BY_TITLE), STALE
    assert table.render(rows) == page, STALE


def test_no_network_gives_the_same_scores_for_every_sample():
    constant = [t for t in BY_TITLE if any((out == out[0]).all() for out in outputs(t))]
    assert not constant


@pytest.mark.parametrize("title", ["Sums past 32 bits", "Scores past 32 bits"])
def test_wide_values_are_really_reached(title):
    graph = BY_TITLE[title].graph
    assert np.abs(expected(replace(graph, outputs=("this",)), samples(graph))["this"]).max() > 2**32


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_flipped_weight_is_caught(back_end, tmp_path):
    needs_tools("ghdl", "cc")
    truth = BY_TITLE["Dense"].graph
    *earlier, dense, scores = truth.layers
    weights = dense.weights.copy()
    weights[0, 0] *= -1
    flipped = replace(truth, layers=(*earlier, replace(dense, weights=weights), scores))
    with pytest.raises(AssertionError, match=r"Mismatched elements|the reference"):
        BACK_ENDS[back_end](flipped, truth, None, tmp_path)


@pytest.mark.parametrize(
    "message",
    [
        "It cannot be done. Try another.",
        "Layer 'other' is odd. Try another.",
        "Layer 'this' is odd.",
        "Layer 'this' is odd.\nTry another.",
    ],
)
def test_a_poor_refusal_is_caught(message, monkeypatch, tmp_path):
    def refuse(*_):
        raise bnn.BnnError(message)

    monkeypatch.setitem(BACK_ENDS, "C", refuse)
    with pytest.raises(AssertionError):
        table.outcome(BY_TITLE["Dense"], "C", tmp_path)
