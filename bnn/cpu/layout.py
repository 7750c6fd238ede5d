"""Lays a chain of dense layers out as the flat arrays that the kernels read."""

from __future__ import annotations

import numpy as np

from bnn.cpu.buffers import aligned_zeros, padded
from bnn.cpu.kernels import Stage
from bnn.cpu.simd import BLOCK_BITS, LANES, WORDS
from bnn.network import BINARY, Dense, DenseChain, Ranks, Scores, Threshold

# Up to this many neurons, too many lanes of a sliced tile would be idle.
NARROW = LANES // 4


def lay_out(chain: DenseChain) -> tuple[np.ndarray, np.ndarray]:
    """The layer table, and the words that it points into."""
    stages, parts, at = [], [], 0
    for dense, after in (*chain.hidden, (chain.last, chain.scores)):
        planes, depth = _weight_planes(dense), 0
        if not isinstance(after, Threshold):
            weights, terms = _interleaved(planes), _score_terms(dense, after)
        elif dense.neurons <= NARROW:
            weights, terms = _interleaved(planes), _mismatch_limits(dense, after, len(planes))
        else:
            depth = max((3 * dense.fan_in + 1).bit_length(), BLOCK_BITS + 1)
            weights, terms = _sliced(planes), _counter_starts(dense, after, depth)
        stages.append(Stage(dense.fan_in, dense.neurons, len(planes), depth, at, at + weights.size))
        parts += [weights.ravel(), terms.ravel()]
        at += weights.size + terms.size
    return np.array(stages, np.int64), np.concatenate(
        parts, out=aligned_zeros(8 * at).view(np.int64)
    )


def _weight_planes(dense: Dense) -> np.ndarray:
    """Bits by (plane, neuron, input). A ternary weight is the mean of two binary ones."""
    if dense.values == BINARY:
        return (dense.weights > 0)[None]
    return np.stack([dense.weights > 0, dense.weights >= 0])


def _interleaved(planes: np.ndarray) -> np.ndarray:
    """Words by (group of neurons, plane, 64 inputs, neuron in the group)."""
    words = padded(_packed(planes, 64), WORDS, axis=1)
    return words.reshape(len(planes), -1, WORDS, words.shape[-1]).transpose(1, 0, 3, 2)


def _sliced(planes: np.ndarray) -> np.ndarray:
    """Vectors by (tile of neurons, plane, input). After the last input comes a row of zeros."""
    return _tiled(np.pad(planes.transpose(0, 2, 1), ((0, 0), (0, 1), (0, 0))))


def _score_terms(dense: Dense, layer: Scores | Ranks) -> np.ndarray:
    """Each class's scale, then each one's offset. Ranks are looked up later, from plain sums."""
    if isinstance(layer, Ranks):
        return np.repeat(np.array([1, 0], np.int64), dense.neurons)
    return np.concatenate([layer.scale, layer.offset])


def _mismatch_limits(dense: Dense, layer: Threshold, planes: int) -> np.ndarray:
    """The most mismatches at which each neuron fires: `sum = fan_in - 2 · mismatches / planes`."""
    limits = (dense.fan_in - _reachable_thresholds(dense, layer)) * planes // 2
    return padded(limits, WORDS, fill=-1)


def _counter_starts(dense: Dense, layer: Threshold, depth: int) -> np.ndarray:
    """Vectors by (tile, negated, bit) of what the counters start from.

    With `picked` the sum of the weights at the `n` inputs that are +1, `sum = 2 · picked - Σw`,
    so a neuron fires when `picked >= needed`. Its counter gains `picked + n`, and starts at
    `fan_in + 1 - needed`, which is never negative. It fires from `fan_in + 1 + n` on. With `n` at
    most half the inputs, it never passes `3 · fan_in + 1`.

    On negated inputs, a neuron fires unless it reaches the threshold `1 - threshold`.
    """
    thresholds = padded(_reachable_thresholds(dense, layer), LANES, fill=dense.fan_in + 1)
    totals = padded(dense.weights.sum(axis=1, dtype=np.int64), LANES)
    needed = (np.stack([thresholds, 1 - thresholds]) + totals + 1) // 2
    starts = dense.fan_in + 1 - needed
    return _tiled((starts[:, None] >> np.arange(depth)[:, None] & 1).astype(bool))


def _reachable_thresholds(dense: Dense, layer: Threshold) -> np.ndarray:
    return layer.thresholds[:, 0].clip(-dense.fan_in, dense.fan_in + 1)


def _tiled(bits: np.ndarray) -> np.ndarray:
    """Bits by (a, b, neuron) as vectors by (tile, a, b)."""
    return _packed(bits, LANES).reshape(*bits.shape[:2], -1, WORDS).transpose(2, 0, 1, 3)


def _packed(bits: np.ndarray, multiple: int) -> np.ndarray:
    """The last axis as words, lowest bit first, with zeros up to a multiple of some bits."""
    packed = np.packbits(np.ascontiguousarray(bits), axis=-1, bitorder="little")
    return padded(packed, multiple // 8).view(np.int64)
