"""A float model in the network's own layout, with its batch norms folded."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn.cpu.threads import parallel_map
from bnn.network import Conv, Dense, Graph, Input, Layer, Scores, Tensor, ValueSet, reference

# Stands for real numbers. It has too many members for the importer to make a table of them.
_REALS = ValueSet(-(2**23), 2**23)
_CHUNK_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class Activation(Layer):
    """`slope[c] · x + offset[c]`, held between `least` and `most`.

    One stands before every layer that mixes values: it is where they are rounded to 8 bits.
    """

    slope: np.ndarray
    offset: np.ndarray
    least: float = -math.inf
    most: float = math.inf

    @property
    def clamps(self) -> bool:
        return self.least > -math.inf or self.most < math.inf

    @property
    def keeps_scale(self) -> bool:
        return bool((self.slope == 1).all() and not self.offset.any())

    def gives(self, *sources: Tensor) -> Tensor:
        return Tensor(sources[0].shape, _REALS)


@dataclass(frozen=True, eq=False)
class Sums(Layer):
    """The layer `outline`, with real `weights` of (neurons, fan-in) and a `bias`."""

    outline: Conv | Dense
    weights: np.ndarray
    bias: np.ndarray

    @property
    def groups(self) -> int:
        return self.outline.groups if isinstance(self.outline, Conv) else 1

    def gives(self, *sources: Tensor) -> Tensor:
        return Tensor(self.outline.gives(*sources).shape, _REALS)

    def patches(
        self, source: np.ndarray, pad: float, places: np.ndarray | None = None
    ) -> np.ndarray:
        """What the neurons read, by (group, place, fan-in). Places count through the batch."""
        if isinstance(self.outline, Dense):
            rows = source.reshape(1, len(source), -1)
            return rows if places is None else rows[:, places]
        window = self.outline.window
        taps = list(reference.tap_cells(window, source, pad))
        if places is not None:
            chosen = np.unravel_index(places, taps[0].shape[:-1])
            taps = [tap[chosen] for tap in taps]
        share = source.shape[-1] // self.groups
        cells = np.stack(taps, axis=-2).reshape(-1, window.taps, self.groups, share)
        return np.moveaxis(cells, 2, 0).reshape(self.groups, len(cells), -1)


@dataclass(frozen=True, eq=False)
class FloatModel:
    """`graph` ends in scores that are the logits. Its input is only an outline, unless `exact`."""

    graph: Graph
    exact: bool

    @cached_property
    def weighted(self) -> list[Sums]:
        return [layer for layer in self.graph.layers if isinstance(layer, Sums)]

    @cached_property
    def macs(self) -> int:
        tensors = self.graph.tensors
        return sum(n.weights.size * math.prod(tensors[n.name].sizes[:-1]) for n in self.weighted)

    @cached_property
    def values(self) -> int:
        """In all of one sample's tensors."""
        return self.graph.sample_values

    @property
    def chunk(self) -> int:
        """Samples whose tensors stay small."""
        return max(1, _CHUNK_VALUES // self.values)

    def readers(self, name: str) -> list[Layer]:
        return [layer for layer in self.graph.layers if name in layer.sources]

    def entered(self, raw: np.ndarray) -> np.ndarray:
        """The input layer's result for a checked batch."""
        if self.exact:
            return reference.apply(self.graph.input, raw).astype(np.float32)
        return (np.moveaxis(raw, 1, -1) if self.graph.input.channels_first else raw).astype(float)

    def trace(self, entered: np.ndarray) -> dict[str, np.ndarray]:
        """Every layer's result, by name."""
        results = {self.graph.input.name: entered}
        for layer in self.graph.layers[1:]:
            sources = [results[name] for name in layer.sources]
            results[layer.name] = self._apply(layer, sources).astype(np.float32, copy=False)
        return results

    def logits(self, entered: np.ndarray) -> np.ndarray:
        parts = np.split(entered, range(self.chunk, len(entered), self.chunk))
        last = self.graph.outputs[0]
        return np.concatenate(list(parallel_map(lambda part: self.trace(part)[last], parts)))

    def _apply(self, layer: Layer, sources: list[np.ndarray]) -> np.ndarray:
        x = sources[0]
        match layer:
            case Activation():
                x = x if layer.keeps_scale else x * layer.slope + layer.offset
                return x.clip(layer.least, layer.most) if layer.clamps else x
            case Sums():
                patches = layer.patches(x, getattr(layer.outline, "pad_value", 0))
                weights = layer.weights.reshape(layer.groups, -1, patches.shape[-1])
                sums = np.moveaxis(patches @ weights.transpose(0, 2, 1), 0, 1)
                return sums.reshape(len(x), *self.graph.tensors[layer.name].sizes) + layer.bias
            case Scores() | Input():
                return x
        return reference.apply(layer, *sources)
