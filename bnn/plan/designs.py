"""What users of a design need to know, whichever architecture it has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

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
    return _FORMATS[type(spec)].samples(graph, raw, spec)


def reply_packets(graph: Graph, raw: ArrayLike, spec: Spec) -> list[Packet]:
    """What the reference says that the replies must be."""
    return _FORMATS[type(spec)].replies(graph, raw, spec)


def reply_values(graph: Graph, packet: Packet, spec: Spec) -> dict[str, np.ndarray]:
    """Each output's values, flat, from a whole reply. A first that is a row ends in its label."""
    return _FORMATS[type(spec)].values(graph, packet, spec)


def reply_beats(graph: Graph, spec: Spec) -> int:
    """Of the reply to a sample or a frame."""
    return _FORMATS[type(spec)].beats(graph, spec)


class _Format(NamedTuple):
    """One architecture's packets."""

    samples: Callable[[Graph, ArrayLike, Any], list[Packet]]
    replies: Callable[[Graph, ArrayLike, Any], list[Packet]]
    values: Callable[[Graph, Packet, Any], dict[str, np.ndarray]]
    beats: Callable[[Graph, Any], int]


def _engine_replies(graph: Graph, raw: ArrayLike, spec: EngineSpec) -> list[Packet]:
    return engine.score_packets(reference.scores(graph, raw), spec.output_width)


def _engine_values(graph: Graph, packet: Packet, spec: EngineSpec) -> dict[str, np.ndarray]:
    return {graph.outputs[0]: np.array(engine.signed_beats(packet, spec.output_width))}


_FORMATS = {
    EngineSpec: _Format(
        samples=lambda graph, raw, spec: engine.sample_packets(graph, raw, spec.stream_width),
        replies=_engine_replies,
        values=_engine_values,
        beats=lambda graph, _: graph.classes + 1,
    ),
    PipelineSpec: _Format(
        samples=pipeline.sample_packets,
        replies=pipeline.reply_packets,
        values=pipeline.reply_values,
        beats=lambda graph, spec: sum(n for n, _ in pipeline.reply_shapes(graph, spec).values()),
    ),
    SpikingSpec: _Format(
        samples=spiking.sample_packets,
        replies=spiking.reply_packets,
        values=spiking.reply_values,
        beats=lambda graph, spec: sum(spiking.reply_beats(graph, spec).values()),
    ),
}
