"""One tiny network for each feature that a user can meet."""

from dataclasses import dataclass, replace

import numpy as np

from bnn.network import (
    TERNARY,
    Add,
    Concat,
    Graph,
    Pool,
    Ranks,
    Requantise,
    Rescale,
    Reshape,
    Upsample,
    ValueSet,
)
from tests.conformance.nets import BYTES, NIBBLES, Net, signed
from tests.detectors import random_detector

THIS = "this"


@dataclass(frozen=True)
class Feature:
    """A refusal must name one of `layers`, which carry the feature. `tile` fixes a free size."""

    title: str
    graph: Graph
    layers: tuple[str, ...] = (THIS,)
    tile: str | None = None


def weights(values, terms=0):
    return Net((6,), NIBBLES).dense(3, values, THIS, terms=terms).scores()


def activations():
    net = Net((6,), NIBBLES).dense(4, TERNARY).threshold(ValueSet(0, 7), THIS)
    return net.dense(3, TERNARY).threshold(TERNARY).classified()


def conv(shape=(4, 4, 2), size=(2, 2), **options):
    return Net(shape).conv(2, size, name=THIS, **options).scores()


def pool(mode, **options):
    return Net((4, 4, 1), NIBBLES).add(Pool, mode, (2, 2), name=THIS, **options).scores()


def joined(kind, net):
    first = net.dense(2, signed(3)).last
    second = net.after("input").dense(2, signed(3)).last
    return net.after(first, second).add(kind, name=THIS)


def rescaled(**bounds):
    net = Net((6,), NIBBLES).dense(3, TERNARY)
    return net.add(Rescale, [2, -3, 1], [5, 9, -1], name=THIS, **bounds)


def requantised():
    line = {"scale": [5, 3, 7], "offset": [120, 130, 110], "shift": 4}
    net = Net((6,), NIBBLES).dense(3, TERNARY)
    return net.add(Requantise, name=THIS, values=NIBBLES, **line).classified()


def ranked():
    net = Net((6,)).dense(3)
    ranks = np.arange(21).reshape(7, 3).T ** 2 // 9
    return net.add(Ranks, net.tensor.values, ranks, np.arange(ranks.max() + 1), name=THIS).graph()


def two_outputs():
    net = Net((6,)).dense(3)
    sums, first = net.last, net.scores().outputs[0]
    return net.after(sums).threshold().dense(2, name=THIS).graph(first)


def wide_sums():
    return Net((6,), ValueSet(0, 3 << 18, 1 << 18)).dense(3, signed(16), THIS).scores()


def wide_inputs():
    """As from a float ReLU between two layers of an imported model."""
    net = Net((2, 2, 1), NIBBLES).add(Rescale, [2**33 + 1], [-(2**35)], 0)
    return net.conv(2, (2, 2), name=THIS).scores()


def wide_scores():
    return Net((6,), NIBBLES).dense(3, signed(4)).scores(THIS, least_scale=2**40)


def encoded(*shape_and_values, **options):
    return Net(*shape_and_values, **options).classified()


def free_size():
    graph = Net((4, 4, 1)).conv(2, (3, 3), name=THIS, padding=(1,) * 4).scores()
    free = replace(graph.input, shape=(None, None, 1))
    return replace(graph, layers=(free, *graph.layers[1:]))


def spikes(shape=(6,), values=None):
    return Net.of_clips(shape, values)


def resetting(reset):
    return spikes().dense(3, signed(4)).neurons(reset, THIS).graph()


def spiking_pools():
    net = spikes((4, 4, 1)).add(Pool, "max", (1, 2), name=THIS).add(Pool, "average", (2, 1))
    return net.neurons(name="neurons").graph()


def spiking(title, graph):
    """Its `neurons` are a feature of every spiking network."""
    return Feature(title, graph, (THIS, "neurons"))


FEATURES = {
    "Layers": [
        Feature("Dense", Net((9,)).dense(4, name=THIS).threshold().classified()),
        Feature("1-D convolution", conv((5, 2), (3,))),
        Feature(
            "2-D convolution", Net((3, 3, 2)).conv(2, (2, 2), name=THIS).threshold().classified()
        ),
        Feature("Stride and dilation", conv((5, 5, 2), stride=(2, 1), dilation=(2, 3))),
        Feature("Groups, and depthwise", conv(groups=2)),
        Feature("Padding with 0", conv((2, 2, 2), padding=(1, 0, 0, 1))),
        Feature("Padding with another value", conv((2, 2, 2), padding=(0, 1, 1, 0), pad_value=-1)),
        Feature("Max pool", pool("max", padding=(1, 0, 1, 0))),
        Feature("Average pool", pool("average")),
        Feature("Average pool without its padding", pool("average", padding=(1, 1, 1, 1))),
        Feature("Add", joined(Add, Net((4,))).scores()),
        Feature("Concat", joined(Concat, Net((4,))).scores()),
        Feature("Upsample", Net((2, 2, 1)).add(Upsample, (2, 2), name=THIS).scores()),
        Feature("Rescale and reshape", rescaled().threshold().add(Reshape, (3, 1)).classified()),
        Feature("ReLU with no quantizer after it", rescaled(least=0).classified()),
        Feature("Requantise", requantised()),
        Feature("Ranks", ranked()),
    ],
    "Numbers": [
        Feature(
            "Binary and ternary weights", Net((6,)).dense(4, TERNARY, THIS).threshold().classified()
        ),
        Feature("Weights of 2 to 8 bits", weights(ValueSet(-128, 127))),
        Feature("16-bit weights", weights(signed(16))),
        Feature("Shift-add weights", weights(signed(12), terms=4)),
        Feature("Shift-add convolution", conv((3, 3, 1), values=signed(8), terms=2)),
        Feature("Ternary and multi-bit activations", activations()),
        Feature("Sums past 32 bits", wide_sums()),
        Feature("Inputs past 32 bits to a convolution", wide_inputs()),
        Feature("Scores past 32 bits", wide_scores()),
    ],
    "Inputs and outputs": [
        Feature("Thermometer code", encoded((3,), ValueSet(0, 3), thermometer=True), ("input",)),
        Feature("8-bit input", encoded((4,), BYTES), ("input",)),
        Feature("Channels first", encoded((2, 2, 3), channels_first=True), ("input",)),
        Feature("Free size, fixed by `--tile`", free_size(), ("input", THIS), "4x4"),
        Feature("Several outputs", two_outputs()),
        Feature("A map as output", conv((3, 3, 2), (1, 1))),
    ],
    "Spiking networks": [
        spiking("Hard reset", resetting("hard")),
        spiking("Soft reset", resetting("soft")),
        spiking("Late reset", resetting("late")),
        spiking("Readout of potentials", resetting("none")),
        spiking(
            "Multi-bit frames", spikes((4,), NIBBLES).dense(3, signed(4)).neurons(name=THIS).graph()
        ),
        spiking(
            "Spiking convolution",
            spikes((3, 3, 2))
            .conv(2, (2, 2), signed(4), padding=(1, 0, 1, 0))
            .neurons(name=THIS)
            .graph(),
        ),
        spiking("Spiking max and average pools", spiking_pools()),
        spiking("Spiking add", joined(Add, spikes()).neurons(name="neurons").graph()),
        spiking("Spiking concat", joined(Concat, spikes()).neurons(name="neurons").graph()),
        Feature("Detector", random_detector(shape=(4, 4, 2)), ("map0",)),
    ],
}
BY_TITLE = {feature.title: feature for group in FEATURES.values() for feature in group}
