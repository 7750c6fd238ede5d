"""The head of a stage, which follows a schedule. Its `maps` come after it.

A beat holds `lanes` values side by side, the first at bit 0. A value travels as its level,
`(value − low) / step`. Lanes past a pixel's last channel hold anything.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bnn.network import ValueSet
from bnn.network.window import Window
from bnn.pack.shape import ceil_div, power_of_two
from bnn.plan.schedule import Schedule, Steps, at

STATUS_BITS = 3


@dataclass(frozen=True)
class Format:
    """A sample on a link: pixel after pixel, each in as many beats as its channels need."""

    pixels: int
    channels: int
    lanes: int
    values: ValueSet

    @property
    def pixel_beats(self) -> int:
        return ceil_div(self.channels, self.lanes)

    @property
    def beats(self) -> int:
        return self.pixels * self.pixel_beats

    @property
    def width(self) -> int:
        return self.lanes * self.values.bits

    def by_beat(self, per_channel: np.ndarray) -> np.ndarray:
        """An array by channel as one by (beat, lane). Unused lanes repeat earlier channels."""
        shape = (self.pixel_beats, self.lanes)
        return per_channel[np.arange(math.prod(shape)).reshape(shape) % self.channels]


class Head:
    """A beat is given `latency` clocks after its step."""

    @property
    def schedule(self) -> Schedule:
        return Schedule.each_step(1)

    @property
    def latency(self) -> int:
        return 0


class Pass(Head):
    """Hands each beat on to the maps."""


@dataclass(frozen=True)
class Intake(Head):
    """Takes packets. A bad one still becomes a whole sample, and its status tells the reply."""

    beats: int

    @property
    def schedule(self) -> Schedule:
        return Schedule.each_step(self.beats)


@dataclass(frozen=True)
class Reply(Head):
    """Sends `beats` of each input in turn, as one packet. The last input is the status.

    The status is read when the last `closing` beats are due. If it is bad, it replaces them.
    """

    beats: tuple[int, ...]
    closing: int

    @property
    def schedule(self) -> Schedule:
        ends, loops = np.cumsum([0, *self.beats]).tolist(), (sum(self.beats),)
        takes = (at(loops, range(*span)) for span in pairwise(ends))
        return Schedule(loops, (*takes, at(loops, -self.closing)), at(loops))


@dataclass(frozen=True)
class Join(Head):
    """The inputs' beats side by side, or with `lanes`, added lane by lane."""

    inputs: int
    lanes: int | None = None

    @property
    def schedule(self) -> Schedule:
        return Schedule.each_step(1, inputs=self.inputs)

    @property
    def latency(self) -> int:
        return 0 if self.lanes is None else self.inputs - 1


@dataclass(frozen=True)
class Regroup(Head):
    """Each round has `narrow` beats on one side, and a wide beat for every `ratio` on the other."""

    narrow: int
    ratio: int

    @property
    def _loops(self) -> tuple[int, ...]:
        return (ceil_div(self.narrow, self.ratio), self.ratio)

    def _sides(self) -> tuple[Steps, Steps]:
        loops, (whole, rest) = self._loops, divmod(self.narrow, self.ratio)
        return at(loops, range(whole)) + at(loops, -1, range(rest)), at(loops, None, -1)


class Gather(Regroup):
    @property
    def schedule(self) -> Schedule:
        narrow, wide = self._sides()
        return Schedule(self._loops, (narrow,), wide)


class Scatter(Regroup):
    """A wide beat stays on offer until its last part has gone."""

    @property
    def schedule(self) -> Schedule:
        narrow, wide = self._sides()
        return Schedule(self._loops, (wide,), narrow, looks=at(self._loops, None, 0))


@dataclass(frozen=True)
class Slide(Head):
    """Walks over the padded picture, and gives each window as soon as its last pixel is there.

    A window's taps go column by column. Padding has the level `fill` in every channel. The walk
    starts only when the first pixel is on offer, so that latency does not depend on idle time.
    """

    window: Window
    lengths: tuple[int, ...]
    channels: int
    fill: int

    @property
    def schedule(self) -> Schedule:
        inside, closing = [], []
        for axis, length in enumerate(self.lengths):
            before, stride = self.window.padding[axis][0], self.window.stride[axis]
            first = self.window.span(axis) - 1
            last = first + (self.window.positions(axis, length) - 1) * stride
            inside.append(range(before, before + length))
            closing.append(range(first, last + 1, stride))
        loops = tuple(max(a.stop, b.stop) for a, b in zip(inside, closing, strict=True))
        return Schedule(loops, (at(loops, *inside),), at(loops, *closing), looks=at(loops, 0, 0))

    @property
    def latency(self) -> int:
        return 1


@dataclass(frozen=True)
class Recall(Slide):
    """Gives each window tap by tap, in the `beats` of a pixel, from a ring of the last pixels.

    The pixel that arrives is the last tap. Every place of the walk takes a window's steps.
    """

    beats: int

    @property
    def schedule(self) -> Schedule:
        walk = super().schedule
        loops = (*walk.loops, self.window.taps, self.beats)
        (inside,), (closing,) = walk.takes[0], walk.gives
        looks = at(loops, 0, 0, 0, 0)
        return Schedule(loops, (at(loops, *inside, -1),), at(loops, *closing), looks)

    @property
    def latency(self) -> int:
        return 3 if self.window.taps > 1 else 1

    @property
    def rows(self) -> int:
        """Of the ring. A row is never written while the step before it reads there."""
        return power_of_two(int(self.distances()[0]) + 1)

    def distances(self) -> np.ndarray:
        """For each tap, the beats from its pixel to the one that arrives."""
        up, left = (
            np.arange(size)[::-1] * apart
            for size, apart in zip(self.window.size, self.window.dilation, strict=True)
        )
        return (left[:, None] + up * self.schedule.loops[1]).ravel() * self.beats


@dataclass(frozen=True)
class Repeat(Head):
    """Gives each pixel `across` times, and each row of `columns` pixels `down` times."""

    down: int
    columns: int
    across: int

    @property
    def schedule(self) -> Schedule:
        loops = (self.down, self.columns, self.across)
        return Schedule(loops, (at(loops, 0, None, 0),), at(loops))


@dataclass(frozen=True)
class Reduce(Head):
    """Each channel's greatest level, or sum of levels, over all the pixels of a sample."""

    source: Format
    greatest: bool

    @property
    def schedule(self) -> Schedule:
        loops = (self.source.pixels, self.source.pixel_beats)
        return Schedule(loops, (at(loops),), at(loops, -1))

    @property
    def latency(self) -> int:
        return 1


@dataclass(frozen=True)
class Label(Head):
    """Hands on scores, one a beat, and then the number of the first of the greatest."""

    classes: int

    @property
    def schedule(self) -> Schedule:
        loops = (self.classes + 1,)
        return Schedule(loops, (at(loops, range(self.classes)),), at(loops))
