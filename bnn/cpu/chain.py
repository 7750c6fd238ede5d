"""A chain of dense layers on bits, which has kernels of its own."""

from __future__ import annotations

import numpy as np

from bnn.cpu import kernels
from bnn.cpu.encoding import byte_limits
from bnn.cpu.layout import lay_out
from bnn.network import DenseChain, Ranks, reference

_BYTE = np.dtype(np.uint8)


class ChainProgram:
    """Holds nothing that a call changes, so threads may share it."""

    group = kernels.GROUP

    def __init__(self, chain: DenseChain) -> None:
        self.width = chain.last.neurons
        self._cuts = chain.input.thresholds[:, 0]
        self._ranks = chain.scores if isinstance(chain.scores, Ranks) else None
        self._table, self._words = lay_out(chain)
        limits = byte_limits(chain.input)[:, 0]
        self._byte_limits = np.tile(limits, chain.dense_layers[0].fan_in // len(limits))
        self._bit_limits = np.zeros_like(self._byte_limits)

    def run(self, batch: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The scores, and for bytes the least and the greatest."""
        limits = self._byte_limits
        if batch.dtype != _BYTE:
            batch, limits = (batch > self._cuts).view(_BYTE), self._bit_limits
        scores = np.empty((len(batch), self.width), np.int64)
        low, high = kernels.run(batch.ravel(), limits, self._table, self._words, scores)
        if self._ranks is not None:
            scores = reference.apply(self._ranks, scores)
        return scores, low, high
