"""When a stage takes and gives beats. The hardware's control and the timing model both read this.

A stage counts through nested loops, one step a clock. A step waits only for the beats that it takes
and for room for the beat that it gives. As no choice depends on data or on timing, a pipeline that
finishes under one pattern of stalls finishes under all.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

Box = tuple[range, ...]
"""The steps at which each loop's counter is in its range."""

Steps = tuple[Box, ...]
"""The steps that are in any of the boxes."""


@dataclass(frozen=True)
class Schedule:
    """One round of `loops`, the outermost first. `takes` has the steps for each input.

    At the steps in `looks`, the first input must offer a beat, even if it is not taken.
    """

    loops: tuple[int, ...]
    takes: tuple[Steps, ...]
    gives: Steps
    looks: Steps = ()

    @classmethod
    def each_step(cls, *loops: int, inputs: int = 1) -> Schedule:
        return cls(loops, (at(loops),) * inputs, at(loops))

    @property
    def length(self) -> int:
        return math.prod(self.loops)

    @property
    def last(self) -> Steps:
        return at(self.loops, *[-1] * len(self.loops))

    def numbers(self, steps: Steps) -> np.ndarray:
        """The steps, counted from the start of a round."""
        strides = [math.prod(self.loops[n + 1 :]) for n in range(len(self.loops))]

        def of_box(box: Box) -> np.ndarray:
            axes = (
                np.arange(r.start, r.stop, r.step) * n for r, n in zip(box, strides, strict=True)
            )
            return reduce(np.add.outer, axes).ravel()

        return np.unique(np.concatenate([np.zeros(0, int), *map(of_box, steps)]))


def at(loops: tuple[int, ...], *places: int | range | None) -> Steps:
    """One box. A place is a range, one count (-1 is the last), or None for all, as are the rest."""
    ranges = []
    for size, place in zip(loops, (*places, *[None] * len(loops)), strict=False):
        if isinstance(place, int):
            place = range(place % size, place % size + 1)
        ranges.append(range(size) if place is None else place)
    return (tuple(ranges),) if all(ranges) else ()
