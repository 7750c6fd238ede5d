"""Builds with a sensing block, from recordings to every simulator and to synthesis."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

import bnn
from bnn.build.folder import open_build
from bnn.build.script import Script, synthetic_rows
from bnn.cli import main
from bnn.data import TableSettings, load_data
from bnn.errors import BnnError
from tests.data.tables import trained_on, write_table
from tests.engines import check_script, fpga_tool, needs_tools, simulator
from tests.sensing.sensors import classifier, input_layer, stating

STEP = 1 / 3000
SIGNALS = np.random.default_rng(0).normal(0, 0.3, (3, 200, 2))
EVEN = np.linspace([-1, -0.4], [1, 0.5], 255).T


def build(folder, graph, **options):
    bnn.build_design(bnn.Network(graph), folder, **{"sensing": True} | options)
    return folder


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for name, rows in zip("abc", SIGNALS, strict=True):
        savemat(folder / f"{name}.mat", {"signal": rows})
    return folder


@pytest.fixture(scope="module")
def graph(recordings):
    data = load_data(recordings, TableSettings(window=6, hop=4, decimate=3, step=STEP))
    return replace(
        trained_on(data), layers=classifier(input_layer((6, 2), EVEN)).layers, outputs=("scores",)
    )


@pytest.fixture(scope="module")
def pipeline(graph, tmp_path_factory):
    return build(tmp_path_factory.mktemp("pipeline"), graph, arch="pipeline", cycles=60)


def test_all_simulators_agree_with_eval(pipeline, graph, recordings):
    wanted, paces = bnn.evaluate(bnn.Network(graph), recordings), set()
    for name in ("myhdl", "ghdl", "verilator"):
        simulator(name)
        run = bnn.simulate(pipeline, recordings, count=99, simulator=name)
        assert (run.count, run.accuracy, run.mismatches) == (wanted.count, wanted.accuracy, 0)
        assert run.held_out and run.cycles_per_sample <= open_build(pipeline).cycles_per_sample
        assert run.latency_cycles <= open_build(pipeline).latency_cycles
        paces.add((run.cycles_per_sample, run.latency_cycles))
    assert len(paces) == 1


@pytest.mark.parametrize("name", ["ghdl", "verilator"])
def test_a_reset_forgets_every_sample(pipeline, graph, name):
    design = open_build(pipeline)
    script, rows = Script(design.spec), synthetic_rows(graph, design.sensor, 9)
    for cut_off in (1, 7, 35, 36, 50, 131):
        first = len(script.lines)
        script.send_rows(graph, design.sensor, rows)
        del script.lines[first + cut_off :]
        script.reset(cut_off % 5)
    script.send_rows(graph, design.sensor, rows[::-1])
    check_script(design, script, name, stall=0.5)


@pytest.mark.parametrize(
    ("layer", "options"),
    [
        (input_layer((6, 2, 1), [0.5]), {"hop": 9, "sensing": 2}),
        (input_layer((6, 2), [[-900, 3, 4], [0, 70, 9e9]]), {"decimate": 2, "hop": 1}),
        (input_layer((3, 5), np.arange(5) * 2.0**28, thermometer=True), {"sensing": 32}),
        (input_layer((2, 6), np.arange(6) * 8, channels_first=True), {"arch": "pipeline"}),
        (input_layer((9,), np.arange(255) * 16 - 2000), {"arch": "pipeline", "decimate": 4}),
    ],
)
def test_other_inputs_in_the_folder_s_own_bench(layer, options, tmp_path):
    needs_tools("ghdl", "make")
    build(tmp_path, classifier(layer), **options)
    assert "PASS" in subprocess.check_output(["make", "STALL=30000"], cwd=tmp_path, text=True)


def test_one_recording_needs_no_labels(pipeline, tmp_path):
    table = write_table(tmp_path / "new.csv", {"x": SIGNALS[0, :70, 0], "y": SIGNALS[0, :70, 1]})
    np.save(tmp_path / "new.npy", SIGNALS[1, :30])
    for path, count in ((table, 5), (tmp_path / "new.npy", 2)):
        run = bnn.simulate(pipeline, path, count=99, simulator="myhdl")
        assert (run.count, run.mismatches, run.accuracy) == (count, 0, None)


def test_a_new_recording_is_not_called_training_data(pipeline, tmp_path, capsys):
    np.save(path := tmp_path / "new.npy", SIGNALS[1, :30])
    with pytest.raises(SystemExit):
        main(["sim", str(pipeline), "--data", str(path), "--simulator", "myhdl"])
    assert "2 given samples" in capsys.readouterr().out


def test_a_threshold_that_moves_by_one_sum_is_caught(graph, tmp_path):
    needs_tools("ghdl")
    build(tmp_path, graph)
    moved = replace(graph.input, thresholds=EVEN + STEP / 3)
    bnn.Network(replace(graph, layers=(moved, *graph.layers[1:]))).save(tmp_path / "network.bnn")
    assert "the score of class" in bnn.simulate(tmp_path, count=9, simulator="ghdl").first_mismatch


def test_synthesis_counts_the_block(pipeline):
    fpga_tool("yosys")
    used = bnn.synthesise(pipeline, "ice40")
    block = used.stages[f"{open_build(pipeline).name}_sensing"]
    assert used.dsps == 0 and 100 < block.luts < 900
    assert used.luts == sum(stage.luts for stage in used.stages.values())


def test_values_that_no_code_stands_for(pipeline, tmp_path):
    np.save(tmp_path / "loud.npy", np.full((99, 2), 8192 * STEP))
    with pytest.raises(BnnError, match="the code 8,192, and 14 bits hold -8,192 to 8,191"):
        bnn.simulate(pipeline, tmp_path / "loud.npy")
    whole = build(tmp_path / "whole", classifier(input_layer((30, 2), [0])))
    with pytest.raises(BnnError, match=r"2\.73067, and the design takes whole codes.*--step"):
        bnn.simulate(whole, tmp_path / "loud.npy")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sensing": 33}, "33 bits"),
        ({"sensing": False, "hop": 2}, "Add --sensing"),
        ({"hop": 0}, "from 1, not 0"),
        ({"decimate": 2}, "made with --decimate 3"),
        ({"step": 0.5}, "made with --step 0.000333"),
        ({"cycles": 20}, "alone takes 24 cycles"),
        ({"uart": True}, "Leave out --uart"),
        ({"loadable": True}, "Leave out --loadable"),
        ({"batch": 2}, "Leave out --batch"),
    ],
)
def test_refused_options(graph, options, cause, tmp_path):
    with pytest.raises(BnnError, match=cause):
        build(tmp_path, graph, **options)


def test_refused_networks(tmp_path):
    by_place = classifier(input_layer((12,), np.arange(12)[:, None]))
    for graph, cause in (
        (classifier(input_layer((6, 2), EVEN)), "too close for whole codes"),
        (classifier(input_layer((8, 3, 2), [0])), "no window of rows by channels"),
        (stating(by_place, 2, window=6), "change along a window"),
        (classifier(input_layer((2**18 + 1, 1), [0])), "the limit is 262,144"),
    ):
        with pytest.raises(BnnError, match=cause):
            build(tmp_path, graph)


def test_what_a_sensing_build_cannot_do(graph, tmp_path):
    build(tmp_path, graph, hdl="verilog")
    with pytest.raises(BnnError, match="Leave out --load"):
        bnn.simulate(tmp_path, load="mnist-tfc")
    with pytest.raises(BnnError, match="without --sensing"):
        bnn.listen(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["sensing"]["ring_values"] = 2**40
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BnnError, match="damaged"):
        bnn.simulate(tmp_path)
