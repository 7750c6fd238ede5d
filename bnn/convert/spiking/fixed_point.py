"""Lowering a real-valued spiking network to integers. Every unit is a power of two."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert.spiking.description import (
    INPUT,
    RealConv,
    RealDense,
    RealLayer,
    RealNetwork,
    RealNeurons,
    RealPool,
    Shape,
)
from bnn.convert.spiking.formats import MOST_BITS, Format, Formats
from bnn.convert.spiking.fusion import fused
from bnn.errors import BnnError
from bnn.network import Graph, Layer, Neurons
from bnn.network.layer import TooWideError
from bnn.network.neurons import zoned
from bnn.network.populations import populations

_MOST_EXACT_DECAY_BITS = 12
_HUGE = 2.0**90
# A decay worked out from float32 time constants is no closer than this.
_DECAY_NOISE = 2.0**-22


def to_fixed_point(
    network: RealNetwork, formats: Formats | None = None, *, clip: bool = False
) -> Graph:
    """Fuses the network, and rounds to nearest. What does not fit is refused, unless `clip`."""
    network, formats = fused(network), formats or Formats()
    _check_names(network, formats)
    layers: list[Layer] = [network.input.layer]
    fractions = {INPUT: -round(math.log2(network.input.step * network.input.scale))}
    for layer in network.layers:
        source, fraction = network.tensors[layer.source], fractions[layer.source]
        if isinstance(layer, RealDense | RealConv):
            form = formats.weights(layer.name)
            weights = _Rounder(layer, form, clip).visible("weights", layer.weights)
            layers.append(layer.integer(weights, form.values))
            fraction += form.fraction
        elif isinstance(layer, RealNeurons):
            form = formats.potentials(layer.name)
            layers.append(_neurons(layer, _Rounder(layer, form, clip), source.sizes, fraction))
            fraction = 0 if layer.fires else form.fraction
        else:
            layers.append(layer.outline(source))
            fraction += round(math.log2(layer.divisor)) if isinstance(layer, RealPool) else 0
        fractions[layer.name] = fraction
    try:
        graph = Graph(tuple(layers), network.outputs)
    except TooWideError as error:
        raise TooWideError(f"{error} Give it, or the layers before it, fewer bits.") from error
    populations(graph)
    return graph


def _check_names(network: RealNetwork, formats: Formats) -> None:
    kinds = RealDense | RealConv | RealNeurons
    names = [layer.name for layer in network.layers if isinstance(layer, kinds)]
    if unknown := sorted(formats.by_layer.keys() - set(names)):
        raise BnnError(
            f"A format is given for {unknown[0]!r}, but the layers that have one are "
            f"{', '.join(map(repr, names))}."
        )


@dataclass(frozen=True)
class _Rounder:
    layer: RealLayer
    format: Format
    clip: bool

    def fitted(self, what: str, real: ArrayLike, finer: int = 0, plus: int = 0) -> np.ndarray:
        """With `finer` more fraction bits, and `plus` added."""
        form = Format(self.format.integer, self.format.fraction + finer)
        if form.bits > MOST_BITS:
            self.layer.refuse("needs a sum past 63 bits. Give it, or its weights, fewer bits")
        levels = (
            np.rint(np.ldexp(np.asarray(real, np.float64).clip(-_HUGE, _HUGE), form.fraction))
            + plus
        )
        end = 2.0 ** (form.bits - 1)
        if not self.clip and (levels.min() < -end or levels.max() >= end):
            needed = max(int(levels.max()), ~int(levels.min())).bit_length() + 1
            self.layer.refuse(
                f"has {what} reaching {np.abs(real).max():.4g}, which {self.format} cannot hold. "
                f"Give it the format {Format(needed - form.fraction, self.format.fraction)}"
            )
        return levels.clip(-end, end).astype(np.int64).clip(None, form.values.high)

    def visible(self, what: str, real: ArrayLike, plus: int = 0) -> np.ndarray:
        """Also refuses numbers of which nothing would be left."""
        largest = float(np.abs(real).max())
        if not self.clip and 0 < largest <= 2.0 ** -(self.format.fraction + 1):
            finer = Format(self.format.integer, 6 - math.frexp(largest)[1])
            self.layer.refuse(
                f"has {what} of at most {largest:.4g}, which {self.format} rounds to 0. "
                f"Give it the format {finer}"
            )
        return self.fitted(what, real, plus=plus)


def _neurons(layer: RealNeurons, rounder: _Rounder, shape: Shape, fraction: int) -> Neurons:
    """`fraction` is the source's."""
    form = rounder.format
    lift, shift = max(0, form.fraction - fraction), max(0, fraction - form.fraction)
    # Half a step in the bias makes the shift round to nearest.
    bias, edges = zoned(rounder.fitted("a bias", layer.bias, shift) + (1 << shift >> 1))
    decay, decay_bits = _decay(layer, form)
    threshold, rest = np.zeros(1, np.int64), 0
    if layer.fires:
        threshold = rounder.visible("a threshold", layer.threshold, plus=layer.strict)
        rest = int(rounder.fitted("a reset potential", layer.rest))
    return Neurons(
        layer.name,
        (layer.source,),
        bias,
        np.broadcast_to(decay, shape[-1]),
        np.broadcast_to(threshold, shape[-1]),
        layer.reset,
        rest,
        form.bits,
        decay_bits,
        lift,
        shift,
        edges,
        2.0**-form.fraction,
    )


def _decay(layer: RealNeurons, form: Format) -> tuple[np.ndarray, int]:
    """With the fewest bits that are exact, or else that keep the leak as precise as `form`."""
    decay = np.asarray(layer.decay, np.float64)
    if decay.min() < -_DECAY_NOISE or decay.max() > 1 + _DECAY_NOISE:
        layer.refuse(f"needs decays from 0 to 1, and has {decay.min():.4g} to {decay.max():.4g}")
    close = np.maximum((1 - decay) * 2.0 ** -max(8, form.fraction), _DECAY_NOISE)
    room = 63 - form.bits
    for tolerance, most in ((_DECAY_NOISE, min(room, _MOST_EXACT_DECAY_BITS)), (close, room)):
        for bits in range(most + 1):
            levels = np.rint(np.ldexp(decay, bits))
            if (np.abs(np.ldexp(levels, -bits) - decay) <= tolerance).all():
                return levels.astype(np.int64), bits
    layer.refuse(f"has a leak whose product with {form} passes 63 bits. Give it fewer bits")
