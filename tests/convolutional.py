"""Seeded fully convolutional graphs."""

from dataclasses import replace

from bnn.network import Concat, Conv, Pool, Upsample
from tests.branched import Grower


def convolutional_graph(seed, shape=None):
    """Blocks, now and then with a skip around a pool, and one or two outputs at any scales."""
    grower, ends = Grower(seed, shape, most_bits=3, most_channels=4), ["input"]
    for _ in range(grower.pick(1, 2, 3)):
        ends.append(grower.maybe(0.3, lambda end: skip(grower, end), grower.block(ends[-1])))
    extra = [grower.conv(grower.pick(*ends))] if grower.rng.random() < 0.4 else []
    return grower.graph(grower.scores(grower.conv(ends[-1])), *extra)


def skip(grower, source):
    factor = tuple(2 - length % 2 for length in grower.tensors[source].shape[:-1])
    inner = grower.conv(grower.add(Pool, source, "max", factor), same=True)
    return grower.add(Concat, (source, grower.add(Upsample, grower.threshold(inner), factor)))


def padded_conv(grower, source, neurons=2):
    """3 cells along each axis, with the size kept."""
    *lengths, channels = grower.tensors[source].shape
    weights = grower.weights(neurons, *[3] * len(lengths), channels)
    return grower.add(Conv, source, *weights, padding=(1, 1) * len(lengths), pad_value=1)


def two_scales(shape=(8, 8, 1)):
    """A convolution, a pool by 2 and another convolution. Both convolutions are outputs."""
    grower = Grower(1, shape, most_bits=1)
    fine = padded_conv(grower, "input")
    pooled = grower.add(Pool, grower.threshold(fine), "max", (2,) * (len(shape) - 1))
    return grower.graph(grower.scores(padded_conv(grower, pooled)), fine)


def with_size(graph, size):
    *_, channels = graph.input.channels_last_shape
    shape = (channels, *size) if graph.input.channels_first else (*size, channels)
    return replace(graph, layers=(replace(graph.input, shape=shape), *graph.layers[1:]))
