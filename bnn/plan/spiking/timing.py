"""Estimated cycles, from the share of each layer's neurons that fires."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from bnn.plan.spiking.layout import Layout
from bnn.plan.spiking.packets import reply_beats
from bnn.plan.spiking.stage import PLANE, Stage

# From a pass's last spike to its first update, and from an update to the next stage's read.
_HANDOVER, _WAY_OUT = 5, 8


def stage_cycles(stage: Stage, activity: float) -> int:
    """For a frame. A spike takes a clock, and so does a word without any."""
    own, population = stage.synapses, stage.population
    inside, across = own.inside(0).mean(), own.inside(1).mean()
    if own.slides:
        channels = own.group * across
    else:
        inside, channels = inside * across, population.inputs[2] / own.words
    # Small counts leave all planes but the lowest empty, and an inverted sign is set in padding.
    empty = max((1 - activity) ** channels, (not own.signed) * (own.planes - 1) / own.planes)
    word = inside * min(own.group, channels * activity + empty) + 1 - inside
    word += own.signed * (own.group - word) / own.planes
    scan, update = math.prod(stage.loops[PLANE:]) * word, stage.lanes / stage.updates + _HANDOVER
    return math.ceil(math.prod(stage.loops[:PLANE]) * max(scan, update))


def frame_cycles(layout: Layout, activity: Mapping[str, float]) -> int:
    stages = [stage_cycles(n, activity[n.population.source]) for n in layout.stages]
    return max(_input_cycles(layout), _reply_cycles(layout), *stages)


def latency(layout: Layout, activity: Mapping[str, float]) -> int:
    """From a lone frame's first beat to its reply's last. A stage works row by row."""
    ends = {layout.graph.input.name: np.array([0, _input_cycles(layout)], float)}
    for stage in layout.stages:
        population, (_, waits_for) = stage.population, stage.synapses.row_spans
        source = ends[population.source]
        ready = np.interp(waits_for / population.inputs[0], np.linspace(0, 1, len(source)), source)
        row = stage_cycles(stage, activity[population.source]) / len(ready)
        before = np.arange(len(ready)) * row
        tail = stage.lanes / stage.updates + _HANDOVER + _WAY_OUT
        done = np.maximum.accumulate(ready - before) + before + row + tail
        ends[population.name] = np.r_[ready[0], done]
    sent = float(_input_cycles(layout))
    for name, beats in reply_beats(layout.graph, layout.spec).items():
        sent = max(sent + beats, ends[layout.outputs[name]][-1])
    return math.ceil(sent)


def most_cycles(layout: Layout) -> int:
    """A bound: every bit is set, and no two stages work at once."""
    stages = (
        math.prod(n.loops) * n.synapses.group + math.prod(n.loops[:PLANE]) * (n.lanes + _HANDOVER)
        for n in layout.stages
    )
    return _input_cycles(layout) + _reply_cycles(layout) + sum(n + 4 * _WAY_OUT for n in stages)


def _input_cycles(layout: Layout) -> int:
    first = layout.graph.input
    return math.prod(first.gives().sizes) // layout.spec.updates[first.name] + 2


def _reply_cycles(layout: Layout) -> int:
    return sum(reply_beats(layout.graph, layout.spec).values())
