"""The reference interpreter: plain NumPy, and the definition of every score."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.errors import BnnError
from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.levels import Input, Requantise, Threshold
from bnn.network.neurons import Neurons
from bnn.network.raw import checked_batch
from bnn.network.scaling import Ranks, Rescale, Scores
from bnn.network.spatial import Add, Concat, Pool, Reshape, Upsample
from bnn.network.weighted import Conv, Dense, Weighted
from bnn.network.window import Window

# Bounds the memory that intermediate results take.
_CHUNK_VALUES = 2**23
# Past this many thresholds, searching is quicker than comparing with each.
_FEW_THRESHOLDS = 7


def scores(graph: Graph, raw: ArrayLike) -> np.ndarray:
    """The first output, as int64, with one row for each sample."""
    return outputs(graph, raw)[graph.outputs[0]]


def outputs(graph: Graph, raw: ArrayLike) -> dict[str, np.ndarray]:
    """Every output, by name. That of a spiking network is the sum over a clip's frames."""
    found = _results(graph, raw, graph.outputs)
    return totals(graph, found) if graph.spiking else found


def frames(graph: Graph, raw: ArrayLike) -> dict[str, np.ndarray]:
    """Every output of a spiking network, by (clip, frame)."""
    return _results(graph, raw, graph.outputs)


def totals(graph: Graph, by_frame: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Outputs by (clip, frame), summed over each clip."""
    check_totals(graph, next(iter(by_frame.values())).shape[1])
    return {name: values.sum(axis=1, dtype=np.int64) for name, values in by_frame.items()}


def check_totals(graph: Graph, frames: int) -> None:
    """Refuse clips so long that an output's sum might not fit."""
    for name in graph.outputs:
        if frames * graph.tensors[name].values.magnitude >= 2**63:
            raise BnnError(f"The sum of {name!r} over a clip can pass 63 bits. Use fewer frames.")


def trace(graph: Graph, raw: ArrayLike) -> dict[str, np.ndarray]:
    """Every layer's result, by name. That of a spiking network is by (clip, frame)."""
    return _results(graph, raw, [layer.name for layer in graph.layers])


def encode(graph: Graph, raw: ArrayLike) -> np.ndarray:
    """The encoded input, one flat row for each sample."""
    batch = checked_batch(graph.input, raw)
    return _flat(apply(graph.input, batch))


def _results(graph: Graph, raw: ArrayLike, names: Sequence[str]) -> dict[str, np.ndarray]:
    batch = checked_batch(graph.input, raw)
    graph = graph.at_shape(batch.shape[1:])
    chunk = max(1, _CHUNK_VALUES // graph.sample_values)
    run = _run_clips if graph.spiking else _run
    parts = [run(graph, part, names) for part in np.split(batch, range(chunk, len(batch), chunk))]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _run(
    graph: Graph, batch: np.ndarray, names: Sequence[str], potentials: dict[str, Any] | None = None
) -> dict[str, np.ndarray]:
    results: dict[str, np.ndarray] = {}
    for layer in graph.layers:
        sources = [results[name] for name in layer.sources] or [batch]
        if isinstance(layer, Neurons):
            assert potentials is not None
            before = potentials.get(layer.name, 0)
            results[layer.name], potentials[layer.name] = update(layer, sources[0], before)
        else:
            results[layer.name] = apply(layer, *sources)
    return {name: results[name] for name in names}


def _run_clips(graph: Graph, clips: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    potentials: dict[str, Any] = {}
    steps = [_run(graph, frame, names, potentials) for frame in clips.swapaxes(0, 1)]
    return {name: np.stack([step[name] for step in steps], axis=1) for name in names}


def update(layer: Neurons, source: np.ndarray, before: Any) -> tuple[np.ndarray, np.ndarray]:
    """One frame of a batch: the result, and the potentials that it leaves."""
    leaked = np.sign(before) * (np.abs(before) * layer.decay >> layer.decay_bits)
    if layer.reset == "late":
        leaked = leaked - layer.threshold * (before >= layer.threshold)
    drive = (source << layer.lift) + layer.bias_at(source.shape[1:-1]) >> layer.shift
    potentials = (leaked + drive).clip(layer.potentials.low, layer.potentials.high)
    if not layer.fires:
        return potentials, potentials
    spikes = potentials >= layer.threshold
    resets = {"hard": layer.rest, "soft": potentials - layer.threshold, "late": potentials}
    return spikes.astype(np.int64), np.where(spikes, resets[layer.reset], potentials)


@singledispatch
def apply(layer: Layer, *sources: np.ndarray) -> np.ndarray:
    """One layer's result for a batch, as int64."""
    raise NotImplementedError(layer.kind)


@apply.register
def _(layer: Input, source: np.ndarray) -> np.ndarray:
    if layer.channels_first:
        source = np.moveaxis(source, -len(layer.shape), -1)
    if layer.thermometer:
        codes = np.where(source[..., None] > layer.thresholds, 1, -1)
        return codes.reshape(*source.shape[:-1], math.prod(codes.shape[-2:]))
    return _level_values(layer, source, inclusive=False)


@apply.register
def _(layer: Threshold, source: np.ndarray) -> np.ndarray:
    return _level_values(layer, source, inclusive=True)


@apply.register
def _(layer: Requantise, source: np.ndarray) -> np.ndarray:
    levels = ((source * layer.scale + layer.offset) >> layer.shift).clip(0, layer.values.levels - 1)
    return layer.values.low + layer.values.step * levels


@apply.register
def _(layer: Dense, source: np.ndarray) -> np.ndarray:
    exact = _exact_type(layer, source)
    return (_flat(source).astype(exact) @ layer.weights.T.astype(exact)).astype(np.int64)


@apply.register
def _(layer: Conv, source: np.ndarray) -> np.ndarray:
    exact = _exact_type(layer, source, layer.pad_value)
    groups, share = layer.groups, layer.weights.shape[-1]
    # By (tap, group, channel of the group, neuron of the group).
    weights = layer.weights.reshape(groups, layer.neurons // groups, -1, share).transpose(
        2, 0, 3, 1
    )
    sums: Any = 0
    taps = tap_cells(layer.window, source.astype(exact), layer.pad_value)
    for cells, tap in zip(taps, weights.astype(exact, order="C"), strict=True):
        sums += cells.reshape(-1, groups, share).transpose(1, 0, 2) @ tap
    return np.moveaxis(sums, 0, 1).astype(np.int64).reshape(*cells.shape[:-1], layer.neurons)


@apply.register
def _(layer: Pool, source: np.ndarray) -> np.ndarray:
    if layer.mode == "max":
        fill = np.iinfo(np.int64).min if layer.pad_value is None else layer.pad_value
        return reduce(np.maximum, tap_cells(layer.window, source, fill))
    sums = reduce(np.add, tap_cells(layer.window, source, layer.pad_value or 0))
    lengths = source.shape[1:-1]
    return sums * (layer.multiple(lengths) // layer.counts(lengths))[..., None]


@apply.register
def _(layer: Upsample, source: np.ndarray) -> np.ndarray:
    for axis, factor in enumerate(layer.factor, 1):
        source = source.repeat(factor, axis)
    return source


@apply.register
def _(layer: Reshape, source: np.ndarray) -> np.ndarray:
    return source.reshape(len(source), *layer.shape)


@apply.register
def _(layer: Add, *sources: np.ndarray) -> np.ndarray:
    return reduce(np.add, sources)


@apply.register
def _(layer: Concat, *sources: np.ndarray) -> np.ndarray:
    return np.concatenate(sources, axis=-1)


@apply.register
def _(layer: Rescale, source: np.ndarray) -> np.ndarray:
    result = source * layer.scale + layer.offset
    return result.clip(layer.least, layer.most) if layer.clamps else result


@apply.register
def _(layer: Scores, source: np.ndarray) -> np.ndarray:
    return source * layer.scale + layer.offset


@apply.register
def _(layer: Ranks, source: np.ndarray) -> np.ndarray:
    column = (source - layer.sums.low) // layer.sums.step
    return layer.ranks[np.arange(len(layer.ranks)), column].astype(np.int64)


def _level_values(layer: Input | Threshold, source: np.ndarray, inclusive: bool) -> np.ndarray:
    thresholds = layer.thresholds
    if thresholds.shape[1] <= _FEW_THRESHOLDS:
        passes = np.greater_equal if inclusive else np.greater
        levels = np.zeros(source.shape, np.uint8)
        for column in thresholds.T:
            levels += passes(source, column)
    else:
        columns = source.reshape(-1, len(thresholds)).T
        found = [
            row.searchsorted(column, "right" if inclusive else "left")
            for row, column in zip(thresholds, columns, strict=True)
        ]
        levels = np.stack(found, axis=-1).reshape(source.shape)
    return layer.values.low + layer.values.step * levels.astype(np.int64)


def _exact_type(layer: Weighted, source: np.ndarray, padding: int = 0) -> type:
    """BLAS multiplies only floats, which are exact while every partial sum fits their mantissa."""
    largest = max(-int(source.min(initial=0)), int(source.max(initial=0)), abs(padding))
    reach = layer.fan_in * layer.values.magnitude * largest
    return np.float32 if reach < 2**24 else np.float64 if reach < 2**53 else np.int64


def tap_cells(window: Window, source: np.ndarray, fill: float) -> Iterator[np.ndarray]:
    """For each tap of the window, the cell that it meets at every position."""
    padded = np.pad(source, ((0, 0), *window.padding, (0, 0)), constant_values=fill)
    return (padded[:, *cells] for cells in window.slices(source.shape[1:-1]))


def _flat(batch: np.ndarray) -> np.ndarray:
    return batch.reshape(len(batch), math.prod(batch.shape[1:]))
