"""Stages, and the links between them."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.network import ValueSet
from bnn.plan.maps import Map
from bnn.plan.parts import STATUS_BITS, Format, Head, Intake

STATUS = Format(1, 1, 1, ValueSet(0, 2**STATUS_BITS - 1))


@dataclass(frozen=True, eq=False)
class Stage:
    """One entity: a head, its maps, and a FIFO for each stage that reads the result.

    `given` is the format that the head gives, and `rounds` counts its schedule's for each sample.
    """

    layer: str
    sources: tuple[Format, ...]
    head: Head
    given: Format
    rounds: int
    maps: tuple[Map, ...] = ()

    @property
    def result(self) -> Format:
        return self.maps[-1].result if self.maps else self.given

    @property
    def cycles(self) -> int:
        """For each sample, if it never waits."""
        return self.rounds * self.head.schedule.length

    @property
    def latency(self) -> int:
        return self.head.latency + sum(step.latency for step in self.maps)


@dataclass(frozen=True)
class Link:
    """From the stage numbered `source` to the input `port` of `sink`, or with None, out."""

    source: int
    sink: int | None
    port: int
    format: Format
    is_status: bool = False


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Stages come after their sources. The first is the intake, and the last sends replies."""

    stages: tuple[Stage, ...]
    links: tuple[Link, ...]

    def __post_init__(self) -> None:
        assert isinstance(self.stages[0].head, Intake)

    @property
    def cycles(self) -> int:
        return max(stage.cycles for stage in self.stages)

    def links_from(self, stage: int) -> list[int]:
        return [n for n, link in enumerate(self.links) if link.source == stage]

    def links_to(self, stage: int) -> list[int]:
        return [n for n, link in enumerate(self.links) if link.sink == stage]
