import contextlib
import os
import shlex

import pytest
from distributed import Client

import bnn
from bnn.synth.harness import HARNESS
from tests.networks import random_graph

# Its count of LUTs follows from the Verilog's checksum.
# While `hold` has a number, later runs wait.
YOSYS = """#!/bin/sh
[ "$1" = --version ] && echo "Yosys 0.0" && exit
echo "$PPID" >> {here}/runs
turn=$(wc -l < {here}/runs)
while [ "$turn" -gt "$(cat {here}/hold 2> /dev/null || echo 999)" ]; do sleep 0.2; done
[ -e {here}/full ] && echo "ERROR: No space left on device" && exit 1
luts=$((2000 + $(cksum < bnn_net.v | cut -d " " -f 1) % 1000))
cells=$(seq -s , -f '"%g": {{"type": "SB_LUT4"}}' $luts)
echo '{{"creator": "Yosys 0.0", "modules": {{"{harness}": {{"cells": {{}}}},
"bnn_net": {{"cells": {{'"$cells"'}}}}}}}}' > netlist.json
"""


class StandInTools:
    def __init__(self, folder):
        self.folder = folder
        self.install("yosys", YOSYS.format(here=shlex.quote(str(folder)), harness=HARNESS))
        (folder / "runs").touch()

    def install(self, name, script):
        (self.folder / name).write_text(script)
        (self.folder / name).chmod(0o755)

    @property
    def runs(self):
        """For each synthesis so far, the process that began it."""
        return [int(line) for line in (self.folder / "runs").read_text().split()]

    @contextlib.contextmanager
    def held_after(self, count):
        (self.folder / "hold").write_text(str(len(self.runs) + count))
        try:
            yield
        finally:
            (self.folder / "hold").unlink()


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.setenv("BNN_CACHE", str(tmp_path / "cache"))
    bnn.Network(random_graph([48, 3])).save(tmp_path / "net.bnn")
    return tmp_path / "net.bnn"


@pytest.fixture
def tools(tmp_path, monkeypatch):
    (folder := tmp_path / "tools").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return StandInTools(folder)


@pytest.fixture
def in_process(monkeypatch):
    """A worker in a thread, which starts in a moment."""

    def cluster(workers):
        options = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1", "protocol": "tcp"}
        return Client(processes=False, n_workers=1, set_as_default=False, **options)

    monkeypatch.setattr("bnn.api.exploring.local_cluster", cluster)
