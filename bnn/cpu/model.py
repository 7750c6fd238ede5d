"""A network, ready to run on the CPU: checks the input, and shares a batch among the cores."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnn.cpu.threads import parallel_map
from bnn.errors import BnnError
from bnn.network import BINARY, TERNARY, DenseChain, Graph, dense_chain
from bnn.network.raw import check_range, checked_batch, shaped_batch

# A chunk is long enough to be worth handing to a thread, and small enough to copy.
_CHUNK_MACS = 2**29
_CHUNK_VALUES = 2**20
# A network with a free size has a program for each shape of sample.
_KEPT_PROGRAMS = 8

_BYTE = np.dtype(np.uint8)


class _Job(NamedTuple):
    """`run` gives a chunk's outputs side by side, then its least and its greatest byte."""

    run: Callable[[np.ndarray], tuple[np.ndarray, int, int]]
    chunk: int
    shapes: tuple[tuple[Any, ...], ...]


class CpuModel:
    """Gives the reference interpreter's results, or its refusal. Threads may share it."""

    def __init__(self, graph: Graph) -> None:
        self._input, self._names = graph.input, tuple(graph.outputs)
        self._job = lru_cache(_KEPT_PROGRAMS)(partial(_job, graph))
        # What `scores` runs, once known. Looking it up would slow the smallest networks.
        self._usual: _Job | None = None

    def scores(self, raw: ArrayLike) -> np.ndarray:
        """The first output. Layers that only the others need are left out."""
        batch, job = shaped_batch(self._input, raw), self._usual
        # The kernels find the range of bytes as they read them.
        unchecked = job is not None and batch.dtype == _BYTE and len(batch)
        if job is None or not unchecked:
            job = self._checked_job(batch, self._names[:1])
            self._usual = None if None in self._input.shape else job
        run, chunk, (shape,) = job
        results, low, high = run(batch) if len(batch) <= chunk else _run_chunks(job, batch)
        if unchecked:
            check_range(self._input, low, high)
        return results if len(shape) == 1 else results.reshape(len(results), *shape)

    def outputs(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        batch = shaped_batch(self._input, raw)
        run, chunk, shapes = job = self._checked_job(batch, self._names)
        results, _, _ = run(batch) if len(batch) <= chunk else _run_chunks(job, batch)
        parts = np.split(results, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
        return {
            name: np.ascontiguousarray(part).reshape(len(part), *shape)
            for name, part, shape in zip(self._names, parts, shapes, strict=True)
        }

    def _checked_job(self, batch: np.ndarray, outputs: tuple[str, ...]) -> _Job:
        return self._job(checked_batch(self._input, batch).shape[1:], outputs)


def _run_chunks(job: _Job, batch: np.ndarray) -> tuple[np.ndarray, int, int]:
    results = np.empty((len(batch), sum(map(math.prod, job.shapes))), np.int64)

    def run(first: int) -> tuple[int, int]:
        span = slice(first, first + job.chunk)
        results[span], low, high = job.run(batch[span])
        return low, high

    lows, highs = zip(*parallel_map(run, range(0, len(batch), job.chunk)), strict=True)
    return results, min(lows), max(highs)


def _job(graph: Graph, shape: tuple[int, ...], outputs: tuple[str, ...]) -> _Job:
    # Importing either kind of program compiles it, and a network needs only one.
    graph = graph.at_shape(shape)
    program: Any
    if chain := _bit_chain(graph):
        from bnn.cpu.chain import ChainProgram

        program = ChainProgram(chain)
    else:
        from bnn.cpu.planner import plan

        program = plan(graph, outputs)
    groups = max(1, _CHUNK_MACS // (program.group * max(1, graph.macs)))
    chunk = max(1, min(groups * program.group, _CHUNK_VALUES // (math.prod(shape) + program.width)))
    return _Job(program.run, chunk, tuple(graph.tensors[name].shape for name in outputs))


def _bit_chain(graph: Graph) -> DenseChain | None:
    try:
        chain = dense_chain(graph)
    except BnnError:
        return None
    first = chain.input
    suits = (
        first.values == BINARY
        and not (first.thermometer or first.channels_first)
        and all(dense.values in (BINARY, TERNARY) for dense in chain.dense_layers)
        and all(threshold.values == BINARY for _, threshold in chain.hidden)
    )
    return chain if suits else None
