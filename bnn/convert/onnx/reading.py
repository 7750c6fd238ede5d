"""Opening an ONNX file, and cleaning it up with the qonnx package."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import numpy as np
import onnx
import onnxruntime
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.fold_constants import FoldConstantsFiltered
from qonnx.transformation.general import SortGraph
from qonnx.transformation.infer_shapes import InferShapes

from bnn.convert.lowering import MAX_VALUES, MAX_WEIGHTS, check_model_size
from bnn.convert.source import fixed_shape
from bnn.errors import BnnError, briefly
from bnn.network.storage import MAX_LAYERS

DOMAIN = "qonnx.custom_op.general"
CUSTOM = (
    *("BipolarQuant", "IntQuant", "MultiThreshold", "Quant", "Trunc"),
    *("Im2Col", "MaxPoolNHWC", "QuantAvgPool2d", "XnorPopcountMatMul"),
)

_DAMAGED = "It is cut off, damaged, or neither a Keras nor an ONNX model"
_OLD_DOMAINS = ("finn", "finn.custom_op.general", "onnx.brevitas")
_ON_CONSTANTS = ("Abs", "Constant", "Pow", "Reciprocal", "Shape", "Slice", "Sqrt", "Where")


def load(path: Path) -> onnx.ModelProto:
    """With its weights, which onnx takes only from files in the model's own folder."""
    with failure_named(_DAMAGED):
        model = onnx.load(path, "protobuf", load_external_data=False)
        if not model.graph.node or not model.graph.output:
            raise ValueError("it has no graph")
        _check_size(model)
    with failure_named("Its weights are in another file, which is missing or damaged"):
        onnx.load_external_data_for_model(model, str(path.parent))
    return model


def read(path: Path, operators: Collection[str], shape: Sequence[int] | None) -> ModelWrapper:
    """A model with known operators only, fixed shapes, and all that is constant folded."""
    model = load(path)
    with failure_named(_DAMAGED):
        _admit(model, {*operators, *_ON_CONSTANTS})
    with failure_named("The qonnx package cannot clean it up"):
        _with_one_input(model, shape)
        wrapper = ModelWrapper(model)
        for change in (SortGraph(), InferShapes(), FoldConstantsFiltered(_folds)):
            wrapper = wrapper.transform(change, make_deepcopy=False, cleanup=False)
            _check_tensors(wrapper)
        return wrapper.cleanup()


def only_input(graph: onnx.GraphProto) -> onnx.ValueInfoProto:
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in constants]
    if len(inputs) != 1:
        raise BnnError(f"The model has {len(inputs)} inputs. Join them into one.")
    return inputs[0]


def name_of(node: onnx.NodeProto) -> str:
    return node.name or f"{node.op_type}_{node.output[0]}"


def refuse(node: onnx.NodeProto, cause: str) -> NoReturn:
    raise BnnError(f"Layer {name_of(node)!r} {cause}.")


@contextmanager
def quiet() -> Iterator[None]:
    onnxruntime.set_default_logger_severity(4)
    with warnings.catch_warnings(action="ignore"):
        yield


def _admit(model: onnx.ModelProto, operators: Collection[str]) -> None:
    """The qonnx package imports the module that a node's domain names, so only its own pass."""
    if len(model.graph.node) > 2 * MAX_LAYERS:
        raise BnnError(f"It has more than the limit of {2 * MAX_LAYERS:,} nodes.")
    for node in model.graph.node:
        custom = node.op_type in CUSTOM
        domains = (DOMAIN, *_OLD_DOMAINS) if custom else ("", "ai.onnx")
        if node.op_type not in operators or node.domain not in domains:
            kind = f"{node.domain}.{node.op_type}".lstrip(".")
            refuse(node, f"is a {kind[:80]!r}, which is not supported. See docs/import.md")
        node.domain = domains[0]
    standard = next(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
    # The two versions of Trunc differ in their inputs, whatever version a file declares.
    custom_version = 1 + any(n.op_type == "Trunc" and len(n.input) == 6 for n in model.graph.node)
    del model.opset_import[:], model.functions[:]
    versions = (("", standard), (DOMAIN, custom_version))
    model.opset_import.extend(onnx.helper.make_opsetid(*version) for version in versions)


def _check_size(model: onnx.ModelProto) -> None:
    tensors = model.graph.initializer
    lengths = (int(e.value) for t in tensors for e in t.external_data if e.key == "length")
    check_model_size(sum(math.prod(tensor.dims) for tensor in tensors), sum(lengths))


def _check_tensors(model: ModelWrapper) -> None:
    for info in (*model.graph.value_info, *model.graph.output):
        sizes = (size.dim_value for size in info.type.tensor_type.shape.dim)
        if math.prod(sizes) > MAX_WEIGHTS and (node := model.find_producer(info.name)):
            refuse(node, f"gives more than the limit of {MAX_WEIGHTS:,} values")


def _with_one_input(model: onnx.ModelProto, shape: Sequence[int] | None) -> None:
    """Constants become initializers, and every shape but the input's is left to be inferred."""
    graph, model.ir_version = model.graph, max(model.ir_version, 4)
    for node in [node for node in graph.node if node.op_type == "Constant"]:
        value = onnx.helper.get_attribute_value(node.attribute[0])
        if not isinstance(value, onnx.TensorProto):
            kind = "float32" if "float" in node.attribute[0].name else "int64"
            value = onnx.numpy_helper.from_array(np.array(value, kind))
        graph.initializer.append(value)
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)
    given = only_input(graph)
    tensor = given.type.tensor_type
    batch, *declared = (size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim)
    sizes = (batch or 1, *fixed_shape(declared, shape))
    if math.prod(sizes) > MAX_VALUES:
        raise BnnError(f"Its input has more than the limit of {MAX_VALUES:,} values.")
    only = onnx.helper.make_tensor_value_info(given.name, tensor.elem_type, sizes)
    # The qonnx package infers these nodes' shapes only from their inputs' stored ones.
    needed = {n.input[0] for n in graph.node if n.op_type in ("MaxPoolNHWC", "QuantAvgPool2d")}
    stored = [info for info in graph.value_info if info.name in needed]
    del graph.input[:], graph.value_info[:]
    graph.value_info.extend(stored)
    graph.input.append(only)
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _folds(model: ModelWrapper, node: onnx.NodeProto) -> bool:
    """A node waits until its shapes are known, so that nothing huge is ever computed."""
    shapes = [model.get_tensor_shape(name) for name in (node.input[0], node.output[0])]
    if any(shape is None or 0 in shape for shape in shapes):
        return False
    held = sum(math.prod(tensor.dims) for tensor in model.graph.initializer)
    if held + math.prod(shapes[1]) > 4 * MAX_WEIGHTS:
        refuse(node, f"takes the model past the limit of {MAX_WEIGHTS:,} weights")
    return True


@contextmanager
def failure_named(cause: str) -> Iterator[None]:
    try:
        with quiet():
            yield
    except BnnError:
        raise
    except Exception as error:  # qonnx and protobuf raise plain exceptions
        raise BnnError(f"{cause} ({briefly(error)}). Export it again.") from error
