"""The steps that treat each value on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnn.cpu.buffers import Buffer, Coding, Places, lanes_for, tiled, working_bits, wrapped
from bnn.cpu.cell_kernels import Map
from bnn.cpu.finishes import FEW_THRESHOLDS, Clip, Finish, levels_finish
from bnn.cpu.steps import Step
from bnn.network import ValueSet


@dataclass(frozen=True)
class Linear:
    """`offset + Σ scale · stored`, for each channel and modulo 2^64.

    Rescaling and adding only change this description. The step that needs the numbers works
    them out as it reads.
    """

    buffers: tuple[Buffer, ...]
    scales: tuple[np.ndarray, ...]
    offset: np.ndarray

    @classmethod
    def of(cls, buffer: Buffer) -> Linear:
        step, low = (
            np.full(buffer.channels, wrapped(n)) for n in (buffer.coding.step, buffer.coding.low)
        )
        return cls((buffer,), (step,), low)

    @property
    def bits(self) -> tuple[int, ...]:
        return tuple(buffer.bits for buffer in self.buffers)

    def rescaled(self, scale: np.ndarray, offset: np.ndarray) -> Linear:
        scales = tuple(own * scale for own in self.scales)
        return Linear(self.buffers, scales, self.offset * scale + offset)

    def __add__(self, other: Linear) -> Linear:
        buffers, scales = self.buffers + other.buffers, self.scales + other.scales
        return Linear(buffers, scales, self.offset + other.offset)


def copying_step(
    source: Linear,
    magnitude: int,
    target: Buffer,
    least: int | None = None,
    most: int | None = None,
    *,
    first_channel: int = 0,
    reading: Sequence[np.ndarray] = (),
) -> Step:
    """Stores numbers of up to some magnitude, held between bounds, in a target whose step is 1.

    `reading` gives the source's row and column for each of the target's.
    """
    bits = max(working_bits(max(magnitude, abs(least or 0), abs(most or 0))), target.bits)
    top = 2 ** (bits - 1)
    bounds = [-top if least is None else least, top - 1 if most is None else most]
    table = np.array([*bounds, target.coding.low], np.int64)
    places = Places(target.places().offsets + first_channel * target.bits // 8)
    kernel = Map(Clip(lanes_for(len(source.offset)), bits), source.bits, target.bits)
    return _step(kernel, source, places, table, reading)


def resizing_step(source: Buffer, target: Buffer) -> Step:
    """Stores what the source stores, in more or fewer bits."""
    finish = Finish(lanes_for(source.channels), max(16, target.bits))
    stored = Linear.of(replace(source, coding=Coding(source.bits)))
    return _step(Map(finish, stored.bits, target.bits), stored, target.places())


def result_step(source: Linear, first: int, width: int) -> Step:
    """Fills the columns from `first` on, of results that are `width` wide."""
    channels, (rows, columns) = len(source.offset), source.buffers[0].grid
    places = Places(8 * (first + channels * np.arange(rows * columns)), 8 * width)
    finish = Finish(1 if channels % 8 else 8, 64)
    return _step(Map(finish, source.bits, 64, leaves=True), source, places)


def threshold_step(
    source: Linear, values: ValueSet, thresholds: np.ndarray, target: Buffer
) -> Step:
    """The magnitude of `values` must be below 2^62."""
    bits = max(working_bits(values.magnitude), 32 * (thresholds.shape[1] > FEW_THRESHOLDS))
    lanes = lanes_for(target.channels)
    finish, table = levels_finish(thresholds, values.low, values.high, lanes, bits)
    return _step(Map(finish, source.bits, target.bits), source, target.places(), table)


def _step(
    kernel: Map,
    source: Linear,
    targets: Places,
    table: np.ndarray | int = 0,
    reading: Sequence[np.ndarray] = (),
) -> Step:
    columns = np.stack([source.offset, *source.scales], axis=-1)
    factors = tiled(columns, kernel.finish.lanes, kernel.finish.bits)
    cells = (targets, *(buffer.places(*reading) for buffer in source.buffers))
    return Step(kernel, cells, {"tiles": len(factors), "factors": factors, "table": table})
