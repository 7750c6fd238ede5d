"""All stages joined for MyHDL's simulator, and each stage alone as an entity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from myhdl import SignalType, block

from bnn.plan.pipeline import Pipeline, Stage
from bnn.rtl.fifo import Channel
from bnn.rtl.pipeline.stage import stage
from bnn.rtl.signals import Clocking, Parts, Stream, bit, like, wire
from bnn.rtl.top import instantiate


@block
def pipeline(
    clocking: Clocking, source: Stream, sink: Stream, plan: Pipeline, depths: Sequence[int]
) -> Parts:
    channels = [sink if n.sink is None else Channel.of_width(n.format.width) for n in plan.links]
    parts = []
    for number, spec in enumerate(plan.stages):
        sources = [channels[n] for n in plan.links_to(number)] or [source]
        exits = plan.links_from(number)
        parts.append(
            stage(clocking, spec, sources, [channels[n] for n in exits], [depths[n] for n in exits])
        )
    return parts


@dataclass(frozen=True, eq=False)
class Entity:
    """A stage with its FIFOs. Only the intake has a `stream_width`, that of the design's input."""

    stage: Stage
    depths: tuple[int, ...]
    sink_widths: tuple[int, ...]
    stream_width: int | None
    replies: bool

    @classmethod
    def of(cls, plan: Pipeline, number: int, depths: Sequence[int], stream_width: int) -> Entity:
        exits = plan.links_from(number)
        return cls(
            plan.stages[number],
            tuple(depths[n] for n in exits),
            tuple(plan.links[n].format.width for n in exits),
            None if number else stream_width,
            number == len(plan.stages) - 1,
        )

    def elaborate(self) -> Any:
        """Its ports are `s_axis0_tdata`, `m_axis0_tready` and so on."""
        sources: list[Any] = [Channel.of_width(form.width) for form in self.stage.sources]
        sinks = [(Stream if self.replies else Channel).of_width(n) for n in self.sink_widths]
        sources = sources or [Stream.of_width(self.stream_width or 0)]
        s, m = (
            SimpleNamespace(
                **{
                    f"axis{n}_t{name}": signal
                    for n, port in enumerate(side)
                    for name, signal in vars(port).items()
                }
            )
            for side in (sources, sinks)
        )
        return instantiate(entity, bit(), bit(), s, m, (self, tuple(sources), tuple(sinks)))


@block
def entity(aclk: SignalType, aresetn: SignalType, s: Any, m: Any, inside: tuple) -> Parts:
    # VHDL-93 cannot read an output port, so the stage drives signals of its own.
    spec, sources, sinks = inside
    parts, inner = [], []
    for port in (*sources, *sinks):
        driven = (
            ["ready"]
            if any(port is n for n in sources)
            else [n for n in vars(port) if n != "ready"]
        )
        own = {name: like(getattr(port, name)) for name in driven}
        parts += [wire(signal, getattr(port, name)) for name, signal in own.items()]
        inner.append(replace(port, **own))
    count = len(sources)
    return parts, stage(
        Clocking(aclk, aresetn), spec.stage, inner[:count], inner[count:], spec.depths
    )
