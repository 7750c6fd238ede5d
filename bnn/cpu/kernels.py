"""A chain of dense layers on bits: bytes to scores in one call. See docs/cpu.md.

An activation is one bit, set for +1. Bits past the end of a layer are 0.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit, types

from bnn.cpu import simd
from bnn.cpu.compiling import READABLE_BYTES, entry_point
from bnn.cpu.simd import BLOCK, BLOCK_BITS, LANES, WORDS, load, splat, store

# Samples that pass through a tile of weights while it is in the cache.
GROUP = 64

_MATRIX = types.int64[:, ::1]


class Stage(NamedTuple):
    """One row of the layer table. `depth` is the bits in a sliced counter, or 0 if not sliced."""

    fan_in: int
    neurons: int
    planes: int
    depth: int
    weights_at: int
    terms_at: int


# For each byte, where the rows of its set bits start, as the bytes of one word.
_ROW_OFFSETS = np.array(
    [
        int.from_bytes([WORDS * bit for bit in range(8) if byte >> bit & 1], "little")
        for byte in range(256)
    ],
    np.int64,
)

# Python never calls these, and leaving out their wrappers shortens the first compile.
_inlined = njit(  # type: ignore[call-overload]
    forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@_inlined
def _encode(values: np.ndarray, values_at: int, limits: np.ndarray, bits: np.ndarray) -> None:
    whole = len(limits) >> 6
    for word in range(whole):
        bits[word] = simd.bytes_above(values, values_at + 64 * word, limits, 64 * word)
    if len(limits) & 63:
        rest = 0
        for at in range(64 * whole, len(limits)):
            rest |= (values[np.uint64(values_at + at)] > limits[at]) << (at & 63)
        bits[whole] = rest


@_inlined
def _mismatches(words: np.ndarray, stage: Stage, neuron: int, bits: np.ndarray) -> simd.VectorType:
    """For `WORDS` neurons from `neuron` on, the weight bits that differ from their inputs."""
    width = (stage.fan_in + 63) >> 6
    at = stage.weights_at + neuron * stage.planes * width
    counts = splat(0)
    for _ in range(stage.planes):
        for word in range(width):
            counts = counts + simd.popcounts(load(words, at) ^ splat(bits[word]))
            at += WORDS
    return counts


@_inlined
def _fire_narrow(words: np.ndarray, stage: Stage, bits: np.ndarray, fired: np.ndarray) -> None:
    for first in range(0, stage.neurons, 64):
        word = 0
        for neuron in range(first, min(first + 64, stage.neurons), WORDS):
            limits = load(words, stage.terms_at + neuron)
            counts = _mismatches(words, stage, neuron, bits)
            word |= simd.words_at_most(counts, limits) << (neuron - first)
        fired[first >> 6] = word


@_inlined
def _score(
    words: np.ndarray, stage: Stage, bits: np.ndarray, counts: np.ndarray, scores: np.ndarray
) -> None:
    for first in range(0, stage.neurons, WORDS):
        store(counts, 0, _mismatches(words, stage, first, bits))
        for neuron in range(first, min(first + WORDS, stage.neurons)):
            total = stage.fan_in - (counts[neuron - first] << (2 - stage.planes))
            scale_at = stage.terms_at + neuron
            scores[neuron] = words[scale_at] * total + words[scale_at + stage.neurons]


@_inlined
def _list_minority(bits: np.ndarray, fan_in: int, offsets: np.ndarray) -> tuple[int, int]:
    """List the rows of the +1 inputs, or of the -1 inputs if those are fewer.

    Gives the list's length, and 1 if it is of the -1 inputs. Rows of zeros fill its last block.
    """
    width = (fan_in + 63) >> 6
    ones = 0
    for word in range(width):
        ones += simd.popcount(bits[word])
    negated = int(2 * ones > fan_in)
    at = 0
    for word in range(width):
        picked = bits[word] ^ -negated
        for first in range(0, 64, 8):
            byte = picked >> first & 255
            simd.store_bytes_plus(offsets, at, _ROW_OFFSETS[byte], WORDS * (64 * word + first))
            at += simd.popcount(byte)
    listed = fan_in - ones if negated else ones
    for at in range(listed, listed + BLOCK, 8):
        simd.store_bytes_plus(offsets, at, 0, WORDS * fan_in)
    return listed, negated


@_inlined
def _fire_tile(
    words: np.ndarray,
    stage: Stage,
    tile: int,
    offsets: np.ndarray,
    listed: int,
    negated: int,
    counters: np.ndarray,
) -> simd.VectorType:
    """The outputs of `LANES` neurons. Vector `k` of `counters` holds bit `k` of every counter."""
    end = stage.depth * WORDS
    starts_at = stage.terms_at + (2 * tile + negated) * end
    for at in range(0, end, WORDS):
        store(counters, at, load(words, starts_at + at))

    # A weight adds `weight + 1`: a binary one's bit counts twice, a ternary one's two bits once.
    lowest = (2 - stage.planes) * WORDS
    for plane in range(stage.planes):
        rows_at = stage.weights_at + (tile * stage.planes + plane) * (stage.fan_in + 1) * WORDS
        for block in range(0, listed, BLOCK):
            carry = simd.add_block(counters, lowest, words, rows_at, offsets, block)
            for at in range(lowest + BLOCK_BITS * WORDS, end, WORDS):
                held = load(counters, at)
                store(counters, at, held ^ carry)
                carry = held & carry

    goal = stage.fan_in + 1 + listed
    reached = splat(-1)
    for bit in range(stage.depth):
        held, goal_is_clear = load(counters, bit * WORDS), splat((goal >> bit & 1) - 1)
        reached = (held & reached) | (goal_is_clear & (held | reached))
    return reached ^ splat(-negated)


@_inlined
def _fire_sliced(
    words: np.ndarray,
    stage: Stage,
    bits: np.ndarray,
    fired: np.ndarray,
    offsets: np.ndarray,
    lists: np.ndarray,
    counters: np.ndarray,
) -> None:
    for n in range(len(bits)):
        lists[n, 0], lists[n, 1] = _list_minority(bits[n], stage.fan_in, offsets[n])
    for tile in range((stage.neurons + LANES - 1) // LANES):
        for n in range(len(bits)):
            outputs = _fire_tile(words, stage, tile, offsets[n], lists[n, 0], lists[n, 1], counters)
            store(fired[n], tile * WORDS, outputs)


@entry_point(READABLE_BYTES, types.int16[::1], _MATRIX, types.int64[::1], _MATRIX)
def run(
    values: np.ndarray, limits: np.ndarray, table: np.ndarray, words: np.ndarray, scores: np.ndarray
) -> tuple[int, int]:
    """Fill `scores` from the samples in `values`, and give the least and the greatest byte."""
    size, group, widest = len(limits), min(len(scores), GROUP), 0
    for layer in range(len(table)):
        widest = max(widest, table[layer, 0])
    halves = np.empty((2, group, (widest + LANES - 1) // LANES * WORDS), np.int64)
    # Listing runs on to the end of a word, and writes 8 offsets at a time.
    offsets = np.empty((group, widest // 2 + 64 + 8), np.uint32)
    lists = np.empty((group, 2), np.int64)
    counters = np.empty((64, WORDS), np.int64)

    low, high = np.uint8(255), np.uint8(0)
    for first in range(0, len(scores), GROUP):
        samples = min(GROUP, len(scores) - first)
        for at in range(first * size, (first + samples) * size):
            low, high = min(low, values[np.uint64(at)]), max(high, values[np.uint64(at)])
        bits, fired = halves[0, :samples], halves[1, :samples]
        for n in range(samples):
            _encode(values, (first + n) * size, limits, bits[n])
        for layer in range(len(table)):
            row = table[layer]
            stage = Stage(row[0], row[1], row[2], row[3], row[4], row[5])
            if layer == len(table) - 1:
                for n in range(samples):
                    _score(words, stage, bits[n], counters[0], scores[first + n])
            elif stage.depth:
                _fire_sliced(words, stage, bits, fired, offsets, lists, counters)
            else:
                for n in range(samples):
                    _fire_narrow(words, stage, bits[n], fired[n])
            bits, fired = fired, bits
    return int(low), int(high)
