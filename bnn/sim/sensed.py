"""Streaming a sensor's rows through a build, and comparing every window with the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnn.build.folder import Build
from bnn.build.script import Script
from bnn.data.stretches import Stretch
from bnn.pack.packets import Packet
from bnn.sim.check import Outcome, least_timed, outcome_of
from bnn.sim.driver import Options, Simulator


def check_sensed(
    build: Build, stretches: Sequence[np.ndarray], simulator: Simulator, options: Options
) -> Outcome:
    """Each stretch of raw rows ends with a window, and a reset parts it from the next.

    The last one gives the cycles. If it is too short for that it is repeated, and the further
    windows are compared too, but have no `values`.
    """
    graph, sensor, script = build.graph, build.sensor, Script(build.spec)
    assert sensor
    expected: list[Packet] = []
    *others, last = stretches
    for rows in others:
        script.send_rows(graph, sensor, rows)
        script.await_replies()
        expected += script.expected
        script.reset()
    cut = sensor.cut
    count = len(expected) + Stretch(last).windows(cut)
    length = max(len(last), cut.span + (least_timed(build) - 1) * cut.stride)
    script.send_rows(graph, sensor, last[np.arange(length) % len(last)])
    expected += script.expected
    trace = simulator.play(build, script, options)
    replies = [reply for part in (*trace.earlier_replies, trace.replies) for reply in part]
    sent = len(expected)
    outcome = outcome_of(build, expected, replace(trace, replies=replies), graph, 0, sent, sent)
    return replace(outcome, values=outcome.values[:count])
