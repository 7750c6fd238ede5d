"""A chain of dense layers on bits, which runs in one compiled call."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bnn.cpu import kernels
from bnn.cpu.layout import byte_limits, lay_out
from bnn.cpu.threads import parallel_map
from bnn.network import Graph, Ranks, dense_chain, reference
from bnn.network.raw import check_range, checked_batch, shaped_batch

# A chunk is long enough to be worth handing to a thread, and small enough to copy.
_CHUNK_MACS = 2**29
_CHUNK_VALUES = 2**20

_BYTE = np.dtype(np.uint8)


class ChainModel:
    """Holds nothing that a call changes, so threads may share it."""

    def __init__(self, graph: Graph) -> None:
        chain = dense_chain(graph)
        size = chain.dense_layers[0].fan_in
        self._input = chain.input
        self._ranks = chain.scores if isinstance(chain.scores, Ranks) else None
        self._classes = graph.classes
        self._table, self._words = lay_out(chain)
        self._byte_limits = byte_limits(chain.input, size)
        self._bit_limits = np.zeros_like(self._byte_limits)
        groups = max(1, _CHUNK_MACS // (kernels.GROUP * graph.macs))
        self._chunk = max(1, min(groups * kernels.GROUP, _CHUNK_VALUES // (size + self._classes)))

    def scores(self, raw: ArrayLike) -> np.ndarray:
        """The reference interpreter's scores, or its refusal. One row for each sample."""
        batch = shaped_batch(self._input, raw)
        # The kernel finds the range of bytes as it reads them, and sees other types only as bits.
        checked = batch.dtype != _BYTE or not len(batch)
        if checked:
            checked_batch(self._input, batch)
        run = self._run_chunk if len(batch) <= self._chunk else self._run_chunks
        scores, low, high = run(batch)
        if not checked:
            check_range(self._input, low, high)
        return scores

    def _run_chunks(self, batch: np.ndarray) -> tuple[np.ndarray, int, int]:
        scores = np.empty((len(batch), self._classes), np.int64)
        spans = [slice(first, first + self._chunk) for first in range(0, len(batch), self._chunk)]
        results = parallel_map(self._run_chunk, [batch[span] for span in spans])
        low, high = 255, 0
        for span, (part, least, greatest) in zip(spans, results, strict=True):
            scores[span] = part
            low, high = min(low, least), max(high, greatest)
        return scores, low, high

    def _run_chunk(self, batch: np.ndarray) -> tuple[np.ndarray, int, int]:
        limits = self._byte_limits
        if batch.dtype != _BYTE:
            batch, limits = (batch > self._input.thresholds[:, 0]).view(_BYTE), self._bit_limits
        scores = np.empty((len(batch), self._classes), np.int64)
        low, high = kernels.run(batch.ravel(), limits, self._table, self._words, scores)
        if self._ranks is not None:
            scores = reference.apply(self._ranks, scores)
        return scores, low, high
