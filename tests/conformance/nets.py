"""Tiny seeded networks, written layer by layer, whose results vary from sample to sample."""

import numpy as np

from bnn.build.script import synthetic_samples
from bnn.network import (
    BINARY,
    SPIKES,
    Conv,
    Dense,
    Graph,
    Input,
    Neurons,
    Powers,
    Scores,
    Threshold,
    ValueSet,
    reference,
)
from tests.spiking import clip_input

NIBBLES, BYTES = ValueSet(0, 15), ValueSet(0, 255)
SAMPLES = 6


def signed(bits):
    return ValueSet(1 - 2 ** (bits - 1), 2 ** (bits - 1) - 1)


def samples(graph):
    """Those that `bnn.simulate` makes for itself."""
    return synthetic_samples(graph, SAMPLES)


class Net:
    """Each layer reads the one before it, or those named by `after`."""

    def __init__(self, shape, values=BINARY, **options):
        thresholds = np.arange(1, values.levels)[None] * 256 // values.levels - 0.5
        values = BINARY if options.get("thermometer") else values
        self.layers = [Input("input", (), shape, thresholds, (0, 255), values, **options)]
        self.sources, self.rng = ("input",), np.random.default_rng(1)

    @classmethod
    def of_clips(cls, shape, values=None):
        net = cls(shape)
        net.layers = [clip_input(shape, values or SPIKES)]
        return net

    @property
    def last(self):
        return self.sources[0]

    @property
    def tensor(self):
        return self.graph().tensors[self.last]

    def graph(self, *earlier_outputs):
        return Graph(tuple(self.layers), (*earlier_outputs, self.last))

    def after(self, *sources):
        self.sources = sources
        return self

    def add(self, kind, *fields, name=None, **options):
        name = name or f"{kind.kind}{len(self.layers)}"
        self.layers.append(kind(name, self.sources, *fields, **options))
        return self.after(name)

    def dense(self, neurons, values=BINARY, name=None, terms=0):
        weights = self._weights((neurons, self.tensor.size), values, terms)
        return self.add(Dense, weights, values, name=name, terms=terms)

    def conv(self, neurons, size, values=BINARY, **options):
        channels = self.tensor.channels // options.get("groups", 1)
        weights = self._weights((neurons, *size, channels), values, options.get("terms"))
        return self.add(Conv, weights, values, **options)

    def threshold(self, values=BINARY, name=None):
        """At the quantiles of the sums, so that every level is met."""
        shares = np.arange(1, values.levels) / values.levels
        steps = np.quantile(self._seen(), shares, axis=0).T
        return self.add(Threshold, np.ceil(steps).astype(int), values, name=name)

    def neurons(self, reset="hard", name=None):
        seen = self._seen()
        spread = np.ceil(seen.std(axis=0)).astype(int) * 4
        bias = spread // 2 - (4 * seen.mean(axis=0)).astype(int)
        return self.add(Neurons, bias, np.full_like(bias, 200), spread, reset, lift=2, name=name)

    def scores(self, name=None, least_scale=1):
        """Ends the network."""
        scale, offset = self.rng.integers(0, 4, (2, self.tensor.channels))
        return self.add(Scores, scale + least_scale, offset, name=name).graph()

    def classified(self):
        return self.dense(3).scores()

    def _weights(self, shape, values, terms):
        allowed = Powers(terms, values.magnitude.bit_length()) if terms else values
        return self.rng.choice(allowed.members(), shape)

    def _seen(self):
        graph = self.graph()
        run = reference.frames if graph.spiking else reference.outputs
        return run(graph, samples(graph))[self.last].reshape(-1, self.tensor.channels)
