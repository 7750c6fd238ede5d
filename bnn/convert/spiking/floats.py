"""Running a real-valued spiking network in float64, with nothing rounded or clipped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert.spiking.description import (
    INPUT,
    RealConv,
    RealDense,
    RealFlatten,
    RealLayer,
    RealNetwork,
    RealNeurons,
    RealNorm,
    RealPool,
)
from bnn.network import SPIKES, Tensor
from bnn.network.raw import shaped_batch
from bnn.network.reference import tap_cells

_CHUNK_VALUES = 2**22


def scores(network: RealNetwork, raw: ArrayLike) -> np.ndarray:
    """The first output, summed over each clip."""
    return frames(network, raw)[network.outputs[0]].sum(axis=1)


def frames(
    network: RealNetwork, raw: ArrayLike, names: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """The results of the named layers, or else of the outputs, by (clip, frame)."""
    clips, names = shaped_batch(network.input.layer, raw), names or network.outputs
    if network.input.channels_first:
        clips = np.moveaxis(clips, 2, -1)
    chunk = max(1, _CHUNK_VALUES // sum(tensor.size or 0 for tensor in network.tensors.values()))
    parts = [
        _run(network, part, names) for part in np.split(clips, range(chunk, len(clips), chunk))
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _run(network: RealNetwork, clips: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    potentials: dict[str, Any] = {}
    steps = []
    for frame in clips.swapaxes(0, 1):
        results = {INPUT: frame.astype(np.float64) * network.input.scale}
        for layer in network.layers:
            source = results[layer.source]
            if isinstance(layer, RealNeurons):
                before = potentials.get(layer.name, 0.0)
                results[layer.name], potentials[layer.name] = _update(layer, source, before)
            else:
                results[layer.name] = apply(layer, source)
        steps.append({name: results[name] for name in names})
    return {name: np.stack([step[name] for step in steps], axis=1) for name in names}


def _update(layer: RealNeurons, source: np.ndarray, before: Any) -> tuple[np.ndarray, np.ndarray]:
    potentials = before * np.asarray(layer.decay) + source + np.asarray(layer.bias)
    if not layer.fires:
        return potentials, potentials
    threshold = np.asarray(layer.threshold)
    passes = np.greater if layer.strict else np.greater_equal
    if layer.reset == "late":
        potentials = potentials - threshold * passes(before, threshold)
    spikes = passes(potentials, threshold)
    resets = {"hard": layer.rest, "soft": potentials - threshold, "late": potentials}
    return spikes.astype(np.float64), np.where(spikes, resets[layer.reset], potentials)


@singledispatch
def apply(layer: RealLayer, source: np.ndarray) -> np.ndarray:
    """The result of a layer without memory, for a batch."""
    raise NotImplementedError(type(layer).__name__)


@apply.register
def _(layer: RealDense, source: np.ndarray) -> np.ndarray:
    return source.reshape(-1, layer.weights.shape[1]) @ layer.weights.T + np.asarray(layer.bias)


@apply.register
def _(layer: RealConv, source: np.ndarray) -> np.ndarray:
    neurons, groups, share = len(layer.weights), layer.groups, layer.weights.shape[-1]
    # By (tap, group, channel of the group, neuron of the group).
    weights = layer.weights.reshape(groups, neurons // groups, -1, share).transpose(2, 0, 3, 1)
    sums: Any = 0.0
    taps = tap_cells(layer.outline(_tensor(source)).window, source, 0)
    for cells, tap in zip(taps, weights.astype(np.float64, order="C"), strict=True):
        sums += cells.reshape(-1, groups, share).transpose(1, 0, 2) @ tap
    return np.moveaxis(sums, 0, 1).reshape(*cells.shape[:-1], neurons) + np.asarray(layer.bias)


@apply.register
def _(layer: RealPool, source: np.ndarray) -> np.ndarray:
    cells = tap_cells(layer.outline(_tensor(source)).window, source, 0)
    return reduce(np.maximum if layer.mode == "max" else np.add, cells) / layer.divisor


@apply.register
def _(layer: RealFlatten, source: np.ndarray) -> np.ndarray:
    return source.reshape(len(source), _tensor(source).size or 0)


@apply.register
def _(layer: RealNorm, source: np.ndarray) -> np.ndarray:
    return source * np.asarray(layer.scale) + np.asarray(layer.offset)


def _tensor(batch: np.ndarray) -> Tensor:
    return Tensor(batch.shape[1:], SPIKES)
