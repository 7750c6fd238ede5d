"""Chooses the kernel that sums a population's windows, and makes its tables."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bnn.cpu.buffers import padded
from bnn.cpu.compiling import Kernel
from bnn.cpu.spiking.synapse_kernels import FIELDS, VECTOR_BYTES, SumCells, SumEvents
from bnn.network.populations import Population

# A tile's sums take half of AVX2's registers at most.
TILE_BYTES = 256
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")

Step = tuple[Kernel, dict[str, Any]]


def cell_step(member: Population, source_bits: int, bits: int) -> Step:
    parameters = _map_axis(member, 0, source_bits) | _map_axis(member, 1, source_bits)
    return SumCells(source_bits, bits), parameters


def event_step(member: Population, source_bits: int, bits: int) -> Step:
    assert member.weights is not None
    kernel = _event_kernel(member, member.weights, source_bits, bits)
    (_, width, channels), window = member.inputs, member.window
    height, gap = window.size[0], window.dilation[1]
    # The pixels of a cell: every window starts and ends between two cells.
    edges = (width, window.size[1], window.stride[1], window.padding[1][0])
    pixels = math.gcd(*edges) if gap == 1 else 1
    cell = pixels * channels
    cell_bytes = height * cell * kernel.row_bytes
    taps, cells, counts = (numbers // pixels for numbers in _taps(member, 1))
    spans, runs = (counts, np.minimum(counts, 1)) if gap == 1 else (1, counts)
    weights = _tiled(member.weights.reshape(height, -1, cell, member.sizes[2]), kernel)
    return kernel, {
        **_map_axis(member, 0, source_bits, _taps(member, 0)[0] * cell),
        # An event's index counts from the band's start, so weights' offsets take its cell's off.
        **_axis(1, cells * 8, runs, gap * 8, (taps - cells) * cell_bytes, spans * 8),
        "column_skip": (1 - gap) * cell_bytes,
        "set_bits": (_SET_BITS * kernel.scale).astype(np.int32),
        "half_mask": 0xFFFF,
        "cell": cell,
        "cells": width // pixels,
        "band_cell": height * cell,
        "weights": weights,
        "tiles": len(weights),
        "tile_bytes": weights[0].nbytes,
    }


def _event_kernel(
    member: Population, weights: np.ndarray, source_bits: int, bits: int
) -> SumEvents:
    """With the narrowest exact types."""
    sum_bits = weight_bits = max(16, np.iinfo(member.sums.signed_type).bits)
    factors = (weights.min(), weights.max(), member.taken.low, member.taken.high)
    if sum_bits == 32 and all(-(2**15) <= factor < 2**15 for factor in factors):
        weight_bits = 16
    neurons, together = member.sizes[2], VECTOR_BYTES * 8 // weight_bits
    tiles = math.ceil(neurons * sum_bits / (8 * TILE_BYTES))
    lanes = math.ceil(neurons / (tiles * together)) * together
    return SumEvents(lanes, source_bits, weight_bits, sum_bits, bits)


def _tiled(weights: np.ndarray, kernel: SumEvents) -> np.ndarray:
    """From (row, cell, value, neuron) to (tile, index in the band, lane)."""
    rows = weights.swapaxes(0, 1).reshape(-1, weights.shape[-1])
    rows = padded(rows.astype(f"i{kernel.weight_bits // 8}"), kernel.lanes)
    tiles = rows.reshape(len(rows), -1, kernel.lanes).swapaxes(0, 1)
    if not kernel.paired:
        return tiles
    low, high = np.split(tiles.reshape(len(tiles), -1, VECTOR_BYTES // 2), 2, axis=-1)
    return np.stack([low ^ np.int16(-(2**15) * kernel.spikes), high], axis=-1)


def _taps(member: Population, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each position along an axis: its first tap inside, where that lies, and how many are."""
    window, length = member.window, member.inputs[axis]
    starts, counts = window.first_taps(axis, length), window.taps_inside(axis, length)
    skipped = np.maximum(0, -(starts // window.dilation[axis]))
    return skipped, starts + skipped * window.dilation[axis], counts


def _map_axis(member: Population, axis: int, bits: int, *more: Any) -> dict[str, Any]:
    """With offsets in the source's map."""
    _, places, counts = _taps(member, axis)
    apart = math.prod(member.inputs[axis + 1 :]) * bits // 8
    return _axis(axis, places * apart, counts, member.window.dilation[axis] * apart, *more)


def _axis(axis: int, first: np.ndarray, count: np.ndarray, step: int, *more: Any) -> dict[str, Any]:
    name, table = ("row", "column")[axis], np.zeros((len(first), FIELDS), np.int64)
    for field, numbers in enumerate((first, first + count * step, *more)):
        table[:, field] = numbers
    return {f"{name}s": table, f"{name}_count": len(table), f"{name}_step": step}
