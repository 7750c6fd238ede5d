"""A spiking network, ready to run on the CPU: checks clips, and shares them among the cores."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bnn.cpu.spiking.planner import Plan
from bnn.cpu.spiking.program import ClipProgram
from bnn.cpu.threads import parallel_map
from bnn.errors import BnnError
from bnn.network import Graph, reference
from bnn.network.raw import checked_batch, checked_frame

# A chunk is long enough to be worth handing to a thread, and small enough to copy.
_CHUNK_MACS = 2**28
_CHUNK_VALUES = 2**20


class Stream:
    """A clip that arrives a frame at a time. Its potentials last until `clear`."""

    def __init__(self, graph: Graph, program: ClipProgram) -> None:
        self._input, self._program = graph.input, program
        self._arena, self._afresh = program.new_arena(), True

    def step(self, frame: ArrayLike) -> dict[str, np.ndarray]:
        """Every output for one more raw frame."""
        clip = checked_frame(self._input, frame)[None, None]
        results = self._program.run(clip, self._arena, by_frame=False, afresh=self._afresh)
        self._afresh = False
        return self._program.named(results[0])

    def clear(self) -> None:
        """The next frame starts a clip."""
        self._afresh = True


class SpikingModel:
    """Gives the reference interpreter's results, or its refusal. Threads may share it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._plan, self._macs = graph, Plan(graph), max(1, graph.macs)
        self._arenas: list[np.ndarray] = []

    def scores(self, raw: ArrayLike) -> np.ndarray:
        return self.outputs(raw)[self._graph.outputs[0]]

    def outputs(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        """Each output, summed over a clip's frames."""
        clips = checked_batch(self._graph.input, raw)
        reference.check_totals(self._graph, clips.shape[1])
        return self._run(self._program, clips, by_frame=False)

    def frames(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        return self._run(self._program, checked_batch(self._graph.input, raw), by_frame=True)

    def stream(self) -> Stream:
        return Stream(self._graph, self._program)

    def activity(self, raw: ArrayLike) -> dict[str, float]:
        """The share of set bits in the values of each layer that feeds a population."""
        graph, clips = self._graph, checked_batch(self._graph.input, raw)
        if not len(clips):
            raise BnnError("Activity needs at least one clip.")
        program = ClipProgram(graph, self._plan, self._plan.sources, counts_bits=True)
        totals = dict.fromkeys(self._plan.sources, 0.0)
        # A clip's counts are as large as its layers, so only a few are kept at a time.
        step = max(1, 8 * _CHUNK_VALUES // program.width)
        for first in range(0, len(clips), step):
            for name, counts in self._run(program, clips[first : first + step], False).items():
                totals[name] += int(counts.sum()) / counts[0].size
        frames = len(clips) * clips.shape[1]
        return {
            n: total / (frames * graph.tensors[n].values.plain_bits) for n, total in totals.items()
        }

    @cached_property
    def _program(self) -> ClipProgram:
        return ClipProgram(self._graph, self._plan, self._graph.outputs)

    def _run(
        self, program: ClipProgram, clips: np.ndarray, by_frame: bool
    ) -> dict[str, np.ndarray]:
        def run(part: np.ndarray) -> np.ndarray:
            try:
                arena = self._arenas.pop()
            except IndexError:
                arena = program.new_arena()
            results = program.run(part, arena, by_frame)
            self._arenas.append(arena)
            return results

        fitting = _CHUNK_VALUES // math.prod(clips.shape[1:])
        chunk = max(1, min(fitting, _CHUNK_MACS // (self._macs * clips.shape[1])))
        if len(clips) <= chunk:
            return program.named(run(clips))
        parts = np.split(clips, range(chunk, len(clips), chunk))
        return program.named(np.concatenate(list(parallel_map(run, parts))))


def with_activity(graph: Graph, clips: ArrayLike) -> Graph:
    """With `notes["activity"]` measured on raw clips. Hardware gets its lanes by that."""
    return replace(graph, notes={**graph.notes, "activity": SpikingModel(graph).activity(clips)})
