"""A detector in two parts: the backbone, for hardware, and the heads, for the host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bnn.errors import BnnError
from bnn.network import Conv, Graph, Neurons, reference
from bnn.network.graph import used


def heads(graph: Graph) -> list[tuple[Conv, Neurons]]:
    """Each output's convolution and readout."""
    if not graph.boxes:
        raise BnnError("The network is no detector. Train one with `bnn train detector`.")
    layers, found = {layer.name: layer for layer in graph.layers}, []
    for name in graph.outputs:
        readout = layers[name]
        if not isinstance(readout, Neurons) or readout.fires or readout.remembers:
            readout.refuse("is a detector's output, so it must be neurons with no spike or memory")
        conv = layers[readout.sources[0]]
        if not isinstance(conv, Conv) or conv.weights.ndim != 4:
            conv.refuse("is a detector's head, so it must be a 2-D convolution")
        if conv.sources[0] == graph.input.name:
            conv.refuse("is a detector's head, so it must read a layer other than the input")
        found.append((conv, readout))
    return found


def backbone(graph: Graph) -> Graph:
    """All but the heads. Its outputs are the maps that they read, each once."""
    maps = tuple(dict.fromkeys(conv.sources[0] for conv, _ in heads(graph)))
    layers = tuple(used(graph.layers, maps))
    notes = {**graph.notes, "backbone": True}
    return replace(graph, layers=layers, outputs=maps, class_names=(), notes=notes, boxes={})


def run_heads(graph: Graph, maps: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The detector's outputs from its backbone's, for one frame or any array of frames."""
    outputs = {}
    for conv, readout in heads(graph):
        spikes = np.asarray(maps[conv.sources[0]], np.int64)
        sums = reference.apply(conv, spikes.reshape(-1, *spikes.shape[-3:]))
        values, _ = reference.update(readout, sums, 0)
        outputs[readout.name] = values.reshape(*spikes.shape[:-3], *values.shape[1:])
    return outputs
