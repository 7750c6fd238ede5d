"""The networks that `cpu_layers.py` times. Their weights are random."""

from typing import NamedTuple

import numpy as np

from bnn.network import (
    BINARY,
    TERNARY,
    Conv,
    Dense,
    Input,
    Pool,
    Scores,
    Threshold,
    ValueSet,
    chain_graph,
    reference,
)

BYTES = ValueSet(0, 255)


class C(NamedTuple):
    """A convolution and its activation. `pad` is the value of same padding, if there is any."""

    neurons: int
    size: int = 3
    pad: int | None = None
    stride: int = 1
    groups: int = 1
    pool: int = 1


class Case(NamedTuple):
    """A number among the layers is a dense layer. One of 10 classes follows the last."""

    name: str
    shape: tuple[int, ...]
    layers: list[C | int]
    inputs: ValueSet = BINARY
    weights: ValueSet = BINARY
    activations: ValueSet = BINARY


def four(side, channels, pad=0, size=3, groups=1, axes=2):
    """Four equal layers, then a maximum over the whole picture."""
    layer = C(channels, size, pad, groups=groups)
    return (*[side] * axes, channels), [layer] * 3 + [layer._replace(pool=side)]


def bits(count):
    """Signed weights and unsigned activations."""
    activations = ValueSet(0, 2**count - 1)
    return activations, ValueSet(1 - 2 ** (count - 1), 2 ** (count - 1) - 1), activations


CNV = (32, 32, 3), [C(64), C(64, pool=2), C(128), C(128, pool=2), C(256), C(256), 512, 512]
SMALL = (28, 28, 1), [C(8, pad=0, pool=2), C(16, pad=0, pool=2), 32]
STRIDED = (48, 48, 24), [C(n, pad=0, stride=2) for n in (40, 72, 136)]

BINARY_CASES = [
    Case("CNV, on bytes", *CNV, BYTES),
    Case("Small MNIST, on bytes", *SMALL, BYTES),
    Case("32 × 32 × 32, padded with 0", *four(32, 32)),
    Case("28 × 28 × 64, padded with 1", *four(28, 64, pad=1)),
    Case("14 × 14 × 128, padded with 0", *four(14, 128)),
    Case("7 × 7 × 256, padded with 1", *four(7, 256, pad=1)),
    Case("19 × 19 × 37, 5 × 5", *four(19, 37, size=5)),
    Case("14 × 14 × 128, 1 × 1", *four(14, 128, size=1)),
    Case("24 × 24 × 16, 1 × 1", *four(24, 16, size=1)),
    Case("Stride 2, 24 to 136 channels", *STRIDED),
    Case("1-D, 256 × 48, 5 taps", *four(256, 48, size=5, axes=1)),
    Case("Depthwise, 28 × 28 × 96", *four(28, 96, groups=96)),
]

LOW_BIT_CASES = [
    Case("CNV, 2 bits", *CNV, BYTES, ValueSet(-3, 3, 2), ValueSet(0, 3)),
    Case("CNV, 8 bits", *CNV, *bits(8)),
    Case("Small MNIST, 8 bits", *SMALL, *bits(8)),
    Case("28 × 28 × 64, 4 bits", *four(28, 64), *bits(4)),
    Case("32 × 32 × 16, 8 bits", *four(32, 16), *bits(8)),
    Case("14 × 14 × 128, 1 × 1, 8 bits", *four(14, 128, size=1), *bits(8)),
    Case("Stride 2, 24 to 136 channels, 6 bits", *STRIDED, *bits(6)),
    Case("Depthwise, 28 × 28 × 96, 4 bits", *four(28, 96, groups=96), *bits(4)),
    Case("Depthwise, 28 × 28 × 96, 8 bits", *four(28, 96, groups=96), *bits(8)),
    Case("1-D depthwise, 200 × 64, 8 bits", *four(200, 64, groups=64, axes=1), *bits(8)),
    Case("784-64-64-64-10, ternary", (784,), [64] * 3, TERNARY, TERNARY, TERNARY),
    Case("LFC, 8 bits", (784,), [1024] * 3, *bits(8)),
]


def graph_of(case, raw):
    """Thresholds spread over the sums that `raw` gives: evenly, but each off by up to 1."""
    rng = np.random.default_rng(0)
    cuts = np.arange(1, case.inputs.levels) * 256 / case.inputs.levels - 0.5
    layers = [Input("input", (), case.shape, cuts[None], (0, 255), case.inputs)]
    seen = reference.apply(layers[0], raw)

    def add(kind, *fields, **named):
        nonlocal seen
        layers.append(kind(f"{kind.kind}{len(layers)}", (), *fields, **named))
        seen = reference.apply(layers[-1], seen)

    def weights(*shape):
        return rng.choice(case.weights.members(), shape), case.weights

    for layer in case.layers:
        axes = seen.ndim - 2
        if isinstance(layer, int):
            add(Dense, *weights(layer, seen[0].size))
        else:
            add(
                Conv,
                *weights(layer.neurons, *[layer.size] * axes, seen.shape[-1] // layer.groups),
                stride=(layer.stride,) * axes,
                padding=(0 if layer.pad is None else layer.size // 2,) * 2 * axes,
                pad_value=layer.pad or 0,
                groups=layer.groups,
            )
        sums = seen.reshape(-1, seen.shape[-1])
        spread = np.linspace(-2.5, 2.5, case.activations.levels + 1)[1:-1]
        even = np.ceil(sums.mean(axis=0)[:, None] + sums.std(axis=0)[:, None] * spread)
        add(Threshold, np.sort(even + rng.integers(-1, 2, even.shape)), case.activations)
        if isinstance(layer, C) and layer.pool > 1:
            add(Pool, "max", (layer.pool,) * axes)
    add(Dense, *weights(10, seen[0].size))
    add(Scores, np.ones(10), np.zeros(10))
    return chain_graph(layers)
