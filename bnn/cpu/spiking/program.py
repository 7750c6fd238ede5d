"""A plan's compiled steps, and the loop that takes clips through them frame by frame."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numba import types

from bnn.cpu import simd
from bnn.cpu.buffers import aligned_zeros
from bnn.cpu.compiling import READABLE_BYTES, entry_point
from bnn.cpu.spiking.encoding import Encoder
from bnn.cpu.spiking.neuron_kernels import LANES, Deliver
from bnn.cpu.spiking.planner import Plan
from bnn.cpu.steps import Linker
from bnn.network import Graph


class ClipProgram:
    """Gives the named layers' values side by side, or with `counts_bits` their set bits."""

    def __init__(
        self, graph: Graph, plan: Plan, names: Sequence[str], counts_bits: bool = False
    ) -> None:
        self._plan, self._linker, self._input = plan, Linker(), plan.maps[graph.input.name]
        self._encode = Encoder(graph.input, self._input.bits)
        self._spans: dict[str, tuple[slice, tuple[int, ...]]] = {}
        steps, self.width = list(plan.steps), 0
        for name in dict.fromkeys(names):
            (place, size, bits), tensor = plan.maps[name], graph.tensors[name]
            mask = (1 << tensor.values.plain_bits) - 1
            parameters = {"source": place, "size": size, "target": self.width, "mask": mask}
            steps.append((Deliver(bits, counts_bits), parameters))
            self._spans[name] = slice(self.width, self.width + size), tensor.sizes
            self.width += size
        self._steps = np.array([self._linker.link(*step) for step in steps], np.int64)

    def new_arena(self) -> np.ndarray:
        return aligned_zeros(self._plan.arena_bytes)

    def run(
        self, clips: np.ndarray, arena: np.ndarray, by_frame: bool, afresh: bool = True
    ) -> np.ndarray:
        """By clip, and by frame or summed over them. `afresh` clears the state for each clip."""
        count, frames = clips.shape[:2]
        shape = (count, frames, self.width) if by_frame else (count, self.width)
        results = np.zeros(math.prod(shape) + LANES, np.int64)
        strides = (frames * self.width, self.width) if by_frame else (self.width, 0)
        places = (self._plan.state_bytes * afresh, self._input.place)
        _run(self._steps, self._encode(clips), arena, results, count, frames, *strides, *places)
        return results[:-LANES].reshape(shape)

    def named(self, results: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: results[..., span].reshape(*results.shape[:-1], *shape)
            for name, (span, shape) in self._spans.items()
        }


@entry_point(
    types.int64[:, ::1], READABLE_BYTES, types.uint8[::1], types.int64[::1], *[types.int64] * 6
)
def _run(
    steps: np.ndarray,
    encoded: np.ndarray,
    arena: np.ndarray,
    results: np.ndarray,
    clips: int,
    frames: int,
    clip_stride: int,
    frame_stride: int,
    cleared: int,
    place: int,
) -> None:
    size = len(encoded) // max(1, clips * frames)
    for clip in range(clips):
        simd.clear(arena, cleared)
        for frame in range(frames):
            simd.copy(arena, place, encoded, (clip * frames + frame) * size, size)
            target = np.int64(results.ctypes.data) + (clip * clip_stride + frame * frame_stride) * 8
            for n in range(len(steps)):
                simd.call(steps[n, 0], (steps[n, 1], np.int64(arena.ctypes.data), 0, target, 1))
