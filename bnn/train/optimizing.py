"""The optimizer that all training uses, and putting a checkpoint's values back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnn.backend import keras, tf
from bnn.errors import BnnError

_WARMUP_SHARE = 0.02


def cosine_adam(rate: float, updates: int) -> keras.optimizers.Adam:
    warmup = int(updates * _WARMUP_SHARE)
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 10, updates - warmup, warmup_target=rate, warmup_steps=warmup
    )
    return keras.optimizers.Adam(schedule if warmup else rate)


def restore(variables: Sequence[tf.Variable], state: Sequence[np.ndarray]) -> None:
    if [value.shape for value in state] != [tuple(v.shape) for v in variables]:
        raise BnnError("The checkpoint was written by another release. Remove it.")
    for variable, value in zip(variables, state, strict=True):
        variable.assign(value)
