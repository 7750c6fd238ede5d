"""A Keras model as a source. TensorFlow is used where it is installed, and never needed."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bnn.convert.check import Results
from bnn.convert.inputs import BYTES, Scaling, suits_bytes
from bnn.convert.keras import functions, layers
from bnn.convert.keras.calls import INPUT, Call, Calls, Place
from bnn.convert.keras.files import Variables
from bnn.convert.keras.known import KINDS
from bnn.convert.lowering import Lowering
from bnn.convert.outputs import Output
from bnn.convert.real import Real
from bnn.convert.source import CannotRunError, Known, fixed_shape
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
        config = self.calls.input
        sizes = (config.get(key) for key in ("batch_input_shape", "batch_shape", "input_shape"))
        declared = next((shape[1:] for shape in sizes if shape), None)
        self.shape = fixed_shape(declared, self.given_shape)
        working = [
            call for call in self.calls.calls if KINDS[call.kind].lower is not layers.unchanged
        ]
        formats = [call.config["data_format"] for call in working if "data_format" in call.config]
        rearranged = bool(working) and working[0].kind in ("Permute", "Reshape")
        self.channels_first = formats[:1] == ["channels_first"] and not rearranged
        first = working[0].config if working and working[0].kind == "Rescaling" else {}
        shrinks = "scale" in first and suits_bytes(first["scale"], first.get("offset", 0))
        whole = config.get("dtype") == "uint8"
        self.known = Known(Scaling(raw_range=BYTES) if shrinks or whole else None, whole=whole)

    def walk(self, lowering: Lowering, start: Real) -> list[Output]:
        tensors = {INPUT: start}
        for call in self.calls.calls:
            lowering.owner = call.name
            site = layers.Site(lowering, call, iter(self.variables[call.place]), self._arithmetic)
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
        if KINDS[call.kind].lower is layers.unchanged:
            return given[0]
        layer = self._layer(call, given)
        if call.place[-1][1] == "TFOpLambda" and self.live:
            return layer(*given)
        return layer(given if _merges(call) else given[0])

    def _layer(self, call: Call, given: list[Any]) -> Any:
        if self.live:
            return self.live[call.place]
        if call.place not in self._twins:
            layer = self._twins[call.place] = _twin(call)
            layer(given if _merges(call) else given[0])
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


def _merges(call: Call) -> bool:
    return KINDS[call.kind].lower in (layers.merge, layers.concatenate)


def _twin(call: Call) -> Any:
    """Keras's own loader would import whatever a file names, so it is given only what we read."""
    from bnn.backend import keras, larq, tf

    def function(written: Any) -> Any:
        name, settings = functions.named(written)
        if name == "NoOp":
            return None
        if name and name.startswith("log_softmax"):
            return tf.nn.log_softmax
        return getattr(larq.quantizers, name)(**settings) if name in functions.QUANTIZERS else name

    settings = {k: v for k, v in call.config.items() if k in KINDS[call.kind].settings}
    if settings.get("data_format") == "channels_last" and call.kind == "ZeroPadding1D":
        del settings["data_format"]  # only Keras 3 has it
    for key in settings:
        if key == "activation" or key.endswith("_quantizer"):
            settings[key] = function(settings[key])
        if key.endswith("_quantizer") and key != "input_quantizer":
            settings = settings | {key.replace("quantizer", "constraint"): "weight_clip"}
    if call.kind == "LeakyReLU" and "negative_slope" in settings:
        settings = {"alpha": settings["negative_slope"]}
    homes = (keras.layers, larq.layers, larq.quantizers)
    return next(getattr(home, call.kind) for home in homes if hasattr(home, call.kind))(**settings)
