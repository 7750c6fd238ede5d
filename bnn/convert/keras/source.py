"""A Keras model as a source. TensorFlow is used where it is installed, and never needed."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bnn.convert.check import Results
from bnn.convert.keras import functions, layers
from bnn.convert.keras.calls import INPUT, Call, Calls, Place
from bnn.convert.keras.files import Variables, is_operation
from bnn.convert.keras.known import KINDS, known_input
from bnn.convert.keras.rebuilding import argument, is_idle, twin
from bnn.convert.keras.site import Site
from bnn.convert.lowering import Lowering
from bnn.convert.outputs import Output
from bnn.convert.real import Real
from bnn.convert.source import CannotRunError, fixed_shape
from bnn.errors import BnnError


@dataclass(eq=False)
class KerasSource:
    """`live` holds a live model's own layers. A file's are made from its admitted settings."""

    calls: Calls
    variables: Variables
    given_shape: Sequence[int] | None = None
    use_tensorflow: bool = True
    live: Mapping[Place, Any] | None = None
    runner: str = "Larq"
    _twins: dict[Place, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.shape = fixed_shape(self.calls.declared_shape, self.given_shape)
        working = [call for call in self.calls.calls if not is_idle(call)]
        formats = [call.config["data_format"] for call in working if "data_format" in call.config]
        rearranged = bool(working) and working[0].kind in ("Permute", "Reshape")
        self.channels_first = formats[:1] == ["channels_first"] and not rearranged
        self.known = known_input(self.calls)

    def walk(self, lowering: Lowering, start: Real) -> list[Output]:
        tensors = {INPUT: start}
        for call in self.calls.calls:
            lowering.owner = call.name
            site = Site(lowering, call, iter(self.variables[call.place]), self._arithmetic)
            tensors[call.key] = KINDS[call.kind].lower(site, *(tensors[key] for key in call.inputs))
        keys = self.calls.outputs
        return [
            Output(f"{key}_scores" if keys[1:] else "scores", key, tensors[key]) for key in keys
        ]

    def run(self, batch: np.ndarray, keys: Collection[Hashable]) -> Results:
        if isinstance(tf := self._tensorflow, str):
            raise CannotRunError(tf)
        tensors: dict[Hashable, Any] = {INPUT: tf.constant(batch, tf.float32)}
        try:
            for call in self.calls.calls:
                given = [tensors[key] for key in call.inputs]
                tensors[call.key] = self._call(call, given)
                if layers.input_key(call) in keys:
                    quantizer = self._layer(call, given).input_quantizer
                    tensors[layers.input_key(call)] = quantizer(given[0])
        except (tf.errors.OpError, TypeError, ValueError) as error:
            raise CannotRunError(f"TensorFlow cannot run the layer {call.name!r} here") from error
        return {key: np.asarray(tensors[key]) for key in keys}

    def _call(self, call: Call, given: list[Any]) -> Any:
        if is_idle(call):
            return given[0]
        layer = self._layer(call, given)
        if is_operation(layer) and call.kind in ("Add", "Subtract"):
            return layer(*given)
        return layer(argument(call, given))

    def _layer(self, call: Call, given: list[Any]) -> Any:
        if self.live:
            return self.live[call.place]
        if call.place not in self._twins:
            layer = self._twins[call.place] = twin(call)
            layer(argument(call, given))
            layer.set_weights(self.variables[call.place][: len(layer.weights)])
        return self._twins[call.place]

    @cached_property
    def _tensorflow(self) -> Any:
        """The module, or why it cannot be had."""
        if self.live:
            return sys.modules.get("tensorflow", "the model does not run on TensorFlow")
        if not self.use_tensorflow:
            return "the check was turned off"
        try:
            from bnn.backend import tf
        except BnnError:
            return "TensorFlow with Larq cannot be loaded"
        return tf

    @cached_property
    def _arithmetic(self) -> functions.Arithmetic:
        if isinstance(tf := self._tensorflow, str):
            return functions.Arithmetic()
        kernels = (tf.math.rsqrt, tf.sigmoid, tf.tanh, tf.reduce_sum)
        return functions.Arithmetic(*(lambda x, run=run: run(x).numpy() for run in kernels))
