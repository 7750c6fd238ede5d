"""Seeded random spiking networks, with every kind of population and neurons that do fire."""

import math

import numpy as np

from bnn.network import SPIKES, Conv, Dense, Graph, Input, Neurons, Pool, Reshape, ValueSet
from bnn.network import reference as ref
from bnn.network.neurons import zoned


def clip_input(shape, values=SPIKES):
    """Raw values are the encoded ones."""
    thresholds = values.members()[None, :-1] + 0.5
    return Input("input", (), shape, thresholds, values=values, clips=True)


def random_clips(graph, count=2, frames=4, seed=0, activity=0.4):
    rng, layer = np.random.default_rng(seed), graph.input
    shape = (count, frames, *layer.shape)
    return rng.choice(layer.values.members(), shape) * (rng.random(shape) < activity)


def one_neuron(threshold=10, decay=256, bias=0, values=None, **settings):
    """Its input is added as it is."""
    source = clip_input((1,), values or ValueSet(-128, 127))
    neuron = Neurons("neuron", ("input",), [bias], [decay], [threshold], **settings)
    return Graph((source, neuron), ("neuron",))


class SpikeGrower:
    def __init__(self, seed, most_bits=16):
        self.rng, self.most_bits = np.random.default_rng(seed), most_bits
        lengths = [self.pick(3, 4, 5, 7) for _ in range(self.pick(0, 1, 2, 2, 2))]
        values = self.pick(SPIKES, SPIKES, ValueSet(0, 5), ValueSet(-8, 7))
        first = clip_input((*lengths, self.pick(1, 2, 2, 3) if lengths else 37), values)
        self.layers, self.tensors = [first], {"input": first.gives()}

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def add(self, kind, source, *arguments, **settings):
        layer = kind(f"{kind.kind}{len(self.layers)}", (source,), *arguments, **settings)
        self.tensors[layer.name] = layer.gives(self.tensors[source])
        self.layers.append(layer)
        return layer.name

    def weights(self, source, *shape):
        room = 44 - self.tensors[source].values.signed_bits
        half = 1 << min(room, self.pick(2, 5, 8, self.most_bits)) - 1
        return self.rng.integers(-half, half, shape), ValueSet(-half, half - 1)

    def window(self, source):
        size, stride, dilation, padding = [], [], [], []
        for length in self.tensors[source].shape[:-1]:
            taps = self.pick(1, 2, 3, 3)
            apart, before = self.pick(1, 1, 1, 2), self.pick(0, taps // 2, taps // 2, taps - 1)
            after = max(self.pick(0, before), (taps - 1) * apart + 1 - length - before)
            size, dilation = [*size, taps], [*dilation, apart]
            stride, padding = [*stride, self.pick(1, 1, 2, 3)], [*padding, before, after]
        return tuple(size), tuple(stride), tuple(dilation), tuple(padding)

    def synapses(self, source):
        tensor, neurons = self.tensors[source], self.pick(1, 3, 4, 6, 8, 35)
        if len(tensor.shape) == 1 or self.rng.random() < 0.15:
            if self.rng.random() < 0.3:
                source = self.add(Reshape, source, (tensor.size,))
            return self.add(Dense, source, *self.weights(source, neurons, tensor.size))
        size, *geometry = self.window(source)
        groups = self.pick(1, 1, 1, math.gcd(neurons, tensor.channels))
        weights = self.weights(source, neurons, *size, tensor.channels // groups)
        return self.add(Conv, source, *weights, *geometry, groups=groups)

    def pool(self, source):
        mode = self.pick("max", "average") if self.tensors[source].values == SPIKES else "average"
        return self.add(Pool, source, mode, *self.window(source), pad_value=0)

    def neurons(self, source):
        rng, shape = self.rng, self.tensors[source].shape
        graph = Graph(tuple(self.layers), (source,))
        lift, shift = self.pick((0, 0), (0, 0), (2, 0), (0, 1), (1, 3))
        sums = ref.frames(graph, random_clips(graph))[source]
        usual = max(1, int(sums.std()) << lift >> shift)
        # With the fewest of these bits, potentials often saturate.
        bits = usual.bit_length() + self.pick(1, 2, 5)
        decay_bits = self.pick(1, 4, 8)
        decay = rng.integers(0, (1 << decay_bits) + 1, shape[-1])
        decay = self.pick(decay, decay[:1], decay[:1], 0, 1 << decay_bits)
        bias = rng.integers(-usual << shift, (usual << shift) + 1, shape) // 2
        for axis in range(len(shape) - 1):
            rows = np.moveaxis(bias, axis, 0)
            rows[self.pick(0, 0, 1) : self.pick(None, None, -1)] = rows[len(rows) // 2]
        bias, edges = zoned(bias)
        threshold = rng.integers(usual // 4, usual + 1, self.pick(1, shape[-1]))
        return self.add(
            Neurons,
            source,
            bias,
            *(np.broadcast_to(table, shape[-1]) for table in (decay, threshold)),
            self.pick("hard", "hard", "soft", "late", "none"),
            self.pick(0, 0, -usual // 2),
            *(bits, decay_bits, lift, shift, edges),
        )


def random_spiking(seed, most_bits=16, depth=3):
    """A tree of about `depth` populations. `most_bits` bounds the weights."""
    grower, ends = SpikeGrower(seed, most_bits), ["input"]
    for _ in range(depth):
        source = grower.pick(ends[-1], ends[-1], ends[-1], grower.pick(*ends))
        spatial = len(grower.tensors[source].shape) > 1
        if grower.tensors[source].values.signed_bits > 24:
            source, spatial = "input", len(grower.tensors["input"].shape) > 1
        front = grower.pick(*[grower.synapses] * 5, *[grower.pool] * 2 * spatial, None)
        name = front(source) if front else source
        ends.append(grower.neurons(name) if not front or grower.rng.random() < 0.8 else name)
    read = {name for layer in grower.layers for name in layer.sources}
    outputs = [name for name in ends[:0:-1] if name not in read or grower.rng.random() < 0.3]
    return Graph(tuple(grower.layers), tuple(outputs))
