"""Networks that are one chain of dense layers, which is what the engine runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from bnn.errors import BnnError
from bnn.network import folding
from bnn.network.folding import Owed
from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.levels import Input, Threshold
from bnn.network.scaling import Ranks, Rescale, Scores
from bnn.network.spatial import Reshape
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

    @property
    def activations(self) -> tuple[Input | Threshold, ...]:
        """The source of each dense layer."""
        return (self.input, *(threshold for _, threshold in self.hidden))


def dense_chain(graph: Graph) -> DenseChain:
    """View a graph as a chain with the same scores, or refuse the first layer that breaks it.

    Reshapes have no effect on it. Rescales and further thresholds are folded into their
    neighbours, so the chain's layers may differ from the graph's, its input included.
    """
    try:
        return _folded(graph, iter(_chained_layers(graph)))
    except BnnError as error:
        raise BnnError(f"{error} Use `bnn build --arch pipeline`.") from error


def _chained_layers(graph: Graph) -> list[Layer]:
    """Those after the input, without reshapes."""
    if graph.spiking:
        graph.spiking_layer.refuse("is spiking, and the engine remembers no earlier frames")
    for layer in graph.layers[1:]:
        if not isinstance(layer, Dense | Threshold | Rescale | Reshape | Scores | Ranks):
            article = "an" if layer.kind[0] in "aeiou" else "a"
            layer.refuse(f"is {article} {layer.kind} layer, and the engine has only dense layers")
    for name in graph.outputs[1:]:
        graph.layer(name).refuse("is a second output, and the engine has only one")
    for before, layer in zip(graph.layers, graph.layers[1:], strict=False):
        if layer.sources != (before.name,):
            layer.refuse("starts a branch, and the engine runs only a single chain of layers")
    body = [layer for layer in graph.layers[1:] if not isinstance(layer, Reshape)]
    end = graph.layers[-1]
    if not body or graph.outputs != (end.name,) or len(graph.tensors[end.name].shape) != 1:
        end.refuse("is last, but the network must end in a dense layer and scores, as its output")
    return body


def _folded(graph: Graph, layers: Iterator[Layer]) -> DenseChain:
    source: Input | Threshold = graph.input
    sources: list[Input | Threshold] = []
    dense_layers: list[Dense] = []
    while True:
        source, dense, owed = _next_dense(graph, source, layers)
        after, clamp, owed = _after_sums(graph, dense, owed, layers)
        dense, owed = folding.rising(owed, dense)
        sources.append(source)
        dense_layers.append(dense)
        if not isinstance(after, Threshold):
            break
        source = folding.into_threshold(owed, clamp, after)
    if extra := next(layers, None):
        extra.refuse("stands after the scores")
    first, *thresholds = sources
    assert isinstance(first, Input)
    sums = dense.gives(Tensor((dense.fan_in,), source.values))
    hidden = tuple(zip(dense_layers, cast(list[Threshold], thresholds), strict=False))
    return DenseChain(first, hidden, dense, sums, folding.into_scores(owed, sums, after))


def _next_dense(
    graph: Graph, source: Input | Threshold, layers: Iterator[Layer]
) -> tuple[Input | Threshold, Dense, Owed]:
    """The activation and the dense layer, with all that stands between them folded in."""
    owed = folding.nothing_owed(source)
    last: Layer = source
    for last in layers:
        if isinstance(last, Dense):
            return source, *folding.into_weights(owed, last)
        if isinstance(last, Rescale) and not _clamps(graph, last):
            owed = owed.then(folding.owed_by(last))
        elif isinstance(last, Rescale | Threshold):
            source, owed = folding.requantised(source, owed, last, graph.tensors[last.name].values)
        else:
            last.refuse("stands where a dense layer is needed")
    last.refuse("stands where scores are needed")


def _after_sums(
    graph: Graph, dense: Dense, owed: Owed, layers: Iterator[Layer]
) -> tuple[Threshold | Scores | Ranks, Rescale | None, Owed]:
    """What takes a dense layer's sums, the rescale that clamps them first, and what they owe."""
    clamp = None
    last: Layer = dense
    for last in layers:
        if isinstance(last, Threshold):
            return last, clamp, owed
        if clamp is not None:
            clamp.refuse("clamps sums, which the engine does only just before a threshold")
        if isinstance(last, Scores | Ranks):
            return last, None, owed
        if not isinstance(last, Rescale):
            last.refuse("stands where a threshold is needed")
        owed, clamp = owed.then(folding.owed_by(last)), last if _clamps(graph, last) else None
    last.refuse("stands where scores are needed")


def _clamps(graph: Graph, layer: Rescale) -> bool:
    free = replace(layer, least=None, most=None).gives(graph.tensors[layer.sources[0]])
    return free.values != graph.tensors[layer.name].values


def chain_graph(
    layers: Sequence[Layer], class_names: Sequence[str] = (), notes: Mapping[str, Any] | None = None
) -> Graph:
    """Join layers, each to the one before, whatever `sources` they were made with."""
    joined = [layers[0]]
    for layer in layers[1:]:
        joined.append(replace(layer, sources=(joined[-1].name,)))
    return Graph(tuple(joined), (joined[-1].name,), tuple(class_names), dict(notes or {}))
