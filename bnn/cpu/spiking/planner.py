"""Turns populations into kernels with their tables, and lays out the arena."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bnn.cpu.buffers import CACHE_LINE, padded
from bnn.cpu.compiling import Kernel
from bnn.cpu.spiking.neuron_kernels import LANES, Update
from bnn.cpu.spiking.synapse_kernels import FIELDS, SPIKE_BITS, ListEvents, SumCells, SumEvents
from bnn.cpu.windows import first_taps
from bnn.network import SPIKES, Graph
from bnn.network.populations import Population, populations

_VECTOR_BYTES = 32
# A tile's sums take half of AVX2's registers at most.
_TILE_BYTES = 256
# The widest vector, which may start at a buffer's last value.
_SLACK = 4 * _TILE_BYTES
# With fewer events between them, widening steps would cost more than narrow weights save.
_LEAST_PART = 8
_ALL_EVENTS = 2**32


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
        states = [self._room(_potential_count(m), _working_bits(m)) for m in members]
        self.state_bytes = self.arena_bytes
        most = max(math.prod(sizes) for m in members for sizes in (m.inputs, m.sizes))
        scratch = {"events": 32, "starts": 32, "sums": max(map(_working_bits, members))}
        self._scratch = {name: self._room(most, bits) for name, bits in scratch.items()}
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
        source, bits, fires = self.maps[member.source], _working_bits(member), member.neurons.fires
        target = self.maps[member.name] = self._map(member.sizes, SPIKE_BITS if fires else bits)
        common = {**self._scratch, "source": source.place, "channels": member.sizes[2]}
        summing = _cell_steps if member.weights is None else _event_steps
        update = {**_update_tables(member, bits), "potentials": state, "target": target.place}
        for kernel, parameters in (*summing(member, source, bits), (Update(bits, fires), update)):
            self.steps.append((kernel, common | parameters))


def _working_bits(member: Population) -> int:
    return 32 if member_reach(member) <= 32 else 64


def member_reach(member: Population) -> int:
    neurons = member.neurons
    bias = max(int(neurons.bias.max()), -int(neurons.bias.min()))
    reach = (max(1, member.sums.magnitude) << neurons.lift) + bias + neurons.potentials.magnitude
    return max(reach.bit_length() + 1, neurons.bits + neurons.decay_bits, neurons.shift + 1)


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


def _taps(member: Population, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each position along an axis: its first tap inside, that tap's cell, and how many are."""
    window, length = member.window, member.inputs[axis]
    starts, counts = first_taps(window, axis, length), window.taps_inside(axis, length)
    skipped = np.maximum(0, -(starts // window.dilation[axis]))
    return skipped, (starts + skipped * window.dilation[axis]) * (counts > 0), counts


def _axis(name: str, first: np.ndarray, count: np.ndarray, step: int, *more: Any) -> dict[str, Any]:
    table = np.zeros((len(first), FIELDS), np.int64)
    for field, numbers in enumerate((first, first + count * step, *more)):
        table[:, field] = numbers
    return {f"{name}s": table, f"{name}_count": len(table), f"{name}_step": step}


def _cell_steps(member: Population, source: Map, bits: int) -> list[tuple[Kernel, dict[str, Any]]]:
    parameters: dict[str, Any] = {}
    for axis, name in enumerate(("row", "column")):
        _, cells, counts = _taps(member, axis)
        apart = math.prod(member.inputs[axis + 1 :]) * source.bits // 8
        parameters |= _axis(name, cells * apart, counts, member.window.dilation[axis] * apart)
    return [(SumCells(source.bits, bits), parameters)]


def _event_steps(member: Population, source: Map, bits: int) -> list[tuple[Kernel, dict[str, Any]]]:
    assert member.weights is not None
    part_bits, most = _parts(member, member.weights)
    neurons, together = member.sizes[2], _VECTOR_BYTES * 8 // part_bits
    tiles = math.ceil(neurons * part_bits / (8 * _TILE_BYTES))
    lanes = math.ceil(neurons / (tiles * together)) * together
    kernel = SumEvents(lanes, source.bits, part_bits, bits)
    rows = padded(member.weights.reshape(-1, neurons).astype(f"i{part_bits // 8}"), lanes)
    weights = rows.reshape(len(rows), -1, lanes).swapaxes(0, 1)
    cell, runs = _runs(member, kernel.row_bytes)
    scale = kernel.row_bytes // 8 if source.bits == SPIKE_BITS else 1
    set_bits = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")
    listing = {"size": source.size, "cell": cell, "scale": scale}
    summing = {"weights": weights, "tiles": len(weights), "tile_bytes": weights[0].nbytes}
    return [
        (
            ListEvents(source.bits, 8 if cell % 32 else 32),
            {**listing, "places": (set_bits * scale).astype(np.int32)},
        ),
        (kernel, {**summing, **runs, "most": most}),
    ]


def _parts(member: Population, weights: np.ndarray) -> tuple[int, int]:
    """The narrowest width that is worth summing in, and how many events surely fit it."""
    largest = max(int(weights.max()), -int(weights.min())) * member.taken.magnitude
    for bits in (16, 32):
        if member.sums.signed_bits <= bits:
            return bits, _ALL_EVENTS
        if (most := ((1 << bits - 1) - 1) // largest) >= _LEAST_PART:
            return bits, most
    return 64, _ALL_EVENTS


def _runs(member: Population, row_bytes: int) -> tuple[int, dict[str, Any]]:
    """The values of a cell, at whose edges runs of events start and end, and the runs' tables.

    Without dilation, the events under a row of a window are one run.
    """
    (_, width, channels), (row_gap, column_gap) = member.inputs, member.window.dilation
    (row_taps, rows, row_counts), (taps, columns, counts) = _taps(member, 0), _taps(member, 1)
    joined = column_gap == 1
    spans, counts = (counts, np.minimum(counts, 1)) if joined else (np.ones_like(counts), counts)
    pixels = int(np.gcd.reduce([width, *columns, *spans]))
    line, pixel_bytes, window_width = (
        width // pixels * 4,
        channels * row_bytes,
        member.window.size[1],
    )
    # An event's index counts from the map's start, so weights' offsets take its cell's off.
    row_weights = (row_taps * window_width - rows * width) * pixel_bytes
    column_fields = ((taps - columns) * pixel_bytes, spans // pixels * 4)
    return pixels * channels, {
        **_axis("row", rows * line, row_counts, row_gap * line, row_weights),
        **_axis("column", columns // pixels * 4, counts, column_gap * 4, *column_fields),
        "row_skip": (window_width - row_gap * width) * pixel_bytes,
        "column_skip": (1 - column_gap) * pixel_bytes,
    }
