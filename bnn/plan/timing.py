"""A cycle-accurate simulation of the handshakes alone, and FIFO sizes from it.

A step that gives a beat books a place in each of its stage's FIFOs. The beat is on offer one clock
after the stage's latency, and its place is free one clock after it is taken.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bnn.errors import BnnError
from bnn.pack.shape import ceil_div
from bnn.plan.pipeline import Pipeline

MAX_BEATS = 2**27
"""In one simulation, on all links together."""

# What the search for smaller FIFOs may simulate, in beats: a few seconds' worth.
_SEARCH_BEATS = 2 * 10**8
_SPARE_SAMPLES = 4
_LONGER_RUN_BEATS = 2**22


@dataclass(frozen=True)
class Timing:
    """After `settling` replies, each comes `cycles` after the one before."""

    cycles: int
    latency: int
    settling: int
    is_steady: bool
    """Whether every link was seen to repeat itself, which proves that the pace holds for ever."""


@dataclass(frozen=True, eq=False)
class _Run:
    """For each link, the clocks at which its beats were booked and taken."""

    booked: list[np.ndarray]
    taken: list[np.ndarray]
    finished: bool


def sized(pipeline: Pipeline, budget: int) -> tuple[tuple[int, ...], Timing]:
    """FIFO depths, and the pace that they give.

    Keeping the slowest stage busy while a line buffer refills takes a queue of whole windows. So
    where the budget allows, that stage may idle for a sixteenth of its time.
    """
    own = pipeline.cycles
    if (relaxed := min(budget, own + own // 16)) > own:
        depths = _least_depths(pipeline, relaxed)
        if (pace := timing(pipeline, depths)).is_steady:
            return depths, pace
    depths = _least_depths(pipeline, own)
    return depths, timing(pipeline, depths)


def _least_depths(pipeline: Pipeline, cycles: int) -> tuple[int, ...]:
    """Each is the least that keeps the pace, given those settled before."""
    model = _Model(pipeline, cycles)
    # With room everywhere and input spread over a sample's time, the fills are an upper bound.
    while True:
        roomy = model.run(model.room, spread=True)
        depths = [_greatest_fill(*times) for times in zip(roomy.booked, roomy.taken, strict=True)]
        if model.keeps_pace(depths):
            break
        model.lengthen(2 * model.samples)
    tries = _SEARCH_BEATS // sum(model.room)
    for link in sorted(
        range(len(depths)), key=lambda n: -depths[n] * pipeline.links[n].format.width
    ):
        too_few = 0
        while depths[link] - too_few > 1 and (tries := tries - 1) >= 0:
            enough = depths[link]
            # Most links need far less than their fill, so the search starts low.
            depths[link] = min(2 * too_few + 1, (too_few + enough) // 2)
            if not model.keeps_pace(depths):
                too_few, depths[link] = depths[link], enough
    return tuple(depths)


def timing(pipeline: Pipeline, depths: Sequence[int]) -> Timing:
    """With input that never pauses, and replies that are always taken."""
    model = _Model(pipeline, pipeline.cycles)
    for _ in range(4):
        run = model.run(depths, paced=False)
        if not run.finished:
            raise BnnError("The FIFOs are too small for a sample to pass.")
        ends = run.taken[-1].reshape(model.samples, -1)[:, -1]
        gaps = np.diff(ends)
        settling = int(np.flatnonzero(np.append(0, gaps) != gaps[-1])[-1])
        steady = model.repeats(run, depths, int(gaps[-1]))
        if steady or sum(model.room) > _LONGER_RUN_BEATS:
            break
        model.lengthen(2 * model.samples)
    return Timing(int(gaps[-1]), int(ends[0]) + 1, settling, steady)


class _Model:
    def __init__(self, pipeline: Pipeline, cycles: int) -> None:
        self._pipeline, self._cycles = pipeline, cycles
        self.lengthen(1)
        events = [self._events(number) for number in range(len(pipeline.stages))]
        self._table = np.concatenate(events)
        self._starts = np.cumsum([0, *map(len, events)])
        ports = [(pipeline.links_to(n), pipeline.links_from(n)) for n in range(len(events))]
        widest = max(len(side) for both in ports for side in both)
        self._ports = np.array([[s + [-1] * (widest - len(s)) for s in both] for both in ports])
        stages = pipeline.stages
        self._links = np.array(
            [
                (n.source, -1 if n.sink is None else n.sink, stages[n.source].latency + 1)
                for n in pipeline.links
            ]
        )
        latency = int(self.run(self.room, spread=True).taken[-1][-1])
        self.lengthen(2 * ceil_div(latency, self._cycles) + _SPARE_SAMPLES)

    def lengthen(self, samples: int) -> None:
        self.samples = samples
        self.room = [samples * link.format.beats for link in self._pipeline.links]
        if sum(self.room) > MAX_BEATS:
            raise BnnError(
                f"Sizing the FIFOs would take more than the limit of {MAX_BEATS:,} beats. Build "
                "for a part of the picture, with --tile."
            )
        self._clocks = np.empty((2, sum(self.room)), np.int64)

    def run(self, depths: Sequence[int], paced: bool = True, spread: bool = False) -> _Run:
        """A `paced` source starts each sample no sooner than the pace asks for it.

        Each run overwrites the one before, as fresh memory takes a while to map.
        """
        # Numba takes a while to import, and the engine never needs it.
        from bnn.plan.handshakes import simulate

        offsets = np.cumsum([0, *self.room])
        booked, taken = self._clocks
        rounds = np.array([stage.rounds * self.samples for stage in self._pipeline.stages])
        wiring = (self._table, self._starts, rounds, self._ports, self._links, offsets)
        finished = simulate(*wiring, np.array(depths), self._cycles * paced, spread, booked, taken)
        spans = [slice(*ends) for ends in pairwise(offsets)]
        return _Run([booked[s] for s in spans], [taken[s] for s in spans], finished)

    def keeps_pace(self, depths: Sequence[int]) -> bool:
        return self.repeats(self.run(depths), depths, self._cycles)

    def repeats(self, run: _Run, depths: Sequence[int], cycles: int) -> bool:
        """Whether the last sample repeats the one before on every link, as far back as any step
        looks. Then all later ones would, too."""
        for link, depth, *times in zip(
            self._pipeline.links, depths, run.booked, run.taken, strict=True
        ):
            beats = link.format.beats
            for recent in (clocks[-(2 * beats + depth) :] for clocks in times):
                if not run.finished or (recent[beats:] - recent[:-beats] != cycles).any():
                    return False
        return True

    def _events(self, number: int) -> np.ndarray:
        """For each step that can wait: the steps since the last, and masks of the inputs that it
        needs, the inputs that it takes and the FIFOs that it books."""
        schedule = self._pipeline.stages[number].head.schedule
        links = [self._pipeline.links[n] for n in self._pipeline.links_from(number)]
        takes = [schedule.numbers(steps) for steps in schedule.takes]
        gives = [schedule.numbers(schedule.last if n.is_status else schedule.gives) for n in links]
        looks = schedule.numbers(schedule.looks)
        steps = np.unique(np.concatenate([*takes, *gives, looks]))

        def mask(ports: list[np.ndarray]) -> np.ndarray:
            return np.sum(
                [np.isin(steps, own).astype(np.int64) << n for n, own in enumerate(ports)], 0
            )

        gaps = np.diff(steps, prepend=steps[-1] - schedule.length)
        return np.column_stack([gaps, mask(takes) | mask([looks]), mask(takes), mask(gives)])


def _greatest_fill(booked: np.ndarray, taken: np.ndarray) -> int:
    return int((np.arange(1, len(booked) + 1) - np.searchsorted(taken, booked)).max())
