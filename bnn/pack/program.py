"""A network laid out in an engine's memories, and read back. See docs/packing.md."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnn.network import BINARY, TERNARY, DenseChain, ValueSet
from bnn.pack.bits import Rows
from bnn.pack.planes import WeightCode
from bnn.pack.schedule import LayerWalk, sample_beats, schedule
from bnn.pack.scoring import Counting, countings, score_offsets, score_scales, score_table
from bnn.pack.shape import Shape
from bnn.pack.sizing import check_fits
from bnn.pack.spec import EngineSpec

# The contents of each of `EngineSpec.memories`.
Program = dict[str, Rows]


def pack_network(chain: DenseChain, spec: EngineSpec) -> Program:
    check_fits(chain, spec)
    walks = schedule(chain, spec)
    layers = countings(chain, spec.shape, bool(spec.multi_bit))
    tiles = [_tiles(layer, walk) for layer, walk in zip(layers, walks, strict=True)]
    if spec.multi_bit:
        limits = _threshold_rows(chain, layers, walks)
    else:
        limits = np.concatenate([_starts(chain, n, layers[n], t) for n, t in enumerate(tiles)])
    limit_bits = np.stack([limits >> n & 1 != 0 for n in range(spec.capacity.sum_bits)], axis=-1)
    rows = [_rows(layer, walk, spec.shape) for layer, walk in zip(tiles, walks, strict=True)]
    values = {
        "settings": [_settings(chain, layers[-1], spec)],
        "layers": _descriptors(walks, layers, spec),
        **_score_rows(chain, layers[-1], spec),
    }
    flags = {"thresholds": limit_bits, "weights": np.concatenate(rows)}
    return {
        name: Rows.of_values(width, values[name])
        if name in values
        else Rows.of_flags(width, flags[name])
        for name, (_, width) in spec.memories.items()
    }


def unpack_weights(
    program: Program,
    spec: EngineSpec,
    sizes: list[tuple[int, int]],
    values: Sequence[ValueSet] = (),
) -> list[np.ndarray]:
    """Each layer's weights, given its (neurons, inputs), from the layer table and the rows.

    A multi-bit engine needs each layer's `values` too.
    """
    shape, rows, weights = spec.shape, program["weights"].flags(), []
    for index, (neurons, fan_in) in enumerate(sizes):
        entry = spec.layer_fields.split(program["layers"].values()[index])
        turns = (shape.neurons if index else spec.input_ring) if shape.rotating else 1
        planes = entry["weight_planes"] + 1 if spec.multi_bit else (entry["repeats"] + 1) // turns
        slices = entry["plane_slices" if spec.multi_bit else "slices"] + 1
        walk = LayerWalk(entry["groups"] + 1, slices, planes, turns)
        tiles = np.ones((walk.groups, walk.slices, planes, shape.neurons, shape.slice_bits), bool)
        if shape.rotating:
            lane, position = _diagonals(walk, shape)
            tiles[..., lane, position] = rows[: walk.rows].reshape(*tiles.shape[:3], turns, -1)
        else:
            tiles = rows[: walk.rows].reshape(tiles.shape)
        rows = rows[walk.rows :]
        code = WeightCode.of(
            values[index] if values or spec.multi_bit else BINARY if planes == 1 else TERNARY
        )
        found = code.weights(tiles.transpose(2, 0, 3, 1, 4), bool(spec.multi_bit))
        weights.append(found.reshape(walk.groups * shape.neurons, -1)[:neurons, :fan_in])
    return weights


def _tiles(layer: Counting, walk: LayerWalk) -> np.ndarray:
    """Weight bits by [group, slice, plane, neuron, input].

    Unused lanes hold +1 and meet activations of −1, so they never match.
    """
    dense, shape = layer.dense, layer.shape
    size = (walk.planes, walk.groups * shape.neurons, walk.slices * shape.slice_bits)
    planes = np.ones(size, bool)
    planes[:, : dense.neurons, : dense.fan_in] = layer.code.bits(dense.weights, layer.multi_bit)
    cut = planes.reshape(walk.planes, walk.groups, shape.neurons, walk.slices, shape.slice_bits)
    return cut.transpose(1, 3, 0, 2, 4)


def _diagonals(walk: LayerWalk, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """By [turn, lane]: the lane, and the input that the ring has brought to it."""
    lane = np.arange(shape.neurons)
    return lane, (lane + np.arange(walk.turns)[:, None]) % walk.turns


def _rows(tiles: np.ndarray, walk: LayerWalk, shape: Shape) -> np.ndarray:
    if shape.rotating:
        lane, position = _diagonals(walk, shape)
        tiles = tiles[..., lane, position]
    return tiles.reshape(walk.rows, shape.lanes)


def _starts(chain: DenseChain, index: int, layer: Counting, tiles: np.ndarray) -> np.ndarray:
    """Where each accumulator starts, so that it ends on `matches − threshold`."""
    starts = np.zeros(len(tiles) * layer.shape.neurons, np.int64)
    if index < len(chain.hidden):
        dense, threshold = chain.hidden[index]
        starts[:] = -layer.most_total - 1  # idle neurons never fire
        starts[: dense.neurons] = -layer.least_totals(threshold)[:, 0]
    if not layer.shape.rotating:
        # The pair trick's constant term: the number of pairs whose weights differ.
        first, second = np.split(tiles, 2, axis=-1)
        starts += (first != second).sum(axis=(1, 2, 4)).ravel()
    return starts


def _threshold_rows(
    chain: DenseChain, layers: list[Counting], walks: list[LayerWalk]
) -> np.ndarray:
    """For each group of hidden neurons and each level above 0, the totals that reach it."""
    neurons, rows = layers[0].shape.neurons, []
    for (dense, threshold), layer, walk in zip(chain.hidden, layers, walks, strict=False):
        # Idle neurons stay at level 0.
        least = np.full((walk.groups * neurons, walk.thresholds), layer.most_total + 1)
        least[: dense.neurons] = layer.least_totals(threshold)
        rows.append(least.reshape(walk.groups, neurons, -1).transpose(0, 2, 1).ravel())
    return np.concatenate(rows or [np.zeros(neurons, np.int64)])


def _settings(chain: DenseChain, last: Counting, spec: EngineSpec) -> int:
    inputs = chain.dense_layers[0].fan_in
    full_beats = spec.plane_beats(inputs) - 1
    return spec.setting_fields.join(
        input_beats=sample_beats(chain, spec) - 1,
        last_beat_mask=(1 << inputs - full_beats * spec.stream_width) - 1,
        classes=chain.last.neurons,
        plane_beats=full_beats,
        doubled=last.doubled,
    )


def _descriptors(walks: list[LayerWalk], layers: list[Counting], spec: EngineSpec) -> list[int]:
    return [
        spec.layer_fields.join(
            repeats=(walk.group_cycles if spec.multi_bit else walk.repeats) - 1,
            slices=0 if spec.multi_bit else walk.slices - 1,
            groups=walk.groups - 1,
            pause=walk.pause,
            last=walk is walks[-1],
            plane_slices=walk.slices - 1,
            input_planes=walk.input_planes - 1,
            weight_planes=walk.planes - 1,
            signed_weights=layer.doubled,
            levels=walk.thresholds,
        )
        for walk, layer in zip(walks, layers, strict=True)
    ]


def _score_rows(chain: DenseChain, last: Counting, spec: EngineSpec) -> dict[str, list[int]]:
    if spec.capacity.table_rows:
        table = score_table(chain, last)
        offsets = np.arange(0, table.size, table.shape[1]) - last.first_counts
        return {"scores": offsets.tolist(), "table": table.ravel().tolist()}
    wrap = 1 << spec.value_bits
    terms = zip(score_scales(chain, last), score_offsets(chain, last), strict=True)
    return {"scores": [spec.score_fields.join(offset=b % wrap, scale=a % wrap) for a, b in terms]}
