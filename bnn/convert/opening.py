"""Opening a source model of any kind. Each kind's packages load only when it is met."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bnn.convert import kinds
from bnn.convert.source import Source
from bnn.errors import BnnError


def open_source(model: Any, shape: Sequence[int] | None, use_tensorflow: bool) -> Source:
    from bnn.convert import keras

    if not isinstance(model, Path):
        if not hasattr(model, "to_json"):
            raise BnnError(f"A {type(model).__name__} is not a Keras model. Give one, or a file.")
        return keras.open_live(model, shape)
    if (kind := kinds.of_file(model)) is not kinds.Kind.ONNX:
        return keras.open_file(model, kind is kinds.Kind.KERAS_ARCHIVE, shape, use_tensorflow)
    from bnn.convert.onnx.source import OnnxSource

    return OnnxSource(model, shape)
