"""The exported folders as users meet them: from C, C++, CMake and the Arduino tools."""

import json
import re
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bnn
from bnn.cli import main
from bnn.data import load_data
from bnn.mcu.chips import find_chip
from bnn.network import (
    Dense,
    Input,
    Pool,
    Rescale,
    Scores,
    Upsample,
    ValueSet,
    chain_graph,
    reference,
)
from tests.convolutional import two_scales, with_size
from tests.low_bit import byte_levels, unsigned
from tests.mcu.programs import export, need, output_of, serial_output, sketch_output, tool
from tests.networks import byte_input, random_graph

ODD_NAMES = ('*/ #error "', "a\\", "größe ??/ 数", "%s\n" + "x" * 5000)
SKETCH = "libraries/bnn_net/examples/Classify/Classify.ino"
TWO_IN_A_SKETCH = """
#include <bnn_int.h>
#include <bnn_int_model.h>
bnn_int_model first;
bnn_int_model_model second;
void setup() {
  int raw[] = {9, 200, 0};
  Serial.begin(115200);
  Serial.print(first.className(first.predictClass(raw)));
  Serial.println(second.className(second.predictClass(raw)));
}
void loop() {}
"""
LAST_PIXEL = """
#include <avr/io.h>
#include "bnn_net.h"
static void print(char letter) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = letter;
}
int main(void) {
    static uint8_t raw[100] = {[99] = 77};
    int32_t scores[2];
    bnn_net_predict(raw, scores);
    UCSR0B = 1 << TXEN0;
    print(scores[0] == 77 ? 'Y' : 'N');
    print(10);
    for (;;) continue;
}
"""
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
        '#include "bnn_net.h"\n'
        "int main(void) { return bnn_net_predict_class((uint8_t[]){9, 200, 0}); }"
    )
    tool(tmp_path, "cmake", "-B", "made")
    tool(tmp_path, "cmake", "--build", "made")
    status = subprocess.run(tmp_path / "made/app").returncode
    assert status == reference.scores(graph, [9, 200, 0]).argmax()


def test_the_sketch_runs_on_a_simulated_uno(tmp_path):
    network = bnn.load("mnist-tfc")
    out = tmp_path / "out"
    needs = bnn.export(network, out, to="arduino", name="net", data="mnist-5k", chip="uno").needs
    zipfile.ZipFile(out / "bnn_net.zip").extractall(tmp_path / "libraries")
    printed, flash, variables = sketch_output(tmp_path, SKETCH, 3)
    (scores,) = network.reference_scores(load_data("mnist-5k").test.x[:1])
    assert f"Class: {scores.argmax()}" in printed
    assert f"Scores: {' '.join(map(str, scores))}" in printed
    assert flash <= needs.flash + needs.sketch_flash
    assert variables + needs.stack <= needs.ram + needs.sketch_ram
    assert json.loads((out / "library.json").read_text())["name"] == "bnn_net"


def test_an_uno_must_hold_arduinos_core_too(tmp_path):
    graph = random_graph([1380, 4])
    plain = bnn.export(bnn.Network(graph, "net"), tmp_path / "c", to="c", chip="uno")
    assert plain.needs.ram > 2048 - 188
    with pytest.raises(bnn.BnnError, match="RAM in a sketch with Serial"):
        export(graph, tmp_path / "library", to="arduino", chip="uno")


def test_the_sketch_prints_scores_of_64_bits(tmp_path):
    wide = Rescale("wide", (), [1, 1, 0, 0], [2**40 + 7, -(2**50), -3, 0])
    graph = chain_graph([byte_input(4), wide])
    np.savez(tmp_path / "x.npz", x=np.full((2, 4), 200), y=[0, 1])
    export(graph, tmp_path / "libraries/bnn_net", to="arduino", data=tmp_path / "x.npz")
    assert f"Scores: {2**40 + 8} {1 - 2**50} -3 0" in sketch_output(tmp_path, SKETCH, 3)[0]


def test_two_models_share_a_sketch(tmp_path):
    graphs = [replace(random_graph([3, 2], seed=n), class_names=(f"a{n}", f"b{n}")) for n in (0, 1)]
    for graph, name in zip(graphs, ("int", "int model"), strict=True):
        export(graph, tmp_path / "libraries" / name.replace(" ", "_"), name, to="arduino")
    (tmp_path / "two").mkdir()
    (tmp_path / "two/two.ino").write_text(TWO_IN_A_SKETCH)
    names = [g.class_name(reference.scores(g, [9, 200, 0]).argmax()) for g in graphs]
    assert "".join(names) in sketch_output(tmp_path, "two/two.ino", 1)[0]


def test_an_avr_reads_a_tensor_of_more_than_8_kb(tmp_path):
    need("avr", "simavr")
    layers = [byte_levels((10, 10, 1), unsigned(8)), Upsample("large", (), (10, 10))]
    export(chain_graph([*layers, Pool("most", (), "max", (100, 99), (1, 1))]), tmp_path)
    (tmp_path / "main.c").write_text(LAST_PIXEL)
    tool(tmp_path, "avr-gcc", "-mmcu=atmega1284p", "-Os", "main.c", "bnn_net.c", "-o", "main.elf")
    assert "Y" in serial_output(tmp_path / "main.elf", "atmega1284p", 1)


def table_graph(offset=0.0):
    """As training makes it from a CSV: no raw range, and thresholds with fractions."""
    cuts = np.array([[-0.5, 0.25, 0.75], [offset + 0.5, offset + 10.5, offset + 20.5]])
    layer = Input("input", (), (2,), cuts, None, ValueSet(0, 3))
    graph = chain_graph([layer, Scores("scores", (), [1, 1], [0, 0])])
    return replace(graph, front_end={"columns": ["tilt */", "time"]})


def test_a_table_of_fractions_is_passed_as_floats(tmp_path, capsys):
    need("cortex-m0")
    needs = bnn.export(bnn.Network(table_graph(), "net"), tmp_path, to="c", chip="rp2040").needs
    readme = (tmp_path / "README.md").read_text()
    assert "float sample[" in readme and "bnn_net_predict_float(sample" in readme
    assert " * tilt___, time\n" in (tmp_path / "bnn_net.h").read_text()
    assert "digits" not in capsys.readouterr().err
    result = bnn.simulate(tmp_path, count=5, simulator="cortex-m0")
    assert (result.mismatches, result.rounded, result.flash_bytes) == (0, 0, needs.flash)


def test_a_sample_of_floats_counts_towards_the_ram(tmp_path):
    layer = Input("input", (), (600,), np.array([[0.25, 0.5, 0.75]]), (0, 1), ValueSet(0, 3))
    graph = chain_graph([layer, Dense("dense", (), np.ones((2, 600)))])
    with pytest.raises(bnn.BnnError, match="bytes of RAM"):
        export(graph, tmp_path, chip="uno")


def test_digits_that_a_float_lacks_are_reported(tmp_path, capsys):
    need("host")
    export(table_graph(1.7e9), tmp_path / "out")
    assert "column 'time'" in capsys.readouterr().err
    export(replace(table_graph(1.7e9), front_end={}), tmp_path / "out")
    np.savez(tmp_path / "x.npz", x=[[0.1, 1.7e9 + 15], [0.1, 1.7e9]], y=[1, 0])
    with pytest.raises(SystemExit):
        main(["sim", str(tmp_path / "out"), "--data", str(tmp_path / "x.npz")])
    assert "changes the input levels of 1 of them" in capsys.readouterr().out


def test_a_mega_takes_more_than_an_unos_flash(tmp_path):
    needs = bnn.export("mnist-sfc", tmp_path, to="arduino", chip="mega").needs
    assert needs.flash > 2**15


def test_an_export_cannot_listen(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["sim", str(export(random_graph([3, 5]), tmp_path)), "--listen"])
    assert "is a C export" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["model.cpp", "model.bnn"])
def test_a_files_name_is_no_folder(name, tmp_path):
    with pytest.raises(bnn.BnnError, match="folder of files"):
        export(random_graph([3, 5]), tmp_path / name)


def test_the_remedy_for_a_damaged_manifest_works(tmp_path):
    graph = random_graph([3, 5])
    (export(graph, tmp_path) / "export.json").write_text("{}")
    with pytest.raises(bnn.BnnError, match="Move it away"):
        export(graph, tmp_path)
    (tmp_path / "export.json").unlink()
    export(graph, tmp_path)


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
        ("mnist-tfc", {"chip": ""}, "not known"),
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
    with pytest.raises(bnn.BnnError, match=r"bytes of RAM.* No larger AVR"):
        bnn.simulate(tmp_path, simulator="avr")


@pytest.mark.parametrize(
    "name", ["ATmega328P-PU", "arduino_uno", " UNO", "31k / 2KB", "1M/2k", "31.5k/2KiB"]
)
def test_chips_as_users_type_them(name):
    assert find_chip(name).ram == 2048


def test_the_same_network_gives_the_same_bytes(tmp_path):
    first, second = (bnn.export("mnist-tfc", tmp_path / n, to="arduino").files for n in "ab")
    assert [f.read_bytes() for f in first] == [f.read_bytes() for f in second]
    assert not re.search(r"\b(malloc|double)\b", first[1].read_text())
