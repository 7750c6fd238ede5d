"""Binary networks of set shapes, with seeded random weights."""

import numpy as np

from bnn.network import BINARY, Add, Concat, Conv, Dense, Pool, Scores, Threshold, Upsample
from tests.branched import Grower


class Binary(Grower):
    def __init__(self, *shape):
        super().__init__(0, shape, most_bits=1, plain_input=True)

    def sums(self, source, channels):
        weights = self.rng.choice([-1, 1], (channels, 3, 3, self.tensors[source].channels))
        return self.add(Conv, source, weights, BINARY, padding=(1, 1, 1, 1))

    def signs(self, source):
        return self.add(
            Threshold, source, self.rng.integers(-3, 4, (self.tensors[source].channels, 1))
        )

    def layer(self, source, channels):
        return self.signs(self.sums(source, channels))

    def halved(self, source):
        return self.add(Pool, source, "max", (2, 2))

    def ending_in(self, sums):
        classes = self.tensors[sums].channels
        return self.graph(self.add(Scores, sums, [1] * classes, np.arange(classes) % 2))

    def classifying(self, source):
        return self.ending_in(
            self.add(Dense, source, self.rng.choice([-1, 1], (10, self.tensors[source].size)))
        )


def conv_stack(side, channels):
    """3 × 3 convolutions with zero padding on 32 channels, then a pool and a dense layer."""
    net, end = Binary(side, side, 32), "input"
    for count in channels:
        end = net.layer(end, count)
    return net.classifying(net.halved(end))


def long_skip(side=5, channels=3):
    """A residual add around three convolutions."""
    net = Binary(side, side, channels)
    branch = net.layer(net.layer(net.layer("input", channels), channels), channels)
    return net.classifying(net.signs(net.add(Add, ("input", branch))))


def u_shaped(side, channels=16):
    """Two levels down and up again, with a skip at each. It gives four scores a pixel."""
    net, skips, end = Binary(side, side, 4), [], "input"
    for level in range(2):
        skips.append(net.layer(end, channels << level))
        end = net.halved(skips[-1])
    end = net.layer(end, channels << 2)
    for skip in reversed(skips):
        joined = net.add(Concat, (net.add(Upsample, end, (2, 2)), skip))
        end = net.layer(joined, net.tensors[skip].channels)
    return net.ending_in(net.sums(end, 4))
