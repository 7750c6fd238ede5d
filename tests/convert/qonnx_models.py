"""Hand-assembled QONNX models, and seeded random ones. The qonnx executor gives their results."""

import math

import numpy as np
import onnx
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

from tests.convert.cases import RandomModel

DOMAIN = "qonnx.custom_op.general"
CUSTOM = "Quant IntQuant BipolarQuant Trunc MultiThreshold Im2Col MaxPoolNHWC QuantAvgPool2d"


class Sketch:
    """Nodes take tensor names, or constants as arrays or numbers."""

    def __init__(self, *shape, batch=1, opset=13, custom_opset=1):
        self.nodes, self.constants = [], []
        self.shape, self.versions = (batch, *shape), (("", opset), (DOMAIN, custom_opset))

    def __call__(self, operator, *inputs, name=None, domain=None, **attributes):
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        output = f"t{len(self.nodes)}"
        if domain is None:
            domain = DOMAIN if operator in CUSTOM.split() or "Xnor" in operator else ""
        self.nodes.append(
            onnx.helper.make_node(operator, names, [output], name, domain=domain, **attributes)
        )
        return output

    def constant(self, value):
        integers = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
        array = value if integers else np.array(value, np.float32)
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def quant(self, x, scale, bits, signed=1, narrow=0, zero=0, mode="ROUND", operator="Quant"):
        return self(
            operator, x, scale, zero, bits, signed=signed, narrow=narrow, rounding_mode=mode
        )

    def model(self, *outputs):
        info = onnx.helper.make_tensor_value_info
        ends = [info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        given = [info("x", onnx.TensorProto.FLOAT, self.shape)]
        graph = onnx.helper.make_graph(self.nodes, "sketch", given, ends, self.constants)
        opsets = [onnx.helper.make_opsetid(*version) for version in self.versions]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def save(self, folder, *outputs):
        onnx.save(self.model(*outputs), path := folder / "model.onnx")
        return path

    def sizes(self, name):
        if name == "x":
            return self.shape[1:]
        return ModelWrapper(self.model(name)).transform(InferShapes()).get_tensor_shape(name)[1:]


def executed(path, batch, infer=True):
    """Each output of the executor, for one sample at a time."""
    model = ModelWrapper(str(path))
    model = model.transform(InferShapes()) if infer else model
    name = model.graph.input[0].name
    runs = [execute_onnx(model, {name: np.float32(sample[None])}) for sample in batch]
    return [np.concatenate([run[output.name] for run in runs]) for output in model.graph.output]


class RandomQonnx(RandomModel):
    def __init__(self, seed, folder, exact=False):
        super().__init__(seed, exact)
        self.second_trunc = self.chance(0.5)
        self.add = Sketch(self.channels, *self.lengths, custom_opset=1 + self.second_trunc)
        x = "x" if self.chance(0.3) else self.activation("x")
        for _ in range(self.number(1, 3) if self.lengths else 0):
            x = self.block(x)
        if self.lengths:
            x = self.head(x)
        for _ in range(self.number(0, 2)):
            x = self.activation(self.norm(self.dense(x, self.number(1, 40))))
        x = self.dense(x, self.number(2, 11))
        self.path = self.add.save(folder, self.norm(x) if self.chance(0.6) else x)

    def raw(self, count):
        return np.moveaxis(super().raw(count), -1, 1)

    def labels(self, raw):
        scaled = np.moveaxis(self.scaled(np.moveaxis(raw, 1, -1)), -1, 1)
        return executed(self.path, scaled)[0].argmax(axis=-1)

    def scale(self, *shape):
        shape = shape if self.chance(0.5) else ()
        if self.exact:
            return 2.0 ** self.rng.integers(-3, 1, shape)
        return self.rng.uniform(0.05, 0.6, shape)

    def weights(self, *shape, neuron_axis=0):
        latent = self.rng.normal(0, 0.7, shape) * (self.rng.random(shape) > 0.05)
        scale = self.scale(*[n if axis == neuron_axis else 1 for axis, n in enumerate(shape)])
        if self.chance(0.45):
            return self.add("BipolarQuant", latent, scale)
        bits = self.number(1, 4 if self.exact else 8)
        scale = scale / 2 ** max(0, bits - 3)
        return self.add.quant(latent, scale, bits, narrow=self.number(0, 1))

    def activation(self, x):
        channels, *lengths = self.add.sizes(x)
        bits = self.number(1, 4 if self.exact else 8)
        match self.pick("bipolar", "bipolar", "signed", "relu", "thresholds"):
            case "bipolar":
                return self.add("BipolarQuant", x, self.scale())
            case "thresholds":
                rows = self.pick(1, channels)
                table = self.awkward(rows * (2**bits - 1), 2).reshape(rows, -1)
                numbers = {"out_scale": self.pick(1.0, 2.0, 0.5), "out_bias": self.pick(0.0, -1.0)}
                layout = "NC" + "HW"[2 - len(lengths) :]
                return self.add(
                    "MultiThreshold", x, table, out_dtype="FLOAT32", data_layout=layout, **numbers
                )
            case "relu":
                return self.add.quant(self.add("Relu", x), self.scale(), bits, signed=0)
        return self.add.quant(
            x,
            self.scale(channels, *[1] * len(lengths)) if self.chance(0.2) else self.scale(),
            bits,
            narrow=self.number(0, 1),
            zero=self.pick(0, 0, 1),
            mode=self.pick("ROUND", "ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"),
            operator=self.pick("Quant", "IntQuant"),
        )

    def norm(self, x):
        epsilon = self.pick(1e-3, 1e-5, 2**-10)
        statistics = self.norm_statistics(self.add.sizes(x)[0], epsilon, 1.0)
        return self.add("BatchNormalization", x, *statistics, epsilon=epsilon)

    def dense(self, x, units):
        (inputs,) = self.add.sizes(x)
        if self.chance(0.5):
            return self.add("MatMul", x, self.weights(inputs, units, neuron_axis=1))
        bias = np.rint(self.awkward(units)) if self.exact else self.awkward(units)
        return self.add("Gemm", x, self.weights(units, inputs), bias, transB=1)

    def conv(self, x, filters=None, same=False):
        channels, *lengths = self.add.sizes(x)
        groups = self.pick(1, 1, channels) if not filters else 1
        filters = filters or groups * self.number(1, 8 if groups == 1 else 2)
        size = [self.number(1, min(3, n)) for n in lengths]
        if self.chance(0.2):
            window = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        else:
            apart = self.pick(1, 1, 2)
            spare = [(n - 1) * apart for n in size]
            before = [self.number(0, n) for n in spare]
            after = [
                n - b + (not same) * self.number(0, 1) for n, b in zip(spare, before, strict=True)
            ]
            window = {"pads": before + after, "dilations": [apart] * len(size)}
            window["strides"] = [1 if same else self.pick(1, 1, 2) for _ in size]
        bias = [self.awkward(filters)] if self.chance(0.4) and not self.exact else []
        weights = self.weights(filters, channels // groups, *size)
        return self.add("Conv", x, weights, *bias, group=groups, kernel_shape=size, **window)

    def pool(self, x, kind="MaxPool"):
        size = [self.number(1, min(3, n)) for n in self.add.sizes(x)[1:]]
        window = {"kernel_shape": size, "strides": [self.number(1, n) for n in size]}
        window["pads"] = [self.number(0, n // 2) for n in size] * 2
        if kind == "AveragePool" and self.chance(0.5):
            return self.add(kind, x, count_include_pad=1, **window)
        # With padding too, ONNX's own shape inference disagrees with its runtime.
        return self.add(kind, x, ceil_mode=int(not any(window["pads"])), **window)

    def truncated_average(self, x):
        scale = self.scale()
        mean = self.pool(self.add.quant(x, scale, 4, signed=0), "AveragePool")
        if self.second_trunc:
            return self.add(
                "Trunc", mean, scale / 4, 0, 6, scale, 4, rounding_mode="ROUND", signed=0
            )
        return self.add("Trunc", mean, scale / 4, 0, 6, 4, rounding_mode="FLOOR")

    def block(self, x):
        channels, *lengths = self.add.sizes(x)
        match self.pick(
            "plain", "plain", "plain", "residual", "joined", "larger", "padded", "mean"
        ):
            case "residual":
                branch = self.norm(self.conv(x, channels, same=True))
                branch = self.activation(branch) if self.exact or self.chance(0.5) else branch
                return self.activation(self.add("Add", x, branch))
            case "joined":
                return self.add("Concat", x, self.activation(self.conv(x, same=True)), axis=1)
            case "larger" if math.prod(lengths) < 100:
                x = self.add("Resize", x, np.zeros(0), [1, 1, *[2] * len(lengths)], mode="nearest")
            case "padded":
                amounts = np.array([0, 0, *[1] * len(lengths)] * 2)
                x = self.add("Pad", x, amounts, self.pick(-1, 0, 1))
                weights = self.weights(4, channels, *[3] * len(lengths))
                return self.activation(self.norm(self.add("Conv", x, weights)))
            case "mean" if not self.exact:
                return self.truncated_average(self.norm(self.conv(x)))
        x = self.conv(x)
        steps = [self.norm, self.activation]
        steps.insert(self.number(0, 2), self.pool if self.chance(0.6) else lambda x: x)
        for step in steps:
            x = step(x)
        return x

    def head(self, x):
        if self.chance(0.3):
            x = self.add("GlobalMaxPool" if self.exact else "GlobalAveragePool", x)
        return (
            self.add("Flatten", x)
            if self.chance(0.5)
            else self.add("Reshape", x, np.array([1, -1]))
        )
