"""Adding stages one by one, and changing what a stream carries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnn.network import ValueSet
from bnn.pack.shape import ceil_div
from bnn.plan.maps import Affine, AffineByAdders, Map
from bnn.plan.parts import Format, Gather, Head, Pass, Scatter
from bnn.plan.pipeline import STATUS, Link, Pipeline, Stage

# The timing model keeps a stage's links as the bits of one word.
MAX_PORTS = 62


@dataclass(frozen=True)
class Stream:
    """The result of the stage numbered `stage`. Unless it is `shared`, maps may join that stage."""

    stage: int
    format: Format
    shared: bool = False

    def as_(self, **changes: object) -> Stream:
        """The same beats, read another way."""
        return replace(self, format=replace(self.format, **changes))  # type: ignore[arg-type]


class Wiring:
    """`layer` is the name that new stages get. With `adders_only`, no map has a multiplier."""

    def __init__(self, adders_only: bool) -> None:
        self._affine = AffineByAdders if adders_only else Affine
        self.layer = ""
        self.stages: list[Stage] = []
        self._links: list[Link] = []

    def stage(self, head: Head, sources: Sequence[Stream], given: Format, rounds: int) -> Stream:
        number = len(self.stages)
        self._links += [Link(s.stage, number, port, s.format) for port, s in enumerate(sources)]
        self.stages.append(Stage(self.layer, tuple(s.format for s in sources), head, given, rounds))
        return Stream(number, given)

    def mapped(self, stream: Stream, step: Map) -> Stream:
        # The intake has no clock to spare for a map, as its status must keep in step.
        if stream.shared or stream.stage == 0:
            stream = self.stage(Pass(), [stream], stream.format, stream.format.beats)
        stage = self.stages[stream.stage]
        self.stages[stream.stage] = replace(stage, maps=(*stage.maps, step))
        return Stream(stream.stage, step.result)

    def affine(
        self,
        stream: Stream,
        scale: np.ndarray,
        offset: np.ndarray,
        values: ValueSet,
        clamps: bool = False,
    ) -> Stream:
        """`scale · value + offset` as levels of `values`. The arrays are by (row, lane)."""
        source = stream.format.values
        scale, offset = np.broadcast_arrays(
            np.array(scale, object, ndmin=2), np.array(offset, object)
        )
        factor = scale * source.step // values.step
        addend = (scale * source.low + offset - values.low) // values.step
        if (factor == 1).all() and not addend.any() and not clamps and values.bits == source.bits:
            return stream.as_(values=values)
        return self.line(stream, factor, addend, values, 0 if clamps else None)

    def line(
        self,
        stream: Stream,
        factor: np.ndarray,
        addend: np.ndarray,
        values: ValueSet,
        shift: int | None,
    ) -> Stream:
        """The levels `factor · level + addend`. With a `shift`, they are shifted and clamped."""
        ends = np.stack([addend, addend + factor * (stream.format.values.levels - 1)])
        most = max(int(ends.max()), values.levels << (shift or 0))
        bits = None if shift is None else ValueSet(min(int(ends.min()), 0), most).signed_bits
        result = replace(stream.format, values=values)
        return self.mapped(stream, self._affine(result, factor, addend, bits, shift or 0))

    def recoded(self, stream: Stream, values: ValueSet) -> Stream:
        return self.affine(stream, np.ones(1, int), np.zeros(1, int), values)

    def with_lanes(self, stream: Stream, lanes: int) -> Stream:
        form = stream.format
        lanes = min(lanes, form.channels)
        return self.regrouped(stream, form.channels, replace(form, lanes=lanes))

    def whole(self, stream: Stream) -> Stream:
        return self.with_lanes(stream, stream.format.channels)

    def regrouped(self, stream: Stream, run: int, result: Format) -> Stream:
        """Each run of so many values, which fill their beats but for the last, in other lanes."""
        form = stream.format
        rounds = form.pixels * form.channels // run
        wide = min(math.lcm(form.lanes, result.lanes), run)
        between = Format(rounds, run, wide, form.values)
        if wide > form.lanes:
            head = Gather(ceil_div(run, form.lanes), ceil_div(wide, form.lanes))
            stream = self.stage(head, [stream], between, rounds)
        if wide > result.lanes:
            parts = Scatter(ceil_div(run, result.lanes), ceil_div(wide, result.lanes))
            stream = self.stage(parts, [stream], result, rounds)
        return replace(stream, format=result)

    def finished(self, reply: Stream) -> Pipeline:
        """The last stage also reads the intake's status."""
        stage = self.stages[-1]
        status = Link(0, reply.stage, len(stage.sources), STATUS, is_status=True)
        stages = (*self.stages[:-1], replace(stage, sources=(*stage.sources, STATUS)))
        return Pipeline(stages, (*self._links, status, Link(reply.stage, None, 0, reply.format)))
