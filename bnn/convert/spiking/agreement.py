"""Comparing a fixed-point spiking network with the real-valued one that it came from."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bnn.convert.check import Check
from bnn.convert.spiking import floats
from bnn.convert.spiking.description import RealNetwork
from bnn.convert.spiking.formats import Format
from bnn.convert.spiking.fusion import fused
from bnn.network import Graph, Neurons, reference

_CHUNK_VALUES = 2**22


@dataclass
class Agreement:
    """In `check`, an activation is one firing neuron in one frame. `spikes` are the float model's.

    `labels` holds ours and the float model's, and `peaks` how far each float potential went that
    a layer passes on.
    """

    check: Check = field(default_factory=Check)
    spikes: int = 0
    labels: tuple[list[np.ndarray], list[np.ndarray]] = field(default_factory=lambda: ([], []))
    peaks: dict[str, float] = field(default_factory=dict)


def agreement(network: RealNetwork, graph: Graph, clips: np.ndarray) -> Agreement:
    """Each runs on its own, so a spike that differs also changes later layers and frames."""
    network, found = fused(network), Agreement()
    neurons = [layer for layer in graph.layers if isinstance(layer, Neurons)]
    names, output = [*graph.outputs, *(layer.name for layer in neurons)], graph.outputs[0]
    chunk = max(1, _CHUNK_VALUES // (graph.sample_values * clips.shape[1]))
    for part in np.split(clips, range(chunk, len(clips), chunk)):
        both = reference.trace(graph, part), floats.frames(network, part, names)
        ours, theirs = (results[output].sum(axis=1).argmax(axis=-1) for results in both)
        found.labels[0].extend(ours)
        found.labels[1].extend(theirs)
        found.check += Check(len(part), int((ours == theirs).reshape(len(part), -1).all(1).sum()))
        for layer in neurons:
            fixed, real = (results[layer.name] for results in both)
            if layer.fires:
                found.spikes += int(real.sum())
                found.check += Check(activations=real.size, rounded=int((fixed != real).sum()))
            else:
                peak = float(np.abs(real).max())
                found.peaks[layer.name] = max(peak, found.peaks.get(layer.name, 0))
    return found


def saturated(found: Agreement, graph: Graph) -> Iterator[str]:
    """A line for each layer whose format held its results back."""
    for name, peak in found.peaks.items():
        layer = graph.layer(name)
        assert isinstance(layer, Neurons)
        if peak > layer.potentials.magnitude * layer.unit:
            wider = Format(math.frexp(peak)[1] + 1, -round(math.log2(layer.unit)))
            yield f"{name}: saturates, as it reaches {peak:.4g}; give it the format {wider}"
