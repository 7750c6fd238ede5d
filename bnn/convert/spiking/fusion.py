"""Fusing batch norms, scales and biases into weights and neurons, with no change in any result."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.convert.lowering import MAX_WEIGHTS
from bnn.convert.spiking import floats
from bnn.convert.spiking.description import (
    INPUT,
    RealConv,
    RealDense,
    RealFlatten,
    RealLayer,
    RealNetwork,
    RealNeurons,
    RealNorm,
    RealPool,
)


@dataclass(frozen=True)
class _Owed:
    """A layer's true result is `gain · x + offset`, where `x` is that of the fused layer `name`.

    `gain` is by channel. `offset` is by position as well, because padding is not offset.
    """

    name: str
    gain: np.ndarray
    offset: np.ndarray

    @property
    def settled(self) -> bool:
        return bool((self.gain == 1).all()) and not self.offset.any()


def fused(network: RealNetwork) -> RealNetwork:
    """The same network without norms, and with every bias in its neurons.

    Each pool's divisor, and the size of an input level, becomes a power of two. An output that is
    not neurons, or a plain pool, gains neurons without memory, called `NAME.out`.
    """
    fusion, first = _Fusion(network), network.input
    rest = _beyond_power_of_two(first.step * first.scale)
    fusion.owed[INPUT] = fusion.plain(INPUT, rest)
    for layer in network.layers:
        fusion.owed[layer.name] = fusion.take(layer, fusion.owed[layer.source])
    outputs = tuple(map(fusion.output, network.outputs))
    first = replace(first, scale=first.scale / rest)
    return RealNetwork(first, tuple(fusion.layers.values()), outputs)


class _Fusion:
    def __init__(self, network: RealNetwork) -> None:
        self.shapes = {name: tensor.sizes for name, tensor in network.tensors.items()}
        self.layers: dict[str, RealLayer] = {}
        self.owed: dict[str, _Owed] = {}
        self.readers = network.readers()

    def plain(self, name: str, gain: float = 1.0) -> _Owed:
        shape = self.shapes[name]
        return _Owed(name, np.full(shape[-1], gain), np.zeros(shape))

    def take(self, layer: RealLayer, owed: _Owed) -> _Owed:
        if isinstance(layer, RealNeurons):
            return self._neurons(layer, owed)
        name, offset = layer.name, floats.apply(layer, owed.offset[None])[0]
        if isinstance(layer, RealNorm):
            self.readers[owed.name] += self.readers[name] - 1
            return _Owed(owed.name, owed.gain * np.asarray(layer.scale), offset)
        gain = np.resize(owed.gain, offset.shape[-1])
        if isinstance(layer, RealDense | RealConv):
            layer = replace(layer, weights=_taking_gain(layer, owed.gain), bias=0.0)
            gain = np.ones_like(gain)
        elif isinstance(layer, RealPool):
            if layer.mode == "max" and not owed.settled:
                layer.refuse("takes the maximum of scaled values; put it right after the neurons")
            rest = _beyond_power_of_two(1 / layer.divisor)
            layer, gain = replace(layer, divisor=layer.divisor * rest), gain * rest
        self.layers[name] = replace(layer, source=owed.name)
        return _Owed(name, gain, offset)

    def output(self, name: str) -> str:
        owed = self.owed[name]
        if owed.settled and isinstance(self.layers.get(owed.name), RealNeurons | RealPool):
            return owed.name
        readout = RealNeurons(self._new(f"{name}.out", name), name, decay=0.0, reset="none")
        return self._neurons(readout, owed).name

    def _neurons(self, layer: RealNeurons, owed: _Owed) -> _Owed:
        source = owed.name
        if (owed.gain != 1).any() and not self._scaled(source, owed.gain):
            source = self._weighted(layer, owed)
        bias = owed.offset + np.asarray(layer.bias)
        self.layers[layer.name] = replace(layer, source=source, bias=bias)
        return self.plain(layer.name)

    def _scaled(self, name: str, gain: np.ndarray) -> bool:
        """Put a gain into the last weights, if only linear layers with one reader lie between."""
        layer = self.layers.get(name)
        if layer is None or self.readers[name] > 1:
            return False
        if isinstance(layer, RealDense | RealConv):
            self.layers[name] = replace(layer, weights=(layer.weights.T * gain).T)
            return True
        if isinstance(layer, RealFlatten):
            rows = gain.reshape(-1, self.shapes[layer.source][-1])
            return bool((rows == rows[0]).all()) and self._scaled(layer.source, rows[0])
        if isinstance(layer, RealPool):
            return layer.mode == "sum" and self._scaled(layer.source, gain)
        assert isinstance(layer, RealNeurons)
        if layer.fires or not self._scaled(layer.source, gain):
            return False
        self.layers[name] = replace(layer, bias=gain * layer.bias)
        return True

    def _weighted(self, neurons: RealNeurons, owed: _Owed) -> str:
        """Give each channel its gain through a weight of its own."""
        name, channels = self._new(f"{neurons.name}.gain", owed.name), len(owed.gain)
        if channels**2 > MAX_WEIGHTS:
            neurons.refuse(f"scales {channels:,} inputs, and has no weights to take that scale")
        if axes := owed.offset.ndim - 1:
            weights = owed.gain.reshape(channels, *[1] * axes, 1)
            self.layers[name] = RealConv(name, owed.name, weights, groups=channels)
        else:
            self.layers[name] = RealDense(name, owed.name, np.diag(owed.gain))
        return name

    def _new(self, name: str, shaped_like: str) -> str:
        while name in self.shapes:
            name += "_"
        self.shapes[name] = self.shapes[shaped_like]
        return name


def _taking_gain(layer: RealDense | RealConv, gain: np.ndarray) -> np.ndarray:
    """The weights, each times the gain of the channel that it reads."""
    if isinstance(layer, RealDense):
        return layer.weights * np.resize(gain, layer.weights.shape[1])
    share = layer.weights.shape[-1]
    grouped = layer.weights.reshape(layer.groups, -1, share) * gain.reshape(-1, 1, share)
    return grouped.reshape(layer.weights.shape)


def _beyond_power_of_two(number: float) -> float:
    """A power of two costs a shift, so only this factor near ±1 need go into the weights."""
    return number / 2.0 ** round(math.log2(abs(number)))
