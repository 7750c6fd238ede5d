"""`bnn run`, `bnn sim --listen` and `bnn build --uart`, as a user meets them."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw
from typer.testing import CliRunner

import bnn
from bnn.cli import app
from bnn.data import read_samples
from bnn.host.protocol import Command, parse_response, request_frame
from bnn.network import reference
from bnn.sim.listen_pins import BENCH, WAIT, bench_text
from tests.engines import fpga_tool, make_build, needs_tools, simulator
from tests.networks import random_bytes, random_graph

NAMED = replace(random_graph([20, 6, 3], seed=4), class_names=("cat", "dog", "eel"))


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()


def printed(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_run_loads_a_network_that_a_later_run_finds(server, tmp_path):
    network, samples = tmp_path / "pets.bnn", tmp_path / "x.npy"
    bnn.Network(NAMED).save(network)
    np.save(samples, random_bytes(NAMED, 6))
    scores = reference.scores(NAMED, np.load(samples))
    with serving(server) as url:
        with pytest.raises(bnn.BnnError, match=r"is empty.*--load"):
            bnn.run(url, samples)
        assert printed("run", "--port", url, "--load", network).startswith("Loaded pets.")
        # A file that cannot be read must not cost the device its network.
        with pytest.raises(bnn.BnnError, match=r"absent\.npy"):
            bnn.run(url, tmp_path / "absent.npy", load=bnn.Network(random_graph([9, 2])))
        with pytest.raises(bnn.BnnError, match="has no picture"):
            bnn.run(url, snapshot=tmp_path / "view.png")
        found = json.loads(printed("run", "--port", url, samples, "--json"))["predictions"]
    assert found == [
        {"label": label, "name": NAMED.class_names[label], "scores": scores[n].tolist()}
        | {"sample": f"{samples} row {n + 1}"}
        for n, label in enumerate(scores.argmax(axis=1).tolist())
    ]


@pytest.mark.parametrize("data", ["mnist", "fashion-mnist"])
def test_a_picture_is_prepared_as_predict_prepares_it(server, tmp_path, data):
    """Only for a network of digits is dark ink on paper turned into MNIST's form."""
    graph = replace(random_graph([784, 8, 10]), notes={"data": {"name": data}})
    page = Image.new("L", (28, 28), 220)
    ImageDraw.Draw(page).line([(8, 6), (19, 6), (12, 22)], fill=30, width=2)
    page.save(tmp_path / "seven.png")
    expected = reference.scores(graph, read_samples([tmp_path / "seven.png"], graph))
    with serving(server) as url:
        with bnn.connect(url) as device:
            device.load(bnn.Network(graph))
        (found,) = bnn.run(url, tmp_path / "seven.png").predictions
    assert [found.scores] == expected.tolist()


@pytest.mark.parametrize(("name", "width"), [("myhdl", 8), ("ghdl", 24), ("ghdl", 128)])
def test_a_preloaded_design_describes_itself_in_other_simulators(tmp_path, name, width):
    simulator(name)
    build, x = make_build(tmp_path, NAMED, "1x8", stream_width=width), random_bytes(NAMED, 2)
    with (
        bnn.listen(build.folder, simulator=name) as server,
        serving(server) as url,
        bnn.connect(url) as device,
    ):
        assert device.class_names == ["cat", "dog", "eel"]
        np.testing.assert_array_equal(device.scores(x), reference.scores(NAMED, x))


def test_listen_prints_its_address_outlives_a_rude_client_and_leaves_no_tool(loadable_build):
    simulator("verilator")
    command = [sys.executable, "-m", "bnn", "sim", loadable_build.folder, "--listen", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            host, port = url.removeprefix("socket://").split(":")
            assert host == "127.0.0.1"
            tools = psutil.Process(process.pid).children(recursive=True)
            with socket.create_connection((host, int(port))) as rude:
                rude.sendall(request_frame(Command.OPEN, 1, 0, b"") + b"\x01\x02")
            with pytest.raises(bnn.BnnError, match="Cannot listen on port"):
                bnn.listen(loadable_build.folder, int(port)).__enter__()
            with bnn.connect(url) as device:
                assert device.client.spec == loadable_build.spec
        finally:
            process.terminate()
    assert tools and not psutil.wait_procs(tools, timeout=10)[1]


@pytest.fixture(scope="module")
def uart_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uart")
    bnn.Network(NAMED).save(folder / "pets.bnn")
    options = ("--lanes", 8, "--stream-width", 16, "--loadable", "--clock", 1, "--baud", 100_000)
    printed("build", folder / "pets.bnn", "--uart", *options, "-o", folder / "build")
    return folder / "build"


@pytest.mark.parametrize("standard", ["93", "08"])
def test_the_built_vhdl_top_answers_at_its_baud_rate_and_synthesises(
    uart_build, tmp_path, standard
):
    needs_tools("ghdl")
    # The shipped top has no `idle` pin, so the bench just waits.
    bench = bench_text("bnn_pets", ".vhd", 10).replace(", idle => idle", "")
    (tmp_path / "bench.vhd").write_text(bench)
    names = ("bnn_support", "bnn_pets", "bnn_pets_uart_link", "bnn_pets_uart")
    sources = [*(uart_build / f"{name}.vhd" for name in names), "bench.vhd"]
    frames = request_frame(Command.OPEN, 7, 0, b""), request_frame(Command.FEED, 8, 4, b"ab")
    orders = "".join(f"{order}\n" for frame in frames for order in (*frame, *[WAIT] * 15))

    def ghdl(action, *arguments, orders=""):
        command = ["ghdl", action, f"--std={standard}", *arguments]
        options = {"cwd": tmp_path, "text": True, "check": True, "capture_output": True}
        return subprocess.run(command, input=orders, timeout=120, **options).stdout

    ghdl("-a", *sources)
    heard = bytes(
        map(int, ghdl("--elab-run", BENCH, "--ieee-asserts=disable", orders=orders).split())
    )
    opened, refused = (parse_response(frame) for frame in heard.split(b"\x7e") if frame)
    assert (opened.sequence, opened.in_session) == (7, True)
    # The engine is empty, which is error 3.
    assert (refused.sequence, refused.kind, refused.payload) == (8, 1, bytes([3, 0, 0, 0]))
    assert "entity bnn_pets_uart_link" in ghdl("--synth", "bnn_pets_uart_link")


def test_the_link_is_small_on_ice40(uart_build, tmp_path):
    (tmp_path / "link.v").write_bytes((uart_build / "bnn_pets_uart_link.v").read_bytes())
    script = "read_verilog link.v; synth_ice40; tee -q -o cells.json stat -json"
    fpga_tool("yosys").run(["-q", "-p", script], tmp_path)
    cells = json.loads((tmp_path / "cells.json").read_text())["design"]["num_cells_by_type"]
    assert cells["SB_RAM40_4K"] == 3
    assert cells["SB_LUT4"] < 500


def test_build_refuses_a_rate_before_it_writes(tmp_path):
    with pytest.raises(bnn.BnnError, match="cannot make 3,000,000 baud"):
        bnn.build_design("mnist-tfc", tmp_path / "build", uart=3_000_000, clock_mhz=12)
    assert not (tmp_path / "build").exists()
