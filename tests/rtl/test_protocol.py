"""Packets that are wrong, loads that fail, and resets at awkward moments."""

from dataclasses import replace

import pytest

from bnn.build.script import Script
from bnn.network import dense_chain, reference
from bnn.pack.image import load_image
from bnn.pack.packets import Packet, request, sample_packets, score_packets, status_packet
from bnn.pack.program import pack_network
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from bnn.pack.spec import Request, Status
from tests.engines import check_script, make_build
from tests.networks import random_bytes, random_graph

GRAPH = random_graph([70, 20, 5])
RAW = random_bytes(GRAPH, 3)
SAMPLE = sample_packets(GRAPH, RAW, 32)[0]

every_simulator = pytest.mark.parametrize("simulator", ["myhdl", "ghdl", "verilator"])


@pytest.fixture(scope="module", params=[1, 3], ids="batch {}".format)
def preloaded(request, tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("preloaded"), GRAPH, batch=request.param)


@pytest.fixture(scope="module")
def loadable(tmp_path_factory):
    return make_build(tmp_path_factory.mktemp("loadable"), GRAPH, loadable=True, batch=2)


def image_for(spec, graph=GRAPH):
    return load_image(pack_network(dense_chain(graph), spec), spec)


@pytest.mark.parametrize("beats", [1, 2, 4, 7, 11])
def test_a_sample_of_the_wrong_length_spoils_no_other(preloaded, beats):
    script = Script(preloaded.spec)
    script.send_samples(GRAPH, RAW[:1])
    script.send(
        Packet(Request.SAMPLE, (SAMPLE.beats * 4)[:beats]), status_packet(Status.WRONG_LENGTH)
    )
    script.send_samples(GRAPH, RAW)
    check_script(preloaded, script, stall=0.2)


def test_other_requests_are_answered_in_order(preloaded):
    script = Script(preloaded.spec)
    script.send(Packet(Request.CLEAR, (0,)), status_packet(Status.DONE))
    script.send_samples(GRAPH, RAW[:1])
    script.send(Packet(Request.LOAD, (1, 2, 3)), status_packet(Status.UNKNOWN_REQUEST))
    script.send(Packet(3, SAMPLE.beats), status_packet(Status.UNKNOWN_REQUEST))
    script.send_samples(GRAPH, RAW)
    check_script(preloaded, script)


def test_spare_bits_of_the_last_beat_are_ignored(preloaded):
    script = Script(preloaded.spec)
    noisy = replace(SAMPLE, beats=(*SAMPLE.beats[:-1], SAMPLE.beats[-1] | 0xFFFFFFC0))
    script.send(noisy, score_packets(reference.scores(GRAPH, RAW[:1]), 32)[0])
    check_script(preloaded, script)


def test_a_lone_sample_does_not_wait_for_a_full_batch(preloaded):
    script = Script(preloaded.spec)
    for row in range(len(RAW)):
        script.send_samples(GRAPH, RAW[row : row + 1])
        script.await_replies()
    check_script(preloaded, script)


def test_a_reset_in_any_cycle_leaves_nothing_behind(preloaded):
    """`tvalid` is high across the end of each reset. A stray or lost beat would shift a reply."""
    script = Script(preloaded.spec)
    for cycles in range(preloaded.latency_cycles + 5):
        script.send_samples(GRAPH, RAW[:2])
        script.reset(cycles)
        script.send_samples(GRAPH, RAW[2:])
        script.await_replies()
    trace = check_script(preloaded, script, "ghdl", stall=0.1)
    assert [replies[0] for replies in trace.earlier_replies[1:]] == script.expected * cycles


@every_simulator
def test_bad_loads_give_errors_until_a_good_one(loadable, simulator):
    spec, script = loadable.spec, Script(loadable.spec)
    image = image_for(spec)
    other = size_engine(dense_chain(GRAPH), Shape(2, 32), loadable=True, batch=2)

    def flipped(byte):
        return image[:byte] + bytes([image[byte] ^ 4]) + image[byte + 1 :]

    bad_images = [
        (image[:-4], Status.BAD_IMAGE),
        (image[: len(image) // 8 * 4], Status.BAD_IMAGE),
        (image[:4], Status.BAD_IMAGE),
        (image + bytes(4), Status.BAD_IMAGE),
        (image + image, Status.BAD_IMAGE),
        *(
            (flipped(byte), Status.BAD_IMAGE)
            for byte in (12, 13, 24, len(image) - 9, len(image) - 1)
        ),
        (flipped(3), Status.FOREIGN_IMAGE),
        (image_for(other), Status.FOREIGN_IMAGE),
    ]
    script.send(SAMPLE, status_packet(Status.NO_NETWORK))
    for bad, verdict in bad_images:
        script.send_image(bad, verdict)
        script.send(SAMPLE, status_packet(Status.NO_NETWORK))
        script.send_image(image)
        script.send_samples(GRAPH, RAW[:1])
    check_script(loadable, script, simulator, stall=0.1)


@every_simulator
def test_one_engine_runs_networks_one_after_the_other(loadable, simulator):
    """Each load follows samples at once, which must still be scored by the network before."""
    others = [
        random_graph([33, 9, 40, 3, 16], 1, [0, 3], "scaled"),
        random_graph([130, 2], 2),
        GRAPH,
    ]
    script = Script(loadable.spec)
    for graph in others:
        script.send_image(image_for(loadable.spec, graph))
        script.send_samples(graph, random_bytes(graph, 3))
    check_script(loadable, script, simulator, stall=0.4)


def test_a_reset_unloads_the_network_even_in_mid_load(loadable):
    script = Script(loadable.spec)
    script.load(GRAPH)
    script.send_part(request(Request.LOAD, image_for(loadable.spec), 32), 30)
    script.reset()
    script.send(SAMPLE, status_packet(Status.NO_NETWORK))
    script.load(GRAPH)
    script.send_samples(GRAPH, RAW)
    check_script(loadable, script)
