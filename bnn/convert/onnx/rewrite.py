"""Equal graphs that QONNX can hold: it has no thermometer code, and convolves only in float32."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bnn.errors import HOW_TO_NARROW
from bnn.network import (
    TERNARY,
    Add,
    Conv,
    Dense,
    Graph,
    Input,
    Layer,
    Rescale,
    Scores,
    Threshold,
    ValueSet,
    Weighted,
)

FLOAT32_WHOLE = 2**24
"""Float32 holds every whole number up to here."""

Reach = Mapping[str, int]

_MOST_PARTS = 64
_DIGIT_BITS = 8


def exportable(graph: Graph) -> Graph:
    for rewrite in (_without_thermometer, _by_digits, _in_parts):
        reach = reaches(graph)
        layers = tuple(new for layer in graph.layers for new in rewrite(layer, graph, reach))
        graph = replace(graph, layers=layers)
    return graph


def reaches(graph: Graph) -> dict[str, int]:
    """For each layer, a bound on its results and partial sums, from the weights that it has."""
    reach: dict[str, int] = {}
    for layer in graph.layers:
        bound = graph.tensors[layer.name].values.magnitude
        if isinstance(layer, Weighted):
            bound = int(_absolute(layer).sum(axis=1).max()) * _input_reach(layer, reach)
        elif isinstance(layer, Scores) or (isinstance(layer, Rescale) and not layer.clamps):
            bound = min(bound, affine_reach(layer, reach))
        elif isinstance(layer, Add):
            bound = sum(reach[source] for source in layer.sources)
        reach[layer.name] = bound
    return reach


def affine_reach(layer: Rescale | Scores, reach: Reach) -> int:
    return int(np.abs(layer.scale).max()) * reach[layer.sources[0]] + int(
        np.abs(layer.offset).max()
    )


def _without_thermometer(layer: Layer, graph: Graph, reach: Reach) -> Iterator[Layer]:
    """Count the thresholds passed, copy each count once for each, and compare the copies."""
    if not isinstance(layer, Input) or not layer.thermometer:
        yield layer
        return
    codes, (*outer, channels) = layer.thresholds.shape[1], layer.channels_last_shape
    assert channels
    counts, copies = (_free_name(graph, f"{layer.name}_{part}") for part in ("counts", "copies"))
    yield replace(layer, name=counts, values=ValueSet(0, codes), thermometer=False)
    if outer:
        ones = np.ones((channels * codes, *[1] * len(outer), 1))
        yield Conv(copies, (counts,), ones, groups=channels)
    else:
        yield Dense(copies, (counts,), np.eye(channels, dtype=np.int8).repeat(codes, 0), TERNARY)
    yield Threshold(layer.name, (copies,), np.tile(np.arange(1, codes + 1), channels)[:, None])


def _by_digits(layer: Layer, graph: Graph, reach: Reach) -> Iterator[Layer]:
    """Convolve once for each digit of a wide rescaling's numbers, and add the results."""
    wide = graph.layer(layer.sources[0]) if isinstance(layer, Conv) else None
    linear = isinstance(wide, Rescale) and not wide.clamps
    if not linear or reach[layer.name] <= FLOAT32_WHOLE:
        yield layer
        return
    assert isinstance(layer, Conv) and isinstance(wide, Rescale)
    numbers, parts = (wide.scale, wide.offset, np.array(layer.pad_value)), []
    for shift in range(
        0, max(2 * _DIGIT_BITS, *(int(np.abs(n).max()).bit_length() for n in numbers)), _DIGIT_BITS
    ):
        scale, offset, pad = (
            np.sign(n) * (np.abs(n) >> shift & 2**_DIGIT_BITS - 1) for n in numbers
        )
        digit, sums, placed = (_free_name(graph, f"{layer.name}_{n}{shift}") for n in "dsp")
        yield Rescale(digit, wide.sources, scale, offset)
        yield replace(layer, name=sums, sources=(digit,), pad_value=int(pad))
        yield Rescale(placed, (sums,), np.full(layer.neurons, 1 << shift), np.zeros(layer.neurons))
        parts.append(placed)
    yield Add(layer.name, tuple(parts))


def _in_parts(layer: Layer, graph: Graph, reach: Reach) -> Iterator[Layer]:
    """Share a convolution's weights among several whose sums stay exact, and add the results."""
    if not isinstance(layer, Conv) or reach[layer.name] <= FLOAT32_WHOLE:
        yield layer
        return
    budget = FLOAT32_WHOLE // _input_reach(layer, reach) - layer.values.magnitude
    part = _absolute(layer).cumsum(axis=1).reshape(layer.weights.shape) // max(1, budget)
    if budget < 1 or part.max() >= _MOST_PARTS:
        layer.refuse(
            f"convolves real values that are too wide for QONNX's float32. {HOW_TO_NARROW}"
        )
    names = [_free_name(graph, f"{layer.name}_{n}") for n in range(part.max() + 1)]
    for number, name in enumerate(names):
        weights = layer.weights * (part == number)
        yield replace(layer, name=name, weights=weights, values=layer.values.including(0))
    yield Add(layer.name, tuple(names))


def _absolute(layer: Weighted) -> np.ndarray:
    return np.abs(layer.weights.reshape(layer.neurons, -1).astype(np.int64))


def _input_reach(layer: Weighted, reach: Reach) -> int:
    pad = abs(layer.pad_value) if isinstance(layer, Conv) else 0
    return max(1, pad, reach[layer.sources[0]])


def _free_name(graph: Graph, name: str) -> str:
    return _free_name(graph, f"{name}_") if name in graph.tensors else name
