"""A list of steps, and the loop that takes groups of samples through them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numba import types

from bnn.cpu import simd
from bnn.cpu.buffers import CACHE_LINE, aligned_zeros
from bnn.cpu.compiling import READABLE_BYTES, entry_point
from bnn.cpu.steps import Linker, NumPyStep, Step

# A group's tensors should stay in the second-level cache, unless the weights cannot either.
_GROUP_BYTES = 2**18
_LARGEST_GROUP = 96
# A vector may start in the last cell and run on.
_SLACK = 4 * CACHE_LINE


class Program:
    """Each call borrows an arena of its own, so threads may share a program.

    The first step encodes bytes, and `encode` does that for other number types.
    """

    def __init__(
        self,
        steps: Sequence[Step | NumPyStep],
        encode: Callable[[np.ndarray, np.ndarray], None],
        sample_bytes: int,
        width: int,
    ) -> None:
        self._encode, self._sample_bytes, self.width = encode, sample_bytes, width
        self._arenas: list[np.ndarray] = []
        self._linker = Linker()
        weights = sum(
            np.asarray(step.parameters.get("weights", 0)).nbytes
            for step in steps
            if isinstance(step, Step)
        )
        fitting = min(_LARGEST_GROUP, max(_GROUP_BYTES, weights) // sample_bytes)
        self.group = fitting // 4 * 4 or fitting or 1
        self._stages: list[np.ndarray | NumPyStep] = []
        for compiled, run in itertools.groupby(steps, lambda step: isinstance(step, Step)):
            linked = [self._linked(step) if isinstance(step, Step) else step for step in run]
            self._stages += [np.array(linked, np.int64)] if compiled else linked  # type: ignore[arg-type]

    def run(self, batch: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The outputs side by side, and for bytes the least and the greatest."""
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = aligned_zeros(self.group * self._sample_bytes + _SLACK)
        results = np.empty((len(batch), self.width), np.int64)
        if batch.dtype.char == "B" and len(self._stages) == 1:
            low, high = _run(self._stages[0], self.group, batch.ravel(), arena, results)
        else:
            low, high = self._run_in_stages(batch, arena, results)
        self._arenas.append(arena)
        return results, low, high

    def _run_in_stages(
        self, batch: np.ndarray, arena: np.ndarray, results: np.ndarray
    ) -> tuple[int, int]:
        low, high, nothing = 255, 0, arena[:0]
        if batch.dtype.char != "B":
            with np.errstate(invalid="ignore"):
                narrowed = batch.astype(np.uint8)
            batch = narrowed if np.array_equal(narrowed, batch) else batch
        for first in range(0, len(batch), self.group):
            samples, rows = batch[first : first + self.group], results[first : first + self.group]
            parts = arena[: len(rows) * self._sample_bytes].reshape(len(rows), -1)
            stages, raw = list(self._stages), nothing
            if samples.dtype.char == "B":
                raw = samples.ravel()
            else:
                self._encode(parts, samples)
                stages[0] = np.asarray(stages[0])[1:]
            for stage in stages:
                if isinstance(stage, np.ndarray):
                    least, greatest = _run(stage, self.group, raw, arena, rows)
                    low, high, raw = min(low, least), max(high, greatest), nothing
                else:
                    stage(parts)
        return low, high

    def _linked(self, step: Step) -> tuple[int, int]:
        samples = np.arange(self.group)[:, None]
        columns = [
            offsets + samples * (self._sample_bytes if stride is None else stride)
            for offsets, stride in step.columns
        ]
        given = {"cells": np.stack(columns, axis=-1), "count": columns[0].shape[1]}
        return self._linker.link(step.kernel, {**given, **step.parameters})


_MATRIX = types.int64[:, ::1]


@entry_point(_MATRIX, types.int64, READABLE_BYTES, types.uint8[::1], _MATRIX)
def _run(
    steps: np.ndarray, group: int, raw: np.ndarray, arena: np.ndarray, results: np.ndarray
) -> tuple[int, int]:
    low, high = np.uint8(255), np.uint8(0)
    size, first = len(raw) // max(1, len(results)), 0
    while first < len(results):
        samples = min(group, len(results) - first)
        for at in range(first * size, (first + samples) * size):
            low, high = min(low, raw[np.uint64(at)]), max(high, raw[np.uint64(at)])
        source = np.int64(raw.ctypes.data) + first * size
        target = np.int64(results.ctypes.data) + first * results.shape[1] * 8
        for n in range(len(steps)):
            call = (steps[n, 1], np.int64(arena.ctypes.data), source, target, samples)
            simd.call(steps[n, 0], call)
        first += samples
    return int(low), int(high)
