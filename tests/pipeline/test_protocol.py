"""Bad packets, resets and pauses."""

from dataclasses import replace

import pytest

from bnn.build.script import Script
from bnn.pack.packets import Packet, status_packet
from bnn.pack.spec import Request, Status
from bnn.plan.designs import sample_packets
from bnn.sim.driver import Options
from tests.engines import check_script, simulator
from tests.networks import random_bytes
from tests.pipeline.designs import build
from tests.pipeline.graphs import Binary, long_skip


@pytest.fixture(scope="module")
def skip(tmp_path_factory):
    return build(tmp_path_factory.mktemp("skip"), long_skip(4, 2), cycles=60)


@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_bad_packet_gets_an_error_and_spoils_no_other(skip, stall):
    script, raw = Script(skip.spec), random_bytes(skip.graph, 2)
    (good,) = sample_packets(skip.graph, raw[:1], skip.spec)
    cases = [
        (replace(good, beats=good.beats[:-1]), Status.WRONG_LENGTH),
        (replace(good, beats=good.beats[:1]), Status.WRONG_LENGTH),
        (replace(good, beats=good.beats * 9), Status.WRONG_LENGTH),
        (replace(good, kind=Request.LOAD), Status.UNKNOWN_REQUEST),
        (Packet(Request.CLEAR, (0,)), Status.DONE),
        (Packet(3, (0, 0)), Status.UNKNOWN_REQUEST),
    ]
    for packet, status in cases:
        script.send(packet, status_packet(status))
        script.send_samples(skip.graph, raw[1:])
    check_script(skip, script, "ghdl", stall=stall)


def test_one_cycle_of_reset_is_enough_at_any_time(skip):
    script, raw = Script(skip.spec), random_bytes(skip.graph, 3)
    for wait in (0, 7, 40, 90, 150):
        script.send_samples(skip.graph, raw[:2])
        script.send_part(sample_packets(skip.graph, raw[2:], skip.spec)[0], 2)
        script.reset(wait)
    script.send_samples(skip.graph, raw)
    check_script(skip, script, "ghdl")


@pytest.mark.parametrize("stall", [0.2, 0.9, 0.98])
def test_a_skip_around_three_convolutions_never_deadlocks(skip, stall):
    """At 0.98, a beat comes about every 50 cycles, and nothing follows the second frame."""
    script = Script(skip.spec)
    script.send_samples(skip.graph, random_bytes(skip.graph, 2))
    check_script(skip, script, "ghdl", stall=stall)


def test_a_map_that_has_begun_ends_in_the_error(tmp_path):
    net = Binary(4, 4, 8)
    design = build(tmp_path, net.ending_in(net.sums("input", 2)), cycles=200)
    script, raw = Script(design.spec), random_bytes(design.graph, 1)
    (good,) = sample_packets(design.graph, raw, design.spec)
    script.send(replace(good, beats=good.beats[:-1]), status_packet(Status.WRONG_LENGTH))
    script.send_samples(design.graph, raw)
    spoilt, whole = simulator("ghdl").play(design, script, Options()).replies
    assert (len(spoilt.beats), spoilt.beats[-1]) == (31, Status.WRONG_LENGTH)
    assert whole == script.expected[1]
