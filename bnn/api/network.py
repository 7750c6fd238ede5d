"""`Network`: a thin front over the graph and the CPU kernels."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bnn.files import StrPath, file_or_shipped, weights_folder
from bnn.network import Graph, Ranks, Scores, reference, storage

if TYPE_CHECKING:
    from bnn.cpu.model import CpuModel


class Network:
    """A trained integer network. Every method takes raw data, such as pixels of 0 to 255."""

    def __init__(self, graph: Graph, name: str = "network") -> None:
        self.graph = graph
        self.name = name

    def scores(self, x: ArrayLike) -> np.ndarray:
        """Integer class scores from the fast kernels: the first output, with classes last."""
        return self._kernels.scores(x)

    def outputs(self, x: ArrayLike) -> dict[str, np.ndarray]:
        """Every output's integer scores, by name."""
        return self._kernels.outputs(x)

    def predict(self, x: ArrayLike) -> np.ndarray:
        """The index of the best class for each sample. A tie goes to the lowest."""
        return self.scores(x).argmax(axis=-1)

    def probabilities(self, x: ArrayLike) -> np.ndarray:
        """The softmax of the logits that the scores stand for."""
        scores, layer = self.scores(x), self.graph.layer(self.graph.outputs[0])
        unit = layer.unit if isinstance(layer, Scores) else 1.0
        logits = layer.logits[scores] if isinstance(layer, Ranks) else scores * unit
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def reference_scores(self, x: ArrayLike) -> np.ndarray:
        """The same scores from the plain NumPy interpreter, which defines them."""
        return reference.scores(self.graph, x)

    def save(self, path: StrPath) -> None:
        storage.save(self.graph, path)

    @cached_property
    def _kernels(self) -> CpuModel:
        # Numba takes a while to import, and most commands never need it.
        from bnn.cpu.model import CpuModel

        return CpuModel(self.graph)

    def __reduce__(self) -> tuple[type[Network], tuple[Graph, str]]:
        return Network, (self.graph, self.name)

    def __repr__(self) -> str:
        return f"<Network {self.name!r}: {self.graph.input.shape} to {self.graph.classes} classes>"


NetworkLike = Network | StrPath


def load(source: NetworkLike) -> Network:
    """Open a `.bnn` file, or a shipped network by name, such as `mnist-lfc`."""
    if isinstance(source, Network):
        return source
    path = file_or_shipped(source, shipped_networks(), "network", ".bnn")
    return Network(storage.load(path), path.stem)


def shipped_networks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(weights_folder().glob("*.bnn"))}
