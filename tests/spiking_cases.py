"""Spiking networks at the edges of what back ends compute, each with clips that reach the edge."""

import numpy as np

from bnn.network import BINARY, SPIKES, Conv, Dense, Graph, Input, Neurons, Pool, ValueSet
from tests.spiking import clip_input, random_clips

Q8_8 = ValueSet(-(2**15), 2**15 - 1)


def chained(*layers):
    return Graph(layers, (layers[-1].name,))


def hard_clips(graph, seed=0):
    """A random clip, one with every input at its greatest, and one with empty frames."""
    clips = random_clips(graph, 3, 4, seed)
    clips[1], clips[2, 1:3] = graph.input.values.high, 0
    return clips


def readout(source, channels, bits, decay=1, decay_bits=0, **settings):
    zeros = np.zeros(channels, int)
    settings |= {"bits": bits, "decay_bits": decay_bits}
    return Neurons("readout", (source,), zeros, zeros + decay, zeros, "none", **settings)


def ends_of_16_bits(values=SPIKES):
    """More neurons than a tile or a block holds, and more events than a list."""
    weights = np.random.default_rng(0).choice([Q8_8.low, Q8_8.high, -1, 0], (75, 150))
    weights[0], weights[-1] = Q8_8.low, Q8_8.high
    dense = Dense("dense", ("input",), weights, Q8_8)
    return chained(clip_input((150,), values), dense, readout("dense", 75, 31))


def potentials_of_63_bits():
    """They saturate at both ends. A sum over frames would not fit, so they come second."""
    weights = [[2**59, 2**59 - 1], [-(2**59), 5 - 2**59], [3, -(2**58)]]
    dense = Dense("dense", ("input",), weights, ValueSet(-(2**59), 2**59))
    count = Dense("count", ("input",), [[1, 1]])
    layers = (clip_input((2,)), dense, readout("dense", 3, 63, lift=1), count)
    return Graph(layers, ("count", "readout"))


def leak_that_fills_32_bits():
    dense = Dense("dense", ("input",), [[Q8_8.low] * 2, [Q8_8.high] * 2], Q8_8)
    return chained(clip_input((2,)), dense, readout("dense", 2, 16, [2**16, 2**16 - 1], 16))


def burst():
    """Every neuron fires in every frame, even an empty one."""
    layers, ones = [clip_input((5, 6, 2))], np.ones(33, int)
    for number, channels in enumerate((2, 33)):
        weights, padding = np.ones((33, 3, 3, channels)), (1, 1, 1, 1)
        layers.append(Conv(f"conv{number}", (layers[-1].name,), weights, padding=padding))
        layers.append(Neurons(f"spikes{number}", (f"conv{number}",), ones, ones, ones))
    return chained(*layers, Pool("counts", ("spikes1",), "average", (5, 6)))


def channels_first_without_zero():
    """Each channel has its own threshold, and no value is 0, so each is an event."""
    cuts = [[-0.5], [0.5], [300]]
    first = Input("input", (), (3, 4, 5), cuts, None, BINARY, channels_first=True, clips=True)
    weights = np.random.default_rng(0).choice([-1, 1], (4, 2, 2, 3))
    return chained(first, Conv("conv", ("input",), weights, padding=(1, 0, 0, 1)))


EDGES = {
    "16-bit weights": ends_of_16_bits,
    "16-bit weights on bytes": lambda: ends_of_16_bits(ValueSet(-128, 127)),
    "63 bits": potentials_of_63_bits,
    "32-bit leak": leak_that_fills_32_bits,
    "burst": burst,
    "channels first": channels_first_without_zero,
}
