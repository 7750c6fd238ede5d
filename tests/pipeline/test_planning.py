"""Folding, FIFO sizes, shared adders and refusals, with no HDL simulated."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnn
from bnn.build import entities
from bnn.build.balance import PipelineWishes, balance
from bnn.build.devices import find_device
from bnn.build.overrides import Override, read_overrides
from bnn.build.stage_cost import weight_blocks
from bnn.network import reference
from bnn.plan.parts import Slide
from bnn.plan.prepare import prepared
from bnn.plan.subsums import share
from bnn.plan.timing import timing
from bnn.synth import stages
from tests.branched import branched_graph, low_bit_chain
from tests.engines import fpga_tool
from tests.networks import random_bytes, random_graph
from tests.pipeline.designs import build
from tests.pipeline.graphs import conv_stack, long_skip, u_shaped
from tests.raster.files import u_network

seeds = st.integers(0, 2**16)


@given(seeds)
def test_moving_thresholds_before_pools_keeps_every_score(seed):
    graph = branched_graph(seed)
    raw = random_bytes(graph, 6)
    np.testing.assert_equal(reference.outputs(prepared(graph), raw), reference.outputs(graph, raw))


@settings(max_examples=15)
@given(seeds, st.integers(1, 40))
def test_every_budget_that_is_possible_is_met_at_the_slowest_stages_pace(seed, factor):
    graph = branched_graph(seed, most_bits=2)
    with pytest.raises(bnn.BnnError, match="the fastest takes") as refusal:
        balance(graph, PipelineWishes(cycles=0.5))
    budget = refusal.value.cycles * factor
    design = balance(graph, PipelineWishes(cycles=budget))
    assert (
        design.pipeline.cycles <= design.timing.cycles <= min(budget, 1.1 * design.pipeline.cycles)
    )


def test_fifos_are_the_smallest_that_keep_the_pace():
    design = balance(long_skip(24), PipelineWishes(cycles=24 * 24 * 3))
    depths = list(design.spec.depths)
    skip = int(np.argmax(depths))
    rows = 24 * depths[skip] / design.pipeline.links[skip].format.beats
    assert 3 < rows < 4  # each convolution needs the row below
    depths[skip] -= 1
    assert timing(design.pipeline, depths).cycles > design.timing.cycles
    depths[skip] = 8
    with pytest.raises(bnn.BnnError, match="too small"):
        timing(design.pipeline, depths)


def test_sized_fifos_are_far_smaller_than_frames():
    design = balance(u_shaped(32), PipelineWishes(cycles=8192))
    formats = [link.format for link in design.pipeline.links]
    sized = sum(depth * form.width for depth, form in zip(design.spec.depths, formats, strict=True))
    assert 5 * sized < sum(form.beats * form.width for form in formats)


def test_a_window_is_given_as_soon_as_it_is_there():
    stages = balance(conv_stack(20, [4]), PipelineWishes()).pipeline.stages
    schedule = next(stage.head.schedule for stage in stages if isinstance(stage.head, Slide))
    taken, given = (schedule.numbers(steps) for steps in (schedule.takes[0], schedule.gives))
    assert given[0] == taken[20 + 1]


@given(seeds, st.integers(1, 3), st.sampled_from([1, 7, 255]))
def test_shared_adders_keep_every_sum(seed, bits, most):
    rng = np.random.default_rng(seed)
    multipliers = rng.integers(-most * (most > 1), most + 1, (20, 30))
    values, shared = rng.integers(0, 2**bits, 30), share(multipliers, bits)
    inputs = (values[:, None] >> np.arange(bits) & 1).ravel()
    literals = np.concatenate([inputs, 1 - inputs])
    threes = literals[shared.adders].sum(axis=1)
    pool = np.concatenate([literals, threes & 1, threes >> 1])
    sums = [sum(int(pool[used].sum()) << n for n, used in enumerate(row)) for row in shared.counted]
    assert (sums + shared.constants).tolist() == (multipliers @ values).tolist()
    assert len(shared.adders) > 0


def test_mnist_sfc_at_16_cycles_is_as_quick_as_finns():
    design = balance(bnn.load("mnist-sfc").graph, PipelineWishes(cycles=16))
    assert design.timing.cycles == 16 and design.timing.latency <= 62


def test_lanes_are_those_of_the_named_layers_own_result():
    design = balance(
        bnn.load("mnist-conv").graph, PipelineWishes(overrides={"pool2": Override(lanes=1)})
    )
    assert design.pipeline.cycles == 14 * 14 * 48


def test_a_pace_that_would_swing_is_not_taken():
    design = balance(low_bit_chain(242, [4, 18, 34, 14, 17], 2), PipelineWishes(29, stream_width=8))
    assert design.timing.cycles == design.pipeline.cycles


def test_a_reuse_that_cannot_be_met_is_refused():
    with pytest.raises(bnn.BnnError, match=r"'dense0' is too large.*The least is 2"):
        balance(random_graph([1024, 300]), PipelineWishes(overrides={"dense0": Override(reuse=1)}))


def test_overrides_set_single_layers(tmp_path):
    (tmp_path / "o.toml").write_bytes(
        b"\xef\xbb\xbf[dense0]\r\nReuse = 7\r\n\r\n[sign0]\r\nlanes = 3\r\n"
    )
    network = bnn.Network(random_graph([20, 11, 2]))
    built = bnn.build_design(
        network, tmp_path / "out", overrides=tmp_path / "o.toml", hdl="verilog"
    )
    assert 1 < next(s.reuse for s in built.stages if s.fold) <= 7
    assert [s.lanes for s in built.stages if s.layer == "sign0"][-1] == 3
    assert read_overrides({"layers": {"a": {"reuse": 2}}}) == {"a": Override(reuse=2)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"nope": {"reuse": 2}}}, "no layer 'nope'"),
        ({"overrides": {"input": {"reuse": 2}}}, "no weights"),
        ({"overrides": {"input": {"lanes": 4}}}, "3 channels"),
        ({"overrides": {"conv1": {"reuse": 1.5}}}, "whole numbers"),
        ({"overrides": {"conv1": {"speed": 1}}}, "not understood"),
        ({"overrides": "missing.toml"}, "Cannot read"),
        ({"cycles": 10}, "the fastest takes 49 cycles, not 10"),
        ({"stream_width": 12}, "multiple of 8"),
        ({"arch": "pipeline", "loadable": True}, "--loadable is for the engine"),
        ({"lanes": 128}, "Layer '.*--arch pipeline.*--lanes is for the engine.*--cycles"),
        ({"loadable": True}, "Layer '.*a pipeline has its weights built in"),
        ({"arch": "engine"}, "Layer '"),
        ({"arch": "systolic"}, "engine or pipeline"),
        ({"max_luts": 50}, "LUTs are needed"),
    ],
)
def test_refusals(options, message, tmp_path):
    with pytest.raises(bnn.BnnError, match=message):
        bnn.build_design(bnn.Network(long_skip()), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_fit_offers_a_pipeline_where_the_engine_cannot_run():
    small, large = (bnn.fit("mnist-conv", name)[0] for name in ("ecp5-25f", "ecp5-85f"))
    assert small.fits and small.architecture == "pipeline"
    assert large.cycles_per_sample < small.cycles_per_sample


def test_fit_takes_a_tile_as_build_does(tmp_path):
    network, wishes = u_network(), {"tile": "32x24", "cycles": 4000}
    (fitted,) = bnn.fit(network, "xc7a35t", **wishes)
    built = bnn.build_design(network, tmp_path, device="xc7a35t", hdl="vhdl", **wishes)
    assert 32 * 24 <= fitted.cycles_per_sample == built.cycles_per_sample <= 4000


def test_one_block_ram_too_many_is_refused_before_synthesis(tmp_path, monkeypatch):
    fpga_tool("yosys")
    design = build(
        tmp_path,
        random_graph([488, 33, 2]),
        overrides={"dense0": {"reuse": 33}},
        stream_width=488,
        hdl="verilog",
    )
    assert weight_blocks(design.pipeline, find_device("ice40").family) == 31
    monkeypatch.setattr(stages, "run_yosys", None)
    with pytest.raises(bnn.CheckError, match="31 block RAMs are needed and 30 are available"):
        bnn.synthesise(tmp_path, "ice40-up5k")


def test_only_changed_stages_are_converted_and_synthesised_again(tmp_path, monkeypatch):
    fpga_tool("yosys")
    calls = []

    def count_calls(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, **more: calls.append(name) or original(*given, **more)
        )

    count_calls(stages, "run_yosys"), count_calls(entities.Entity, "elaborate")
    graph, totals = random_graph([9, 5, 2], seed=77), []
    for number, offset in enumerate((graph.layers[2].thresholds, -graph.layers[2].thresholds + 2)):
        layers = list(graph.layers)
        layers[2] = replace(layers[2], thresholds=offset)
        calls.clear()
        build(
            tmp_path / str(number),
            replace(graph, layers=tuple(layers)),
            cycles=1,
            hdl="verilog",
            name=f"n{number}",
        )
        totals.append(bnn.synthesise(tmp_path / str(number), "ice40"))
    assert sorted(calls) == ["elaborate", "run_yosys"]
    assert totals[1].luts == sum(stage.luts for stage in totals[1].stages.values()) > 0
