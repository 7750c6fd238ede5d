"""Larq and Keras models: live, `.h5` and `.keras`. See docs/import.md."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert.check import Check
from bnn.convert.keras import files
from bnn.convert.keras.known import admit
from bnn.convert.keras.source import KerasSource
from bnn.convert.lowering import Lowering
from bnn.convert.real import Real, in_order
from bnn.convert.source import compare, finish
from bnn.network import Graph, Input, reference
from bnn.network.raw import checked_batch


def open_file(
    path: Path, archive: bool, shape: Sequence[int] | None, use_tensorflow: bool
) -> KerasSource:
    return KerasSource(*files.read_file(path, archive, admit), shape, use_tensorflow)


def open_live(model: Any, shape: Sequence[int] | None = None) -> KerasSource:
    calls, variables, layers = files.read_live(model, admit)
    return KerasSource(calls, variables, shape, live=layers)


def lower_trained(
    model: Any, input_layer: Input, raw: ArrayLike, scale: float = 1.0, offset: float = 0.0
) -> tuple[Graph, Check]:
    """The checked integer form of a model that is fed `encoded input · scale + offset`."""
    source = open_live(model)
    start = Real.scaled(input_layer.name, in_order(source.shape), scale, offset)
    lowered = finish(source, Lowering(input_layer), start)

    def feed(batch: np.ndarray) -> np.ndarray:
        return (reference.apply(input_layer, batch) * scale + offset).reshape(-1, *source.shape)

    return lowered.graph, compare(source, lowered, checked_batch(input_layer, raw), feed)[0]
