"""Convolutions, dense layers and average pools, all seen as one kind of layer."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.cpu.buffers import grid_of, lanes_for
from bnn.network import Conv, Dense, Pool
from bnn.network.window import Window

# Bytes pay only if a 16-bit counter can take a few taps before it must be emptied.
_LEAST_STRETCH = 3


@dataclass(frozen=True)
class Filter:
    """`weights` is (neurons, rows, columns, channels of a group)."""

    weights: np.ndarray
    window: Window
    groups: int = 1
    pad_value: int = 0

    @classmethod
    def of(cls, layer: Conv | Dense | Pool, shape: tuple[int, ...]) -> Filter:
        """For a source of some shape. A dense layer's window is all of it."""
        if isinstance(layer, Dense):
            whole = Window.plain(grid_of(shape))
            return cls(layer.weights.reshape(layer.neurons, *whole.size, -1), whole)
        window = layer.window.as_2d()
        pad_value = (layer.pad_value or 0) if window.padded else 0
        if isinstance(layer, Pool):
            return cls(np.ones((shape[-1], *window.size, 1), np.int8), window, shape[-1], pad_value)
        weights = layer.weights.reshape(layer.neurons, *window.size, -1)
        return cls(weights, window, layer.groups, pad_value)

    @property
    def lanes(self) -> int:
        return lanes_for(len(self.weights))

    @property
    def depthwise(self) -> bool:
        return self.weights.shape[-1] == 1 and self.groups == len(self.weights) > 1

    @cached_property
    def largest(self) -> int:
        return max(-int(self.weights.min()), int(self.weights.max()), 1)

    @property
    def reach(self) -> int:
        """No neuron's magnitudes add up to more."""
        return self.largest * self.weights[0].size

    @cached_property
    def planes(self) -> int:
        """Binary weights that each weight is the mean of: 1, 2 for ternary, or else 0."""
        return 0 if self.largest > 1 else 1 if self.weights.all() else 2

    def byte_stretch(self, most: int) -> int:
        """The pairs of products that fit 16 bits, for inputs from 0 to `most`."""
        return (2**15 - 1) // (2 * self.largest * max(most, 1))

    def source_bits(self, most: int, step: int) -> int:
        """The best width for a source that stores 0 to `most`, for values `step` apart."""
        if self.depthwise:
            return 16 if most < 2**15 else 32
        neurons, _, columns, share = self.weights.shape
        apart = self.groups == 1 or not (share % 8 or neurons // self.groups % self.lanes)
        # A word of bits takes as long as 13 inputs in bytes. A cell of bits is whole bytes.
        words = math.ceil(columns * math.ceil(share / 8) / 4) * self.planes
        if (
            most == 1
            and words
            and apart
            and not step % self.planes
            and 13 * words <= columns * share
        ):
            return 1
        narrow = most < 2**8 and self.weights.dtype == np.int8
        return 8 if narrow and self.byte_stretch(most) >= _LEAST_STRETCH else 16
