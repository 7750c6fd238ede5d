"""An equal graph that costs less as a pipeline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnn.network import Conv, Graph, Layer, Pool, Requantise, Rescale, Threshold


def prepared(graph: Graph, chosen: Callable[[Pool], bool] = lambda _: True) -> Graph:
    """Only layers that an output needs, with thresholds moved before the max pools that feed them.

    A pool that is `chosen` then holds and compares levels, not sums.
    """
    layers = {layer.name: layer for layer in graph.used_layers()}
    readers = graph.readers()
    for layer in list(layers.values()):
        if isinstance(layer, Threshold) and (moved := _before_pool(layer, layers, readers, chosen)):
            layers = {n.name: n for old in layers.values() for n in moved.get(old.name, [old])}
    return replace(graph, layers=tuple(layers.values()))


def trimmed(graph: Graph) -> Graph:
    """Shift-add convolutions lose the edges of their windows that only ever meet zero padding."""

    def trim(layer: Layer) -> Layer:
        if not isinstance(layer, Conv) or not layer.terms or layer.pad_value:
            return layer
        window, kept, padding = layer.window, [], []
        for axis, length in enumerate(graph.tensors[layer.sources[0]].sizes[:-1]):
            live, apart = ~window.padding_taps(axis, length).all(axis=0), window.dilation[axis]
            before, after = window.padding[axis]
            first = min(int(live.argmax()), before // apart)
            last = min(int(live[::-1].argmax()), after // apart)
            kept.append(slice(first, len(live) - last))
            padding += [before - first * apart, after - last * apart]
        if tuple(padding) == layer.padding:
            return layer
        return replace(layer, weights=layer.weights[:, *kept], padding=tuple(padding))

    return replace(graph, layers=tuple(map(trim, graph.layers)))


def _before_pool(
    threshold: Threshold,
    layers: dict[str, Layer],
    readers: dict[str, int],
    chosen: Callable[[Pool], bool],
) -> dict[str, list[Layer]] | None:
    """The layers that replace each of pool, negation and threshold."""
    between = layers[threshold.sources[0]]
    negation = between if isinstance(between, Rescale) and between.only_negates else None
    pool = layers[negation.sources[0]] if negation else between
    if not isinstance(pool, Pool) or pool.mode != "max" or pool.pad_value is not None:
        return None
    if readers[pool.name] > 1 or readers[between.name] > 1 or not chosen(pool):
        return None
    signs = negation.scale if negation else np.ones(len(threshold.thresholds), int)
    # `-x >= t` is `not x >= 1 - t`, so a falling channel counts the other way, and is turned after.
    falls, given, values = signs < 0, threshold.thresholds, threshold.values
    turned = np.where(falls[:, None], 1 - given[:, ::-1].clip(2 - 2**63), given)
    name = pool.name
    while name in layers:
        name += "'"
    early = Threshold(name, pool.sources, turned, values)
    if isinstance(threshold, Requantise) and not falls.any():
        early = replace(threshold, name=name, sources=pool.sources)
    # Every layer keeps its name, for the user's settings. One that changes nothing costs nothing.
    back = Rescale(threshold.name, threshold.sources, signs, falls * (values.low + values.high))
    moved: dict[str, list[Layer]] = {threshold.name: [back]}
    if negation:
        moved[negation.name] = [replace(negation, scale=np.abs(signs))]
    return moved | {pool.name: [early, replace(pool, sources=(name,))]}
