"""`Network`: a thin front over the graph and the CPU kernels."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bnn.errors import BnnError
from bnn.files import StrPath, file_or_shipped, weights_folder
from bnn.network import Graph, Ranks, reference, storage
from bnn.network.raw import shaped_batch
from bnn.network.units import unit_of

if TYPE_CHECKING:
    from bnn.cpu.model import CpuModel
    from bnn.cpu.spiking.model import SpikingModel, Stream


class Network:
    """A trained integer network. Every method takes raw data, such as pixels of 0 to 255.

    A spiking network's samples are clips, and its scores are sums over a clip's frames.
    """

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
        """The softmax of the logits that the scores stand for: for a clip, their mean."""
        scores, layer = self.scores(x), self.graph.layer(self.graph.outputs[0])
        unit = unit_of(layer) or 1.0
        if self.graph.spiking:
            unit /= shaped_batch(self.graph.input, x).shape[1]
        logits = layer.logits[scores] if isinstance(layer, Ranks) else scores * unit
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    def frames(self, x: ArrayLike) -> dict[str, np.ndarray]:
        """Every output of a spiking network, by clip and then by frame."""
        return self._spiking_kernels.frames(x)

    def stream(self) -> Stream:
        """A spiking network's state, for frames that arrive one at a time."""
        return self._spiking_kernels.stream()

    def activity(self, x: ArrayLike) -> dict[str, float]:
        """By layer of a spiking network, the share of set bits in the values that it passes on.

        For spikes, that is the firing rate.
        """
        return self._spiking_kernels.activity(x)

    def reference_scores(self, x: ArrayLike) -> np.ndarray:
        """The same scores from the plain NumPy interpreter, which defines them."""
        return reference.scores(self.graph, x)

    def save(self, path: StrPath) -> None:
        storage.save(self.graph, path)

    @cached_property
    def _kernels(self) -> CpuModel | SpikingModel:
        if self.graph.spiking:
            return self._spiking_kernels
        # Numba takes a while to import, and most commands never need it.
        from bnn.cpu.model import CpuModel

        return CpuModel(self.graph)

    @cached_property
    def _spiking_kernels(self) -> SpikingModel:
        if not self.graph.spiking:
            raise BnnError(f"{self.name!r} is not a spiking network. Use `scores` or `outputs`.")
        from bnn.cpu.spiking.model import SpikingModel

        return SpikingModel(self.graph)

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
