"""Opening a teacher. A file is read as data, and only stock layers and operators are run."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from bnn.convert import kinds
from bnn.convert.inputs import BYTES, Scaling
from bnn.errors import BnnError, briefly
from bnn.teaching.teacher import Model

_ORDERING = ("Conv", "Reshape", "Transpose")


def open_model(source: Any, noun: str = "teacher") -> Model:
    if not isinstance(source, Path):
        if not hasattr(source, "to_json") or not source.built:
            raise BnnError(f"A {type(source).__name__} is not a built Keras model, nor a file.")
        return _from_keras(source, source.name, None, False, noun)
    if (kind := kinds.of_file(source)) is kinds.Kind.ONNX:
        return _from_onnx(source, noun)
    from bnn.convert.keras.rebuilding import rebuild

    model, known = rebuild(source, kind is kinds.Kind.KERAS_ARCHIVE)
    return _from_keras(model, source.name, known.scaling, known.whole, noun)


def _from_keras(model: Any, name: str, scaling: Scaling | None, whole: bool, noun: str) -> Model:
    from bnn.backend import keras, tf

    if len(getattr(model, "inputs", None) or ()) != 1:
        raise BnnError("It needs one input of a known shape. Begin it with one keras.Input.")
    formats = [layer.data_format for layer in model.layers if hasattr(layer, "data_format")]
    compiled = tf.function(
        lambda x: tf.nest.flatten(model(x, training=False))[0],
        autograph=False,
        reduce_retracing=True,
    )

    def run(batch: np.ndarray) -> np.ndarray:
        try:
            outputs = compiled(batch)
        except (tf.errors.OpError, ValueError) as error:
            raise BnnError(f"TensorFlow cannot run the {noun} ({briefly(error)}).") from error
        return tf.cast(outputs, tf.float32).numpy()

    shape, first = tuple(model.inputs[0].shape[1:]), formats[:1] == ["channels_first"]
    parameters = sum(math.prod(each.shape) for each in model.weights if "moving_" not in each.name)
    own = model if isinstance(model, keras.Model) else None
    return Model(name, shape, first, parameters, run, scaling, whole, own, noun)


def _from_onnx(path: Path, noun: str) -> Model:
    import onnx
    import onnxruntime

    from bnn.convert.onnx import reading

    model = reading.load(path)
    graph = model.graph
    given = reading.only_input(graph)
    for node in graph.node:
        # ONNX Runtime knows none of these, and would only advise another export.
        if node.op_type in reading.CUSTOM:
            reading.refuse(node, f"is a {node.op_type!r} of a quantised model. Use bnn import")
    options = onnxruntime.SessionOptions()
    # Its idle threads would otherwise take the processor from the student.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with reading.failure_named("ONNX Runtime cannot run it"):
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        tensor = given.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        fixed, *shape = (
            size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim
        )

    def run(batch: np.ndarray) -> np.ndarray:
        step = fixed or len(batch)
        whole = np.resize(batch, (len(batch) + -len(batch) % step, *batch.shape[1:]))
        whole = (whole if dtype.kind == "f" else whole.round()).astype(dtype)
        with reading.failure_named(f"ONNX Runtime cannot run the {noun}"):
            parts = [
                session.run([graph.output[0].name], {given.name: part})[0]
                for part in np.split(whole, len(whole) // step)
            ]
        return np.concatenate(parts)[: len(batch)]

    # Exporters from Keras keep its order, and begin by moving the channels.
    layout = next((n.op_type for n in graph.node if n.op_type in _ORDERING), None)
    first = len(shape) > 1 and layout == "Conv"
    if len(shape) == 3 and layout != "Conv":
        first = (shape[0] or math.inf) < (shape[2] or math.inf)
    statistics = {
        name for n in graph.node if n.op_type == "BatchNormalization" for name in n.input[3:]
    }
    weights = (
        t
        for t in graph.initializer
        if t.data_type != onnx.TensorProto.INT64 and t.name not in statistics
    )
    takes_bytes = dtype == np.uint8
    scaling = Scaling(raw_range=BYTES) if takes_bytes else None
    parameters = sum(math.prod(tensor.dims) for tensor in weights)
    return Model(path.name, tuple(shape), first, parameters, run, scaling, takes_bytes, noun=noun)
