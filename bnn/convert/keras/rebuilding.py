"""Keras layers made anew from a file's admitted settings.

Keras's own loader would import whatever a file names, so Keras is given only what we read.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from bnn.convert.keras import files, functions, layers
from bnn.convert.keras.calls import INPUT, Call, Calls, Place
from bnn.convert.keras.known import KINDS, TEACHER_SETTINGS, admit_teacher, known_input
from bnn.convert.source import Known
from bnn.errors import MALFORMED, briefly

_ONLY_IN_KERAS_3 = ("data_format", "fill_mode", "fill_value")
_MERGES = ("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract")


def rebuild(path: Path, archive: bool) -> tuple[Any, Known]:
    """A file's model, to be run as a teacher, and what the file says about its input."""
    calls, variables = files.read_file(path, archive, admit_teacher)
    from bnn.backend import keras, tf

    tensors = {INPUT: keras.Input(_free_shape(calls))}
    twins: dict[Place, Any] = {}
    for call in calls.calls:
        given = [tensors[key] for key in call.inputs]
        if is_idle(call):
            tensors[call.key] = given[0]
            continue
        try:
            layer = twins[call.place] = twins.get(call.place) or twin(
                call, "batch_shape" in calls.input
            )
            tensors[call.key] = layer(argument(call, given))
            layer.set_weights(variables[call.place][: len(layer.weights)])
        except (*MALFORMED, tf.errors.OpError) as error:
            call.refuse(f"cannot be rebuilt ({briefly(error)}). Export the model as ONNX")
    return keras.Model(tensors[INPUT], tensors[calls.outputs[0]]), known_input(calls)


def is_idle(call: Call) -> bool:
    return call.kind in KINDS and KINDS[call.kind].lower is layers.unchanged


def argument(call: Call, given: list[Any]) -> Any:
    return given if call.kind in _MERGES else given[0]


def twin(call: Call, from_keras_3: bool = False) -> Any:
    from bnn.backend import keras, larq, tf

    def function(written: Any) -> Any:
        name, settings = functions.named(written)
        if name == "NoOp":
            return None
        if name and name.startswith("log_softmax"):
            return tf.nn.log_softmax
        if name in functions.QUANTIZERS:
            return getattr(larq.quantizers, name)(**settings)
        if from_keras_3 and name in ("hard_sigmoid", "hard_silu", "hard_swish"):
            # Keras 2's hard sigmoid has another slope.
            return lambda x: tf.nn.relu6(x + 3) / 6 * (1 if name == "hard_sigmoid" else x)
        return "swish" if name == "silu" else name

    settings = {k: v for k, v in call.config.items() if k in TEACHER_SETTINGS[call.kind]}
    if (
        call.kind in ("ZeroPadding1D", "Resizing")
        and settings.get("data_format") != "channels_first"
    ):
        settings = {k: v for k, v in settings.items() if k not in _ONLY_IN_KERAS_3}
    for key in settings:
        if key == "activation" or key.endswith("_quantizer"):
            settings[key] = function(settings[key])
        if key.endswith("_quantizer") and key != "input_quantizer":
            settings = settings | {key.replace("quantizer", "constraint"): "weight_clip"}
    if call.kind == "LeakyReLU" and "negative_slope" in settings:
        settings = {"alpha": settings["negative_slope"]}
    homes = (keras.layers, larq.layers, larq.quantizers)
    return next(getattr(home, call.kind) for home in homes if hasattr(home, call.kind))(**settings)


def _free_shape(calls: Calls) -> tuple[int | None, ...]:
    shape = calls.declared_shape
    if not shape or not all(size is None or (type(size) is int and size > 0) for size in shape):
        calls.calls[0].refuse("has an input of no known shape. Begin the model with keras.Input")
    return tuple(shape)
