"""The steps that reduce windows. A dense layer is a convolution whose window is its whole source."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.cpu.buffers import Buffer, Margins, Places, grid_of, lanes_for, padded, tiled
from bnn.cpu.steps import Step
from bnn.cpu.window_kernels import Depthwise, Differences, Maxima, Products, Sums
from bnn.network import Conv, Dense, Pool
from bnn.network.window import Window

# A word of bits takes about as long as this many pairs of 16-bit inputs.
_PAIRS_A_WORD = 4


def flat_window(layer: Conv | Pool) -> Window:
    """A 1-D window is one row high."""
    window = layer.window
    if len(window.size) == 2:
        return window
    ones = ((1, *sizes) for sizes in (window.size, window.stride, window.dilation))
    return Window(*ones, ((0, 0), *window.padding))  # type: ignore[call-arg, arg-type]


def margins_of(window: Window) -> Margins:
    return Margins(*window.padding[0], *window.padding[1])


@dataclass(frozen=True)
class Filter:
    """`weights` is (neurons, rows, columns, channels of a group)."""

    weights: np.ndarray
    window: Window
    groups: int = 1
    pad_value: int = 0

    @classmethod
    def of(cls, layer: Conv | Dense | Pool, shape: tuple[int, ...]) -> Filter:
        """For a source of some shape. A pool gives the plain sum of its window."""
        if isinstance(layer, Dense):
            whole = Window(grid_of(shape), (1, 1), (1, 1), ((0, 0), (0, 0)))
            return cls(layer.weights.reshape(layer.neurons, *whole.size, -1), whole)
        window = flat_window(layer)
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
        return self.weights.shape[-1] == 1 and self.groups == len(self.weights)

    @property
    def reach(self) -> int:
        """The greatest sum of a neuron's magnitudes."""
        return int(np.abs(self.weights, dtype=np.int32).sum(axis=(1, 2, 3), dtype=np.int64).max())

    @property
    def planes(self) -> int:
        """Binary weights that each weight is the mean of: 1, 2 for ternary, or else 0."""
        if self.weights.min() < -1 or self.weights.max() > 1:
            return 0
        return 1 if self.weights.all() else 2

    def suits_bits(self, step: int) -> bool:
        """Whether inputs of two levels, `step` apart, are best read as bits."""
        neurons, _, columns, share = self.weights.shape
        planes = self.planes
        apart = self.groups == 1 or not (share % 8 or neurons // self.groups % self.lanes)
        quicker = planes * _PAIRS_A_WORD * 2 <= columns * share and share >= 2 * planes
        return bool(planes) and not step % planes and apart and quicker


def sums_step(
    sums: Filter, source: Buffer, most: int, target: Buffer, thresholds: np.ndarray | None
) -> Step:
    """With a threshold for each neuron, the target gets bits. Otherwise it gets 32-bit sums.

    `most` is the greatest number that the source stores.
    """
    lanes, fires = sums.lanes, thresholds is not None
    classes, terms = _constant_terms(sums, source)
    scale, bits = source.coding.step, 32
    kernel: Sums
    if sums.depthwise:
        bits = 16 if source.bits == 16 and sums.reach * most < 2**15 - 1 else 32
        kernel = Depthwise(lanes, fires, source.bits, bits)
        taps = _tap_offsets(sums.window, source).ravel()
        weights = tiled(sums.weights.reshape(len(sums.weights), -1), lanes, bits)
        shifts = np.arange(len(weights)) * lanes * source.bits // 8
    else:
        shifts, spread = _by_tile(sums)
        shifts = shifts * source.bits // 8
        taps, slots = _words(sums.window, source, spread.shape[-1])
        if source.bits == 1:
            planes = np.stack([spread > 0, spread >= 0][: sums.planes], axis=1)
            taps, words = _bit_words(taps, slots, planes)
            kernel = Differences(lanes, fires, masked=bool((taps[:, 1] != 2**32 - 1).any()))
            # An input counts when it is set under a weight of +1, or clear under one of -1.
            scale //= sums.planes
            terms = terms - scale * (~planes).sum(axis=(1, 2, 3, 4))
        else:
            kernel, words = Products(lanes, fires), _scattered(spread, slots, 2, np.int16)
        weights = tiled(words.view(np.int32), lanes, 32)
    if thresholds is None:
        terms, bits = terms - target.coding.low, 32
    else:
        terms = ((thresholds - 1 - terms) // scale).clip(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    terms = padded(terms.astype(f"i{bits // 8}"), lanes)
    cells = (_starts(sums.window, source), target.places(), Places(classes * terms[0].nbytes, 0))
    parameters = {"tiles": len(weights), "shifts": shifts, "terms": terms, "scale": scale}
    parameters |= {"taps": taps, "tap_bytes": taps.nbytes}
    parameters |= {"weights": weights, "tile_bytes": weights[0].nbytes}
    return Step(kernel, cells, parameters)


def maxima_step(window: Window, source: Buffer, target: Buffer, flips: np.ndarray | None) -> Step:
    """Padding counts as the least value that the source can store."""
    lanes, taps = lanes_for(source.channels), _tap_offsets(window, source).ravel()
    flips = padded(np.zeros(source.channels, bool) if flips is None else flips, lanes)
    parameters = {"tiles": len(flips) // lanes, "taps": taps, "tap_bytes": taps.nbytes}
    parameters["flips"] = np.packbits(flips, bitorder="little")
    cells = (_starts(window, source), target.places())
    return Step(Maxima(lanes, source.bits), cells, parameters)


def _first_taps(window: Window, axis: int, length: int) -> np.ndarray:
    return np.arange(window.positions(axis, length)) * window.stride[axis] - window.padding[axis][0]


def _starts(window: Window, source: Buffer) -> Places:
    return source.places(*(_first_taps(window, *axis) for axis in enumerate(source.grid)))


def _tap_offsets(window: Window, source: Buffer) -> np.ndarray:
    """In bytes, by (row, column)."""
    rows, columns = map(lambda n, apart: np.arange(n) * apart, window.size, window.dilation)
    return np.add.outer(rows * source.row_bytes, columns * source.cell_bytes)


def _constant_terms(sums: Filter, source: Buffer) -> tuple[np.ndarray, np.ndarray]:
    """Each position's class, and by (class, neuron) the sum when all that is stored is 0.

    Positions are of one class when the same taps meet padding. That is how any value can pad a
    source whose margins hold 0.
    """
    window, classes, insides = sums.window, [], []
    for axis, length in enumerate(source.grid):
        reach, apart = window.span(axis) - 1, window.dilation[axis]
        firsts = _first_taps(window, axis, length)
        firsts = np.where(
            (firsts >= 0) & (firsts + reach < length), 0, firsts.clip(-reach - 1, length)
        )
        if sums.pad_value == source.coding.low:
            firsts[:] = 0
        firsts, kinds = np.unique(firsts, return_inverse=True)
        met = firsts[:, None] + np.arange(0, reach + 1, apart)
        classes.append(kinds)
        insides.append(((met >= 0) & (met < length)).astype(np.int64))
    by_tap = sums.weights.sum(axis=-1, dtype=np.int64)
    inside = (insides[0] @ by_tap @ insides[1].T).reshape(len(by_tap), -1).T
    terms = inside * source.coding.low + (by_tap.sum(axis=(1, 2)) - inside) * sums.pad_value
    return np.add.outer(classes[0] * len(insides[1]), classes[1]).ravel(), terms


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


def _words(window: Window, source: Buffer, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Covers a window's inputs with 32-bit words: their offsets, and each input's slot in them.

    Words start afresh at each row or at each cell, whichever takes fewer.
    """
    cells, each = _tap_offsets(window, source)[..., None], 32 // source.bits
    choices = []
    for starts in (cells, cells[:, :1]):
        along = (cells - starts) * 8 // source.bits + np.arange(channels)
        offsets, word = np.unique((starts + along // each * 4).ravel(), return_inverse=True)
        choices.append((offsets, word * each + along.ravel() % each))
    return min(choices, key=lambda choice: len(choice[0]))


def _scattered(weights: np.ndarray, slots: np.ndarray, each: int, dtype: type) -> np.ndarray:
    """By (neuron, slot), for words of `each` slots."""
    rows = weights.reshape(-1, len(slots))
    size = math.ceil((slots.max() + 1) / each) * each
    if size == len(slots):
        return rows.astype(dtype)
    result: np.ndarray = np.zeros((len(rows), size), dtype)
    result[:, slots] = rows
    return result


def _bit_words(
    offsets: np.ndarray, slots: np.ndarray, planes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Taps with their masks, and each neuron's words, in threes. A set bit is a weight of -1."""

    def packed(bits: np.ndarray) -> np.ndarray:
        return np.packbits(_scattered(bits, slots, 32, bool), -1, "little").view(np.uint32)

    (masks,) = packed(np.ones(len(slots), bool))
    taps = np.tile(np.stack([offsets, masks], axis=-1), (planes.shape[1], 1))
    return padded(taps, 3, axis=0), padded(packed(~planes).reshape(len(planes), -1), 3)
