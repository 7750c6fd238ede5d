"""What users of a design need to know, whichever architecture it has."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bnn.network import Graph, reference
from bnn.pack import packets as engine
from bnn.pack.packets import Packet
from bnn.pack.spec import EngineSpec
from bnn.plan import packets as pipeline
from bnn.plan.spec import PipelineSpec
from bnn.plan.spiking import packets as spiking
from bnn.plan.spiking.spec import SpikingSpec

Spec = EngineSpec | PipelineSpec | SpikingSpec


def sample_packets(graph: Graph, raw: ArrayLike, spec: Spec) -> list[Packet]:
    if isinstance(spec, PipelineSpec):
        return pipeline.sample_packets(graph, raw, spec)
    if isinstance(spec, SpikingSpec):
        return spiking.sample_packets(graph, raw, spec)
    return engine.sample_packets(graph, raw, spec.stream_width)


def reply_packets(graph: Graph, raw: ArrayLike, spec: Spec) -> list[Packet]:
    """What the reference says that the replies must be."""
    if isinstance(spec, PipelineSpec):
        return pipeline.reply_packets(graph, raw, spec)
    if isinstance(spec, SpikingSpec):
        return spiking.reply_packets(graph, raw, spec)
    return engine.score_packets(reference.scores(graph, raw), spec.output_width)


def reply_values(graph: Graph, packet: Packet, spec: Spec) -> dict[str, np.ndarray]:
    """Each output's values, flat, from a whole reply. A first that is a row ends in its label."""
    if isinstance(spec, PipelineSpec):
        return pipeline.reply_values(graph, packet, spec)
    if isinstance(spec, SpikingSpec):
        return spiking.reply_values(graph, packet, spec)
    return {graph.outputs[0]: np.array(engine.signed_beats(packet, spec.output_width))}


def reply_beats(graph: Graph, spec: Spec) -> int:
    """Of the reply to a sample or a frame."""
    if isinstance(spec, PipelineSpec):
        return sum(beats for beats, _ in pipeline.reply_shapes(graph, spec).values())
    if isinstance(spec, SpikingSpec):
        return sum(spiking.reply_beats(graph, spec).values())
    return graph.classes + 1
