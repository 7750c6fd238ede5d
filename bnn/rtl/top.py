"""The outside of every design: one clock, one reset, a stream in and a stream out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from myhdl import SignalType, always_comb, block
from myhdl._simulator import _signals

from bnn.rtl.signals import Clocking, Parts, Stream, bit


@dataclass(frozen=True)
class Design:
    """`core` is a block, called with the clocking, the two streams, and `arguments`."""

    input_width: int
    output_width: int
    core: Callable[..., Parts]
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Elaborated:
    top: Any
    clocking: Clocking
    source: Stream
    sink: Stream


def elaborate(design: Design) -> Elaborated:
    """Fresh signals and blocks. A simulation or conversion uses them up."""
    clocking = Clocking(bit(), bit())
    source, sink = Stream.of_width(design.input_width), Stream.of_width(design.output_width)
    ports = (*vars(clocking).values(), *vars(source).values(), *vars(sink).values())
    return Elaborated(instantiate(top, *ports, design), clocking, source, sink)


def instantiate(outer_block: Callable[..., Parts], *arguments: Any) -> Any:
    """Call a top-level block, so that its conversion is the same text each time."""
    first = len(_signals)
    instance = outer_block(*arguments)
    instance.made_signals = _signals[first:]
    _name_parts(instance)
    return instance


def release(instance: Any) -> None:
    """Once it is used up. MyHDL keeps every signal, and each later simulation visits them all."""
    own = set(map(id, instance.made_signals))
    _signals[:] = [signal for signal in _signals if id(signal) not in own]


@block
def top(
    aclk: SignalType,
    aresetn: SignalType,
    s_axis_tdata: SignalType,
    s_axis_tuser: SignalType,
    s_axis_tlast: SignalType,
    s_axis_tvalid: SignalType,
    s_axis_tready: SignalType,
    m_axis_tdata: SignalType,
    m_axis_tuser: SignalType,
    m_axis_tlast: SignalType,
    m_axis_tvalid: SignalType,
    m_axis_tready: SignalType,
    design: Design,
) -> Parts:
    # VHDL-93 cannot read an output port, so the core drives signals of its own.
    source = Stream(s_axis_tdata, s_axis_tuser, s_axis_tlast, s_axis_tvalid, bit())
    sink = replace(Stream.of_width(len(m_axis_tdata)), ready=m_axis_tready)

    @always_comb
    def outputs() -> None:
        s_axis_tready.next = source.ready
        m_axis_tdata.next = sink.data
        m_axis_tuser.next = sink.user
        m_axis_tlast.next = sink.last
        m_axis_tvalid.next = sink.valid

    return outputs, design.core(Clocking(aclk, aresetn), source, sink, *design.arguments)


def _name_parts(parent: Any) -> None:
    """Number blocks within their parent. MyHDL's own count runs on from design to design."""
    blocks = [part for part in parent.subs if hasattr(part, "subs")]
    kinds = [part.func.__name__ for part in blocks]
    for index, (part, kind) in enumerate(zip(blocks, kinds, strict=True)):
        part.name = f"{kind}{kinds[:index].count(kind)}" if kinds.count(kind) > 1 else kind
        _name_parts(part)
