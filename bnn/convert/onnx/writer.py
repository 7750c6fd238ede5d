"""Putting an ONNX graph together, with the shape and type of every tensor."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike

from bnn.convert.onnx.reading import CUSTOM, DOMAIN

_OPSET, _IR_VERSION = 13, 8


@dataclass(frozen=True)
class Wire:
    """A tensor of the file. `shape` is ours; with `first`, the file holds its channels first."""

    name: str
    shape: tuple[int, ...]
    first: bool = False
    dtype: DTypeLike = np.float32

    @property
    def sizes(self) -> tuple[int, ...]:
        return (1, self.shape[-1], *self.shape[:-1]) if self.first else (1, *self.shape)

    def spread(self, values: ArrayLike) -> np.ndarray:
        """Values with the channels last, in the form that broadcasts over this tensor."""
        array = np.asarray(values, self.dtype)
        array = array.reshape((1,) * (len(self.shape) - array.ndim) + array.shape)
        # hls4ml cannot take a constant with a batch axis.
        if array.size == 1:
            return array.reshape(())
        return np.moveaxis(array, -1, 0) if self.first else array


class Writer:
    """`stem` starts the names of the nodes that are added.

    Unless `bipolar`, binary weights are declared as two bits wide.
    """

    def __init__(self, reserved: Collection[str], bipolar: bool) -> None:
        self.stem, self.bipolar = "", bipolar
        self._names = set(reserved)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._infos: list[onnx.ValueInfoProto] = []

    def fresh(self, name: str) -> str:
        while name in self._names:
            name = f"{name}_{len(self._names)}"
        self._names.add(name)
        return name

    def node(
        self, operator: str, like: Wire, *inputs: Wire | np.ndarray, **attributes: Any
    ) -> Wire:
        """Add a node whose result is as `like` describes."""
        name = self.fresh(self.stem if self.stem not in self._names else f"{self.stem}_{operator}")
        result = replace(like, name=self.fresh(f"{name}_out"))
        names = [n.name if isinstance(n, Wire) else self._constant(name, n) for n in inputs]
        domain = DOMAIN if operator in CUSTOM else ""
        node = onnx.helper.make_node(
            operator, names, [result.name], name, domain=domain, **attributes
        )
        self._nodes.append(node)
        self._infos.append(_info(result))
        return result

    def constant_node(
        self, operator: str, constant: np.ndarray, *inputs: np.ndarray, **attributes: Any
    ) -> Wire:
        """A node that takes a constant and keeps its shape, which has no batch."""
        result = self.node(operator, Wire("", ()), constant, *inputs, **attributes)
        self._infos[-1] = _info(result, constant.shape)
        return result

    def cast(self, wire: Wire, dtype: DTypeLike) -> Wire:
        if np.dtype(wire.dtype) == dtype:
            return wire
        return self.node("Cast", replace(wire, dtype=dtype), wire, to=_type(dtype))

    def laid_out(self, wire: Wire, first: bool) -> Wire:
        rank = len(wire.shape)
        if wire.first == first or rank == 1:
            return wire
        order = [0, rank, *range(1, rank)] if first else [0, *range(2, rank + 1), 1]
        return self.node("Transpose", replace(wire, first=first), wire, perm=order)

    def reshaped(self, wire: Wire, shape: tuple[int, ...]) -> Wire:
        """The values in the order in which the file holds them."""
        if wire.sizes == (1, *shape):
            return replace(wire, shape=shape, first=False)
        like = replace(wire, shape=shape, first=False)
        return self.node("Reshape", like, wire, np.array([1, *shape], np.int64))

    def model(self, name: str, given: Wire, outputs: dict[str, Wire]) -> onnx.ModelProto:
        """Each output's wire takes the name that it is listed under."""
        names = {wire.name: output for output, wire in outputs.items()}
        for node in self._nodes:
            for tensors in (node.input, node.output):
                tensors[:] = [names.get(tensor, tensor) for tensor in tensors]
        ends = [_info(replace(wire, name=output)) for output, wire in outputs.items()]
        inner = [info for info in self._infos if info.name not in names]
        graph = onnx.helper.make_graph(
            self._nodes, name, [_info(given)], ends, self._constants, value_info=inner
        )
        opsets = [onnx.helper.make_opsetid(*opset) for opset in (("", _OPSET), (DOMAIN, 1))]
        return onnx.helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="bnn-kit"
        )

    def _constant(self, node: str, array: np.ndarray) -> str:
        name = self.fresh(f"{node}_constant")
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        self._infos.append(_info(Wire(name, (), dtype=array.dtype), array.shape))
        return name


def _info(wire: Wire, sizes: tuple[int, ...] | None = None) -> onnx.ValueInfoProto:
    shape = wire.sizes if sizes is None else sizes
    return onnx.helper.make_tensor_value_info(wire.name, _type(wire.dtype), shape)


def _type(dtype: DTypeLike) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
