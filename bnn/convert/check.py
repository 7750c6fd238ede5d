"""Comparing a lowered network with its source, layer by layer.

Where the source's float32 sums are inexact, a value on a boundary may round either way, and all
later layers then differ. So each quantizer is compared given the source's own earlier results, and
a difference passes only if a float32 rounding error in its sum would explain it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from bnn.convert.lowering import Probe
from bnn.convert.real import PADDING, Form
from bnn.errors import CheckError
from bnn.network import Graph, Input, Layer, reference

# The error allowed in a sum, as a share of all that it can reach: 16 roundings of the largest.
_ROUNDING = 2.0**-20

Results = Mapping[Hashable, np.ndarray]
"""The source's tensors for a batch, by the keys of the probes."""


@dataclass(frozen=True)
class Check:
    """Of `count` samples, `same_labels` get the source's label in every output.

    `activations` were compared, and `rounded` of them differ by rounding at a boundary.
    """

    count: int = 0
    same_labels: int = 0
    activations: int = 0
    rounded: int = 0

    def __add__(self, other: Check) -> Check:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Check(*(ours + theirs for ours, theirs in pairs))


def source_scores(graph: Graph, probes: Mapping[str, Probe], results: Results) -> list[np.ndarray]:
    """The source's outputs, laid out as ours."""
    found = []
    for name in graph.outputs:
        probe, tensor = probes[name], graph.tensors[name]
        theirs = results[probe.key]
        if theirs[0].size != tensor.size:  # one logit, which we give as two classes
            only = theirs.reshape(len(theirs), *tensor.sizes[:-1], 1)
            found.append(np.concatenate([np.full_like(only, probe.boundary), only], axis=-1))
        else:
            found.append(_in_our_order(probe, theirs).reshape(len(theirs), *tensor.sizes))
    return found


def compare_labels(graph: Graph, raw: np.ndarray, theirs: list[np.ndarray]) -> Check:
    same = np.ones(len(raw), bool)
    for scores, expected in zip(reference.outputs(graph, raw).values(), theirs, strict=True):
        same &= (scores.argmax(-1) == expected.argmax(-1)).reshape(len(raw), -1).all(axis=1)
    return Check(len(raw), int(same.sum()))


def compare_layers(
    graph: Graph, probes: Mapping[str, Probe], raw: np.ndarray, results: Results
) -> Check:
    """Raises CheckError at the first difference that rounding does not explain."""
    outputs = source_scores(graph, probes, results)
    check = compare_labels(graph, raw, outputs)
    ours: dict[str, np.ndarray] = {}
    for layer in graph.layers:
        sources = [ours[name] for name in layer.sources] or [raw]
        ours[layer.name] = result = reference.apply(layer, *sources)
        if (probe := probes.get(layer.name)) is None:
            continue
        least, most = _bounds(graph, layer, probe, sources[0])
        if layer.name in graph.outputs:
            _compare_order(layer, result, outputs[graph.outputs.index(layer.name)], least, most)
            continue

        def values(real: np.ndarray, probe: Probe = probe) -> np.ndarray:
            return np.rint((real - probe.bias) / probe.unit).astype(np.int64)

        theirs = values(_in_our_order(probe, results[probe.key]).reshape(result.shape))
        ends = values(least), values(most)
        explained = (np.minimum(*ends) <= theirs) & (theirs <= np.maximum(*ends))
        explained &= (np.minimum(*ends) <= result) & (result <= np.maximum(*ends))
        if (wrong := (theirs != result) & ~explained).any():
            _fail(layer, wrong)
        check += Check(activations=result.size, rounded=int((theirs != result).sum()))
        ours[layer.name] = theirs
    return check


def _bounds(
    graph: Graph, layer: Layer, probe: Probe, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The source's results, were each sum a rounding error lower or higher."""
    if isinstance(layer, Input):
        sums = np.moveaxis(sums, 1, -1) if layer.channels_first else sums
        reach: np.ndarray | float = np.abs(sums)
    else:
        reach = float(graph.tensors[layer.sources[0]].values.magnitude)
        if probe.before.sums.has_only(Form.LINE):
            slope, offset = probe.before.sums.line(sums.shape[-1])
            reach = reach + np.abs(offset / np.where(slope != 0, slope, np.inf))
    slack = reach * _ROUNDING
    return probe.before.respond(sums - slack), probe.before.respond(sums + slack)


def _compare_order(
    layer: Layer, ours: np.ndarray, theirs: np.ndarray, least: np.ndarray, most: np.ndarray
) -> None:
    """Each class must beat the next in the source's order, and the winners must be the same."""
    order = np.argsort(-theirs, axis=-1, kind="stable")
    winner = ours.argmax(axis=-1)[..., None]
    first = np.concatenate([order[..., :-1], order[..., :1]], axis=-1)
    second = np.concatenate([order[..., 1:], winner], axis=-1)

    def above(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.take_along_axis(left, first, -1) > np.take_along_axis(right, second, -1)

    differs = above(theirs, theirs) & ~above(ours, ours)
    differs[..., -1:] = winner != order[..., :1]
    apart = above(least, most) | above(-most, -least)
    if (wrong := differs & apart).any():
        _fail(layer, wrong)


def _in_our_order(probe: Probe, theirs: np.ndarray) -> np.ndarray:
    index = probe.before.index.ravel()
    cells = np.flatnonzero(index != PADDING)
    return theirs.reshape(len(theirs), -1)[:, cells[np.argsort(index[cells])]]


def _fail(layer: Layer, wrong: np.ndarray) -> None:
    raise CheckError(
        f"Layer {layer.name!r} differs from the source in {int(wrong.sum()):,} of {wrong.size:,} "
        "values, by more than rounding. Nothing was written. Please report this, with the model."
    )
