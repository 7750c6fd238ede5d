"""One stage: its head, its maps, and a FIFO for each reader."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from myhdl import Signal, block

from bnn.plan import parts as plan
from bnn.plan.maps import Affine, AffineByAdders, Combine, Search, Table, Winner
from bnn.plan.matrix import Folded, ShiftAdd, Unrolled
from bnn.plan.pipeline import Stage
from bnn.rtl.fifo import Channel, Flow, fifo
from bnn.rtl.pipeline import ends, maps, moving, windows
from bnn.rtl.pipeline.control import Control, Frame, follow, unless_lacking
from bnn.rtl.pipeline.folded import folded
from bnn.rtl.pipeline.shifting import shift_add
from bnn.rtl.pipeline.unrolled import unrolled
from bnn.rtl.signals import Clocking, Parts, Stream, bit, delay, field, tap, vector

_BLOCKS: dict[type, Callable[..., Parts]] = {
    Folded: folded,
    ShiftAdd: shift_add,
    Unrolled: unrolled,
    plan.Gather: moving.gather,
    plan.Join: moving.joined,
    plan.Label: ends.label,
    plan.Pass: moving.hand_on,
    plan.Reduce: moving.reduce,
    plan.Repeat: moving.repeat,
    plan.Scatter: moving.scatter,
    plan.Slide: windows.slide,
    plan.Recall: windows.recall,
    Affine: maps.affine,
    AffineByAdders: maps.affine,
    Combine: maps.combine,
    Search: maps.search,
    Table: maps.table,
    Winner: maps.winner,
}


@block
def stage(
    clocking: Clocking,
    spec: Stage,
    sources: Sequence[Any],
    sinks: Sequence[Any],
    depths: Sequence[int],
) -> Parts:
    """The intake's source and the reply's sink are `Stream`s, and all others `Channel`s.

    Every `valid` is a register, and no `ready` depends on another. The intake's last sink is the
    status.
    """
    if isinstance(spec.head, plan.Intake):
        return first_stage(clocking, spec, sources[0], sinks, depths)
    if isinstance(spec.head, plan.Reply):
        return last_stage(clocking, spec, sources, sinks[0], depths[0])
    control, flow = Control.of(spec.head.schedule), Flow.of_width(spec.given.width)
    frame = Frame(clocking, control, tuple(source.data for source in sources), flow.data)
    rooms = tuple(bit() for _ in sinks)
    parts = [
        follow(clocking, control, sources, rooms),
        _BLOCKS[type(spec.head)](spec.head, frame),
        delay(clocking, spec.head.latency, control.gives, flow.valid),
    ]
    for step in spec.maps:
        earlier, flow = flow, Flow.of_width(step.result.width)
        parts.append(_BLOCKS[type(step)](step, clocking, earlier, flow.data))
        parts.append(delay(clocking, step.latency, earlier.valid, flow.valid))
    exits = zip(rooms, sinks, depths, strict=True)
    return parts, [fifo(clocking, control.gives, room, flow, sink, n) for room, sink, n in exits]


@block
def first_stage(
    clocking: Clocking, spec: Stage, source: Stream, sinks: Sequence[Channel], depths: Sequence[int]
) -> Parts:
    values, status = Flow.of_width(spec.given.width), Flow.of_width(plan.STATUS_BITS)
    parts, has_room, status_room = [], Signal(True), bit()
    for sink, depth in zip(sinks[:-1], depths, strict=False):
        room, others, has_room = bit(), has_room, bit()
        parts.append(fifo(clocking, values.valid, room, values, sink, depth))
        parts.append(unless_lacking(others, Signal(True), room, has_room))
    return (
        parts,
        fifo(clocking, status.valid, status_room, status, sinks[-1], depths[-1]),
        ends.intake(spec.head, clocking, source, has_room, status_room, values, status),
    )


@block
def last_stage(
    clocking: Clocking, spec: Stage, sources: Sequence[Channel], sink: Stream, depth: int
) -> Parts:
    width, room = len(sink.data), bit()
    control, beats = Control.of(spec.head.schedule), Flow.of_width(width + 3)
    frame = Frame(clocking, control, tuple(source.data for source in sources), beats.data)
    queued = Channel(vector(width + 3), sink.valid, sink.ready)
    return (
        follow(clocking, control, sources, (room,)),
        ends.reply(spec.head, frame, beats.valid),
        fifo(clocking, beats.valid, room, beats, queued, depth),
        field(queued.data, 0, sink.data),
        tap(queued.data, width, sink.last),
        field(queued.data, width + 1, sink.user),
    )
