import pytest

from bnn.build.script import Script
from bnn.network import dense_chain
from bnn.pack.schedule import bits_read
from bnn.rtl.top import elaborate
from bnn.sim import python
from tests.engines import check_script, make_build
from tests.low_bit import even_chain, signed, unsigned
from tests.networks import random_bytes, random_graph

GRAPH = random_graph([200, 50, 20, 5], ternary=[1])


def read_ports(block, path=""):
    for part in getattr(block, "subs", ()):
        if "storage" in getattr(part, "kwargs", ()):
            yield path, part.args[1]
        yield from read_ports(part, f"{path}/{part.name}")


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (GRAPH, {"shape": "2x8", "banks": 2}),
        (GRAPH, {"shape": "4x16", "batch": 3}),
        (GRAPH, {"shape": "16x1"}),
        (even_chain([20, 3, 2], signed(3), unsigned(2)), {"shape": "1x8"}),
    ],
)
def test_the_reported_bits_are_those_that_the_memories_give(tmp_path, monkeypatch, graph, options):
    build = make_build(tmp_path, graph, **options)
    counted = []

    def bits_for(batches):
        design = elaborate(build.design())
        monkeypatch.setattr(python, "elaborate", lambda _: design)
        # The thresholds are the engine's second memory, after the layer table.
        large = ("datapath", "engine/memory1")
        ports = [port for path, port in read_ports(design.top) if any(n in path for n in large)]
        edge = python.Bench.edge

        def count_reads(bench):
            counted.extend(len(port.data) for port in ports if port.enable)
            edge(bench)

        counted.clear()
        with monkeypatch.context() as patch:
            patch.setattr(python.Bench, "edge", count_reads)
            script = Script(build.spec)
            script.send_samples(graph, random_bytes(graph, batches * build.spec.batch))
            check_script(build, script)
        return sum(counted)

    one_batch = bits_for(2) - bits_for(1)
    assert one_batch / build.spec.batch == bits_read(dense_chain(graph), build.spec)
