"""The step for a weighted layer: its kernel, and its weights in the order that they are read."""

from __future__ import annotations

import math

import numpy as np

from bnn.cpu import counting
from bnn.cpu.buffers import Buffer, Places, padded, tiled, working_bits
from bnn.cpu.filters import Filter
from bnn.cpu.finishes import FEW_THRESHOLDS, Finish, levels_finish
from bnn.cpu.steps import Step
from bnn.cpu.window_kernels import Sums
from bnn.cpu.windows import covering_words, tap_offsets, window_starts
from bnn.network import ValueSet

# A byte gains at most 24 from three words of bits, and starts from at most 16.
_THREES_IN_A_BYTE = 9


def sums_step(
    sums: Filter,
    source: Buffer,
    most: int,
    target: Buffer,
    values: ValueSet,
    thresholds: np.ndarray | None = None,
) -> Step:
    """The target gets the sums, which are among `values`, or with thresholds their levels.

    `most` is the greatest number that the source stores.
    """
    lanes, size = sums.lanes, 0 if thresholds is None else thresholds.shape[1]
    narrow = working_bits(max(sums.reach * most, values.magnitude)) == 16
    # One comparison would not repay narrowing a count of 32 bits.
    bits = 16 if narrow and (1 if sums.depthwise else 2) <= size <= FEW_THRESHOLDS else 32
    classes, terms = _constant_terms(sums, source)
    scale = source.coding.step
    if source.bits == 1:
        # An input counts when it is set under a weight of +1, or clear under one of -1.
        scale //= sums.planes
        clear = (sums.weights <= 0, sums.weights < 0)[: sums.planes]
        terms = terms - scale * sum(plane.sum(axis=(1, 2, 3)) for plane in clear)

    finish, table = Finish(lanes, bits), np.zeros(0)
    if thresholds is None:
        terms = terms - target.coding.low
    elif size == 1:
        limits = thresholds[:, 0].clip(values.low, values.high + 1) - 1
        terms = ((limits - terms) // scale).clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    else:
        finish, table = levels_finish(thresholds, values.low, values.high, lanes, bits)
    terms = padded(terms.astype(f"i{bits // 8}"), lanes)

    variant = (finish, size == 1, target.bits)
    if sums.depthwise:
        parts = _depthwise(sums, source, narrow, variant)
    elif source.bits == 1:
        parts = _differences(sums, source, variant)
    else:
        parts = _products(sums, source, most, variant)
    kernel, taps, weights, shifts, stretch = parts
    cells = (
        window_starts(sums.window, source),
        target.places(),
        Places(classes * terms[0].nbytes, 0),
    )
    parameters = {"tiles": len(weights), "shifts": shifts * source.bits // 8, "table": table}
    parameters |= {"taps": taps, "tap_bytes": taps.nbytes, "stretch": stretch * taps[0].nbytes}
    parameters |= {"weights": weights, "tile_bytes": weights[0].nbytes}
    return Step(kernel, cells, parameters | {"terms": terms, "scale": scale})


_Variant = tuple[Finish, bool, int]
"""The fields that every kind of `Sums` has."""

_Counting = tuple[Sums, np.ndarray, np.ndarray, np.ndarray, int]
"""A kernel, its taps, its weights by tile, each tile's first channel, and the taps in a stretch."""


def _depthwise(sums: Filter, source: Buffer, narrow: bool, variant: _Variant) -> _Counting:
    rows, lanes = sums.weights.reshape(len(sums.weights), -1), sums.lanes
    kernel: Sums = counting.Depthwise(*variant, bits=source.bits)
    if source.bits == 16 and not narrow:
        kernel, lane = counting.WideningDepthwise(*variant), np.arange(len(rows)) % 2
        rows = (rows[..., None] * (lane[:, None, None] == np.arange(2))).reshape(len(rows), -1)
    weights, taps = tiled(rows, lanes, source.bits), tap_offsets(sums.window, source).ravel()
    return kernel, taps, weights, np.arange(len(weights)) * lanes, 0


def _products(sums: Filter, source: Buffer, most: int, variant: _Variant) -> _Counting:
    shifts, spread = _by_tile(sums)
    taps, slots = covering_words(sums.window, source, spread.shape[-1])
    stretch, each = sums.byte_stretch(most), 32 // source.bits
    # A weight that meets only one cell of a sample takes longer to fetch than to widen.
    narrow = source.bits == 8 or (sums.window.size == source.grid and spread.dtype == np.int8)
    words = _scattered(spread, slots, each, "i1" if narrow else "i2")
    bits = 8 * words.itemsize
    kernel: Sums = counting.Products(*variant, weight_bits=bits)
    if source.bits == 8:
        kernel = counting.ByteProducts(*variant, min(2, math.ceil(len(taps) / stretch)))
    weights = tiled(words.view(f"i{each * words.itemsize}"), sums.lanes, each * bits)
    return kernel, taps, weights, shifts, stretch


def _differences(sums: Filter, source: Buffer, variant: _Variant) -> _Counting:
    shifts, spread = _by_tile(sums)
    offsets, slots = covering_words(sums.window, source, spread.shape[-1])
    clear = np.stack([spread <= 0, spread < 0][: sums.planes], axis=1)
    words = _packed(clear, slots).reshape(len(clear), -1)
    masks = np.tile(_packed(np.ones(len(slots), bool), slots)[0], sums.planes)
    taps = np.stack([np.tile(offsets, sums.planes), masks], axis=-1)

    # Words with bits to mask take the first places in the threes.
    stretch, odd = 3 * _THREES_IN_A_BYTE, len(taps) % 3
    places = np.append(np.arange(odd), np.arange(len(taps) - odd) % 3)
    order = np.argsort(masks, kind="stable")[np.argsort(np.argsort(places, kind="stable"))]
    masked = int(places[~masks[order] > 0].max(initial=-1)) + 1
    kernel = counting.Differences(
        *variant, min(2, math.ceil((len(taps) - odd) / stretch)), masked, odd
    )
    return (
        kernel,
        taps[order],
        tiled(words.take(order, axis=1).view(np.int32), sums.lanes, 32),
        shifts,
        stretch,
    )


def _constant_terms(sums: Filter, source: Buffer) -> tuple[np.ndarray, np.ndarray]:
    """Each position's class, and by (class, neuron) the sum when all that is stored is 0.

    Positions are of one class when the same taps meet padding. That is how any value can pad a
    source whose margins hold 0.
    """
    window, classes = sums.window, []
    inside = sums.weights.sum(axis=-1, dtype=np.int64)
    whole = inside.sum(axis=(1, 2))
    for axis, length in enumerate(source.grid):
        firsts, size = window.first_taps(axis, length), window.size[axis]
        if sums.pad_value == source.coding.low:
            firsts[:] = 0
        begin, end = (
            (-((firsts - edge) // window.dilation[axis])).clip(0, size) for edge in (0, length)
        )
        spans, kinds = np.unique(begin * (size + 1) + end, return_inverse=True)
        running = np.insert(inside.cumsum(axis + 1), 0, 0, axis + 1)
        begin, end = np.divmod(spans, size + 1)
        inside = running.take(end, axis + 1) - running.take(begin, axis + 1)
        classes.append(kinds)
    terms = inside.reshape(len(inside), -1).T
    terms = terms * source.coding.low + (whole - terms) * sums.pad_value
    return np.add.outer(classes[0] * inside.shape[2], classes[1]).ravel(), terms


def _by_tile(sums: Filter) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's first channel, and the weights for the channels from there on.

    A tile that spans several groups reads all their channels, with zeros for those of the others.
    """
    neurons, rows, columns, share = sums.weights.shape
    group = np.arange(neurons) // (neurons // sums.groups)
    firsts = group[:: sums.lanes]
    later = group - firsts.repeat(sums.lanes)[:neurons]
    if not later.any():
        return firsts * share, sums.weights
    # The last tiles start early, so that they read no channel that does not exist.
    firsts = np.minimum(firsts, sums.groups - 1 - later.max())
    spread = np.zeros((neurons, rows, columns, later.max() + 1, share), sums.weights.dtype)
    spread[np.arange(neurons), :, :, group - firsts.repeat(sums.lanes)[:neurons]] = sums.weights
    return firsts * share, spread.reshape(neurons, rows, columns, -1)


def _scattered(weights: np.ndarray, slots: np.ndarray, each: int, dtype: str) -> np.ndarray:
    """By (neuron, slot), for words of `each` slots."""
    rows = weights.reshape(-1, len(slots))
    size = math.ceil((slots.max() + 1) / each) * each
    if size == len(slots):
        return rows.astype(dtype, order="C")
    result: np.ndarray = np.zeros((len(rows), size), dtype)
    result[:, slots] = rows
    return result


def _packed(bits: np.ndarray, slots: np.ndarray) -> np.ndarray:
    return np.packbits(_scattered(bits, slots, 32, "?"), -1, "little").view(np.uint32)
