"""Wrapped designs, and running a cocotb bench on one."""

import contextlib
import os
import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from find_libpython import find_libpython

import bnn
from bnn.build.dma import dma_files
from bnn.build.folder import open_build
from bnn.network import Graph, Scores, chain_graph, dense_chain
from bnn.pack.image import load_image
from bnn.pack.program import pack_network
from bnn.pack.spec import EngineSpec
from bnn.plan.designs import Spec
from tests.engines import make_build, needs_tools

TOP = "bnn_test_dma"


@dataclass(frozen=True)
class Case:
    """What a bench knows. `other` is a second network that a loadable design can run."""

    folder: Path
    spec: Spec
    width: int
    graph: Graph
    other: Graph | None
    cycles: float

    @classmethod
    def of_this_simulation(cls):
        return pickle.loads(Path(os.environ["BNN_TEST_CASE"]).read_bytes())

    @property
    def item(self):
        engine = isinstance(self.spec, EngineSpec)
        bits = self.spec.capacity.score_bits if engine else self.spec.value_bits
        return np.dtype("<i4" if bits <= 32 else "<i8")

    def image(self, graph):
        return load_image(pack_network(dense_chain(graph), self.spec), self.spec)


def with_huge_scores(graph):
    *layers, scores = graph.layers
    huge = Scores("scores", (), scores.scale << 33, (scores.offset << 33) + 1)
    return chain_graph([*(replace(layer, sources=()) for layer in layers), huge])


def make_case(folder, graph, width, other=None, **options):
    build = make_build(folder, graph, loadable=other is not None, spare=False, **options)
    for name, text in dma_files(build.name, "vhdl", build.spec, graph, width).items():
        (folder / name).write_text(text)
    return Case(folder, build.spec, width, graph, other, build.cycles_per_sample)


def make_pipeline_case(folder, graph, width, **options):
    network = bnn.Network(graph, "test")
    built = bnn.build_design(network, folder, arch="pipeline", axi_dma=width, **options)
    return Case(folder, open_build(folder).spec, width, graph, None, built.cycles_per_sample)


def run_bench(case, module, simulator, only=None):
    """How many of the module's tests failed."""
    pytest.importorskip("cocotbext.axi")
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    needs_tools("ghdl" if simulator == "ghdl" else "iverilog")
    if not find_libpython():
        pytest.skip("cocotb needs libpython (Debian: libpython3-dev)")
    sources = [f"{stem}.v" for stem in ("bnn_test", f"{TOP}_bridge", TOP)]
    flags, run_flags = [], []
    if simulator == "ghdl":
        sources = ["bnn_support.vhd", *(f"{source}hd" for source in sources)]
        flags, run_flags = ["--std=93"], ["--ieee-asserts=disable"]
    (case.folder / "case.pickle").write_bytes(pickle.dumps(case))
    runner = get_runner(simulator)
    shared = {"hdl_toplevel": TOP, "build_dir": case.folder}
    runner.build(sources=[case.folder / name for name in sources], build_args=flags, **shared)
    results = case.folder / "results.xml"
    # Under pytest, the runner exits on a failure.
    with contextlib.suppress(SystemExit):
        runner.test(
            test_module=f"tests.dma.{module}",
            test_args=flags,
            plusargs=run_flags,
            test_filter=only,
            seed=1,
            results_xml=str(results),
            extra_env={
                "BNN_TEST_CASE": str(case.folder / "case.pickle"),
                "COCOTB_LOG_LEVEL": "WARNING",
                "PYTHONWARNINGS": "ignore::DeprecationWarning",
            },
            **shared,
        )
    ran, failed = get_results(results)
    assert ran
    return failed
