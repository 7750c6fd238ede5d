"""The step that turns raw bytes into levels."""

from __future__ import annotations

import math

import numpy as np

from bnn.cpu.buffers import Buffer, Places, grid_of
from bnn.cpu.cell_kernels import ENCODED_TOGETHER, Encode
from bnn.cpu.finishes import level_table
from bnn.cpu.steps import Step
from bnn.network import Input

_FEW_THRESHOLDS = 7


def byte_limits(layer: Input) -> np.ndarray:
    """For each threshold, the greatest byte that does not exceed it, or -1."""
    return np.floor(layer.thresholds).clip(-1, 255).astype(np.int16)


def encodes_to_bits(layer: Input, shape: tuple[int, ...]) -> bool:
    """Whether `encoding_step` can fill a buffer of bits, for an input of two levels."""
    whole_bytes = not shape[-1] % 8 and grid_of(shape)[1] * shape[-1] >= ENCODED_TOGETHER
    return whole_bytes and not (layer.thermometer or layer.channels_first)


def encoding_step(layer: Input, target: Buffer) -> Step:
    """The target's cells must have no spare room, so that a row is one stretch of values."""
    limits, (rows, columns) = byte_limits(layer), target.grid
    channels = target.channels // (limits.shape[1] if layer.thermometer else 1)
    if not any(target.margins) and rows * columns * target.channels <= 2**12:
        rows, columns = 1, rows * columns
    planar = layer.channels_first and channels > 1
    length, table, size = columns * target.channels, np.zeros(0), 0
    straight = not (planar or layer.thermometer) and length >= ENCODED_TOGETHER
    if straight and limits.shape[1] == 255 and (limits == np.arange(255)).all():
        method = "copy"
    elif straight and limits.shape[1] <= _FEW_THRESHOLDS:
        method, table, size = "compare", np.tile(limits.T, length // len(limits)), limits.shape[1]
    else:
        strides = (1, rows * columns) if planar else (channels, 1)
        places = np.add.outer(np.arange(columns) * strides[0], np.arange(channels) * strides[1])
        limits = limits.reshape(-1, 1) if layer.thermometer else limits
        places = places.repeat(target.channels // channels)
        entries = np.stack([places, np.arange(length) % len(limits) * 256], axis=-1)
        table = np.concatenate([entries.view(np.uint8).ravel(), level_table(limits, 256).ravel()])
        method, size = "look up", entries.nbytes
    starts = np.arange(rows) * columns * (1 if planar else channels)
    sources = Places(starts, math.prod(target.grid) * channels)
    cells = (sources, target.places(np.arange(rows), np.arange(1)))
    return Step(
        Encode(method, target.bits), cells, {"length": length, "table": table, "size": size}
    )
