"""A stage for each population, each behind a ring that its source fills."""

from __future__ import annotations

from myhdl import SignalType, block

from bnn.plan.parts import STATUS_BITS
from bnn.plan.spiking.layout import Layout
from bnn.plan.spiking.stage import Stage
from bnn.rtl.counters import index
from bnn.rtl.fifo import Channel, Flow, fifo
from bnn.rtl.logic import all_of
from bnn.rtl.signals import Clocking, Parts, Stream, bit, vectors
from bnn.rtl.spiking.ends import intake, reply
from bnn.rtl.spiking.ring import Rows, ring
from bnn.rtl.spiking.summing import Event, Totals, accumulate, scan
from bnn.rtl.spiking.updating import update
from bnn.rtl.spiking.walk import Word, walk


@block
def spiking_pipeline(clocking: Clocking, source: Stream, sink: Stream, layout: Layout) -> Parts:
    """Nothing is ever dropped: a layer waits until all that read it have room."""
    graph, inner = layout.graph, Clocking(clocking.clock, bit())
    flows = {
        name: Flow.of_width(count * graph.tensors[name].values.plain_bits)
        for name, count in layout.spec.updates.items()
    }
    room = {name: bit() for name in flows}
    rooms: dict[str, list[SignalType]] = {name: [] for name in flows}
    parts, outputs = [], []
    for stage in layout.stages:
        name, giver = stage.population.name, stage.population.source
        rooms[giver].append(own_room := bit())
        parts.append(layer(inner, stage, flows[giver], own_room, flows[name], room[name]))
    for name, giver in layout.outputs.items():
        rooms[giver].append(own_room := bit())
        outputs.append(Rows.of(shape := layout.output_ring(name)))
        parts.append(ring(clocking, shape, flows[giver], own_room, outputs[-1]))
    first, status_room = graph.input.name, bit()
    status, owed = Flow.of_width(STATUS_BITS), Channel.of_width(STATUS_BITS)
    ports = (room[first], flows[first], status_room, status, owed.valid, inner.resetn)
    return (
        parts,
        [all_of(rooms[name], room[name]) for name in flows],
        intake(clocking, layout, source, *ports),
        fifo(clocking, status.valid, status_room, status, owed, len(layout.stages) + 3),
        reply(clocking, layout, outputs, owed, sink),
    )


@block
def layer(
    clocking: Clocking,
    stage: Stage,
    taken: Flow,
    has_room: SignalType,
    given: Flow,
    finds_room: SignalType,
) -> Parts:
    rows, word, moves = Rows.of(stage.synapses.ring), Word.of(stage), bit()
    event = Event(index(stage.weight_depth), bit(), bit(), bit())
    totals = Totals(vectors(stage.lanes, stage.synapses.sum_bits), bit(), bit())
    return (
        ring(clocking, stage.synapses.ring, taken, has_room, rows),
        walk(clocking, stage, rows, moves, word),
        scan(clocking, word, moves, totals.used, event),
        accumulate(clocking, stage, event, totals),
        update(clocking, stage, totals, finds_room, given),
    )
