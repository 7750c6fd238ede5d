"""The kernels in fresh processes: on a plain processor, and with or without a cache."""

import os
import subprocess
import sys
from pathlib import Path

CHECK = """
from bnn.cpu import kernels
from bnn.cpu.model import CpuModel
from bnn.network import reference
from tests.networks import random_bytes, random_graph

for ternary in [(), (0, 1, 2)]:
    graph = random_graph((784, 1025, 33, 10), ternary=ternary)
    raw = random_bytes(graph, 70)
    for batch in [raw, raw[0], raw.astype(float)]:
        assert (CpuModel(graph).scores(batch) == reference.scores(graph, batch)).all()
print(len(kernels.run.signatures), "compiled,", len(kernels.run.stats.cache_hits), "from disk")
"""

CHECK_GRAPHS = """
import sys
from bnn.cpu import compiling
from bnn.cpu.model import CpuModel
from bnn.network import reference
from tests.cpu.test_graphs import branched_graph, noise

for seed, bits in [(1, 1), (3, 8)]:
    graph = branched_graph(seed, most_bits=bits, most_channels=50)
    assert (CpuModel(graph).scores(noise(graph)) == reference.scores(graph, noise(graph))).all()
assert "bnn.cpu.kernels" not in sys.modules
print("from disk:", {bool(kernel.cache_hits) for kernel in compiling._COMPILED.values()})
"""

NOWHERE_TO_WRITE = """
from unittest import mock
mock.patch("numba.core.caching._CacheLocator.ensure_cache_path", side_effect=OSError).start()
"""


def run_python(code, **settings):
    return subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | settings,
        text=True,
        timeout=300,
    ).strip()


def test_a_processor_without_extensions_compiles_once(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(CHECK, **plain) == "1 compiled, 0 from disk"
    assert run_python(CHECK, **plain) == "1 compiled, 1 from disk"


def test_a_graph_compiles_once_and_only_what_it_needs(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(CHECK_GRAPHS, **plain) == "from disk: {False}"
    assert run_python(CHECK_GRAPHS, **plain) == "from disk: {True}"


def test_a_read_only_installation_runs_without_a_cache():
    assert run_python(NOWHERE_TO_WRITE + CHECK) == "1 compiled, 0 from disk"
