"""A build's memories and stages, in the same terms for every architecture."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from bnn.build.cost import Resources, estimate
from bnn.build.devices import Device
from bnn.build.entities import entity_names
from bnn.build.folder import MANIFEST, Build
from bnn.build.names import network_entity
from bnn.build.sensors import sensing_spec
from bnn.build.spiking_cost import estimate_layout, estimate_stage
from bnn.build.stage_cost import Bill, add_stage, estimate_pipeline
from bnn.network import dense_chain
from bnn.pack.schedule import schedule
from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.plan.matrix import Reused
from bnn.plan.spec import PipelineSpec
from bnn.words import plural


@dataclass(frozen=True)
class Memory:
    """`first_row` is given where the layers share one memory."""

    owner: str
    holds: str
    rows: int
    width: int
    first_row: int | None = None


@dataclass(frozen=True)
class Load:
    """The `cycles` for which a stage works on each sample. `entity` is its name in the HDL."""

    layer: str
    work: str
    cycles: float
    luts: int | None = None
    entity: str = ""


@dataclass(frozen=True)
class Anatomy:
    """`logic` is estimated, and leaves out a sensing block."""

    architecture: str
    memories: list[Memory]
    loads: list[Load]
    logic: Resources


@dataclass
class _ItemisedBill(Bill):
    """Keeps the rows and width of each RAM that the cost model finds in a stage."""

    stores: list[tuple[int, int]] = field(default_factory=list)

    def store(self, depth: int, width: int) -> None:
        super().store(depth, width)
        self.stores.append((depth, width))


def anatomy_of(build: Build, device: Device) -> Anatomy:
    with build.suiting():
        if isinstance(build.spec, EngineSpec):
            found = _engine(build, build.spec, device)
        elif isinstance(build.spec, PipelineSpec):
            found = _pipeline(build, build.spec, device)
        else:
            found = _spiking(build, device)
    if not build.sensor:
        return found
    block = sensing_spec(build.graph, build.sensor, isinstance(build.spec, EngineSpec))
    ring = Memory("sensing block", "ring", build.ring_values, block.level_bits)
    work = f"windows of {build.sensor.window_values:,} values"
    return replace(
        found,
        architecture=f"{found.architecture} behind a sensing block",
        memories=[ring, *found.memories],
        loads=[Load(ring.owner, work, block.packing.cycles(build.sensor)), *found.loads],
    )


def _engine(build: Build, spec: EngineSpec, device: Device) -> Anatomy:
    chain = dense_chain(build.graph)
    memories, loads, row = [], [], 0
    for layer, walk in zip(chain.dense_layers, schedule(chain, spec), strict=True):
        memories.append(Memory(layer.name, "weights", walk.rows, spec.shape.lanes, row))
        work = f"{plural(layer.neurons, 'neuron')} of {plural(layer.fan_in, 'input')}"
        loads.append(Load(layer.name, work, (1 + walk.cycles + walk.pause) / spec.batch))
        row += walk.rows
    if spare := sum(spec.banks) - row:
        memories.append(Memory("engine", "unused weight rows", spare, spec.shape.lanes, row))
    memories += [Memory("engine", n, *size) for n, size in spec.memories.items() if n != "weights"]
    for name, words in (("input", spec.input_words), ("hidden", spec.hidden_words)):
        rows = 2 << index_bits(words)
        memories.append(Memory("engine", f"{name} buffers", rows, spec.buffer_bits * spec.batch))
    batch = f", {spec.batch} samples at once" * (spec.batch > 1)
    return Anatomy(f"{spec.shape} engine{batch}", memories, loads, estimate(spec, device))


def _pipeline(build: Build, spec: PipelineSpec, device: Device) -> Anatomy:
    pipeline, memories, loads = build.pipeline, [], []
    entities = entity_names(pipeline, network_entity(build.name) if build.sensor else build.name)
    for stage, entity in zip(pipeline.stages, entities, strict=True):
        add_stage(bill := _ItemisedBill(device.family), stage)
        work = type(stage.head).__name__.lower()
        loads.append(Load(stage.layer, work, stage.cycles, bill.resources().luts, entity))
        memories += [Memory(stage.layer, f"{work} buffer", *n) for n in bill.stores if all(n)]
        if isinstance(stage.head, Reused):
            memories.append(Memory(stage.layer, "weights", stage.head.rows, stage.head.row_bits))
    for link, depth in zip(pipeline.links, spec.depths, strict=True):
        holds = f"{loads[link.source].work} FIFO"
        memories.append(Memory(loads[link.source].layer, holds, depth, link.format.width))
    logic = estimate_pipeline(pipeline, spec.depths, device.family)
    return Anatomy("pipeline", memories, loads, logic)


def _spiking(build: Build, device: Device) -> Anatomy:
    layout, loads = build.layout, []
    # Only the manifest knows the activity that the design was made for.
    for stage, load in zip(layout.stages, json.loads(build.read(MANIFEST))["stages"], strict=True):
        work = f"lanes {stage.lanes}, input activity {load['activity']:.1%}"
        luts = estimate_stage(stage, device.family).luts
        loads.append(Load(stage.population.name, work, int(float(load["cycles"])), luts))
    logic = estimate_layout(layout, device.family)
    return Anatomy("event-driven pipeline", list(_spiking_memories(build)), loads, logic)


def _spiking_memories(build: Build) -> Iterator[Memory]:
    for stage in build.layout.stages:
        name, own, neurons = stage.population.name, stage.synapses, stage.population.neurons
        yield Memory(name, "ring of inputs", own.ring.depth, own.ring.width)
        yield Memory(
            name, "weights", stage.weight_depth, stage.lanes * own.weight_values.plain_bits
        )
        if neurons.remembers:
            yield Memory(name, "potentials", stage.steps, stage.updates * neurons.bits)
    for name in build.layout.outputs:
        ring = build.layout.output_ring(name)
        yield Memory(name, "ring of replies", ring.depth, ring.width)
