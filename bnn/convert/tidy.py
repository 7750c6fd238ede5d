"""Removing what lowering leaves behind: unused layers, and negations that weights can take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnn.network import Conv, Dense, Layer, Rescale, Weighted
from bnn.network.graph import used


def tidied(layers: Mapping[str, Layer], outputs: Sequence[str]) -> tuple[Layer, ...]:
    """Layers in running order. Thresholds and outputs keep their names and their results."""
    kept = {layer.name: layer for layer in used(list(layers.values()), outputs)}
    for name in list(kept):
        negation = kept[name]
        if not isinstance(negation, Rescale) or not negation.only_negates:
            continue
        source, readers = kept[negation.sources[0]], _readers(kept, name)
        if _is_symmetric(source) and len(_readers(kept, source.name)) == 1:
            assert isinstance(source, Weighted)
            kept[source.name] = replace(source, weights=(source.weights.T * negation.scale).T)
        elif all(map(_takes_negation, readers)):
            readers = [_with_inputs_times(reader, negation.scale) for reader in readers]
        else:
            continue
        for reader in readers:
            sources = tuple(source.name if s == name else s for s in reader.sources)
            kept[reader.name] = replace(reader, sources=sources)
        del kept[name]
    return tuple(kept.values())


def _readers(layers: Mapping[str, Layer], name: str) -> list[Layer]:
    return [layer for layer in layers.values() if name in layer.sources]


def _is_symmetric(layer: Layer) -> bool:
    return isinstance(layer, Weighted) and layer.values.low == -layer.values.high


def _takes_negation(layer: Layer) -> bool:
    padded = isinstance(layer, Conv) and any(layer.padding) and layer.pad_value != 0
    return _is_symmetric(layer) and not padded


def _with_inputs_times(layer: Layer, signs: np.ndarray) -> Layer:
    assert isinstance(layer, Dense | Conv)
    groups = layer.groups if isinstance(layer, Conv) else 1
    shares = signs.reshape(groups, 1, -1)
    weights = layer.weights.reshape(groups, -1, shares.shape[-1]) * shares
    return replace(layer, weights=weights.reshape(layer.weights.shape))
