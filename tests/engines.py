"""Building small engines, and playing scripts to them."""

import shutil

import pytest
from hypothesis import strategies as st

from bnn.build.contents import Target, build_files
from bnn.build.engine_contents import engine_contents
from bnn.build.folder import open_build
from bnn.files import write_folder
from bnn.network import dense_chain
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from bnn.sim.check import SIMULATORS
from bnn.sim.driver import Options
from bnn.synth.toolchain import find_tool

SMALL_SHAPES = ("1x8", "4x2", "2x16", "8x8", "16x4", "1x64", "4x32", "2x128", "8x1", "32x1")


def needs_tools(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not on the PATH")


def simulator(name):
    if cause := SIMULATORS[name].missing():
        pytest.skip(cause)
    return SIMULATORS[name]


def fpga_tool(name):
    return find_tool(name) or pytest.skip(f"{name} is not installed")


def make_build(folder, graph, shape="4x16", **options):
    spec = size_engine(dense_chain(graph), Shape.parse(shape), **options)
    write_folder(
        folder, build_files(engine_contents(graph, spec, "bnn_test"), Target("bnn_test")), "build"
    )
    return open_build(folder)


def check_script(build, script, name="myhdl", **options):
    trace = simulator(name).play(build, script, Options(**options))
    assert script.expected
    assert trace.replies == script.expected
    return trace


engine_options = st.fixed_dictionaries(
    {
        "shape": st.sampled_from(SMALL_SHAPES),
        "batch": st.integers(1, 3),
        "stream_width": st.sampled_from([8, 16, 24, 32, 128]),
        "loadable": st.booleans(),
        "spare": st.booleans(),
        "banks": st.integers(1, 3),
    }
)
