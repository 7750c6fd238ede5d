import json
import shlex

import numpy as np
import pytest

import bnn
from bnn.cli import main
from bnn.sweep.record import read_sweep
from tests.networks import random_graph
from tests.spiking import one_neuron

pytestmark = pytest.mark.usefixtures("in_process")

QUICK = {"simulator": "myhdl", "count": 1}
ROUTER = """#!/bin/sh
[ "$1" = --version ] && echo "nextpnr 0.0" && exit
mkdir {0}/first && echo "ERROR: Failed to route arc 0 of net 'sum'" && exit 255
mkdir {0}/second && kill -9 $$
echo '{{"fmax": {{"clk": {{"achieved": 50, "constraint": 100}}}}, "critical_paths": [],
"utilization": {{"ICESTORM_LC": {{"used": 1}}}}}}' > report.json
"""


def run(line, capsys, status=0):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(line))
    output, errors = capsys.readouterr()
    assert stop.value.code == status, errors
    return output + errors * (status == 2)


def test_a_misfit_is_shown_and_the_other_point_can_be_built_again(net, capsys, monkeypatch):
    """With the real Yosys. A word of 1,024 bits needs 64 of the device's 32 block RAMs."""
    monkeypatch.chdir(net.parent)
    bnn.Network(random_graph([256, 3])).save(net)
    line = "explore net.bnn --device ice40-hx8k --shape 1x8,32x32 --simulator myhdl --count 1"
    done, failed = json.loads(run(f"{line} --no-prune -o out --json", capsys))["points"]
    assert failed["status"] == "failed" and "and 32 are available" in failed["cause"]
    assert (done["status"], done["pareto"], failed["pareto"]) == ("done", True, False)
    assert (done["basis"]["luts"], failed["basis"]["luts"]) == ("synthesised", "estimated")
    assert done["basis"]["cycles_per_sample"] == "simulated"
    assert "Failed: net, engine 32x32" in run(f"{line} --no-prune -o out", capsys)
    text = run(f"{line} -o out", capsys)
    assert "Pruned: net, engine 32x32" in text and "LUTs: synthesised" in text
    assert "yosys" in text.lower()
    monkeypatch.chdir("out")
    built = json.loads(run(done["command"].removeprefix("bnn ") + " --json", capsys))
    assert (built["shape"], built["cycles_per_sample"]) == ("1x8", done["cycles_per_sample"])


def test_a_failure_to_route_is_remembered_and_a_killed_router_is_not(net, tools, tmp_path):
    tools.install("nextpnr-ice40", ROUTER.format(shlex.quote(str(tools.folder))))
    sweep = {"device": "ice40-hx8k", "lanes": [8, 16, 32], "prune": False, "route": True, **QUICK}
    first = bnn.explore(net, tmp_path / "out", **sweep, workers=1)
    by_status = {point.status: point for point in first.points}
    assert "Failed to route arc 0" in by_status["failed"].cause
    assert "stopped early" in by_status["error"].cause
    assert first.front == [done := by_status["done"]] and done.basis["fmax_mhz"] == "routed"
    assert done.samples_per_second == 50e6 // done.cycles_per_sample
    second = bnn.explore(net, tmp_path / "elsewhere", **sweep)
    assert (second.reused, second.computed) == (2, 1)
    assert sorted(point.status for point in second.points) == ["done", "done", "failed"]


def test_the_cache_follows_content_and_versions(net, tools, tmp_path):
    def outcome(**changes):
        sweep = {"device": "ice40-hx8k", "lanes": [8], **QUICK} | changes
        result = bnn.explore(net, tmp_path / "out", **sweep)
        return result.points[0].status, result.reused

    (tools.folder / "full").touch()
    assert outcome() == ("error", 0)
    (tools.folder / "full").unlink()
    assert [outcome(), outcome(), outcome(max_luts=1900)] == [
        ("done", 0),
        ("done", 1),
        ("failed", 0),
    ]
    for file in (tmp_path / "cache" / "explore").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert outcome() == ("done", 0)
    tools.install("yosys", (tools.folder / "yosys").read_text().replace("0.0", "0.1"))
    assert outcome() == ("done", 0)
    bnn.Network(random_graph([48, 3], seed=1)).save(net)
    assert outcome() == ("done", 0)


def test_a_design_that_differs_from_the_reference_fails(net, capsys, monkeypatch):
    monkeypatch.setattr("bnn.build.folder.Build.graph", random_graph([48, 3], seed=1))
    line = f"explore {net} --device gw2a-18 --lanes 8 --simulator ghdl --count 1 --json"
    (point,) = json.loads(run(f"{line} -o {net.parent / 'out'}", capsys, status=1))["points"]
    assert (point["status"], point["mismatches"], point["pareto"]) == ("failed", 1, False)
    assert "differs from the reference" in point["cause"]


def test_a_spiking_network_on_a_device_with_no_flow_is_estimated(net, tmp_path):
    network = bnn.Network(one_neuron(), "<b>one</b>")
    result = bnn.explore(network, tmp_path / "out", device="gw2a-18", cycles=[1, 500], **QUICK)
    too_fast, done = result.points
    assert too_fast.status == "pruned" and "the fastest takes about" in too_fast.cause
    assert (done.mismatches, done.file) == (0, "networks/b_one_b.bnn")
    assert set(done.basis.values()) == {"estimated"} and "yosys" not in result.tools


def test_a_shape_that_suits_only_some_of_the_lanes_is_still_tried(net, tmp_path):
    lists = {"shapes": ["1x8", "1x16"], "lanes": [8, 16], "prune": False}
    result = bnn.explore(net, tmp_path / "out", device="gw2a-18", **lists, **QUICK)
    assert [point.status for point in result.points] == ["done", "done"]


def test_an_accuracy_from_the_notes_is_not_called_measured(net, tmp_path):
    result = bnn.explore("mnist-tfc", tmp_path / "out", device="gw2a-18", lanes=[8], max_luts=20)
    assert result.points[0].basis["accuracy"] == "recorded"
    tables = bnn.report(tmp_path / "out", tmp_path / "report").page.parent / "tables"
    assert "Test accuracy (recorded)" in (tables / "pruned.csv").read_text()


def test_a_family_trains_each_possible_network_once(net, tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (200, 12), np.uint8)
    np.savez(data := tmp_path / "synthetic.npz", x=x, y=(x[:, 0] > 127).astype(int))
    sweep = {"device": "gw2a-18", "data": data, "epochs": 1, "lanes": [8, 16], "prune": False}
    sweep |= {"layers": ["4", "4", "2048,2048"], "cycles": [5000], **QUICK}
    result = bnn.explore(None, tmp_path / "out", **sweep)
    first, second, huge = result.points
    assert result.computed == 3 and first.file == second.file and "larq" in result.tools
    assert huge.status == "pruned" and huge.cause.startswith("Not trained")
    trained = bnn.load(tmp_path / "out" / first.file)
    assert first.accuracy == bnn.evaluate(trained, data).accuracy
    # A fifth is the test split, and a tenth of the rest validates.
    assert trained.graph.notes["data"]["training_samples"] == 144
    assert (first.validation_accuracy * 16).is_integer()
    data.unlink()
    np.savez_compressed(data, x=x, y=(x[:, 0] > 127).astype(int))
    again = bnn.explore(None, tmp_path / "out", **sweep)
    assert (again.computed, again.points) == (0, read_sweep(tmp_path / "out").points)


def test_another_sweep_into_the_folder_loses_nothing(net, tmp_path):
    def sweep(**options):
        return bnn.explore(net, out, device="gw2a-18", prune=False, **QUICK, **options)

    out = tmp_path / "out"
    sweep(lanes=[8])
    longer, first_network = sweep(lanes=[8, 16]), net.read_bytes()
    assert not (out / "earlier-1").exists(), "a longer list keeps every verdict"
    sweep(lanes=[8])
    assert read_sweep(out / "earlier-1").points == longer.points
    # With no record, the networks are still worth keeping.
    (out / "sweep.json").unlink()
    bnn.Network(random_graph([48, 3], seed=1)).save(net)
    bnn.explore(net, out, device="gw2a-18", lanes=[8], max_luts=20)
    kept = [(out / n / "networks/net.bnn").read_bytes() for n in ("earlier-1", "earlier-2", ".")]
    assert kept == [first_network, first_network, net.read_bytes()]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--device z80", "no device"),
        ("--lanes 100", "100 lanes"),
        ("--shape 4x16 --lanes 128", "has 64 lanes"),
        ("--lanes many", "not numbers"),
        ("--cycles 0", "impossible"),
        ("--cycles nan", "impossible"),
        ("--cycles inf", "no budget"),
        ("--points 0", "impossible"),
        ("--arch pipeline --batch 2", "is for the engine"),
        ("--device xc7a35t --route", "cannot route"),
        ("--clock 50", "Add --route"),
        ("--bits 1,2", "Add --data"),
        ("--bits 1,2 --data mnist-5k", "already trained"),
        ("--scheduler 127.0.0.1:1 --workers 2", "own workers"),
        ("--cycles " + ",".join(map(str, range(1, 502))), "limit of 500"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_options_are_refused_before_any_work(net, capsys, options, cause):
    line = f"explore {net} --device gw2a-18 --simulator myhdl -o {net.parent / 'out'} {options}"
    assert cause in run(line, capsys, status=2).splitlines()[-1]
    assert not (net.parent / "out").exists()


def test_a_strangers_record_is_left_alone(net, capsys):
    (record := net.parent / "sweep.json").write_text("mine")
    assert "Move it away" in run(f"explore {net} --device xc7 -o {net.parent}", capsys, status=2)
    assert record.read_text() == "mine"
