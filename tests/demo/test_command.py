import json
import re
import subprocess

import numpy as np
import pytest
from PIL import Image

import bnn
from bnn.cli import main
from bnn.demo.board import load_board, shipped_boards
from bnn.demo.folder import VHDL_SOURCES
from bnn.vision import Framing
from tests.demo.scenes import scene, taught
from tests.engines import fpga_tool, needs_tools, simulator
from tests.networks import random_graph

ULX3S = shipped_boards()["ulx3s"].read_text()


def test_full_frames_through_the_command(tmp_path, capsys):
    simulator("verilator")
    digits, paths = [7, None, 0, 4], [tmp_path / f"{n}.png" for n in range(4)]
    for digit, path in zip(digits, paths, strict=True):
        Image.fromarray(scene(digit, Framing())).save(path)
    arguments = ["demo", "camera-digits", "--board", "icebreaker", "--simulate", *paths]
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "-o", str(tmp_path / "out"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (stop.value.code, result["shown"]) == (0, digits)
    assert result["frames_per_second"] >= 30
    assert result["latency_frames"] <= 2
    assert Image.open(tmp_path / "out/shown-1.png").width > 600


def test_a_convolutional_network_behind_a_turned_and_mirrored_camera(tmp_path):
    simulator("verilator")
    digits, paths = [7, 0, 4], [tmp_path / f"{n}.png" for n in range(3)]
    for digit, path in zip(digits, paths, strict=True):
        upright = Image.fromarray(np.pad(scene(digit)[:, 20:140], 20, "edge"))
        upright.rotate(180).transpose(0).save(path)
    options = {"simulate": paths, "frame": (160, 120), "rotate": 180, "mirror": True}
    result = bnn.build_demo(bnn.Network(taught()), "ulx3s", tmp_path, **options)
    assert (result.shape, result.shown, result.mismatches) == ("pipeline", digits, 0)


@pytest.mark.parametrize(
    ("board", "magic"), [("icebreaker", b"\x7e\xaa\x99\x7e"), ("ulx3s", b"\xff\xff\xbd\xb3")]
)
def test_a_bitstream_meets_timing_on_both_clocks(tmp_path, board, magic):
    fpga_tool("yosys"), fpga_tool(f"nextpnr-{load_board(board).device.family.name}")
    result = bnn.build_demo("camera-digits", board, tmp_path, bitstream=True)
    assert len(result.fmax_mhz) == 2
    assert min(result.fmax_mhz.values()) >= 25
    (bitstream,) = (path for path in result.files if path.name in ("bnn_demo.bit", "bnn_demo.bin"))
    assert magic in bitstream.read_bytes()[:200]


@pytest.mark.parametrize(("board", "pins"), [("basys3", "pins.xdc"), ("de2-115", "pins.tcl")])
def test_vendor_boards_get_checked_vhdl_and_a_pin_for_every_port(tmp_path, board, pins):
    needs_tools("ghdl")
    bnn.build_demo("camera-digits", board, tmp_path)
    command = ["ghdl", "--synth", "--std=93", "--out=none", *VHDL_SOURCES, "-e", "bnn_demo"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    entity = (tmp_path / "bnn_demo.vhd").read_text().split("end entity")[0]
    ports = re.findall(r"(\w+) : (?:in|out|inout) std_logic(?:_vector\((\d+))?", entity)
    bits = {f"{n}[{k}]" if top else n for n, top in ports for k in range(int(top or 0) + 1)}
    placed = re.findall(
        r"(?:PACKAGE_PIN|location_assignment) .*\{(.+?)\}", (tmp_path / pins).read_text()
    )
    assert sorted(placed) == sorted(bits)
    with pytest.raises(bnn.BnnError, match="no open flow"):
        bnn.build_demo("camera-digits", board, tmp_path, bitstream=True)


def test_a_new_board_is_one_file(tmp_path):
    (tmp_path / "mine.toml").write_text(ULX3S.replace('"R1"', '"!d6"'), "utf-8-sig", newline="\r\n")
    bnn.build_demo("mnist-tfc", tmp_path / "mine.toml", tmp_path / "out")
    assert 'LOCATE COMP "button" SITE "D6"' in (tmp_path / "out/bnn_demo.lpf").read_text()
    assert "system_button <= not button;" in (tmp_path / "out/bnn_demo.vhd").read_text()


def test_a_board_may_give_its_notes_as_one_text(tmp_path):
    (tmp_path / "mine.toml").write_text('notes = """\nSet JP6.\nPress KEY0.\n"""\n' + ULX3S)
    assert load_board(tmp_path / "mine.toml").notes == ("Set JP6.", "Press KEY0.")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"R1"', '"G2"', "G2 is used twice"),
        ('"R1"', '"R1]; exec"', "not a list of pins"),
        ('"B2 C2 C1"', '"B2"', "leds needs 3 pins"),
        ('uart_rx = "M1"', "", "lacks 'uart_rx'"),
        ("clock_mhz = 25", "clock_mhz = 48", "about 25 MHz"),
        ("clock_mhz = 25", "clock_mhz = 25\ncolour = 1", "colour"),
        ("[pins]", "[pins", "Cannot use the board file"),
    ],
)
def test_a_bad_board_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(ULX3S.replace(old, new))
    with pytest.raises(bnn.BnnError, match=message):
        load_board(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("network", "board", "options", "message"),
    [
        ("mnist-lfc", "icebreaker", {}, "does not fit ice40-up5k"),
        (bnn.Network(random_graph([20, 10])), "ulx3s", {}, "28 × 28"),
        (bnn.Network(random_graph([784, 12])), "ulx3s", {}, "shows digits"),
        ("mnist-tfc", "arty", {}, "basys3, de2-115, icebreaker, ulx3s"),
        ("mnist-tfc", "ulx3s", {"device": "xc7a35t"}, "a device like ecp5-85f"),
        ("mnist-tfc", "ulx3s", {"rotate": 45}, "90"),
    ],
)
def test_an_impossible_demo_is_refused_and_writes_nothing(
    tmp_path, network, board, options, message
):
    with pytest.raises(bnn.BnnError, match=message):
        bnn.build_demo(network, board, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
