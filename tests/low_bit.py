"""Seeded random dense networks of chosen widths."""

from itertools import pairwise

import numpy as np

from bnn.network import (
    BINARY,
    TERNARY,
    Dense,
    Input,
    Scores,
    Threshold,
    ValueSet,
    chain_graph,
    reference,
)


def unsigned(bits):
    return ValueSet(0, 2**bits - 1)


def signed(bits):
    return ValueSet(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


# Arguments of `even_chain`, for the benchmarks.
_SIZES = (784, 64, 64, 64, 10)
LOW_BIT = {
    "binary": (_SIZES, BINARY, BINARY),
    "ternary": (_SIZES, TERNARY, TERNARY),
    "4-bit": (_SIZES, signed(4), unsigned(4)),
    "8-bit": (_SIZES, signed(8), unsigned(8)),
}


def byte_levels(shape, values, **options):
    thresholds = np.linspace(0, 255, values.levels + 1)[None, 1:-1]
    return Input("input", (), shape, thresholds, (0, 255), values, **options)


def even_chain(sizes, weights, activations, first=None, seed=0, most_scale=1):
    """The same widths in every layer. Thresholds are quantiles, so that every level occurs."""
    rng = np.random.default_rng(seed)
    layers = [first or byte_levels((sizes[0],), activations)]
    seen = reference.apply(layers[0], rng.integers(0, 256, (64, *layers[0].shape)))
    for index, (fan_in, neurons) in enumerate(pairwise(sizes)):
        drawn = rng.choice(weights.members(), (neurons, fan_in))
        layers.append(Dense(f"dense{index}", (), drawn, weights))
        if index < len(sizes) - 2:
            sums = reference.apply(layers[-1], seen)
            shares = np.arange(1, activations.levels) / activations.levels
            thresholds = np.quantile(sums, shares, axis=0).T.round()
            layers.append(Threshold(f"levels{index}", (), thresholds, activations))
            seen = reference.apply(layers[-1], sums)
    scale, offset = rng.integers(1, most_scale + 1, neurons), rng.integers(-5, 6, neurons)
    return chain_graph([*layers, Scores("scores", (), scale, offset)])
