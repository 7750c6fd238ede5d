"""The spiking paper's two networks, with random Q8.8 weights, and synthetic frames for them.

Each layer's bias is set so that the wanted share of its neurons fires. One weight of each layer
lies at either end of Q8.8, so that no back end can store fewer than 16 bits.
"""

from dataclasses import replace

import numpy as np

from bnn.network import SPIKES, Conv, Graph, Input, Neurons, Pool, ValueSet, reference

Q8_8, ONE = ValueSet(-(2**15), 2**15 - 1), 256
# The first frames start from rest, and differ from the rest of a long clip.
_SETTLING = 5
# Channels, window and stride.
BACKBONE = [(32, 4, 4), (32, 3, 1), (32, 3, 1), (64, 3, 2), (64, 3, 1), (128, 3, 2), (128, 3, 1)]
BACKBONE += [(128, 3, 2)] * 4
KEYWORD = [(48, 3, 1), (48, 3, 1), (96, 3, 1), (35, 1, 1)]


def backbone(activity=0.32):
    """The small 32-ST-VGG on binary frames of 304 x 240, with its six maps as outputs."""
    first = Input("input", (), (240, 304, 2), [[0.5]], values=SPIKES, clips=True)
    graph = stack(first, BACKBONE, activity, _SETTLING + 3)
    return replace(graph, outputs=tuple(f"spikes{n}" for n in (5, 7, 8, 9, 10, 11)))


def keyword(activity=0.32):
    """Two frames of 24 x 10 signed bytes give the spike counts of 35 words."""
    values = ValueSet(-128, 127)
    first = Input(
        "input", (), (24, 10), values.members()[None, :-1] + 0.5, None, values, clips=True
    )
    graph = stack(first, KEYWORD, activity, 2)
    counts = Pool("counts", graph.outputs, "average", (24,))
    return replace(graph, layers=(*graph.layers, counts), outputs=("counts",))


def frames(graph, count, activity=0.32, seed=1):
    """One clip. Where the input is not spikes, its values are normal and none is left out."""
    rng, layer = np.random.default_rng(seed), graph.input
    shape = (1, count, *layer.shape)
    if layer.values == SPIKES:
        return (rng.random(shape) < activity).astype(np.uint8)
    return rng.normal(0, 32, shape).round().clip(-128, 127).astype(np.int8)


def stack(first, sizes, activity, count):
    rng, layers = np.random.default_rng(0), [first]
    x = frames(Graph((first,), ("input",)), count, activity, seed=0)[0].astype(np.int64)
    shares = {"input": activity if first.values == SPIKES else 0.5}
    for number, (channels, size, stride) in enumerate(sizes, 1):
        axes, shape = x.ndim - 2, (channels, *[size] * (x.ndim - 2), x.shape[-1])
        spread = ONE / np.sqrt(np.prod(shape[1:]) * np.mean(x**2))
        weights = rng.normal(0, max(spread, 4), shape).round().astype(np.int16)
        weights.flat[0], weights.flat[-1] = Q8_8.low, Q8_8.high
        geometry = (stride,) * axes, (1,) * axes, ((size - 1) // 2 * (size % 2),) * 2 * axes
        conv = Conv(f"conv{number}", (layers[-1].name,), weights, Q8_8, *geometry)
        neurons, x = _tuned(f"spikes{number}", conv, reference.apply(conv, x), activity)
        layers += [conv, neurons]
        shares[neurons.name] = round(float(x[_SETTLING * (count > _SETTLING) :].mean()), 4)
    return Graph(tuple(layers), (layers[-1].name,), notes={"activity": shares})


def _tuned(name, conv, sums, activity):
    """LIF neurons with a time constant of 2, and their spikes."""
    means, ones = sums.reshape(-1, conv.neurons).mean(axis=0), np.ones(conv.neurons, int)
    low, high = -16 * ONE, 16 * ONE
    while high - low > 1:
        middle, potentials, spikes = (low + high) // 2, 0, []
        bias = middle - means.round().astype(int)
        layer = Neurons(name, (conv.name,), bias, ones, ones * ONE, decay_bits=1, unit=1 / ONE)
        for frame in sums:
            fired, potentials = reference.update(layer, frame[None], potentials)
            spikes.append(fired[0])
        low, high = (
            (middle, high) if np.mean(spikes[_SETTLING:] or spikes) < activity else (low, middle)
        )
    return layer, np.stack(spikes)
