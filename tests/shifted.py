"""Seeded random networks in the form that compression gives: terms, and multiply and shift."""

import numpy as np

from bnn.network import Add, Conv, Dense, Pool, Powers, Requantise, Rescale, Scores, ValueSet
from tests.branched import Grower, random_values


class Shifted(Grower):
    """The random graphs of `Grower`, with such weights and activations in most layers."""

    def add(self, kind, sources, *fields, **named):
        if kind in (Conv, Dense) and "terms" not in named:
            terms, values = self.pick(1, 2, 2, 3), self.pick(*map(_signed, (1, 3, 7, 7, 15)))
            fields = (self.powers(terms, values, fields[0].shape), values)
            named["terms"] = terms
        return super().add(kind, sources, *fields, **named)

    def powers(self, terms, values, shape):
        return self.rng.choice(Powers(terms, values.magnitude.bit_length()).members(), shape)

    def threshold(self, source):
        if self.rng.random() < 0.15:
            return super().threshold(source)
        return self.requantise(source, self.pick(random_values(self.rng), *[ValueSet(0, 255)] * 2))

    def requantise(self, source, values):
        """The levels span the greater half of the sums that were seen."""
        seen = self.seen[source].reshape(-1, self.tensors[source].channels)
        spread = int(np.abs(seen - seen.mean(axis=0)).max()) + 1
        shift = max(0, (spread << 11).bit_length() - values.bits)
        scale = self.rng.integers(0, 2**11, seen.shape[1])
        offset = -scale * seen.mean(axis=0).astype(int) + (values.levels << shift) // 8
        return self.add(Requantise, source, values=values, scale=scale, offset=offset, shift=shift)


def _signed(exponents):
    return ValueSet(1 - 2**exponents, 2**exponents - 1)


def shifted_graph(seed):
    """Some have so many channels that their windows are recalled."""
    grower = Shifted(seed, most_channels=6)
    end = grower.requantise(grower.conv("input", grower.pick(5, 16, 19)), ValueSet(0, 255))
    end = grower.block(grower.maybe(0.5, grower.pool, end))
    return grower.graph(grower.scores(grower.dense(end, 3)))


def resnet(shape, stem, widths, classes, terms=2):
    """ResNet-18's stem, then a block of two convolutions and a skip for each width."""
    net, weights, levels = Shifted(0, shape, plain_input=True), _signed(7), ValueSet(0, 255)

    def conv(source, neurons, size, stride=1):
        drawn = net.powers(terms, weights, (neurons, size, size, net.tensors[source].channels))
        window = {"stride": (stride,) * 2, "padding": (size // 2,) * 4}
        return net.add(Conv, source, drawn, weights, terms=terms, **window)

    def scaled(source):
        channels = net.tensors[source].channels
        return net.add(Rescale, source, net.rng.integers(1, 2**10, channels), [0] * channels)

    end = net.requantise(conv("input", stem, 7, 2), levels)
    end = net.add(Pool, end, "max", (3, 3), (2, 2), padding=(1,) * 4)
    for neurons in widths:
        stride = 1 + (neurons > net.tensors[end].channels)
        skip = scaled(end if stride == 1 else conv(end, neurons, 1, stride))
        inner = net.requantise(conv(end, neurons, 3, stride), levels)
        end = net.requantise(net.add(Add, (conv(inner, neurons, 3), skip)), levels)
    end = net.requantise(net.add(Pool, end, "average", net.tensors[end].shape[:-1]), levels)
    last = net.powers(terms, weights, (classes, widths[-1]))
    end = net.add(Dense, end, last, weights, terms=terms)
    return net.graph(net.add(Scores, end, net.rng.integers(200, 300, classes), [0] * classes))
