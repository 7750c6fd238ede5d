import importlib.util
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import bnn
from bnn.data import load_data
from tests.networks import random_bytes, random_graph


def test_inspect(run):
    result = run("inspect mnist-lfc --json")
    assert result["macs"] == result["parameters"] == result["weight_bits"] == 2_910_208
    assert [n["shape"] for n in result["layers"] if n["kind"] == "dense"] == [[1024]] * 3 + [[10]]
    assert "2,910,208" in run("inspect mnist-lfc")


def test_predict_takes_pictures_and_batches(run):
    digits = load_data("mnist-5k").test.x[::300]
    Image.fromarray(digits[0].reshape(28, 28)).save("digit.png")
    np.save("digits.npy", digits)
    predictions = run("predict mnist-sfc digit.png digits.npy --json")["predictions"]
    expected = bnn.load("mnist-sfc").reference_scores(np.concatenate([digits[:1], digits]))
    assert [found["scores"] for found in predictions] == expected.tolist()
    assert [found["label"] for found in predictions] == expected.argmax(axis=1).tolist()
    assert "digit.png" in run("predict mnist-sfc digit.png")


def test_eval(run):
    network = bnn.load("net.bnn")
    x = random_bytes(network.graph, 8)
    y = network.reference_scores(x).argmax(axis=1)
    y[:2] = (y[:2] + 1) % 3
    np.savez("data.npz", x=x, y=y)
    result = run("eval net.bnn --data data.npz --json")
    assert (result["accuracy"], result["count"]) == (0.75, 8)


def test_build_pack_and_sim(run):
    built = run("build net.bnn --lanes 16 -o hw --json")
    assert built["files"][0].endswith("bnn_net.vhd")
    assert run("pack net.bnn --format coe --for hw -o hw --json")["words"] == 1
    result = run("sim hw --count 3 --simulator myhdl --json")
    assert (result["count"], result["mismatches"], result["accuracy"]) == (3, 0, None)
    assert result["cycles_per_sample"] == built["cycles_per_sample"]
    assert result["latency_cycles"] == built["latency_cycles"]

    bnn.Network(random_graph([12, 3], seed=1)).save("hw/network.bnn")
    assert run("sim hw --count 3 --simulator myhdl --json", status=1)["mismatches"] == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect missing.bnn", "no network file"),
        ("build net.bnn --shape 5x5 -o out", "25 lanes"),
        ("build net.bnn -o net.bnn", "is a file"),
        ("pack net.bnn --format elf -o out", "mem, coe"),
        ("sim .", "not a build folder"),
        ("eval net.bnn --data mnist-5k", "shape"),
        ("train --data mnist-5k --layers wide -o new.bnn", "256,256,256"),
        ("quickstart -o net.bnn", "is a file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, line, message):
    (error,) = run(line, status=2).splitlines()
    assert message in error


def test_help_and_inspect_import_nothing_heavy():
    code = (
        "import sys, bnn.cli, bnn; bnn.inspect('mnist-tfc');"
        "heavy = {'numba', 'myhdl', 'tensorflow', 'jinja2', 'pooch', 'PIL', 'pandas'};"
        "print(heavy & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_quickstart(tmp_path):
    if not importlib.util.find_spec("larq"):
        pytest.skip("the train extra is not installed")
    command = [sys.executable, "-m", "bnn", "quickstart", "-o", "out", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert result["accuracy"] >= 0.94
    assert result["mismatches"] == 0
    assert result["simulations"][0]["held_out"]
    assert all((tmp_path / file).is_file() for file in result["files"])
    assert bnn.evaluate(tmp_path / "out/quickstart.bnn", "mnist-5k").accuracy == result["accuracy"]
