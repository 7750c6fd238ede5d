"""The steps that treat each value on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnn.cpu.buffers import NARROW_LIMIT, Buffer, Places, lanes_for, tiled, wrapped
from bnn.cpu.cell_kernels import FRACTION_BITS, Clip, Compare, Map, Results, Search
from bnn.cpu.steps import Step
from bnn.network import ValueSet

# Past this many thresholds, estimating the level is quicker than comparing with each.
_FEW_THRESHOLDS = 7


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
        step, low = (np.full(buffer.channels, wrapped(n)) for n in buffer.coding[:0:-1])
        return cls((buffer,), (step,), low)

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
    bits = _bits(max(magnitude, abs(least or 0), abs(most or 0)), target.bits)
    top = 2 ** (bits - 1)
    bounds = [-top if least is None else least, top - 1 if most is None else most]
    table = np.array([*bounds, target.coding.low], np.int64)
    places = Places(target.places().offsets + first_channel * target.bits // 8)
    lanes = lanes_for(len(source.offset))
    kernel = Clip(lanes, _source_bits(source), True, bits, target.bits)
    return _step(kernel, source, places, table, reading=reading)


def result_step(source: Linear, first: int, width: int) -> Step:
    """Fills the columns from `first` on, of results that are `width` wide."""
    channels, (rows, columns) = len(source.offset), source.buffers[0].grid
    places = Places(8 * (first + channels * np.arange(rows * columns)), 8 * width)
    lanes = 1 if channels % 8 else 8
    return _step(Results(lanes, _source_bits(source), True, 64, 64), source, places, np.zeros(0))


def threshold_step(
    source: Linear, values: ValueSet, thresholds: np.ndarray, target: Buffer
) -> Step:
    """The magnitude of `values` must be below 2^62."""
    low, high, bits = values.low, values.high, _bits(values.magnitude)
    limits = thresholds.clip(low, high + 1) - 1
    scaled = len(source.buffers) > 1 or (source.scales[0] != 1).any() or np.ptp(source.offset) > 0
    if (
        not scaled
        and _bits(abs(shift := int(source.offset[0])), source.buffers[0].bits) == bits == 32
    ):
        limits, low, high = limits - shift, low - shift, high - shift
    else:
        scaled = True
    lanes, size = lanes_for(target.channels), limits.shape[1]
    variant = (lanes, _source_bits(source), bool(scaled), bits, target.bits)
    if size <= _FEW_THRESHOLDS:
        return _step(Compare(*variant), source, target.places(), tiled(limits, lanes, bits), size)
    lines = tiled(_lines(limits, low, high), lanes, bits)
    # A lane that has finished may read one limit further, and must not pass it.
    rows = np.pad(limits, ((0, 0), (0, 1)), constant_values=high).astype(lines.dtype)
    table = np.concatenate([lines.ravel(), rows.ravel()])
    return _step(Search(*variant), source, target.places(), table, lines.nbytes)


def _lines(limits: np.ndarray, low: int, high: int) -> np.ndarray:
    """For each channel, two parallel lines that enclose the levels of numbers from `low` to `high`.

    The kernel's `rise` never falls as its number grows. So a bound that holds on both sides of
    each limit, in the kernel's own arithmetic, holds everywhere. Uneven limits only widen the gap.
    """
    channels, size = limits.shape
    least, most = (limits < low).sum(axis=1), (limits < high).sum(axis=1)
    inside = (limits >= low) & (limits < high)
    start = np.where(least < most, limits.min(axis=1, where=inside, initial=high), low)
    stop = limits.max(axis=1, where=inside, initial=low) + 1
    spans = np.where(inside, limits - start[:, None], 0)
    passed = np.arange(1, size + 1) << FRACTION_BITS

    centred = inside * (np.arange(size) - (least + most - 1)[:, None] / 2)
    spread = np.maximum((centred * spans).sum(axis=1), 1)
    slope = np.minimum((centred**2).sum(axis=1) / spread, 2**10 / (stop - start))
    slope = (slope * 2**FRACTION_BITS).astype(np.float32)

    def rise(numbers: np.ndarray) -> np.ndarray:
        return (numbers.astype(np.float32) * slope[:, None]).astype(np.int64)

    least, most = least << FRACTION_BITS, most << FRACTION_BITS
    # The lower line must also stay at or under the highest level, and the upper one reach the lowest.
    ceiling = most + (1 << FRACTION_BITS) - 1 - rise((stop - start)[:, None])[:, 0]
    below = np.minimum((passed - 1 - rise(spans)).min(axis=1, where=inside, initial=2**30), ceiling)
    above = np.maximum((passed - rise(spans + 1)).max(axis=1, where=inside, initial=0), least)
    row = np.arange(channels) * (size + 1)
    return np.stack([start, stop, slope.view(np.int32), below, above, least, most, row], axis=-1)


def _bits(magnitude: int, stored_bits: int = 32) -> int:
    return 32 if magnitude < NARROW_LIMIT and stored_bits <= 32 else 64


def _source_bits(source: Linear) -> tuple[int, ...]:
    return tuple(buffer.bits for buffer in source.buffers)


def _step(
    kernel: Map,
    source: Linear,
    targets: Places,
    table: np.ndarray,
    size: int = 0,
    reading: Sequence[np.ndarray] = (),
) -> Step:
    factors = tiled(np.stack([source.offset, *source.scales], axis=-1), kernel.lanes, kernel.bits)
    cells = (targets, *(buffer.places(*reading) for buffer in source.buffers))
    parameters = {"tiles": len(factors), "factors": factors, "table": table, "size": size}
    return Step(kernel, cells, parameters)
