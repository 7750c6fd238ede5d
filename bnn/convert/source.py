"""What every kind of source model offers, and the steps that all imports share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bnn.convert import check, inputs
from bnn.convert.check import Check, Results
from bnn.convert.lowering import Lowering, NeedsLevelsError, Probe
from bnn.convert.outputs import Output, emit_scores
from bnn.convert.real import Real
from bnn.convert.tidy import tidied
from bnn.errors import MALFORMED, BnnError, briefly
from bnn.network import Graph, Input

# Bounds the memory that the source's tensors take in a check.
_BATCH_VALUES = 2**24


class CannotRunError(Exception):
    """The source cannot be run on this machine. The text says why."""


@dataclass(frozen=True, eq=False)
class Known:
    """What a file settles about its own input and classes."""

    scaling: inputs.Scaling | None = None
    class_names: tuple[str, ...] = ()
    restore: Callable[[Graph], Graph] = lambda graph: graph
    whole: bool = False
    """Whether the model's input is of an integer type."""


class Source(Protocol):
    """`shape` is that of one sample, and `runner` names what `run` runs it with."""

    shape: tuple[int, ...]
    channels_first: bool
    runner: str
    known: Known

    def walk(self, lowering: Lowering, start: Real) -> list[Output]: ...

    def run(self, batch: np.ndarray, keys: Collection[Hashable]) -> Results: ...


@dataclass(frozen=True, eq=False)
class Lowered:
    """`losses` lists what was rounded on request."""

    graph: Graph
    probes: Mapping[str, Probe]
    losses: list[str]


def fixed_shape(
    declared: Sequence[int | None] | None, given: Sequence[int] | None
) -> tuple[int, ...]:
    """The shape of a sample: the model's own, with the user's sizes where it leaves them free."""
    shape = tuple(given or declared or [None])
    text = "x".join(str(size or "?") for size in declared or ())
    fits = len(shape) == len(declared or shape)
    if not fits or any(
        own not in (size, None) for size, own in zip(shape, declared or (), strict=False)
    ):
        raise BnnError(f"The model takes samples of {text}. Give an input shape that fits.")
    if not all(type(size) is int and size > 0 for size in shape):
        raise BnnError(
            f"The model leaves the shape of its input open ({text or 'unknown'}). Give it with "
            "--input-shape, like 28,28,1."
        )
    return tuple(size or 0 for size in shape)


def lower(
    source: Source,
    scaling: inputs.Scaling,
    lossy_bits: int | None = None,
    samples_for: Callable[[Input], np.ndarray] | None = None,
) -> Lowered:
    """`samples_for` gives the raw batch on which activations are calibrated, if any must be."""

    def attempt(as_levels: bool) -> Lowered:
        lowering, start = inputs.begin(source.shape, source.channels_first, scaling, as_levels)
        lowering.lossy_bits = lossy_bits
        if lossy_bits and samples_for:
            lowering.samples = samples_for(lowering.input)
        return finish(source, lowering, start)

    try:
        lowered = attempt(as_levels=False)
    except NeedsLevelsError:
        lowered = attempt(as_levels=True)
    graph = lowered.graph
    layers = (inputs.with_known_range(graph.input, scaling), *graph.layers[1:])
    return replace(lowered, graph=replace(graph, layers=layers))


def finish(source: Source, lowering: Lowering, start: Real) -> Lowered:
    try:
        outputs = [emit_scores(lowering, output) for output in source.walk(lowering, start)]
    except MALFORMED as error:
        raise BnnError(
            f"Layer {lowering.owner!r} has settings or weights that do not fit together "
            f"({briefly(error)}). Save the model again."
        ) from error
    graph = Graph(tidied(lowering.layers, outputs), tuple(outputs))
    probes = {name: probe for name, probe in lowering.probes.items() if name in graph.tensors}
    return Lowered(graph, probes, lowering.losses)


def compare(
    source: Source, lowered: Lowered, raw: np.ndarray, feed: Callable[[np.ndarray], np.ndarray]
) -> tuple[Check, np.ndarray]:
    """Check a lowered source on a raw batch. Also gives the source's labels of the first output.

    Where something was rounded on request, only labels are compared, and none need be equal.
    """
    graph, probes = lowered.graph, lowered.probes
    values = graph.sample_values
    size, total, labels = max(1, _BATCH_VALUES // values), Check(), []
    for part in np.split(raw, range(size, len(raw), size)):
        results = source.run(feed(part), {probe.key for probe in probes.values()})
        scores = check.source_scores(graph, probes, results)
        labels.append(scores[0].argmax(axis=-1))
        if lowered.losses:
            total += check.compare_labels(graph, part, scores)
        else:
            total += check.compare_layers(graph, probes, part, results)
    return total, np.concatenate(labels)
