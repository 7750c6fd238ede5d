"""How busy each layer of a spiking network is, by which the hardware planner gives it lanes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bnn.network import Graph, reference
from bnn.network.raw import checked_batch

_CHUNK_VALUES = 2**23


def with_activity(graph: Graph, clips: ArrayLike) -> Graph:
    """The graph with `notes["activity"]` measured on raw clips."""
    return replace(graph, notes={**graph.notes, "activity": activity(graph, clips)})


def activity(graph: Graph, clips: ArrayLike) -> dict[str, float]:
    """For each layer that feeds another, the share of its values' plain bits that are set."""
    batch = checked_batch(graph.input, clips)
    ones = {name: 0 for layer in graph.layers for name in layer.sources}
    frame = sum(tensor.size or 0 for tensor in graph.tensors.values())
    chunk = max(1, _CHUNK_VALUES // (frame * batch.shape[1]))
    bits = {name: graph.tensors[name].values.plain_bits for name in ones}
    for start in range(0, len(batch), chunk):
        trace = reference.trace(graph, batch[start : start + chunk])
        for name in ones:
            ones[name] += sum(np.count_nonzero(trace[name] >> n & 1) for n in range(bits[name]))
    frames = batch.shape[0] * batch.shape[1]
    return {
        name: count / (frames * bits[name] * (graph.tensors[name].size or 1))
        for name, count in ones.items()
    }
