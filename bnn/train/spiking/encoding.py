"""Choosing the levels of a spiking network's input, and giving frames to the float network."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnn.convert.spiking import RealInput
from bnn.errors import BnnError
from bnn.network import Input, ValueSet, reference
from bnn.network.levels import MAX_ACTIVATION_BITS
from bnn.train.encoding import choose_input
from bnn.train.recipe import Recipe

# Levels reach all but this share of the counts above 0, so that a hot pixel costs no bits.
_CLIPPED_SHARE = 0.001
_MOST_COUNT = 2**MAX_ACTIVATION_BITS - 1


def clip_input(recipe: Recipe, clips: np.ndarray) -> Input:
    """Counts stay as they are. Other values get even levels over each channel's usual range."""
    if clips.min() == clips.max():
        raise BnnError(f"Every value in the training clips is {clips.max():g}. Check the data.")
    if clips.min() >= 0 and clips.max() <= _MOST_COUNT and _are_whole(clips):
        usual = int(np.quantile(clips[clips > 0], 1 - _CLIPPED_SHARE, method="higher"))
        bits = recipe.input_bits or usual.bit_length()
        layer = RealInput(clips.shape[2:], ValueSet(0, 2**bits - 1)).layer
        return replace(layer, raw_range=(0, _MOST_COUNT))
    if recipe.input_bits == 1:
        raise BnnError("The clips hold real values, which need 2 input bits or more. Give those.")
    recipe = replace(recipe, input_bits=recipe.input_bits or MAX_ACTIVATION_BITS)
    return replace(choose_input(recipe, clips.reshape(-1, *clips.shape[2:]), None), clips=True)


def level_size(layer: Input) -> float:
    """What one level is to the float network: the power of two that keeps all of them below 4."""
    return 2.0 ** min(0, 2 - layer.values.plain_bits)


def as_floats(layer: Input, frames: np.ndarray) -> np.ndarray:
    """The network's own encoding of raw frames, so that training knows how coarse it is."""
    return reference.apply(layer, frames).astype(np.float32, order="C") * level_size(layer)


def _are_whole(clips: np.ndarray) -> bool:
    return clips.dtype.kind != "f" or not any((clip % 1).any() for clip in clips)
