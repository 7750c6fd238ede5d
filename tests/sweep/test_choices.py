"""The front, pruning, stand-ins and the record, none of which needs a worker."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.data import Dataset, Split
from bnn.sweep.designs import Space, designs
from bnn.sweep.front import with_front
from bnn.sweep.pruning import pruned
from bnn.sweep.record import Point, Sweep, read_sweep, to_json
from bnn.sweep.stand_in import stand_in
from bnn.train.recipe import load_recipe

SHARES, SIZES = st.sampled_from([0.0, 0.5, 1.0]), st.integers(1, 5)


def point(cycles, luts, **others):
    figures = {"cycles_per_sample": cycles, "luts": luts, **others}
    return Point("net", f"design {cycles}/{luts}", "waiting").with_figures("estimated", **figures)


def finished(cycles, luts, **others):
    return replace(point(cycles, luts, **others), status="done")


@given(st.lists(st.tuples(SHARES, SIZES, SIZES, SHARES, SIZES), max_size=12))
def test_the_front_is_what_nothing_beats_and_ignores_the_test_split(rows):
    points = [
        finished(cycles, luts, validation_accuracy=share, accuracy=test, fmax_mhz=mhz)
        for share, cycles, luts, test, mhz in rows
    ]
    costs = np.array([(-share, cycles / mhz, luts) for share, cycles, luts, _, mhz in rows])
    beaten = [((costs <= own).all(1) & (costs < own).any(1)).any() for own in costs]
    assert [not each.pareto for each in with_front(points)] == beaten


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1), st.integers(2, 6))
def test_pruning_keeps_both_ends_and_gives_every_cause(costs, limit):
    points = pruned([point(*pair) for pair in costs], limit)
    kept = [(p.cycles_per_sample, p.luts) for p in points if p.status == "waiting"]
    assert len(set(kept)) == len(kept) <= limit
    assert 0.95 * min(kept)[0] <= min(costs)[0] and min(costs, key=lambda n: n[::-1]) in kept
    assert all(bool(p.cause) == (p.status == "pruned") for p in points)


def test_a_place_does_not_go_to_a_design_that_is_much_larger_and_barely_faster():
    points = pruned([point(1851, 429), point(239, 842), point(232.75, 1255)], 2)
    assert [p.status for p in points] == ["waiting", "waiting", "pruned"]


@pytest.mark.parametrize("name", ["mnist-tfc", "mnist-conv"])
def test_a_stand_in_costs_what_the_trained_network_does(name):
    x = np.random.default_rng(0).integers(0, 256, (100, 28, 28), np.uint8)
    split = Split(x, np.arange(100) % 10)
    graphs = stand_in(load_recipe(name), Dataset("synthetic", split, None)), bnn.load(name).graph
    assert graphs[0].macs == graphs[1].macs
    guess, real = (next(designs(name, graph, Space("xc7", cycles=(50_000,)))) for graph in graphs)
    assert guess.luts == pytest.approx(real.luts, rel=0.25)
    assert guess.brams == pytest.approx(real.brams, abs=2)


def test_the_usual_designs_include_the_one_that_build_chooses(tmp_path, monkeypatch):
    monkeypatch.setattr("bnn.sweep.designs._USUAL_LANES", ())
    (own,) = designs("net", bnn.load("mnist-tfc").graph, Space("ice40-up5k", arch="engine"))
    built = bnn.build_design("mnist-tfc", tmp_path, device="ice40-up5k", hdl="verilog")
    assert (own.options["shape"], own.options["batch"]) == (built.shape, built.batch)


def test_a_spiking_stand_in_grows_with_its_format():
    x = np.random.default_rng(0).integers(0, 2, (20, 2, 8, 8, 2), np.uint8)
    data = Dataset("synthetic", Split(x, np.arange(20) % 2), None)
    recipes = (load_recipe("spiking").overridden({"formats": f}) for f in ("Q4.2", "Q8.8"))
    space = Space("xc7", cycles=(50_000,))
    narrow, wide = (next(designs("net", stand_in(recipe, data), space)) for recipe in recipes)
    assert narrow.luts < wide.luts


@pytest.mark.parametrize(
    "damage",
    [
        {},
        {"luts": "9"},
        {"luts": None},
        {"cycles_per_sample": float("nan")},
        {"cycles_per_sample": 0},
        {"basis": {"luts": "guessed", "cycles_per_sample": "estimated"}},
        {"file": "networks/../../secret.bnn"},
        {"status": "pruned", "pareto": True},
    ],
)
def test_a_record_is_read_back_unless_it_is_damaged(tmp_path, damage):
    sweep = Sweep("<b>", "xc7", None, "cycles_per_sample", False, {"a": "1"}, [finished(2.5, 9)])
    record = json.loads(to_json(sweep))
    record["points"][0] |= damage
    (tmp_path / "sweep.json").write_text(json.dumps(record))
    if not damage:
        assert read_sweep(tmp_path) == sweep
    else:
        with pytest.raises(bnn.BnnError, match=r"^[^\n]*is damaged[^\n]*$"):
            read_sweep(tmp_path)
