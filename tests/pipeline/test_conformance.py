"""Pipelines in each simulator, against the reference interpreter."""

import os
import subprocess

import numpy as np
import pytest

import bnn
from bnn.network import Dense, Scores, chain_graph
from tests.engines import fpga_tool, needs_tools
from tests.networks import byte_input
from tests.pipeline.designs import build, check, random_case
from tests.pipeline.graphs import Binary
from tests.synth.test_netlist import gate_level_verilog, run_bench

# Together these use every kind of head and map, and every path through a layer with weights.
SEEDS = (34, 44, 90, 78, 125, 19, 82)
MORE = range(100, 100 + int(os.environ.get("BNN_TEST_EXAMPLES", 0)))


@pytest.mark.parametrize("seed", [*SEEDS, *MORE])
def test_random_networks(seed, tmp_path):
    graph, options = random_case(seed)
    design = build(tmp_path, graph, **options)
    check(design, "ghdl")
    if seed in (*SEEDS[:2], *MORE):
        check(design, "verilator", stall=0.7, count=30)


def test_prime_channel_counts_fold_by_themselves(tmp_path):
    net = Binary(3, 3, 7)
    design = build(tmp_path, net.classifying(net.layer(net.layer("input", 13), 11)), cycles=50)
    assert 40 < design.cycles_per_sample <= 50
    check(design, "ghdl")


def test_myhdl_runs_the_same_design(tmp_path):
    graph, options = random_case(3)
    check(build(tmp_path, graph, **options), "myhdl")


def test_ties_go_to_the_lowest_class_in_both_forms_of_reply(tmp_path):
    layers = [
        byte_input(1),
        Dense("d", (), np.ones((5, 1))),
        Scores("s", (), [0] * 5, [-9, -7, -7, -8, -7]),
    ]
    for cycles in (1, 50):
        design = build(tmp_path / str(cycles), chain_graph(layers), cycles=cycles)
        assert design.spec.whole_pixels == (cycles == 1)
        check(design, "ghdl")


def test_a_flipped_weight_is_caught(tmp_path):
    net = Binary(2, 2, 3)
    graph = net.classifying("input")
    design = build(tmp_path, graph, cycles=30)
    weights = graph.layers[1].weights.copy()
    weights[4, 7] *= -1
    bnn.Network(chain_graph([graph.input, Dense("d", (), weights), graph.layers[2]])).save(
        tmp_path / "network.bnn"
    )
    needs_tools("ghdl")
    assert "class 4" in bnn.simulate(design.folder, count=2, simulator="ghdl").first_mismatch


@pytest.mark.parametrize(
    ("model", "options"),
    [("mnist_bnn_unconverted.h5", {"input_threshold": 127}), ("3_30_30*.h5", {"input_scale": 1})],
)
def test_other_peoples_models(model, options, outside_data, tmp_path):
    network = bnn.import_model(
        next((outside_data / "larq").glob(model)), check=False, **options
    ).network
    assert (
        bnn.build_design(network, tmp_path, cycles=8000, hdl="verilog").architecture == "pipeline"
    )
    data = outside_data / ("mnist" if "mnist" in model else "larq/gtsrb_test_first500_30x30.npz")
    run = bnn.simulate(tmp_path, data, count=100, simulator="verilator")
    assert run.mismatches == 0 and run.accuracy > 0.3


def test_the_netlist_and_the_vhdl_are_the_same_design(tmp_path):
    """Line buffers read a row while they write it, which synthesis must keep."""
    fpga_tool("yosys"), needs_tools("iverilog", "ghdl")
    net = Binary(3, 40, 4)
    design = build(tmp_path, net.classifying(net.halved(net.layer("input", 3))), cycles=400)
    assert bnn.synthesise(tmp_path, "ice40", keep=tmp_path).brams > 1
    assert "PASS" in run_bench(tmp_path, gate_level_verilog(tmp_path, "ice40"))
    for standard in ("--std=93", "--std=08"):
        command = ["ghdl", "--synth", standard, *design.vhdl_files, "-e", design.name]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
