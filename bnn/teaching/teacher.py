"""A float model of any kind, as a function from raw samples to logits."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnn.convert.inputs import Scaling
from bnn.errors import BnnError
from bnn.network import Input
from bnn.network.raw import shaped_batch

# Bounds the values that go in at once.
_BATCH_VALUES = 2**18
_LEAST_PROBABILITY = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class Model:
    """`shape` is that of one sample in the model's own order, with None for a free size.

    `run` gives its first output. `scaling` is known only where the file settles it. `keras` is the
    model itself, where gradients can be had. `noun` is what messages call it.
    """

    name: str
    shape: tuple[int | None, ...]
    channels_first: bool
    parameters: int
    run: Callable[[np.ndarray], np.ndarray]
    scaling: Scaling | None = None
    whole: bool = False
    keras: Any = None
    noun: str = "teacher"

    @property
    def channels_last_shape(self) -> tuple[int | None, ...]:
        return (*self.shape[1:], self.shape[0]) if self.channels_first else self.shape

    def at_shape(self, shape: tuple[int, ...]) -> Model:
        """With its free sizes taken from a sample's `shape`, channels last."""
        if None not in self.shape:
            # Where no convolution showed the model's order, the data may.
            turned = replace(self, channels_first=not self.channels_first)
            return (
                turned if turned.channels_last_shape == shape != self.channels_last_shape else self
            )
        own = self.channels_last_shape
        shape = (*shape, 1) if len(shape) == len(own) - 1 else shape
        if len(shape) != len(own) or any(
            n not in (None, m) for n, m in zip(own, shape, strict=True)
        ):
            raise BnnError(f"The {self.noun} takes samples of the shape {own}, and not {shape}.")
        return replace(self, shape=(shape[-1], *shape[:-1]) if self.channels_first else shape)


@dataclass(frozen=True, eq=False)
class Teacher:
    """`model` has fixed sizes. `probe` holds raw samples, which show what kind of output it has."""

    model: Model
    scaling: Scaling
    probe: np.ndarray

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        step = max(1, _BATCH_VALUES // raw[0].size)
        outputs = np.concatenate(
            [self._outputs(raw[n : n + step]) for n in range(0, len(raw), step)]
        )
        return self.logits(outputs)

    def logits(self, outputs: Any, arrays: Any = np) -> Any:
        """From the model's outputs, with the classes last. `arrays` is NumPy or TensorFlow's."""
        if self._single:
            other = 1 - outputs if self.gives_probabilities else 0 * outputs
            outputs = arrays.concatenate([other, outputs], -1)
        if self.gives_probabilities:
            return arrays.log(arrays.maximum(outputs, _LEAST_PROBABILITY))
        return outputs

    @cached_property
    def gives_probabilities(self) -> bool:
        """A softmax, or sigmoids."""
        return bool(self._probed.min() >= 0 and self._probed.max() <= 1)

    @property
    def classes(self) -> int:
        return max(2, self._probed.shape[-1])

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Without the classes."""
        return self._probed.shape[1:-1]

    @property
    def _single(self) -> bool:
        return self._probed.shape[-1] == 1

    @cached_property
    def _probed(self) -> np.ndarray:
        return self._outputs(self.probe)

    @cached_property
    def _layer(self) -> Input:
        model = self.model
        self.scaling.check(model.channels_last_shape[-1] or 0)
        return Input(
            "input", (), model.shape, np.zeros((1, 1)), channels_first=model.channels_first
        )

    def _outputs(self, raw: np.ndarray) -> np.ndarray:
        rows = raw.reshape(len(raw), -1) if len(self.model.shape) == 1 else raw
        batch = shaped_batch(self._layer, rows, self.model.noun)
        outputs = self.model.run(self.scaling.model_input(self._layer, batch).astype(np.float32))
        if outputs.dtype.kind != "f" or not np.isfinite(outputs).all():
            raise BnnError(
                f"The {self.model.noun} gives labels, NaN or infinity. End it at its logits or "
                "probabilities, and check the input's scale."
            )
        if sum(n > 1 for n in outputs.shape[1:]) <= 1:
            return outputs.reshape(len(raw), math.prod(outputs.shape[1:])).astype(np.float32)
        if outputs.ndim == 3:  # a map without an axis of classes
            return outputs[..., None].astype(np.float32)
        return (np.moveaxis(outputs, 1, -1) if self.model.channels_first else outputs).astype(
            np.float32
        )
