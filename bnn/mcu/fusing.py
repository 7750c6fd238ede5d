"""Which layers' results are stored. All others are computed inside the step that reads them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from bnn.network import Concat, Graph, Layer, Pool, Reshape, Threshold, Upsample, Weighted
from bnn.plan.prepare import prepared

_DEEPEST_FUSION = 24


@dataclass(frozen=True)
class Tuning:
    """Each idea can be turned off, so that the benchmark can measure it."""

    carry_save: bool = True
    pairs: bool = True
    lanes: bool = True
    shared: bool = True
    lines: bool = True
    fused: bool = True


@dataclass(frozen=True)
class Step:
    """One C function, which stores `result`. `pool` takes the sums of `weighted` as they come."""

    result: Layer
    weighted: Weighted | None = None
    pool: Pool | None = None


def fused_steps(graph: Graph, tuning: Tuning) -> tuple[Graph, list[Step]]:
    """An equal graph, and its steps in order."""
    graph = prepared(graph, lambda pool: not _tiles(pool))
    graph = _thresholds_after_pools(graph) if tuning.fused else graph
    stored = {name for name, count in graph.readers().items() if count > 1 or not tuning.fused}
    stored.update(graph.outputs)
    steps: dict[str, Step] = {}
    depths: dict[str, int] = {}
    for layer in graph.layers:
        if isinstance(layer, Weighted | Upsample | Reshape) or _overlaps(layer):
            stored.update(layer.sources)
        # Sums come in their own order, so a step has one layer of them, and one pool after it.
        summed = [n for n in layer.sources if n not in stored and steps[n].weighted]
        carried = steps[summed[-1]] if summed else Step(layer)
        if isinstance(layer, Concat) or (
            isinstance(layer, Pool) and (carried.pool or not _tiles(layer))
        ):
            carried = Step(layer)
        stored.update(summed[:-1] if carried.weighted else summed)
        weighted = layer if isinstance(layer, Weighted) else carried.weighted
        pool = layer if isinstance(layer, Pool) and weighted else carried.pool
        steps[layer.name] = Step(layer, weighted, pool)
        depths[layer.name] = 1 + max([0, *(depths[n] for n in layer.sources if n not in stored)])
        if isinstance(layer, Reshape) or depths[layer.name] == _DEEPEST_FUSION:
            stored.add(layer.name)
    return graph, [step for name, step in steps.items() if name in stored]


def _overlaps(layer: Layer) -> bool:
    return isinstance(layer, Pool) and any(
        layer.window.span(axis) > stride for axis, stride in enumerate(layer.stride)
    )


def _tiles(pool: Pool) -> bool:
    """Whether no cell is in two windows, and none is padding."""
    return not _overlaps(pool) and not pool.window.padded


def _thresholds_after_pools(graph: Graph) -> Graph:
    """The level of the greatest sum is the greatest level, and takes one search for a window."""
    layers, readers = {layer.name: layer for layer in graph.layers}, graph.readers()
    for pool in graph.layers:
        if isinstance(pool, Pool) and pool.mode == "max" and _tiles(pool):
            early = layers[pool.sources[0]]
            if isinstance(early, Threshold) and readers[early.name] == 1:
                layers[early.name] = replace(pool, name=early.name, sources=early.sources)
                layers[pool.name] = replace(early, name=pool.name, sources=(early.name,))
    return replace(graph, layers=tuple(layers.values()))
