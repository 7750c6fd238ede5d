"""The exported folders as users meet them: from C, C++, CMake and the Arduino tools."""

import json
import re
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import bnn
from bnn.cli import main
from bnn.data import load_data
from bnn.mcu.chips import find_chip
from bnn.network import Rescale, chain_graph, reference
from tests.convolutional import two_scales, with_size
from tests.mcu.programs import export, need, output_of, tool
from tests.networks import byte_input, random_graph

ODD_NAMES = ('*/ #error "', "a\\", "größe ??/ 数", "%s\n" + "x" * 5000)
TWO_MODELS = """
#include <stdio.h>
#include "a/bnn_first.h"
#include "a/bnn_first.h"
#include "b/bnn_2nd_try.h"
int main(void) {
    static bnn_2nd_try_arena arena;
    uint8_t raw[12] = {200, 0, 200, 200, 0, 0, 0, 200, 0, 200, 200, 0};
    int32_t scores[4];
    int label = bnn_2nd_try_predict_in(&arena, raw, scores);
    printf("%d %d %ld", bnn_first_predict_class(raw), label, (long)scores[3]);
    for (label = -1; label <= 4; label++) printf("|%s", bnn_first_class_name(label));
    return 0;
}
"""


@pytest.mark.parametrize("compiler", [("gcc", "-std=c99"), ("g++", "-x", "c++")])
def test_two_models_with_odd_names_share_a_program(compiler, tmp_path):
    first = replace(random_graph([12, 4]), class_names=ODD_NAMES)
    *layers, last = first.layers
    first = replace(
        first, layers=(*layers, replace(last, name=ODD_NAMES[0])), outputs=ODD_NAMES[:1]
    )
    second = random_graph([12, 40, 4], seed=1)
    export(first, tmp_path / "a", "first")
    export(second, tmp_path / "b", "2nd try */")
    printed = output_of(tmp_path, TWO_MODELS, "a/bnn_first.c", "b/bnn_2nd_try.c", compiler=compiler)
    raw = [200, 0, 200, 200, 0, 0, 0, 200, 0, 200, 200, 0]
    ours, theirs = (reference.scores(graph, raw)[0] for graph in (first, second))
    numbers = f"{ours.argmax()} {theirs.argmax()} {theirs[3]}"
    assert printed.decode().split("|") == [numbers, "", *ODD_NAMES, ""]


def test_cpp_takes_any_number_type_and_refuses_what_python_refuses(tmp_path):
    graph = random_graph([3, 5])
    graph = replace(graph, layers=(replace(graph.input, whole=True), *graph.layers[1:]))
    export(graph, tmp_path)
    good = ["uint8_t 200, 0, 255", "float 200, -0.0f, 255", "long 200, 0, 255"]
    bad = ["float 0.8f, 0, 1", "float 0, 1, 1", "float 200, 0, 256", "float NAN, 0, 200"]
    bad += ["float 200.5f, 0, 255", "int 200, -1, 0", "int 200, 256, 0", "int8_t -56, 0, 0"]
    calls = "".join(
        f'{{ const {kind} x[] = {{{values}}}; printf("%d ", model.predictClass(x)); }}\n'
        for kind, values in (case.split(" ", 1) for case in good + bad)
    )
    source = '#include <math.h>\n#include <stdio.h>\n#include "bnn_net.h"\n'
    source += f"int main() {{ bnn_net_model model;\n{calls} }}\n"
    printed = output_of(tmp_path, source, "bnn_net.c", compiler=["g++"], suffix="cpp")
    label = reference.scores(graph, [200, 0, 255]).argmax()
    assert list(map(int, printed.split())) == [label] * len(good) + [-1] * len(bad)


def test_cmake_links_it(tmp_path):
    graph = random_graph([3, 5])
    export(graph, tmp_path / "net")
    lists = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_subdirectory(net)\n"
    (tmp_path / "CMakeLists.txt").write_text(
        f"{lists}add_executable(app app.c)\ntarget_link_libraries(app bnn_net)\n"
    )
    (tmp_path / "app.c").write_text(
        '#include "bnn_net.h"\nint main(void) { return bnn_net_predict_class((uint8_t[]){9, 200, 0}); }'
    )
    tool(tmp_path, "cmake", "-B", "made")
    tool(tmp_path, "cmake", "--build", "made")
    status = subprocess.run(tmp_path / "made/app").returncode
    assert status == reference.scores(graph, [9, 200, 0]).argmax()


@pytest.mark.parametrize("name", ["mnist-tfc", "mnist-mcu-fast"])
def test_the_sketch_runs_on_a_simulated_uno(name, tmp_path):
    need("arduino-builder", "simavr")
    network = bnn.load(name)
    export(network.graph, tmp_path / "out", to="arduino", data="mnist-5k", chip="uno")
    zipfile.ZipFile(tmp_path / "out/bnn_net.zip").extractall(tmp_path / "libraries")
    (tmp_path / "made").mkdir()
    tool(
        tmp_path,
        *("arduino-builder", "-fqbn", "arduino:avr:uno", "-libraries", "libraries"),
        *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
        *("-tools", "/usr/bin", "-build-path", str(tmp_path / "made")),
        # Debian's core needs this of a newer C library than Debian's.
        "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
        "libraries/bnn_net/examples/Classify/Classify.ino",
    )
    command = [
        "timeout",
        "60",
        "simavr",
        "-m",
        "atmega328p",
        "-f",
        "16000000",
        "made/Classify.ino.hex",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as simavr:
        printed = "".join(simavr.stderr.readline() for _ in range(3))
        simavr.terminate()
    (scores,) = network.reference_scores(load_data("mnist-5k").test.x[:1])
    assert f"Class: {scores.argmax()}" in printed
    assert f"Scores: {' '.join(map(str, scores))}" in printed
    assert json.loads((tmp_path / "out/library.json").read_text())["name"] == "bnn_net"


def test_the_commands(tmp_path, capsys):
    need("cortex-m0")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--json"])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    exported = run(f"export mnist-tfc --to C --chip STM32F030F4P6 -o {tmp_path}")
    assert all(Path(file).is_file() for file in exported["files"])
    result = run(f"sim {tmp_path} --data mnist-5k --count 50 --simulator cortex-m0")
    assert (result["count"], result["mismatches"]) == (50, 0) and result["accuracy"] > 0.85
    assert result["instructions_per_sample"] > 0
    needs = exported["needs"]
    assert needs["flash"] == result["flash_bytes"] and needs["ram"] >= result["ram_bytes"]
    assert needs["weights"] == 4 * (25 * 64 + 2 * (64 + 64 + 10))
    assert run(f"sim {tmp_path}")["instructions_per_sample"] is None


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        ("mnist-sfc", {"chip": "uno"}, r"needs 4\d,\d+ bytes of flash .* has 32,256"),
        ("mnist-mcu", {"chip": "Arduino Uno"}, "bytes of RAM, and the atmega328p has 2,048"),
        ("mnist-conv", {"chip": "999k/1k"}, "RAM"),
        ("mnist-tfc", {"chip": "z80"}, "not known"),
        ("mnist-tfc", {"data": "mnist-5k"}, "example sketch"),
    ],
)
def test_refusals_write_nothing(network, options, cause, tmp_path):
    with pytest.raises(bnn.BnnError, match=cause):
        bnn.export(network, tmp_path / "out", to="c", **options)
    assert not (tmp_path / "out").exists()


def test_a_value_too_wide_is_refused_by_name(tmp_path):
    graph = chain_graph([byte_input(2), Rescale("huge", (), [2**63 - 1, 1], [0, 1])])
    with pytest.raises(bnn.BnnError, match="'huge' needs more than 64 bits"):
        export(graph, tmp_path)


def test_a_free_size_needs_a_tile(tmp_path):
    need("host")
    free = with_size(two_scales(), (None, None))
    with pytest.raises(bnn.BnnError, match="--tile"):
        export(free, tmp_path)
    assert bnn.simulate(export(free, tmp_path, tile="8x12"), count=3).mismatches == 0


def test_other_files_are_never_lost(tmp_path):
    graph = random_graph([3, 5])
    export(graph, tmp_path)
    with pytest.raises(bnn.BnnError, match="folder of its own"):
        export(graph, tmp_path, "another")
    (tmp_path / "bnn_net.c").write_text("mine")
    with pytest.raises(bnn.BnnError, match="would be overwritten"):
        export(graph, tmp_path)


def test_a_manifest_cannot_name_other_files(tmp_path):
    manifest = export(random_graph([3, 5]), tmp_path) / "export.json"
    manifest.write_text(manifest.read_text().replace("bnn_net", "../x"))
    with pytest.raises(bnn.BnnError, match="damaged"):
        bnn.simulate(tmp_path)


def test_an_avr_refuses_a_network_that_it_cannot_hold(tmp_path):
    need("avr")
    bnn.export("mnist-mcu", tmp_path, to="c")
    with pytest.raises(bnn.BnnError, match="bytes of RAM"):
        bnn.simulate(tmp_path, simulator="avr")


@pytest.mark.parametrize("name", ["ATmega328P-PU", "arduino_uno", " UNO", "31k / 2KB"])
def test_chips_as_users_type_them(name):
    assert find_chip(name).ram == 2048


def test_the_same_network_gives_the_same_bytes(tmp_path):
    first, second = (bnn.export("mnist-tfc", tmp_path / n, to="arduino").files for n in "ab")
    assert [f.read_bytes() for f in first] == [f.read_bytes() for f in second]
    assert not re.search(r"\b(malloc|double)\b", first[1].read_text())
