"""A QONNX model as a source, with the qonnx package's executor as its oracle."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from qonnx.core.onnx_exec import execute_onnx

from bnn.convert.check import Results
from bnn.convert.inputs import BYTES, Scaling
from bnn.convert.lowering import Lowering
from bnn.convert.onnx import mixing, pointwise, reading
from bnn.convert.onnx.metadata import Metadata
from bnn.convert.onnx.site import Site
from bnn.convert.outputs import Output
from bnn.convert.real import Real
from bnn.convert.source import CannotRunError, Known
from bnn.errors import BnnError, briefly

_GROUPS: dict[str, Callable[[Site], Any]] = {
    "Add Div Mul Sub Sum": pointwise.arithmetic,
    "AveragePool MaxPool MaxPoolNHWC": mixing.pool,
    "BatchNormalization": pointwise.batch_norm,
    "BipolarQuant": pointwise.bipolar,
    "Cast": pointwise.cast,
    "Ceil Floor Round Sign": pointwise.rounding,
    "Clip": pointwise.clip,
    "Concat": mixing.concat,
    "Conv": mixing.conv,
    "DequantizeLinear": pointwise.dequantize_linear,
    "Dropout Identity": mixing.unchanged,
    "Elu LeakyRelu PRelu Relu Sigmoid Tanh": pointwise.activation,
    "Flatten Reshape Squeeze Unsqueeze": mixing.reshape,
    "Gather": pointwise.gather,
    "Gemm": mixing.gemm,
    "GlobalAveragePool GlobalMaxPool ReduceMax ReduceMean ReduceSum": mixing.reduce,
    "Im2Col": mixing.im2col,
    "IntQuant Quant": pointwise.int_quant,
    "LogSoftmax Softmax": pointwise.softmax,
    "MatMul": mixing.matmul,
    "MultiThreshold": pointwise.multi_threshold,
    "Neg": pointwise.negate,
    "Pad": mixing.pad,
    "QuantAvgPool2d": mixing.quant_average_pool,
    "QuantizeLinear": pointwise.quantize_linear,
    "Resize Upsample": mixing.resize,
    "Transpose": mixing.transpose,
    "Trunc": pointwise.truncate,
    "XnorPopcountMatMul": mixing.xnor_popcount,
}
OPERATORS = {name: lower for names, lower in _GROUPS.items() for name in names.split()}

# A model may end by picking its best class. The scores that it picks from are then the output.
_PICKERS = ("ArgMax", "TopK")
_WINDOWED = ("AveragePool", "Conv", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "Resize")


class OnnxSource:
    runner = "the QONNX executor"

    def __init__(self, path: Path, shape: Sequence[int] | None = None) -> None:
        self._model = reading.read(path, [*OPERATORS, *_PICKERS], shape)
        self._input = self._model.graph.input[0]
        self._batch, *sizes = self._model.get_tensor_shape(self._input.name)
        self._dtype = onnx.helper.tensor_dtype_to_np_dtype(self._input.type.tensor_type.elem_type)
        self.shape = self._own_shape = tuple(sizes)
        self._metadata = Metadata.of(self._model.model, self.shape)
        if self._dtype not in (np.float32, np.uint8):
            raise BnnError(f"Its input is {self._dtype}; only float32 and uint8 are supported.")
        if self._metadata:
            self.channels_first, self.known = self._metadata.channels_first, self._metadata.known
            return
        if (read := self._first_window()) is None:
            self.channels_first = len(sizes) == 3 and sizes[0] <= sizes[-1]
        else:
            # A flat input that becomes a picture is taken as one; flat samples still fit.
            self.shape = read if len(sizes) == 1 and math.prod(read) == sizes[0] > 1 else self.shape
            self.channels_first = read[:1] == self.shape[:1]
        takes_bytes = (
            self._dtype == np.uint8 or self._model.get_tensor_datatype(self._input.name) == "UINT8"
        )
        self.known = Known(Scaling(raw_range=BYTES) if takes_bytes else None, whole=takes_bytes)

    def walk(self, lowering: Lowering, start: Real) -> list[Output]:
        graph = self._model.graph
        tensors: dict[str, Any] = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        tensors[self._input.name] = start.reshaped(self._own_shape)
        picked: dict[str, str] = {}
        for node in graph.node:
            lowering.owner = reading.name_of(node)
            site = Site(lowering, self._model, node, tensors)
            if node.op_type in _PICKERS:
                picked |= dict.fromkeys(node.output, _picked_from(site))
            elif node.op_type in OPERATORS and not picked.keys() & set(node.input):
                tensors[node.output[0]] = OPERATORS[node.op_type](site)
            else:
                site.refuse(f"is a {node.op_type} of a result, which is not supported there")
        keys = dict.fromkeys(picked.get(output.name, output.name) for output in graph.output)
        if not all(isinstance(tensors.get(key), Real) for key in keys):
            raise BnnError("One of the model's outputs does not depend on its input. Remove it.")
        logits = self._metadata.logits if self._metadata else {}
        named = len(keys) > 1 or self._metadata
        return [Output(k if named else "scores", k, tensors[k], logits.get(k)) for k in keys]

    def run(self, batch: np.ndarray, keys: Collection[Hashable]) -> Results:
        filled = np.resize(batch, (len(batch) + -len(batch) % self._batch, *self.shape))
        parts = []
        for samples in filled.astype(self._dtype).reshape(-1, self._batch, *self._own_shape):
            try:
                with reading.quiet():
                    context = execute_onnx(self._model, {self._input.name: samples}, True)
            except Exception as error:  # it raises plain exceptions
                raise CannotRunError(f"the QONNX executor fails ({briefly(error)})") from error
            parts.append({key: context[key] for key in keys})
        return {key: np.concatenate([part[key] for part in parts])[: len(batch)] for key in keys}

    def _first_window(self) -> tuple[int, ...] | None:
        """The shape that the first operator with a window reads, if the input leads to it in its
        own order. Empty if it was reordered, and None if there is no such operator."""
        for node in self._model.graph.node:
            if node.op_type in _WINDOWED:
                # It has no shape after a faulty node, which the walk will name.
                return tuple(self._model.get_tensor_shape(node.input[0]) or ())[1:]
            if node.op_type == "Transpose":
                order = list(node.attribute[0].ints) if node.attribute else []
                return self.shape if order == [0, 2, 3, 1] else ()
            if node.op_type in ("Gemm", "Im2Col", "MatMul", "MaxPoolNHWC"):
                return None if node.op_type in ("Gemm", "MatMul") else ()
        return None


def _picked_from(site: Site) -> str:
    real = site.real()
    axis = site.axis(site.get("axis", -1 if site.node.op_type == "TopK" else 0), real)
    if (
        real.shape[axis] != real.index.size
        or site.get("select_last_index")
        or not site.get("largest", 1)
    ):
        site.refuse("picks something other than the first best class. End the model before it")
    return site.node.input[0]
