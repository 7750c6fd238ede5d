"""Shift-add stages, recalled windows and scaling by adders, against the reference interpreter."""

import os
from dataclasses import replace

import numpy as np
import pytest

import bnn
from bnn.build.balance import PipelineWishes, balance
from bnn.network import Conv, Pool, ValueSet, reference
from bnn.plan.maps import AffineByAdders
from bnn.plan.matrix import ShiftAdd
from bnn.plan.parts import Format, Recall
from bnn.plan.prepare import trimmed
from tests.engines import fpga_tool, needs_tools
from tests.pipeline.designs import build, check
from tests.shifted import Shifted, resnet, shifted_graph

MORE = range(100, 100 + int(os.environ.get("BNN_TEST_EXAMPLES", 0)))


def small_resnet(terms=2):
    return resnet((12, 5, 1), 16, (16, 18), 3, terms)


def heads(graph, kind, cycles):
    stages = balance(graph, PipelineWishes(cycles)).pipeline.stages
    return {stage.layer: stage.head for stage in stages if isinstance(stage.head, kind)}


@pytest.mark.parametrize("seed", [2, 4, *MORE])
def test_random_networks(seed, tmp_path):
    graph = shifted_graph(seed)
    check(build(tmp_path, graph, cycles=max(3000, graph.macs // [3, 10, 40][seed % 3])), "ghdl")


def test_a_residual_network_in_both_languages(tmp_path):
    graph = small_resnet()
    assert len(np.unique(bnn.Network(graph).scores(np.eye(60)[:9] * 255))) > 9
    recalled = heads(graph, Recall, 6000)
    assert any(isinstance(graph.layer(name), Pool) for name in recalled) and len(recalled) == 6
    design = build(tmp_path, graph, cycles=6000)
    check(design, "verilator", count=6)
    assert not bnn.simulate(tmp_path, count=1, simulator="ghdl").mismatches


@pytest.mark.parametrize(
    "window",
    [
        {"size": (2, 3), "stride": (1, 2), "dilation": (2, 1), "padding": (2, 0, 1, 1)},
        {"size": (3, 2), "stride": (2, 1), "padding": (1, 1, 0, 1), "pad_value": 7},
    ],
)
def test_recalled_averages(window, tmp_path):
    net = Shifted(1, (4, 5, 17), plain_input=True)
    end = net.add(Pool, net.requantise("input", ValueSet(0, 255)), "average", **window)
    graph = net.graph(end, net.dense(end, 8))
    assert heads(graph, Recall, 2000)[end].beats > 1
    check(build(tmp_path, graph, cycles=2000), "ghdl")


def test_a_deep_table_of_scales(tmp_path):
    net = Shifted(2, (3,), plain_input=True)
    sums = net.dense(net.requantise("input", ValueSet(0, 255)), 70)
    check(build(tmp_path, net.graph(net.requantise(sums, ValueSet(0, 255))), cycles=300), "ghdl")


def test_a_changed_term_is_caught(tmp_path):
    net = Shifted(0, (6,), plain_input=True)
    graph = net.graph(net.dense(net.requantise("input", ValueSet(1, 200)), 3))
    build(tmp_path, graph, cycles=30)
    weights = graph.layers[-1].weights.copy()
    weights[1, 4] = 1 if weights[1, 4] != 1 else -1
    changed = replace(
        graph, layers=(*graph.layers[:-1], replace(graph.layers[-1], weights=weights))
    )
    bnn.Network(changed).save(tmp_path / "network.bnn")
    needs_tools("ghdl")
    assert "class 1" in bnn.simulate(tmp_path, count=2, simulator="ghdl").first_mismatch


def test_scaling_takes_no_dsp(tmp_path):
    fpga_tool("yosys")
    net = Shifted(0, (6,), plain_input=True)
    sums = net.dense(net.requantise("input", ValueSet(0, 255)), 4)
    build(tmp_path, net.graph(net.requantise(sums, ValueSet(0, 255))), cycles=30)
    used = bnn.synthesise(tmp_path, "xc7", whole=True)
    assert used.dsps == 0 and used.luts > 100


@pytest.mark.parametrize("terms", [1, 2])
def test_a_term_takes_four_bits(terms):
    for head in heads(small_resnet(terms), ShiftAdd, 6000).values():
        assert head.row_bits == 4 * terms * head.neurons * head.inputs


def test_digits_make_up_the_scale():
    scales = np.arange(-700, 700, dtype=object)[:, None]
    step = AffineByAdders(Format(1, 1, 1, ValueSet(0, 2**20)), scales, scales)
    assert (sum(digit << shift for shift, digit in step.digits.items()) == scales).all()
    assert all(np.abs(digit).max() <= 2 for digit in step.digits.values())


def test_trimming_keeps_every_sum():
    smaller = 0
    for seed in range(60):
        net = Shifted(seed, tuple(np.random.default_rng(seed).integers(1, 4, 3).tolist()))
        graph = net.graph(net.conv("input"))
        raw = net.rng.integers(0, 256, (3, *graph.input.shape))
        assert np.array_equal(reference.scores(trimmed(graph), raw), reference.scores(graph, raw))
        smaller += trimmed(graph).macs < graph.macs
    assert smaller > 3


def test_a_map_of_one_column_needs_a_third_of_the_weights():
    last = [layer for layer in trimmed(small_resnet()).layers if isinstance(layer, Conv)][-1]
    assert last.weights.shape == (18, 3, 1, 18)
