"""The geometry that convolution and pooling share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnn.network.layer import Layer
from bnn.network.values import MAX_TENSOR_VALUES, Tensor


@dataclass(frozen=True)
class Window:
    """Each field has an entry for each spatial axis. `padding` holds (before, after)."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]

    @classmethod
    def plain(
        cls, size: Sequence[int], stride: Sequence[int] = (), apart: Sequence[int] = ()
    ) -> Window:
        """With no padding. Stride and dilation are 1 unless given."""
        ones = (1,) * len(size)
        return cls(tuple(size), tuple(stride) or ones, tuple(apart) or ones, ((0, 0),) * len(size))

    def padded_same(self, lengths: Sequence[int]) -> Window:
        """Padded so that there is a position for every stride. An odd cell goes after."""
        totals = [
            max(0, (length - 1) // stride * stride + self.span(axis) - length)
            for axis, (length, stride) in enumerate(zip(lengths, self.stride, strict=True))
        ]
        return replace(self, padding=tuple((total // 2, total - total // 2) for total in totals))

    @property
    def taps(self) -> int:
        return math.prod(self.size)

    @property
    def padded(self) -> bool:
        return any(map(any, self.padding))

    @property
    def flat_padding(self) -> tuple[int, ...]:
        """As a layer lists it."""
        return tuple(itertools.chain(*self.padding))

    def as_2d(self) -> Window:
        """A 1-D window as one over a single row."""
        if len(self.size) == 2:
            return self
        return Window(
            (1, *self.size), (1, *self.stride), (1, *self.dilation), ((0, 0), *self.padding)
        )

    def span(self, axis: int) -> int:
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def positions(self, axis: int, length: int) -> int:
        """Whole windows only; less than 1 if none fits."""
        return (length + sum(self.padding[axis]) - self.span(axis)) // self.stride[axis] + 1

    def slices(self, lengths: Sequence[int]) -> Iterator[tuple[slice, ...]]:
        """For each tap in row-major order, the cells that it meets in the padded source."""
        axes = []
        for axis, length in enumerate(lengths):
            step, last = self.stride[axis], self.positions(axis, length) - 1
            starts = range(0, self.span(axis), self.dilation[axis])
            axes.append([slice(start, start + last * step + 1, step) for start in starts])
        return itertools.product(*axes)

    def first_taps(self, axis: int, length: int) -> np.ndarray:
        """For each position along an axis, the cell where it starts. Padding lies below 0."""
        return np.arange(self.positions(axis, length)) * self.stride[axis] - self.padding[axis][0]

    def padding_taps(self, axis: int, length: int) -> np.ndarray:
        """By (position, tap) along an axis, whether the tap is in the padding."""
        starts = self.first_taps(axis, length)
        cells = starts[:, None] + np.arange(self.size[axis]) * self.dilation[axis]
        return (cells < 0) | (cells >= length)

    def taps_inside(self, axis: int, length: int) -> np.ndarray:
        """For each position along an axis, the taps that are not padding."""
        starts = self.first_taps(axis, length)
        first = np.maximum(0, -(starts // self.dilation[axis]))
        last = np.minimum(self.size[axis] - 1, (length - 1 - starts) // self.dilation[axis])
        return np.maximum(0, last - first + 1)


class Windowed(Layer):
    """`padding` lists the cells before and after each spatial axis: top, bottom, left, right."""

    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[int, ...]

    @property
    def window(self) -> Window:
        pairs = tuple(zip(self.padding[::2], self.padding[1::2], strict=True))
        return Window(self._kernel(), self.stride, self.dilation, pairs)

    def _kernel(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _freeze_window(self) -> None:
        axes = len(self._kernel())
        self._freeze_sizes("stride", axes)
        self._freeze_sizes("dilation", axes)
        self._freeze_sizes("padding", 2 * axes, least=0)

    def _positions(self, source: Tensor) -> tuple[int | None, ...]:
        window, lengths = self.window, source.shape[:-1]
        if len(lengths) != len(window.size):
            self.refuse(f"is {len(window.size)}-D, but its source has the shape {source.shape}")
        padded = [(n or 1) + sum(pair) for n, pair in zip(lengths, window.padding, strict=True)]
        if math.prod(padded) * source.channels > MAX_TENSOR_VALUES:
            self.refuse(f"pads its source past the limit of {MAX_TENSOR_VALUES:,} values")
        positions = tuple(n and window.positions(axis, n) for axis, n in enumerate(lengths))
        if any(count is not None and count < 1 for count in positions):
            self.refuse(f"has a window larger than its source, which has the shape {source.shape}")
        return positions
