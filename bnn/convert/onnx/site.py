"""One ONNX node that is being lowered."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import onnx
from qonnx.core.modelwrapper import ModelWrapper

from bnn.convert.lowering import Lowering
from bnn.convert.onnx import reading
from bnn.convert.real import Real, Step
from bnn.convert.settle import Quantizer, quantise


@dataclass(frozen=True, eq=False)
class Site:
    """A tensor that depends on the input is a `Real`, which has no batch axis."""

    lowering: Lowering
    model: ModelWrapper
    node: onnx.NodeProto
    tensors: Mapping[str, Any]

    @property
    def name(self) -> str:
        return reading.name_of(self.node)

    @property
    def opset(self) -> int:
        return self.model.model.opset_import[0].version

    @property
    def batch(self) -> int:
        return self.model.get_tensor_shape(self.model.graph.input[0].name)[0]

    def refuse(self, cause: str) -> NoReturn:
        reading.refuse(self.node, cause)

    def get(self, attribute: str, default: Any = None) -> Any:
        for given in self.node.attribute:
            if given.name == attribute:
                value = onnx.helper.get_attribute_value(given)
                return value.decode() if isinstance(value, bytes) else value
        return default

    def operand(self, number: int) -> Any:
        """None where an optional input is left out."""
        names = self.node.input
        return self.tensors[names[number]] if number < len(names) and names[number] else None

    def real(self, number: int = 0) -> Real:
        if not isinstance(real := self.operand(number), Real):
            self.refuse(f"needs its input {number + 1} to be the result of an earlier layer")
        return real

    def constant(self, number: int, default: Any = None) -> Any:
        value = self.operand(number)
        if value is not None and not isinstance(value, np.ndarray):
            self.refuse(f"needs its input {number + 1} to be a constant")
        return default if value is None else value

    def listed(self, number: int, attribute: str) -> list[Any]:
        """A list that older opsets give as an attribute, and newer ones as an input."""
        return np.ravel(self.constant(number, self.get(attribute, []))).tolist()

    def each(self, number: int, real: Real, default: Any = None) -> np.ndarray:
        """A constant that broadcasts to one sample of `real`."""
        value = np.asarray(self.constant(number, default))
        sample = (1, *real.shape)
        if value.size > 1 and np.broadcast_shapes(value.shape, sample) != sample:
            self.refuse(f"broadcasts a constant of shape {value.shape} over one of {sample}")
        return value.reshape(value.shape[-len(real.shape) :] if value.size > 1 else ())

    def axis(self, given: int, real: Real) -> int:
        """An axis, counted without the batch."""
        if (axis := given % (len(real.shape) + 1)) == 0:
            self.refuse("works along the batch. Give it another axis")
        return axis - 1

    def shaped(self, real: Real) -> Real:
        """In the shape that ONNX infers for this node's result."""
        batch, *shape = self.model.get_tensor_shape(self.node.output[0]) or [0]
        if batch != self.batch:
            self.refuse("does not keep the batch as its first axis")
        return real.reshaped(shape or [1])

    def then(self, real: Real, *steps: Step) -> Real:
        for step in steps:
            real = self.lowering.then(real, step)
        return real

    def quantise(self, real: Real, quantizer: Quantizer) -> Real:
        return quantise(self.lowering, real, quantizer, self.node.output[0])
