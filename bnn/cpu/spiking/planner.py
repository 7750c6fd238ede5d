"""Turns populations into kernels with their tables, and lays out the arena."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bnn.cpu.buffers import CACHE_LINE, padded
from bnn.cpu.compiling import Kernel
from bnn.cpu.spiking.neuron_kernels import LANES, Update
from bnn.cpu.spiking.synapse_kernels import SPIKE_BITS
from bnn.cpu.spiking.synapses import TILE_BYTES, cell_step, event_step
from bnn.network import SPIKES, Graph
from bnn.network.populations import Population, populations

# The widest vector, which may start at a buffer's last value.
_SLACK = 4 * TILE_BYTES


class Map(NamedTuple):
    place: int
    size: int
    bits: int


class Plan:
    """The arena starts with the potentials, up to `state_bytes`. `maps` is by layer."""

    def __init__(self, graph: Graph) -> None:
        found, first = populations(graph), graph.tensors[graph.input.name]
        members, self.arena_bytes = found.members, 0
        self.steps: list[tuple[Kernel, dict[str, Any]]] = []
        self.sources = list(dict.fromkeys(member.source for member in members))
        states = [self._room(_potential_count(m), m.working_bits) for m in members]
        self.state_bytes = self.arena_bytes
        sums = max(math.prod(m.sizes) * m.working_bits for m in members)
        band = max(m.window.size[0] * math.prod(m.inputs[1:]) for m in members)
        self._scratch = {name: self._room(band, 64) for name in ("band", "events", "starts")}
        self._scratch["sums"] = self._room(sums, 1)
        bits = (
            SPIKE_BITS if first.values == SPIKES else 32 if first.values.signed_bits <= 32 else 64
        )
        self.maps = {graph.input.name: self._map(first.sizes, bits)}
        for member, state in zip(members, states, strict=True):
            self._add(member, state)
        self.maps |= {name: self.maps[giver] for name, giver in found.outputs.items()}

    def _room(self, count: int, bits: int) -> int:
        place = self.arena_bytes
        self.arena_bytes += (count * bits // 8 + _SLACK) // CACHE_LINE * CACHE_LINE + CACHE_LINE
        return place

    def _map(self, sizes: tuple[int, ...], bits: int) -> Map:
        return Map(self._room(math.prod(sizes), bits), math.prod(sizes), bits)

    def _add(self, member: Population, state: int) -> None:
        source, bits, fires = self.maps[member.source], member.working_bits, member.neurons.fires
        target = self.maps[member.name] = self._map(member.sizes, SPIKE_BITS if fires else bits)
        common = {**self._scratch, "source": source.place, "channels": member.sizes[2]}
        summing = cell_step if member.weights is None else event_step
        update = {**_update_tables(member, bits), "potentials": state, "target": target.place}
        for kernel, parameters in (
            summing(member, source.bits, bits),
            (Update(bits, fires, member.neurons.reset == "late"), update),
        ):
            self.steps.append((kernel, common | parameters))


def _potential_count(member: Population) -> int:
    rows, columns, channels = member.sizes
    return rows * (columns * channels + -columns * channels % LANES)


def _update_tables(member: Population, bits: int) -> dict[str, Any]:
    neurons, (rows, columns, _), (row_zones, column_zones) = (
        member.neurons,
        member.sizes,
        member.zones,
    )
    biases, decays, thresholds = (
        padded(table.astype(f"i{bits // 8}"), LANES)
        for table in (
            member.bias[:, column_zones].reshape(len(member.bias), -1),
            np.tile(neurons.decay, columns),
            np.tile(neurons.threshold, columns),
        )
    )
    soft = neurons.reset == "soft"
    return {
        "rows": rows,
        "length": math.prod(member.sizes[1:]),
        "zones": row_zones * biases[0].nbytes,
        "biases": biases,
        "decays": decays,
        "thresholds": thresholds,
        "decay_bits": neurons.decay_bits,
        "lift": neurons.lift,
        "shift": neurons.shift,
        "high": neurons.potentials.high,
        "kept": -1 if soft else 0,
        "rest": 0 if soft else neurons.rest,
    }
