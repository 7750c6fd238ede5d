"""How a tensor lies in the arena, the memory in which a thread works on a group of samples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnn.network import ValueSet

CACHE_LINE = 64


class Margins(NamedTuple):
    top: int = 0
    bottom: int = 0
    left: int = 0
    right: int = 0


class Coding(NamedTuple):
    """A value is `low + step · stored`. Below 64 bits, what is stored is never negative."""

    bits: int
    low: int = 0
    step: int = 1

    @classmethod
    def of_levels(cls, values: ValueSet, bits: int) -> Coding:
        return cls(bits, values.low, values.step)

    @classmethod
    def of_numbers(cls, values: ValueSet) -> Coding:
        if values.high - values.low < 2**15:
            return cls(16, values.low)
        return cls(64) if working_bits(values.magnitude) == 64 else cls(32, values.low)


class Places(NamedTuple):
    """Where a sample's cells lie, in bytes.

    The next sample's lie `stride` further on, or with None, in the next sample's part of the arena.
    """

    offsets: np.ndarray
    stride: int | None = None


@dataclass(frozen=True)
class Buffer:
    """Cells by (row, column), each with room for `room` channels.

    The margins are never written, so they stay 0. Channels past the last may hold anything.
    """

    start: int
    shape: tuple[int, ...]
    coding: Coding
    room: int
    margins: Margins

    @property
    def bits(self) -> int:
        return self.coding.bits

    @property
    def channels(self) -> int:
        return self.shape[-1]

    @property
    def grid(self) -> tuple[int, int]:
        return grid_of(self.shape)

    @property
    def cell_bytes(self) -> int:
        return self.room * self.bits // 8

    @property
    def row_bytes(self) -> int:
        return (self.margins.left + self.grid[1] + self.margins.right) * self.cell_bytes

    @property
    def sample_bytes(self) -> int:
        return (self.margins.top + self.grid[0] + self.margins.bottom) * self.row_bytes

    def places(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Places:
        """The cells at each of the rows and columns, which may reach into the margins."""
        rows = np.arange(self.grid[0]) if rows is None else rows
        columns = np.arange(self.grid[1]) if columns is None else columns
        offsets = np.add.outer(rows * self.row_bytes, columns * self.cell_bytes)
        return Places(self._origin + offsets.ravel())

    def read(self, arena: np.ndarray) -> np.ndarray:
        """The values of every sample, as int64."""
        stored = self._view(arena)
        if self.bits == 1:
            stored = np.unpackbits(stored, axis=-1, bitorder="little")
        values = stored[..., : self.channels].astype(np.int64).reshape(-1, *self.shape)
        return values * wrapped(self.coding.step) + self.coding.low

    def write(self, arena: np.ndarray, values: np.ndarray) -> None:
        stored = (values - self.coding.low).view(np.uint64) // np.uint64(self.coding.step % 2**64)
        stored = stored.reshape(-1, *self.grid, self.channels)
        if self.bits == 1:
            stored = np.packbits(stored, axis=-1, bitorder="little")
        self._view(arena)[..., : stored.shape[-1]] = stored

    @property
    def _origin(self) -> int:
        return self.start + self.margins.top * self.row_bytes + self.margins.left * self.cell_bytes

    def _view(self, arena: np.ndarray) -> np.ndarray:
        size = max(1, self.bits // 8)
        shape = (len(arena), *self.grid, self.cell_bytes // size)
        strides = (arena.strides[0], self.row_bytes, self.cell_bytes, size)
        return np.ndarray(shape, f"u{size}", arena, self._origin, strides)


def grid_of(shape: tuple[int, ...]) -> tuple[int, int]:
    """Any shape as rows and columns of cells."""
    return math.prod(shape[:-2]), math.prod(shape[-2:-1])


def lanes_for(channels: int) -> int:
    """The channels that a kernel takes at a time."""
    return 8 if 0 < channels % 16 <= 8 and channels < 80 else 16


def working_bits(magnitude: int) -> int:
    """A width that holds numbers of some magnitude, and the difference of any two."""
    return 16 if magnitude < 2**14 else 32 if magnitude < 2**30 else 64


def wrapped(number: int) -> int:
    """The int64 that equals a number modulo 2^64, which is all that wrapping arithmetic needs."""
    return (number + 2**63) % 2**64 - 2**63


def padded(array: np.ndarray, multiple: int, axis: int = -1, fill: int = 0) -> np.ndarray:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    return np.ascontiguousarray(np.pad(array, widths, constant_values=fill))


def tiled(array: np.ndarray, lanes: int, bits: int) -> np.ndarray:
    """Numbers by (channel, k) as vectors by (tile, k)."""
    rows = padded(array.astype(f"i{bits // 8}"), lanes, axis=0)
    return rows.reshape(-1, lanes, array.shape[1]).transpose(0, 2, 1)


def aligned_zeros(size: int) -> np.ndarray:
    """Bytes. A vector that straddled two cache lines would take two reads."""
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -spare.ctypes.data % CACHE_LINE
    return spare[skip : skip + size]
