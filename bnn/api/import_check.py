"""The samples that an import is calibrated and checked on, and the report of the check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bnn.api.network import Network
from bnn.convert import samples, source
from bnn.convert.check import Check
from bnn.convert.inputs import Scaling
from bnn.data import Dataset, Split, simulation_samples
from bnn.errors import BnnError
from bnn.network import Graph, Input
from bnn.network.raw import checked_batch

_RANDOM_SAMPLES, _DATA_SAMPLES, _LOSSY_SAMPLES = 64, 256, 1024


@dataclass(frozen=True)
class Compared:
    text: str
    check: Check = field(default_factory=Check)
    accuracies: tuple[float | None, float | None] = (None, None)


NOT_COMPARED = Compared("nothing, as the check was turned off")


@dataclass(frozen=True)
class Outcome:
    """What any kind of model comes to. `dynamics` says how a spiking one was read."""

    graph: Graph
    input: str
    compared: Compared
    losses: list[str]
    dynamics: str | None = None


def with_names(graph: Graph, names: Sequence[str], data: Dataset | None) -> Graph:
    if not names and data and len(data.class_names) == graph.classes:
        names = data.class_names
    if len(set(names)) < len(names):
        raise BnnError("Two of the class names are the same. Rename one.")
    return replace(graph, class_names=tuple(names))


def allowing_rounding(scaling: Scaling, data: Dataset | None) -> Scaling:
    if data and not samples.are_bytes(x := for_training(data).x) and x.min() < x.max():
        scaling = replace(scaling, span=(x.min().item(), x.max().item()))
    return replace(scaling, rounded=True)


def for_training(data: Dataset) -> Split:
    split = data.train or data.test
    assert split
    return split


def calibration(data: Dataset, layer: Input) -> np.ndarray:
    return checked_batch(layer, spread(for_training(data), _DATA_SAMPLES).x)


def spread(split: Split, count: int) -> Split:
    """Samples from all over a split, which may be sorted by class."""
    return split.take(np.unique(np.linspace(0, len(split) - 1, count).astype(int)))


def compare(
    opened: source.Source, lowered: source.Lowered, scaling: Scaling, data: Dataset | None
) -> Compared:
    graph, labels = lowered.graph, None
    if data:
        if graph.input.whole and (for_training(data).x % 1).any():
            raise BnnError(
                f"The model computes on its raw input, which is exact only for whole numbers, and "
                f"{data.name} holds fractions. Give unscaled data, or pass --quantise 8."
            )
        count = _LOSSY_SAMPLES if lowered.losses else _DATA_SAMPLES
        split = spread(simulation_samples(data, graph)[0], count)
        raw, labels, kind = split.x, split.y, f"samples of {data.name}"
    else:
        raw, kind = samples.random_raw(graph.input, _RANDOM_SAMPLES), "random inputs"
    try:
        check, theirs = source.compare(
            opened, lowered, raw, partial(scaling.model_input, graph.input)
        )
    except source.CannotRunError as error:
        return Compared(f"nothing, as {error}")
    text = f"{opened.runner}'s label on {check.same_labels:,} of {check.count:,} {kind}"
    if check.activations:
        text += (
            f", and {check.activations - check.rounded:,} of its {check.activations:,} activations"
        )
    if not lowered.losses and (check.rounded or check.same_labels < check.count):
        text += "; each difference is the source's float32 rounding at a boundary"
    if labels is None or theirs.shape != labels.shape:
        return Compared(text, check)
    ours = Network(graph).reference_scores(raw).argmax(axis=-1)
    return Compared(text, check, (float(np.mean(ours == labels)), float(np.mean(theirs == labels))))
