"""Choosing an event-driven pipeline: each layer gets as many lanes as its load needs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from bnn.build.balance import NoPipelineError, check_pace, check_stream_width, rising
from bnn.build.cost import Resources
from bnn.build.devices import Device, Family
from bnn.build.spiking_cost import estimate_layout, estimate_stage
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.network.populations import Population, populations
from bnn.pack.shape import ceil_div
from bnn.plan.spiking import timing
from bnn.plan.spiking.layout import Layout, most_updates
from bnn.plan.spiking.spec import MAX_CYCLES, MAX_LANES, SpikingSpec
from bnn.plan.spiking.stage import Stage, Synapses

USUAL_ACTIVITY = 1 / 3
_USUAL_ADDITIONS_A_CLOCK = 80
# Activity varies from frame to frame, and stages wait for each other now and then.
_LOAD = 0.9
_LUTS_A_BLOCK = 60
_LATENCY_FRAMES = 2
_QUIET_SHARE, _QUIET_WORTH = 1 / 3, 1.15


@dataclass(frozen=True, eq=False)
class Laned:
    """The cycles are estimated at `activity`, which is by layer."""

    layout: Layout
    activity: Mapping[str, float]
    cycles: int
    latency: int
    resources: Resources


class _Option(NamedTuple):
    stage: Stage
    cost: float
    cycles: int
    empty_cycles: int


class LaneChooser:
    def __init__(self, graph: Graph, activity: float | None, stream_width: int | None) -> None:
        check_stream_width(stream_width)
        self._graph, self._found = graph, populations(graph)
        self._activity = _activities(graph, activity)
        self._streams = _streams(graph, stream_width)
        self._options = cache(self._find_options)
        self._draft = cache(self._find_draft)

    def choose(self, device: Device, cycles: float | None) -> Laned:
        """With `cycles`, the smallest that meets them; with a device alone, the fastest that fits;
        with neither, one of about 80 additions a clock."""
        check_pace(cycles)
        fastest, budgets = self._draft(1, device.family), [self._usual_budget()]
        if cycles is not None:
            if cycles < fastest.cycles:
                cause = f"the fastest takes about {fastest.cycles:,} cycles a frame, not {cycles:g}"
                raise NoPipelineError(device, fastest.cycles, fastest.resources, cause)
            budgets = [int(min(cycles, MAX_CYCLES))]
        elif not device.unlimited:
            budgets = list(
                rising(fastest.cycles, self._draft(MAX_CYCLES, device.family).cycles * 2)
            )
        drafts = []
        for budget in budgets:
            drafts.append(self._draft(max(budget, fastest.cycles), device.family))
            if not drafts[-1].resources.shortfalls(device, room_to_route=True):
                return drafts[-1]
        nearest = min(drafts, key=lambda draft: draft.resources.overuse(device))
        cause = "; ".join(nearest.resources.shortfalls(device, room_to_route=True))
        raise NoPipelineError(device, nearest.cycles, nearest.resources, cause)

    def _usual_budget(self) -> int:
        additions = sum(
            math.prod(n.sizes[:2]) * n.weights.size * n.taken.plain_bits * self._activity[n.source]
            for n in self._found.members
            if n.weights is not None
        )
        inputs = math.prod(self._graph.input.gives().sizes)
        return math.ceil(max(additions / _USUAL_ADDITIONS_A_CLOCK, inputs / 2))

    def _find_draft(self, budget: int, family: Family) -> Laned:
        """Late layers with few rows start late, so some get more lanes to bound the latency."""
        limits = {n.name: _LOAD * budget for n in self._found.members}
        best = self._within(budget, limits, family)
        while best.latency > _LATENCY_FRAMES * _LOAD * budget > 2 * _LOAD:
            trials = [
                limits | {n.population.name: 0.8 * self._cycles(n)} for n in best.layout.stages
            ]
            drafts = [self._within(budget, trial, family) for trial in trials]
            gains = [
                (best.latency - n.latency) / max(1, _cost(n.resources) - _cost(best.resources))
                for n in drafts
            ]
            if max(gains) <= 0:
                break
            limits, best = trials[gains.index(max(gains))], drafts[gains.index(max(gains))]
        return best

    def _within(self, budget: int, limits: Mapping[str, float], family: Family) -> Laned:
        first = self._graph.input
        size, counts = math.prod(first.gives().sizes), self._update_counts(first.name)
        updates = {first.name: next((n for n in counts if size <= n * budget / 2), counts[-1])}
        stages = []
        for member in self._found.members:
            options = self._options(member, updates[member.source], family)
            stages.append(_pick(options, limits[member.name], budget))
            updates[member.name] = stages[-1].updates
        lanes = {stage.population.name: stage.lanes for stage in stages}
        spec = replace(self._streams, lanes=lanes, updates=updates)
        layout = Layout(self._graph, spec, tuple(stages), self._found.outputs)
        most = min(timing.most_cycles(layout), MAX_CYCLES)
        layout = replace(layout, spec=replace(spec, most_cycles=most))
        pace = timing.frame_cycles(layout, self._activity), timing.latency(layout, self._activity)
        return Laned(layout, self._activity, *pace, estimate_layout(layout, family))

    def _find_options(self, member: Population, arriving: int, family: Family) -> list[_Option]:
        stages = _stages(Synapses(member, arriving), self._update_counts(member.name))
        return [
            _Option(n, _cost(estimate_stage(n, family)), self._cycles(n), timing.stage_cycles(n, 0))
            for n in stages
        ]

    def _update_counts(self, name: str) -> list[int]:
        most = most_updates(self._graph, self._found, self._streams, name)
        return [1 << n for n in range(most.bit_length())]

    def _cycles(self, stage: Stage) -> int:
        return timing.stage_cycles(stage, self._activity[stage.population.source])


def _streams(graph: Graph, stream_width: int | None) -> SpikingSpec:
    """A beat holds whole values."""
    bits = graph.input.values.plain_bits
    width = stream_width or (32 if bits <= 32 else 64)
    if width < bits:
        graph.input.refuse(
            f"gives values of {bits} bits, which do not fit a beat of {width}. "
            f"Use --stream-width {8 * ceil_div(bits, 8)} or more"
        )
    widest = max(graph.tensors[name].values.plain_bits for name in graph.outputs)
    return SpikingSpec(width, 32 if widest <= 8 else 64)


def _pick(options: list[_Option], limit: float, budget: int) -> Stage:
    """The cheapest within the limit, or else the fastest. One that is quick on a quiet frame may
    cost a little more."""
    limit = max(limit, min(option.cycles for option in options))
    return min(
        (option for option in options if option.cycles <= limit),
        key=lambda n: n.cost * (1 if n.empty_cycles <= _QUIET_SHARE * budget else _QUIET_WORTH),
    ).stage


def _stages(synapses: Synapses, update_counts: list[int]) -> Iterator[Stage]:
    channels = synapses.population.sizes[2]
    for updates in update_counts:
        counts = {updates * ceil_div(channels, updates * n) for n in range(1, channels + 1)}
        for lanes in [synapses.group] if synapses.own_channel else sorted(counts):
            if lanes <= MAX_LANES and lanes % updates == 0:
                yield Stage(synapses, lanes, updates)


def _cost(resources: Resources) -> float:
    return resources.luts + _LUTS_A_BLOCK * resources.brams


def _activities(graph: Graph, given: float | None) -> dict[str, float]:
    """`given` for every layer that fires, or else what the network's notes say."""
    if given is not None and not 0 <= given <= 1:
        raise BnnError(f"An activity of {given:g} is impossible. Give a share from 0 to 1.")
    noted = graph.notes.get("activity")
    shares = {}
    for name, tensor in graph.tensors.items():
        share = noted.get(name) if isinstance(noted, dict) else None
        if not isinstance(share, int | float) or not 0 <= share <= 1:
            share = 0.5 if tensor.values.low < 0 else USUAL_ACTIVITY
        if given is not None:
            # Signed values set many bits however quiet the neurons are.
            share = max(share, given) if tensor.values.low < 0 else given
        shares[name] = share
    return shares
