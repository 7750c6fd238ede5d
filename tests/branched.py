"""Seeded random graphs with every kind of layer, branches and all bit widths."""

import math

import numpy as np

from bnn.network import (
    BINARY,
    TERNARY,
    Add,
    Concat,
    Conv,
    Dense,
    Graph,
    Input,
    Pool,
    Ranks,
    Rescale,
    Reshape,
    Scores,
    Threshold,
    Upsample,
    ValueSet,
    reference,
)


def random_values(rng, most_bits=8):
    """Binary most often; else ternary, signed, unsigned, narrow or odd."""
    levels = 2 ** int(rng.integers(1, most_bits + 1))
    half = levels // 2
    wide = [ValueSet(-half, half - 1), ValueSet(0, levels - 1), ValueSet(1 - levels, levels - 1, 2)]
    choices = [BINARY] * 4 + [TERNARY, *wide, ValueSet(-max(1, half - 1), max(1, half - 1))]
    return choices[rng.integers(len(choices))] if most_bits > 1 else BINARY


class Grower:
    """Adds layers one by one. Thresholds are drawn from real sums, so every level occurs."""

    def __init__(self, seed, shape=None, most_bits=8, most_channels=12, plain_input=False):
        self.rng = rng = np.random.default_rng(seed)
        self.most_bits, self.most_channels = most_bits, most_channels
        shape = shape or (*self.sizes(self.pick(1, 2, 2), 4, 11), self.pick(1, 2, 3, 4))
        values, thermometer = random_values(rng, most_bits), rng.random() < 0.15 * (not plain_input)
        count = self.pick(2, 3) if thermometer else values.levels - 1
        thresholds = np.sort(rng.uniform(20, 235, (self.pick(1, shape[-1]), count)))
        first = len(shape) > 1 and rng.random() < 0.2 * (not plain_input)
        layer = Input(
            "input",
            (),
            (shape[-1], *shape[:-1]) if first else shape,
            thresholds,
            (0, 255),
            BINARY if thermometer else values,
            thermometer=bool(thermometer),
            channels_first=bool(first),
        )
        self.layers, self.tensors = [layer], {"input": layer.gives()}
        raw = rng.integers(0, 256, (12, *layer.shape))
        self.seen = {"input": reference.apply(layer, raw)}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def sizes(self, count, least, most):
        return tuple(self.rng.integers(least, most + 1, count).tolist())

    def add(self, kind, sources, *fields, **named):
        sources = (sources,) if isinstance(sources, str) else tuple(sources)
        layer = kind(f"{kind.kind}{len(self.layers)}", sources, *fields, **named)
        self.tensors[layer.name] = layer.gives(*(self.tensors[name] for name in sources))
        self.seen[layer.name] = reference.apply(layer, *(self.seen[name] for name in sources))
        self.layers.append(layer)
        return layer.name

    def weights(self, *shape):
        values = random_values(self.rng, self.most_bits)
        return self.rng.choice(values.members(), shape), values

    def dense(self, source, neurons=None):
        neurons = neurons or self.sizes(1, 1, 2 * self.most_channels)[0]
        return self.add(Dense, source, *self.weights(neurons, self.tensors[source].size))

    def conv(self, source, neurons=None, same=False):
        *lengths, channels = self.tensors[source].shape
        shares = [n for n in range(1, channels + 1) if math.gcd(channels, neurons or 0) % n == 0]
        groups = self.pick(1, 1, self.pick(*shares))
        neurons = neurons or groups * self.sizes(1, 1, max(1, self.most_channels // groups))[0]
        size, window = self.window(lengths, same)
        weights = self.weights(neurons, *size, channels // groups)
        pad_value = self.pick(-1, 0, 1)
        return self.add(Conv, source, *weights, **window, pad_value=pad_value, groups=groups)

    def window(self, lengths, same=False, dilated=True):
        size = self.sizes(len(lengths), 1, 3)
        dilation = tuple(self.pick(1, 1, 2) if dilated else 1 for _ in lengths)
        padding = []
        for length, taps, apart in zip(lengths, size, dilation, strict=True):
            spare = (taps - 1) * apart
            full = same or length <= spare
            before = spare // 2 if full else self.pick(0, spare // 2, spare)
            padding += [before, spare - before if full else self.pick(0, spare // 2)]
        stride = tuple(1 if same else self.pick(1, 1, 2, 3) for _ in lengths)
        return size, {"stride": stride, "dilation": dilation, "padding": tuple(padding)}

    def pool(self, source):
        size, window = self.window(self.tensors[source].shape[:-1], dilated=False)
        mode, pad_value = self.pick("max", "max", "average"), self.pick(None, None, 0, -1)
        return self.add(Pool, source, mode, size, **window, pad_value=pad_value)

    def rescale(self, source):
        channels = self.tensors[source].channels
        if self.rng.random() < 0.5:
            return self.add(Rescale, source, self.rng.choice([-1, 1], channels), [0] * channels)
        most = self.pick(3, 3, 2**20)
        scale, offset = self.rng.integers(-most, most + 1, (2, channels))
        return self.add(
            Rescale, source, scale, offset, self.pick(None, 0), self.pick(None, 9 * most)
        )

    def threshold(self, source):
        values, seen = random_values(self.rng, self.most_bits), self.seen[source]
        columns = seen.reshape(-1, seen.shape[-1]).T
        drawn = np.stack([self.rng.choice(column, values.levels - 1) for column in columns])
        thresholds = drawn + self.rng.integers(-1, 2, drawn.shape)
        reach = self.tensors[source].values.magnitude + 2
        thresholds += (self.rng.random((len(drawn), 1)) < 0.08) * self.pick(-2, 2) * reach
        return self.add(Threshold, source, np.sort(thresholds), values)

    def maybe(self, chance, grow, source):
        return grow(source) if self.rng.random() < chance else source

    def block(self, source):
        """Gives a thresholded layer."""
        *lengths, channels = self.tensors[source].shape
        match self.pick("plain", "plain", "plain", "residual", "joined", "larger"):
            case "residual":
                inner = self.threshold(self.conv(source, same=True))
                branch = self.maybe(0.5, self.rescale, self.conv(inner, channels, same=True))
                return self.threshold(
                    self.add(Add, (branch, self.maybe(0.5, self.rescale, source)))
                )
            case "joined":
                return self.add(Concat, (source, self.threshold(self.conv(source, same=True))))
            case "larger" if math.prod(lengths) < 50:
                source = self.add(Upsample, source, self.sizes(len(lengths), 1, 3))
        sums = self.maybe(0.3, self.rescale, self.maybe(0.3, self.pool, self.conv(source)))
        return self.maybe(0.3, self.pool, self.threshold(sums))

    def scores(self, source):
        values, classes = self.tensors[source].values, self.tensors[source].channels
        if values.levels < 2000 and self.rng.random() < 0.25:
            ranks = self.rng.integers(0, 500, (classes, values.levels))
            return self.add(Ranks, source, values, ranks, np.arange(500) / 8)
        scale = (
            self.rng.integers(0, self.pick(2, 300), classes) if self.pick(0, 1) else [1] * classes
        )
        return self.add(Scores, source, scale, self.rng.integers(-9, 10, classes), 0.25)

    def graph(self, *outputs):
        return Graph(tuple(self.layers), outputs)


def branched_graph(seed, **limits):
    """Blocks of convolutions, then dense layers; now and then a second, spatial output."""
    grower, end = Grower(seed, **limits), "input"
    for _ in range(grower.pick(1, 2, 3)):
        end = grower.block(end)
    extra = [grower.scores(grower.conv(end))] if grower.rng.random() < 0.3 else []
    if grower.rng.random() < 0.2:
        end = grower.threshold(grower.add(Reshape, end, (grower.tensors[end].size,)))
    end = grower.maybe(0.5, lambda source: grower.threshold(grower.dense(source)), end)
    return grower.graph(grower.scores(grower.dense(end, grower.pick(2, 3, 10))), *extra)


def low_bit_chain(seed, sizes, most_bits=8):
    """Dense layers alone, each with its own widths. `sizes` runs from the inputs to the classes."""
    grower, end = Grower(seed, (sizes[0],), most_bits), "input"
    for neurons in sizes[1:-1]:
        end = grower.threshold(grower.dense(end, neurons))
    return grower.graph(grower.scores(grower.dense(end, sizes[-1])))
