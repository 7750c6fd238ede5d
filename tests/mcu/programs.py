"""Exporting a graph, and running C against it."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import bnn
from bnn.mcu.folder import open_export
from bnn.mcu.program import plan_program
from bnn.sim.cores import RUNNERS
from bnn.sim.exported import check_export

CORES = list(RUNNERS)
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def need(*tools):
    for tool in tools:
        if cause := RUNNERS[tool].missing() if tool in RUNNERS else not shutil.which(tool):
            pytest.skip(f"needs {tool}: {cause}")


def export(graph, folder, name="net", to="c", **options):
    bnn.export(bnn.Network(graph, name), folder, to=to, **options)
    return folder


def extremes(graph, count=4):
    """All 0, all 255, and random bytes."""
    x = np.random.default_rng(0).integers(0, 256, (count + 2, *graph.input.shape))
    x[0], x[1] = 0, 255
    return x


def checked(folder, x, core="host"):
    need(core)
    exported = open_export(folder)
    return check_export(exported, plan_program(exported.graph), np.asarray(x), RUNNERS[core])


def assert_matches(graph, folder, x=None, cores=("host",)):
    export(graph, folder)
    for core in cores:
        result = checked(folder, extremes(graph) if x is None else x, core)
        assert result.first_mismatch is None, core
    return result.replies


def tool(folder, *command):
    need(command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()[:2000]
    return done.stdout


def sketch_output(folder, sketch, lines):
    """The first lines that a sketch prints on an Uno, and its bytes of flash and of variables."""
    need("arduino-builder", "simavr")
    (folder / "made").mkdir()
    log = tool(
        folder,
        *("arduino-builder", "-fqbn", "arduino:avr:uno", "-libraries", "libraries"),
        *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
        *("-tools", "/usr/bin", "-build-path", str(folder / "made")),
        # Debian's core needs this of a newer C library than Debian's.
        "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
        sketch,
    )
    flash, variables = map(int, re.findall(rb"uses? (\d+) bytes", log))
    (program,) = (folder / "made").glob("*.ino.hex")
    return serial_output(program, "atmega328p", lines), flash, variables


def serial_output(program, chip, lines):
    command = ["timeout", "60", "simavr", "-m", chip, "-f", "16000000", program]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as simavr:
        printed = "".join(simavr.stderr.readline() for _ in range(lines))
        simavr.terminate()
    return printed


def output_of(folder, main, *sources, compiler=("gcc", "-std=c99"), suffix="c"):
    """What a program with this main file prints."""
    (folder / f"main.{suffix}").write_text(main)
    tool(folder, *compiler, *STRICT, "-fsanitize=address", f"main.{suffix}", *sources, "-o", "main")
    return tool(folder, "env", "ASAN_OPTIONS=detect_leaks=0", "./main")
