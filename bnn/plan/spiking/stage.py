"""One population's hardware: its ring of rows, the walk over a window, and its tables."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.network import ValueSet
from bnn.network.populations import Population
from bnn.pack.shape import ceil_div
from bnn.plan.spiking.memories import SLACK, Ring

# The loops of the walk, the outermost first.
ROW, COLUMN, PASS, PLANE, TAP_ROW, TAP_COLUMN, WORD = range(7)
_WORD_SPIKES, _WORD_NUMBERS = 32, 16
_BLOCK_WORDS = 512


@dataclass(frozen=True, eq=False)
class Synapses:
    """What a population's stage is like whatever its lanes, if `arriving` values come a beat.

    The stage keeps words of `group` channels. A value of several bits is as many planes of
    spikes, the highest first, and the sums are doubled between planes. A sign bit is inverted, so
    that every plane adds; the bias makes up for that.

    A camera's two channels would make for many short, empty words. So where it fits, a word holds a
    whole row of the window: it `slides`.
    """

    population: Population
    arriving: int

    @property
    def planes(self) -> int:
        return self.population.taken.plain_bits

    @property
    def signed(self) -> bool:
        return self.population.taken.low < 0

    @property
    def own_channel(self) -> bool:
        """A pool: the lanes are a word's channels, and each pass reads its own word."""
        return self.population.weights is None

    @property
    def _longest_word(self) -> int:
        return _WORD_SPIKES if self.planes == 1 else _WORD_NUMBERS

    @cached_property
    def slides(self) -> bool:
        window, channels = self.population.window, self.population.inputs[2]
        fits = channels < window.size[1] * channels <= self._longest_word
        return fits and window.dilation[1] == 1 and not (self.signed or self.own_channel)

    @cached_property
    def slid(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, how many pixels after its window's end the nearest word ends, and which
        of that word's values lie in both the window and the row."""
        window, (_, width, channels) = self.population.window, self.population.inputs
        starts = np.arange(self.population.sizes[1]) * window.stride[1] - window.padding[1][0]
        ends = starts + window.size[1] - 1
        moved = ends.clip(0, width - 1) - ends
        taps = moved[:, None] + np.arange(window.size[1])
        counts = (taps >= 0) & (taps < window.size[1]) & (starts[:, None] + taps >= 0)
        return moved, counts.repeat(channels, axis=1)

    @cached_property
    def group(self) -> int:
        channels = self.population.inputs[2]
        if self.slides:
            return channels * self.population.window.size[1]
        words = ceil_div(channels, self._longest_word)
        return self.arriving * ceil_div(channels, words * self.arriving)

    @property
    def words(self) -> int:
        """Of a pixel."""
        return ceil_div(self.population.inputs[2], self.group)

    @cached_property
    def row_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of neurons, the first row of the source that is kept, and the end of those
        that it waits for. The last waits for all, so no frame is done before its source's is."""
        window, height = self.population.window, self.population.inputs[0]
        tops = np.arange(self.population.sizes[0]) * window.stride[0] - window.padding[0][0]
        firsts = tops.clip(0, height - 1)
        ends = np.maximum((tops + window.span(0)).clip(firsts + 1, height), [*firsts[1:], height])
        return firsts, ends

    @property
    def needed_rows(self) -> np.ndarray:
        firsts, ends = self.row_spans
        return ends - firsts

    @property
    def freed_rows(self) -> np.ndarray:
        return np.diff(self.row_spans[0], append=self.population.inputs[0])

    @cached_property
    def ring(self) -> Ring:
        """It has room for the next row's windows too, so that the source need not wait. Spikes
        come in clusters, so it holds up to a frame where one block RAM allows that."""
        height, width, channels = self.population.inputs
        rows = int((self.freed_rows + np.roll(self.needed_rows, -1)).max())
        rows = max(rows, min(height, (_BLOCK_WORDS - SLACK) // (width * self.words)))
        slots, beats = self.group // self.arriving, channels // self.arriving
        return Ring(
            self.arriving * self.planes, slots, beats, width * self.words, rows, self.slides
        )

    def inside(self, axis: int) -> np.ndarray:
        """By (position, tap) along an axis, whether the tap is not in the padding."""
        return ~self.population.window.padding_taps(axis, self.population.inputs[axis])

    @cached_property
    def weight_values(self) -> ValueSet:
        """Only the bits that these very weights need are stored."""
        weights = self.population.weights
        ends = (0, 1) if weights is None else (int(weights.min()), int(weights.max()))
        return ValueSet(min(0, *ends), max(0, *ends))

    @cached_property
    def sum_bits(self) -> int:
        """Of an accumulator, which is signed."""
        highest = 2**self.planes - 1 if self.signed else max(1, self.population.taken.high)
        rising, falling = self.population.weight_totals
        return ValueSet(highest * min(falling), highest * max(rising)).signed_bits

    @cached_property
    def drive_bits(self) -> int:
        """Of a sum with its bias, before it is shifted down."""
        sums, neurons = self.population.sums, self.population.neurons
        low = (sums.low << neurons.lift) + int(neurons.bias.min())
        high = (sums.high << neurons.lift) + int(neurons.bias.max())
        return max(ValueSet(low, high).signed_bits, neurons.shift + 1)

    @property
    def bias(self) -> np.ndarray:
        """By zones and channel, as Python's integers."""
        surplus = np.add(*self.population.weight_totals) * (self.signed << self.planes - 1)
        return self.population.bias.astype(object) - surplus * 2**self.population.neurons.lift


@dataclass(frozen=True, eq=False)
class Stage:
    """In each pass over a window, every spike adds a row of weights to `lanes` sums. While the
    next pass runs, those sums go to the neurons, `updates` a clock."""

    synapses: Synapses
    lanes: int
    updates: int

    @property
    def population(self) -> Population:
        return self.synapses.population

    @property
    def passes(self) -> int:
        return ceil_div(self.population.sizes[2], self.lanes)

    @property
    def loops(self) -> tuple[int, ...]:
        own, population = self.synapses, self.population
        (rows, columns), words = population.window.size, 1 if own.own_channel else own.words
        taps = (rows, 1 if own.slides else columns, words)
        return (*population.sizes[:2], self.passes, own.planes, *taps)

    @property
    def ring_walk(self) -> tuple[int, tuple[int, ...]]:
        """The first address in the ring, and its stride for a frame and then for each loop."""
        own, window = self.synapses, self.population.window
        row, pixel = own.ring.row_words, own.words
        (top, _), (left, _) = window.padding
        left -= own.slides * (window.size[1] - 1)
        positions = (window.stride[0] * row, window.stride[1] * pixel, int(own.own_channel), 0)
        taps = (window.dilation[0] * row, window.dilation[1] * pixel, 1)
        return -top * row - left * pixel, (self.population.inputs[0] * row, *positions, *taps)

    @property
    def weight_strides(self) -> tuple[int, ...]:
        """As in `ring_walk`, for the row of weights that belongs to a word's first channel."""
        word = 0 if self.synapses.own_channel else self.synapses.group
        each_pass, *taps = (word * math.prod(self.loops[first:]) for first in (4, 5, 6, 7))
        return (0, 0, 0, each_pass, 0, *taps)

    @property
    def weight_depth(self) -> int:
        return self.passes * self.weight_strides[1 + PASS] or self.synapses.group

    @property
    def weights(self) -> np.ndarray:
        """A row for each pass, tap and channel, with a weight for each lane."""
        own, weights = self.synapses, self.population.weights
        if weights is None:
            return np.eye(own.group, dtype=np.int8)
        if own.slides:
            weights = weights.reshape(len(weights), 1, own.group, -1)
        spare = (-weights.shape[2] % own.group, -weights.shape[3] % self.lanes)
        filled = np.pad(weights, ((0, 0), (0, 0), *((0, count) for count in spare)))
        return filled.reshape(-1, self.passes, self.lanes).swapaxes(0, 1).reshape(-1, self.lanes)

    @property
    def steps(self) -> int:
        """The clocks in which a frame's neurons are updated."""
        return math.prod(self.population.sizes) // self.updates
