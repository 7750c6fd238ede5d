"""The integer layers found so far, while a source model is walked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from bnn.convert.real import PADDING, Form, Real, Step
from bnn.errors import HOW_TO_NARROW, BnnError
from bnn.network import Input, Layer, Rescale, Reshape, Tensor, reference
from bnn.network.graph import checked_result
from bnn.network.layer import TooWideError
from bnn.network.storage import MAX_LAYERS

MAX_MODEL_BYTES = 2**29
MAX_WEIGHTS = 100_000_000
MAX_VALUES = 2**24
"""In one tensor, for one sample."""

RAW = ""
"""The base of values that come straight from raw data, while its encoding is still open."""


def check_model_size(weights: int = 0, unpacked_bytes: int = 0) -> None:
    if weights > MAX_WEIGHTS:
        raise BnnError(f"It has more than the limit of {MAX_WEIGHTS:,} weights.")
    if unpacked_bytes > MAX_MODEL_BYTES:
        raise BnnError(f"It unpacks to more than the limit of {MAX_MODEL_BYTES >> 20} MB.")


class NeedsLevelsError(Exception):
    """The raw data is used as more than one quantizer's input, so it must be given as it is."""


@dataclass(frozen=True, eq=False)
class Probe:
    """Where a layer's result can be seen in the source.

    `before` is the source's tensor as a function of the layer's own source. The source's value is
    `unit · value + bias`; an output has neither. Where the source gives one value for two classes,
    the second wins above `boundary`.
    """

    key: Hashable
    before: Real
    unit: np.ndarray | None = None
    bias: np.ndarray | None = None
    boundary: float = 0.0


@dataclass(eq=False)
class Lowering:
    """With `lossy_bits`, what is not integer is rounded, at the ranges that `samples` reach."""

    input: Input
    deferred: bool = False
    """Whether `input` is only an outline, which the first quantizer will complete."""
    lossy_bits: int | None = None
    samples: np.ndarray | None = None
    owner: str = "input"
    """The source's layer that is being lowered."""
    layers: dict[str, Layer] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    probes: dict[str, Probe] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    _seen: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tensors[RAW] = self.input.gives()
        self.check_size(self.tensors[RAW].shape)
        if not self.deferred:
            self.encode_with(self.input)

    def encode_with(self, layer: Input) -> None:
        self.input = self.layers[layer.name] = layer
        self.tensors[layer.name] = layer.gives()

    def refuse(self, cause: str, owner: str | None = None) -> NoReturn:
        raise BnnError(f"Layer {owner or self.owner!r} {cause}.")

    def refuse_as_too_wide(self) -> NoReturn:
        self.refuse(
            f"takes real values that would need more than 63 bits to stay exact. {HOW_TO_NARROW}"
        )

    def check_size(self, shape: tuple[int | None, ...]) -> None:
        if math.prod(size or 1 for size in shape) > MAX_VALUES:
            self.refuse(f"gives more than the limit of {MAX_VALUES:,} values a sample")

    def emit(
        self, kind: type[Layer], name: str, sources: tuple[str, ...], *fields: Any, **named: Any
    ) -> str:
        """Add a layer, under `name` or the first free one like it."""
        if RAW in sources:
            raise NeedsLevelsError
        if len(self.layers) >= MAX_LAYERS:
            self.refuse(f"takes the network past the limit of {MAX_LAYERS:,} layers")
        choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        name = next(n for n in choices if n not in self.tensors and n != self.input.name)
        layer = kind(name, sources, *fields, **named)
        try:
            result = checked_result(layer, self.tensors)
        except TooWideError:
            self.refuse_as_too_wide()
        self.check_size(result.shape)
        self.layers[name], self.tensors[name] = layer, result
        return name

    def tensor(self, real: Real) -> Tensor:
        return self.tensors[real.base]

    def seen(self, name: str) -> np.ndarray:
        """A layer's results on the samples."""
        assert self.samples is not None
        for layer in self.layers.values():
            if layer.name not in self._seen:
                sources = [self._seen[source] for source in layer.sources] or [self.samples]
                self._seen[layer.name] = reference.apply(layer, *sources)
        return self._seen[name]

    def usable(self, real: Real) -> Real:
        if real.softmax:
            self.refuse("applies a softmax, which only an output may do", real.softmax[0])
        return real

    def mixable(self, real: Real) -> Real:
        """The tensor, as an operation that mixes values is to take it. Compression overrides it."""
        return self.usable(real)

    def softmax(self, real: Real, axis: int) -> Real:
        classes = self.usable(real).shape[axis]
        groups = np.moveaxis(real.index, axis, -1).reshape(-1, classes) // classes
        if (groups != groups[:, :1]).any() or real.pad is not None:
            self.refuse("applies a softmax along another axis than the classes")
        return replace(real, softmax=(self.owner, classes))

    def then(self, real: Real, step: Step) -> Real:
        """Apply a step whose arrays broadcast to the source's shape."""
        if step.form != Form.CLAMP and not all(
            np.isfinite(array).all() for array in (*step.parameters, *step.terms)
        ):
            self.refuse("leads to NaN or infinity. Train it again")
        pad = self.usable(real).pad
        if pad is not None:
            cells = real.index == PADDING
            arrays = [np.broadcast_to(array, real.shape)[cells] for array in step.parameters]
            pads = step.function(np.full((1, cells.sum()), pad, real.dtype), *arrays)
            if pads.min() != pads.max():
                self.refuse("gives each channel's padding a value of its own. Pad after it")
            pad = float(pads.min())
        return replace(real.then(step, self.tensor(real).channels), pad=pad)

    def by_channel(self, real: Real) -> Real:
        """The same tensor, on a base whose channels each have one function."""
        tensor = self.tensor(real)
        if tensor.channels % real.period == 0:
            return real
        return self.rebased(real, (tensor.size or 0,))

    def rebased(self, real: Real, shape: tuple[int, ...]) -> Real:
        if self.tensor(real).shape == shape:
            return real
        return replace(real, base=self.emit(Reshape, f"{real.base}_shaped", (real.base,), shape))

    def signs(
        self, real: Real, respond: Callable[[np.ndarray], np.ndarray], ends: Any
    ) -> np.ndarray:
        """For each channel, -1 where `respond` is lower at the second of two ends, else 1."""
        for step in real.steps:
            if step.form == Form.TABLE:
                self.refuse("looks values up in a table, which only an output may do", step.owner)
        results = respond(np.repeat(np.array(ends)[:, None], self.tensor(real).channels, axis=1))
        if np.isnan(results).any():
            self.refuse("leads to NaN or infinity. Train it again")
        return np.where(results[0] > results[1], -1, 1)

    def rising(self, real: Real, unit: np.ndarray | float = 1.0) -> Real:
        """The same tensor, on a base with which `real / unit` never falls."""
        real = self.by_channel(real)
        values = self.tensor(real).values
        signs = self.signs(real, lambda x: real.respond(x) * unit, (values.low, values.high))
        if signs.min() > 0:
            return real
        turned = self.emit(Rescale, f"{real.base}_turned", (real.base,), signs, 0 * signs)
        return real.on(turned, signs)
