"""The stages of a whole network, and its two ends."""

from __future__ import annotations

import math
from dataclasses import dataclass

from bnn.network import Graph, Tensor
from bnn.network.populations import Populations, populations
from bnn.plan.spiking.memories import Ring
from bnn.plan.spiking.packets import beat_count
from bnn.plan.spiking.spec import SpikingSpec, values_a_beat
from bnn.plan.spiking.stage import Stage, Synapses

_SHORT_REPLY_BEATS = 128


@dataclass(frozen=True, eq=False)
class Layout:
    graph: Graph
    spec: SpikingSpec
    stages: tuple[Stage, ...]
    outputs: dict[str, str]

    def output_ring(self, name: str) -> Ring:
        """It holds a whole frame, as a reply gives one output after the other."""
        tensor, arriving = self.graph.tensors[name], self.spec.updates[self.outputs[name]]
        beats, size = beat_count(tensor, self.spec.output_width), math.prod(tensor.sizes)
        slots = min(size, values_a_beat(self.spec.output_width, tensor.values)) // arriving
        frames = 2 if beats <= _SHORT_REPLY_BEATS else 1
        return Ring(arriving * tensor.values.plain_bits, slots, size // arriving, 1, frames * beats)


def lay_out(graph: Graph, spec: SpikingSpec) -> Layout:
    """Raises one of `MALFORMED` if the spec is not one for this network."""
    found = populations(graph)
    for name, updates in spec.updates.items():
        if most_updates(graph, found, spec, name) % updates:
            raise ValueError(name)
    stages = tuple(
        Stage(Synapses(n, spec.updates[n.source]), spec.lanes[n.name], spec.updates[n.name])
        for n in found.members
    )
    return Layout(graph, spec, stages, found.outputs)


def most_updates(graph: Graph, found: Populations, spec: SpikingSpec, name: str) -> int:
    """The most values that a layer can give a clock. Any power of two below will do too."""
    tensor: Tensor = graph.tensors[name]
    counts = [n.inputs[2] for n in found.members if n.source == name]
    if name == graph.input.name:
        counts.append(values_a_beat(spec.stream_width, tensor.values))
    else:
        counts += [tensor.channels, values_a_beat(spec.output_width, tensor.values)]
    return math.gcd(32, *counts)
