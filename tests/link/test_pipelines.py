"""The link in front of a pipeline: any input, several outputs, maps and wide beats."""

import json
import zlib
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import bnn
from bnn.build.folder import open_build
from bnn.data import read_samples
from bnn.data.front_end import describe
from bnn.data.overlap import sketch
from bnn.data.settings import TableSettings
from bnn.host.client import Client
from bnn.host.description import design_record, note_record, read_design, read_note
from bnn.host.protocol import Command
from bnn.network import (
    Conv,
    Dense,
    Graph,
    Input,
    Upsample,
    ValueSet,
    chain_graph,
    dense_chain,
    reference,
)
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from bnn.plan.designs import sample_packets
from bnn.plan.spec import PipelineSpec
from bnn.rtl.link import link_spec
from bnn.sim.listen_pins import simulated_pins
from tests.branched import Grower, branched_graph
from tests.engines import simulator
from tests.link.test_commands import serving
from tests.link.test_strangers import record_of
from tests.link.wires import Wire, play_on
from tests.networks import random_bytes, random_graph


def map_and_row():
    """Its first output flows while the sample still arrives."""
    rng = np.random.default_rng(0)
    layers = (
        Input("input", (), (12, 2), [[80, 160]], thermometer=True),
        Conv("map", ("input",), rng.choice([-1, 1], (2, 1, 4))),
        Dense("row", ("input",), rng.choice([-1, 1], (2, 48))),
    )
    return Graph(layers, ("map", "row"))


def narrowing():
    """The reply is the smaller packet, and begins long before the sample ends."""
    first = Input("input", (), (24, 8), [[60, 120, 180]], values=ValueSet(0, 3))
    return chain_graph([first, Conv("mixed", (), np.ones((1, 1, 8)))])


@contextmanager
def wired(folder, name="ghdl"):
    simulator(name)
    with simulated_pins(open_build(folder), name) as pins:
        yield Wire(play_on(pins.run, 4000))


def check_outputs(client, graph, count=2):
    raw = random_bytes(graph, count)
    found, wanted = client.outputs(raw), reference.outputs(graph, raw)
    assert [(k, v.tolist()) for k, v in found.items()] == [
        (k, v.tolist()) for k, v in wanted.items()
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_description_encodes_as_its_network_does(seed):
    graph = branched_graph(seed)
    spec = PipelineSpec(24, False, value_bits=64, output_width=64)
    found, raw = read_design(design_record(spec, graph, 0, None)), random_bytes(graph, 3)
    outline = found.network.graph
    assert found.spec == spec
    assert sample_packets(outline, raw, spec) == sample_packets(graph, raw, spec)
    assert [(n, outline.tensors[n].shape) for n in outline.outputs] == [
        (n, graph.tensors[n].shape) for n in graph.outputs
    ]


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("pipeline", "stream_width", 12),
        ("pipeline", "value_bits", 128),
        ("pipeline", "output_width", 8),
        ("network", "outputs", []),
        ("network", "outputs", [["a", [2**13, 2**13]]]),
        ("network", "outputs", [["a", []]]),
        ("network", "shape", [2**13, 2**13, 2]),
    ],
)
def test_a_pipelines_description_is_checked(part, key, value):
    spec = PipelineSpec(8, False, value_bits=16, output_width=16)
    content = json.loads(zlib.decompress(design_record(spec, map_and_row(), 0, None)[2:]))
    content[part][key] = value
    with pytest.raises(bnn.BnnError, match="damaged"):
        read_design(record_of(json.dumps(content)))


def test_run_prints_what_predict_does_and_loads_nothing(tmp_path):
    simulator("ghdl")
    network, samples = bnn.Network(map_and_row()), tmp_path / "x.npy"
    np.save(samples, random_bytes(network.graph, 2))
    bnn.build_design(network, tmp_path / "b", uart=True, clock_mhz=25, name="pipe")
    assert link_spec(open_build(tmp_path / "b").spec, network.graph, 25e6).queued_requests
    with bnn.listen(tmp_path / "b", simulator="ghdl") as server, serving(server) as url:
        with bnn.connect(url) as device:
            with pytest.raises(bnn.BnnError, match="is a pipeline"):
                device.load("mnist-tfc")
            # One beat of a sample is left behind. The next session must end it, and drop its reply.
            device.client.channel.exchange(
                Command.FEED, 0, bytes(device.client.spec.stream_width // 8)
            )
        found = bnn.run(url, samples).predictions
    wanted = reference.outputs(network.graph, np.load(samples))
    scores, other = wanted.values()
    assert [p.scores for p in found] == scores.tolist()
    assert [p.label_map for p in found] == scores.argmax(axis=-1).tolist()
    assert [p.outputs for p in found] == [{"row": row} for row in other.tolist()]


def test_a_small_reply_waits_in_the_link(tmp_path):
    graph = narrowing()
    bnn.build_design(bnn.Network(graph), tmp_path)
    assert link_spec(open_build(tmp_path).spec, graph, 25e6).queued_replies
    with wired(tmp_path) as wire:
        check_outputs(Client(wire.channel()), graph)


def test_beats_wider_than_a_frame_and_whole_rows_of_scores(tmp_path):
    grower = Grower(1, (24,), most_bits=1)
    graph = grower.graph(grower.scores(grower.dense("input", 2)))
    options = {"arch": "pipeline", "stream_width": 2056, "cycles": 5}
    bnn.build_design(bnn.Network(graph), tmp_path, **options)
    assert open_build(tmp_path).spec.whole_pixels
    with wired(tmp_path) as wire:
        abandoned = wire.channel()
        abandoned.exchange(Command.OPEN)
        abandoned.exchange(Command.FEED, 0, bytes(9))
        check_outputs(Client(abandoned), graph, 1)


def test_a_map_that_no_link_could_hold_is_refused_by_name(tmp_path):
    first = replace(narrowing().input, shape=(2048, 2048, 1))
    graph = Graph((first, Upsample("bigger", ("input",), (1, 2))), ("bigger",))
    with pytest.raises(bnn.BnnError, match="'bigger' begins before a sample has ended"):
        bnn.build_design(bnn.Network(graph), tmp_path / "out", uart=True)
    assert not (tmp_path / "out").exists()


def test_a_table_is_read_by_its_column_names(tmp_path):
    """Its record of the training rows is far larger than a device's note."""
    graph = random_graph([3, 4])
    engine, rows = size_engine(dense_chain(graph), Shape(1, 8)), random_bytes(graph, 300)
    front_end = describe(TableSettings(columns=("a", "b", "c"))) | {"training_sketch": sketch(rows)}
    graph, table = replace(graph, front_end=front_end), tmp_path / "new.csv"
    table.write_text("c,extra,a,b\n30,7,10,20\n")
    record = design_record(PipelineSpec(8, False, value_bits=8, output_width=8), graph, 0, None)
    assert len(record) < 512
    for outline in (read_design(record).network, read_note(note_record(graph, 512), engine)):
        assert read_samples([table], outline.graph).tolist() == [[10, 20, 30]]
