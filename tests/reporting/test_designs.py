"""Builds and sweeps."""

import json
import shutil

import pytest

import bnn
from bnn.api import reporting
from bnn.build.folder import MANIFEST
from bnn.cli import main
from tests.engines import fpga_tool, make_build
from tests.networks import random_graph
from tests.reporting.subjects import NAMES, column, point, rows, write_sweep
from tests.sensing.sensors import classifier, input_layer, stating
from tests.spiking import one_neuron

GRAPH = random_graph([32, 8, 3])


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("engine"), GRAPH, "2x8", stream_width=16).folder


def summary(report):
    return {row["Figure"]: (float(row["Value"]), row["Basis"]) for row in rows(report, "summary")}


def test_an_engines_map_has_every_weight_and_its_cycles_hold_in_simulation(engine, tmp_path):
    report = bnn.report(engine, tmp_path)
    first, second = rows(report, "memory")[:2]
    assert (first["Part"], int(first["Bits (counted)"])) == ("dense0", 32 * 8)
    assert second["First row (counted)"] == first["Rows (counted)"] == "16"
    cycles, basis = summary(report)["Cycles a sample"]
    assert basis == summary(report)["LUTs"][1] == "estimated"
    assert sum(column(report, "load", "Cycles (estimated)", float)) <= cycles
    simulated = summary(bnn.report(engine, tmp_path, simulate=4, simulator="myhdl"))
    assert simulated["Cycles a sample"] == (cycles, "simulated")
    assert simulated["Mismatches"] == (0, "simulated")


def test_the_simulation_reads_the_label_column_that_was_named(engine, tmp_path):
    head = ",".join(["verdict", *(f"x{n}" for n in range(32))])
    lines = (",".join(map(str, [n % 3, *range(n, n + 32)])) for n in range(3))
    (data := tmp_path / "new.csv").write_text("\n".join([head, *lines]))
    options = {"data": data, "label": "verdict", "simulate": 1, "simulator": "myhdl"}
    report = bnn.report(engine, tmp_path / "r", **options)
    assert "of 1 sample" in column(report, "summary", "Source")


def test_a_device_that_cannot_be_routed_is_refused_before_simulating(engine, tmp_path):
    with pytest.raises(bnn.BnnError, match="cannot route xc7"):
        bnn.report(engine, tmp_path, route=True, simulate=1, simulator="absent")


def test_routed_figures_are_the_tools(engine, tmp_path, monkeypatch):
    fpga_tool("yosys"), fpga_tool("nextpnr-ice40")
    results = []

    def watched(*arguments, **options):
        results.append(bnn.synthesise(*arguments, **options))
        return results[0]

    monkeypatch.setattr(reporting, "synthesise", watched)
    report = bnn.report(engine, tmp_path, device="ice40-up5k", route=True)
    assert summary(report)["LUTs"] == (results[0].luts, "synthesised")
    assert summary(report)["Fmax, MHz"] == (results[0].fmax_mhz, "routed")
    assert float(rows(report, "logic")[0]["Used (synthesised)"]) == results[0].luts / 5280
    assert {"yosys", "nextpnr-ice40"} <= set(column(report, "tools", "Tool"))


def test_a_design_that_does_not_fit_still_gets_its_page(engine, tmp_path, capsys):
    fpga_tool("yosys")
    folder = shutil.copytree(engine, tmp_path / "big")
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["engine"]["banks"] = [2**16]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(SystemExit, match="1"):
        main(["report", str(folder), "--device", "ice40-up5k", "-o", str(tmp_path / "r.html")])
    assert "does not fit" in capsys.readouterr().err
    assert "does not fit ice40-up5k" in (tmp_path / "r.html").read_text("utf-8")


def test_a_sensing_pipeline_lists_the_builds_stages(tmp_path):
    graph = stating(classifier(input_layer((4, 2), [0.0])), 2, window=4, hop=2)
    built = bnn.build_design(bnn.Network(graph), tmp_path / "b", arch="pipeline", sensing=True)
    report = bnn.report(tmp_path / "b", tmp_path / "r")
    assert column(report, "load", "Cycles (estimated)", int)[1:] == [n.cycles for n in built.stages]
    fifos = [int(n["Bits (counted)"]) for n in rows(report, "memory") if "FIFO" in n["Memory"]]
    assert sum(fifos) == sum(stage.fifo_bits for stage in built.stages)
    assert rows(report, "memory")[0]["Rows (counted)"] == str(built.sensing.ring_values)


def test_a_spiking_build_keeps_its_activity_and_a_damaged_one_is_refused(tmp_path):
    built = bnn.build_design(bnn.Network(one_neuron()), tmp_path / "b", activity=0.875)
    report = bnn.report(tmp_path / "b", tmp_path / "r")
    assert column(report, "load", "Cycles (estimated)", int) == [n.cycles for n in built.loads]
    assert "87.5%" in rows(report, "load")[0]["Work"]
    manifest = json.loads((tmp_path / "b" / MANIFEST).read_text())
    (tmp_path / "b" / MANIFEST).write_text(json.dumps(manifest | {"stages": [None]}))
    with pytest.raises(bnn.BnnError, match="Build it again"):
        bnn.report(tmp_path / "b", tmp_path / "r")


def test_a_sweep_lists_every_point_with_its_cause_and_basis(tmp_path):
    report = bnn.report(write_sweep(tmp_path / "s"), tmp_path / "r")
    tables = ("front", "beaten", "failed", "waiting", "pruned")
    assert [n for name in tables for n in column(report, name, "#", int)] == [*range(1, 9)]
    assert column(report, "front", "LUTs (synthesised)", int) == [300, 600]
    assert column(report, "failed", "LUTs: basis") == ["synthesised", "estimated"]
    assert column(report, "failed", "Cause")[1:] == ["'" + NAMES[6], "The worker was lost."]
    assert "yosys, in the sweep" in column(report, "tools", "Tool")
    with pytest.raises(bnn.BnnError, match="Leave out --data"):
        bnn.report(tmp_path / "s", tmp_path / "r", data="mnist-5k")


def test_a_sweep_without_a_finished_point(tmp_path):
    folder = write_sweep(tmp_path / "s", [point("net", "failed", cause="Too large.")])
    text = bnn.report(folder, tmp_path / "r").page.read_text("utf-8")
    assert "No point was finished" in text and "Too large." in text
