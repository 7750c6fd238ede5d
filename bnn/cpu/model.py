"""A network, ready to run on the CPU."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bnn.cpu.chain import ChainModel
from bnn.network import BINARY, TERNARY, Dense, Graph, Input, Ranks, Scores, Threshold, reference


class CpuModel:
    """Holds nothing that a call changes, so threads may share it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._chain = ChainModel(graph) if _is_bit_chain(graph) else None

    def scores(self, raw: ArrayLike) -> np.ndarray:
        return self._chain.scores(raw) if self._chain else reference.scores(self._graph, raw)

    def outputs(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        return reference.outputs(self._graph, raw)


def _is_bit_chain(graph: Graph) -> bool:
    first, *body, last = graph.layers
    assert isinstance(first, Input)
    plain = first.values == BINARY and not (first.thermometer or first.channels_first)
    return (
        plain
        and len(graph.outputs) == len(body) % 2 == 1
        and isinstance(last, Scores | Ranks)
        and all(isinstance(n, Dense) and n.values in (BINARY, TERNARY) for n in body[::2])
        and all(isinstance(n, Threshold) and n.values == BINARY for n in body[1::2])
    )
