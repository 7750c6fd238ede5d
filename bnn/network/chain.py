"""Networks that are one chain of dense layers, which is what the engine runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bnn.errors import BnnError
from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.levels import Input, Threshold
from bnn.network.scaling import Ranks, Scores
from bnn.network.values import Tensor
from bnn.network.weighted import Dense


@dataclass(frozen=True)
class DenseChain:
    """input → (dense → threshold)* → dense → scores."""

    input: Input
    hidden: tuple[tuple[Dense, Threshold], ...]
    last: Dense
    last_sums: Tensor
    scores: Scores | Ranks

    @property
    def dense_layers(self) -> tuple[Dense, ...]:
        return (*(dense for dense, _ in self.hidden), self.last)


def dense_chain(graph: Graph) -> DenseChain:
    """View a graph as a chain, or refuse the first layer that breaks it."""
    for before, layer in zip(graph.layers, graph.layers[1:], strict=False):
        if layer.sources != (before.name,):
            layer.refuse("starts a branch, and only a single chain of layers is supported")
    body = graph.layers[1:]
    if not body or len(body) % 2 or graph.outputs != (body[-1].name,):
        raise BnnError("The network must end in a dense layer and scores, as its only output.")
    hidden: list[tuple[Dense, Threshold]] = []
    for dense, after in zip(body[::2], body[1::2], strict=True):
        if not isinstance(dense, Dense):
            dense.refuse("stands where a dense layer is needed")
        if after is body[-1] and isinstance(after, Scores | Ranks):
            return DenseChain(graph.input, tuple(hidden), dense, graph.tensors[dense.name], after)
        if not isinstance(after, Threshold):
            after.refuse("stands where a threshold is needed")
        hidden.append((dense, after))
    body[-1].refuse("stands where scores are needed")


def chain_graph(
    layers: Sequence[Layer], class_names: Sequence[str] = (), notes: Mapping[str, Any] | None = None
) -> Graph:
    """Join layers, each to the one before, whatever `sources` they were made with."""
    joined = [layers[0]]
    for layer in layers[1:]:
        joined.append(replace(layer, sources=(joined[-1].name,)))
    return Graph(tuple(joined), (joined[-1].name,), tuple(class_names), dict(notes or {}))
