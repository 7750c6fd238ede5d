"""ONNX operators that map each value on its own. Quantizers run the qonnx package's functions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import onnx
from qonnx.custom_op.general import bipolar_quant, intquant, trunc

from bnn.convert import curves, operations
from bnn.convert.onnx.site import Site
from bnn.convert.real import Form, Real, Step
from bnn.convert.settle import Quantizer


def arithmetic(site: Site) -> Real:
    kind, operands = site.node.op_type, [site.operand(n) for n in range(len(site.node.input))]
    if site.get("axis") is not None:
        site.refuse("broadcasts along an axis, as before opset 7. Export it with a later opset")
    if all(isinstance(operand, Real) for operand in operands):
        if kind in ("Mul", "Div"):
            site.refuse("multiplies or divides two results, which is not supported")
        factors = [1.0, -1.0] if kind == "Sub" else [1.0] * len(operands)
        return operations.add(site.lowering, operands, factors) if operands[1:] else operands[0]
    if len(operands) > 2:
        site.refuse("sums a constant with several other inputs. Add the constant on its own")
    first = isinstance(operands[0], Real)
    real = site.real(not first)
    constant = site.each(first, real)
    if constant.dtype.kind != "f" or (kind == "Div" and not first):
        site.refuse("divides by a result, or computes on integers; neither is supported")
    if kind == "Sub" and not first:
        return site.shaped(site.then(negate(site, real), curves.plus(site.name, constant)))
    step = {"Mul": curves.times, "Div": curves.over}.get(kind, curves.plus)
    return site.shaped(site.then(real, step(site.name, -constant if kind == "Sub" else constant)))


def negate(site: Site, real: Real | None = None) -> Real:
    return site.then(real or site.real(), curves.times(site.name, np.float32(-1)))


def batch_norm(site: Site) -> Real:
    if site.get("training_mode") or not site.get("spatial", 1):
        site.refuse("is in training mode, or not by channel. Export the model for inference")
    real = site.real()
    gamma, beta, mean, variance = (_by_channel(site.constant(n), real) for n in (1, 2, 3, 4))
    with np.errstate(all="ignore"):
        factor = 1 / np.sqrt(variance + np.float32(site.get("epsilon", 1e-5))) * gamma
    return site.then(real, curves.batch_norm(site.name, factor, mean, beta))


def clip(site: Site) -> Real:
    least, most = (site.listed(n, key) for n, key in ((1, "min"), (2, "max")))
    return site.then(site.real(), Step.clamp(site.name, *(least or [-np.inf]), *(most or [np.inf])))


def activation(site: Site) -> Real:
    real, name = site.real(), site.name
    steps: dict[str, Callable[[], Step]] = {
        "Elu": lambda: curves.elu(name, site.get("alpha", 1.0)),
        "LeakyRelu": lambda: curves.leaky(name, np.float32(site.get("alpha", 0.01))),
        "PRelu": lambda: curves.leaky(name, site.each(1, real)),
        "Relu": lambda: Step.clamp(name, 0),
        "Sigmoid": lambda: Step(name, Form.SIGMOID, curves.sigmoid, kind="a sigmoid"),
        "Tanh": lambda: Step(name, Form.CURVE, np.tanh, kind="tanh"),
    }
    return site.then(real, steps[site.node.op_type]())


def softmax(site: Site) -> Real:
    real = site.real()
    axis = site.axis(site.get("axis", -1 if site.opset >= 13 else 1), real)
    if site.opset >= 13:
        return site.lowering.softmax(real, axis)
    # Before opset 13, it works on all axes from that one on.
    return site.lowering.softmax(real.reshaped((*real.shape[:axis], -1)), -1).reshaped(real.shape)


def cast(site: Site) -> Real:
    kind = onnx.helper.tensor_dtype_to_np_dtype(site.get("to"))
    if kind in (np.float32, np.float64):
        return site.then(site.real(), Step.line(site.name, lambda x: x.astype(kind)))
    if kind != np.int64:
        site.refuse(f"casts to {kind}; only float32, float64 and int64 are supported")
    return site.then(site.real(), Step(site.name, Form.CURVE, np.trunc))


def gather(site: Site) -> Real:
    table, real = site.constant(0), site.real(1)
    if table.ndim != 1:
        site.refuse("looks up rows; only a table of single values is supported")

    def look_up(places: np.ndarray) -> np.ndarray:
        return table[places.clip(-len(table), len(table) - 1).astype(np.int64)]

    return site.then(real, Step(site.name, Form.TABLE, look_up))


def rounding(site: Site) -> Real:
    functions: dict[str, Callable] = {
        "Ceil": np.ceil,
        "Floor": np.floor,
        "Round": np.rint,
        "Sign": np.sign,
    }
    step = Step(site.name, Form.CURVE, functions[site.node.op_type])
    return site.quantise(
        site.real(), Quantizer(step, 1, -1, 3 if step.function is np.sign else None)
    )


def bipolar(site: Site) -> Real:
    scale = site.each(1, real := site.real())
    step = Step(site.name, Form.CURVE, bipolar_quant.binary_quant, (scale,))
    return site.quantise(real, Quantizer(step, 2 * scale, -scale, 2))


def int_quant(site: Site) -> Real:
    real = site.real()
    scale, zero, bits = site.each(1, real), site.each(2, real), _bits(site, 3)
    signed, narrow = site.get("signed", 1), site.get("narrow", 0)
    mode = site.get("rounding_mode", "ROUND")

    def function(x: np.ndarray, scale: np.ndarray, zero: np.ndarray) -> np.ndarray:
        return intquant.int_quant(x, scale, zero, bits, signed, narrow, mode).astype(np.float32)

    low, high, apart = (-1, 1, 2) if bits == 1 and signed else (*_ends(signed, narrow, bits), 1)
    step = Step(site.name, Form.CURVE, function, (scale, zero))
    lowest = (low - zero.astype(np.float64)) * scale
    return site.quantise(real, Quantizer(step, apart * scale, lowest, (high - low) // apart + 1))


def truncate(site: Site) -> Real:
    real, mode = site.real(), site.get("rounding_mode", "FLOOR")
    scale, zero, wide = site.each(1, real), site.each(2, real), _bits(site, 3)
    if len(site.node.input) == 5:
        bits = _bits(site, 4)

        def shift(x: np.ndarray, scale: np.ndarray, zero: np.ndarray) -> np.ndarray:
            return trunc.trunc_v1(x, scale, zero, wide, bits, mode)

        step = Step(site.name, Form.CURVE, shift, (scale, zero))
        return site.quantise(real, Quantizer(step, scale, -zero.astype(np.float64) * scale, None))

    unit, bits = site.each(4, real), _bits(site, 5)
    signed, narrow = site.get("signed", 1), site.get("narrow", 0)

    def function(
        x: np.ndarray, scale: np.ndarray, zero: np.ndarray, unit: np.ndarray
    ) -> np.ndarray:
        return trunc.trunc_v2(x, scale, zero, wide, narrow, signed, unit, bits, mode)

    low, high = _ends(signed, narrow, bits)
    lowest = (low - zero / 2.0 ** np.rint(np.log2(unit / scale, dtype=np.float64))) * unit
    step = Step(site.name, Form.CURVE, function, (scale, zero, unit))
    return site.quantise(real, Quantizer(step, unit, lowest, high - low + 1))


def multi_threshold(site: Site) -> Real:
    """Counts as the qonnx package does, but by searching, as it is called on many values."""
    real, table = site.real(), np.sort(site.constant(1))
    layout = site.get("data_layout") or {2: "NWC"}.get(len(real.shape), "NC")
    rows = np.arange(len(table)).reshape(-1, *[1] * (len(real.shape) - max(1, layout.find("C"))))
    unit, lowest = site.get("out_scale", 1.0), site.get("out_bias", 0.0)

    def function(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        columns = x.reshape(-1, len(rows)).T
        counts = [table[n].searchsorted(c, "right") for n, c in zip(rows, columns, strict=True)]
        return unit * np.stack(counts, axis=-1).reshape(x.shape).astype(x.dtype) + lowest

    step = Step(site.name, Form.CURVE, function, (rows,))
    return site.quantise(real, Quantizer(step, unit, lowest, table.shape[1] + 1))


def quantize_linear(site: Site) -> Real:
    real = site.real()
    scale, zero = _scale_and_zero(site, real)
    limits = np.iinfo(site.constant(2, np.uint8(0)).dtype)

    def function(x: np.ndarray, scale: np.ndarray, zero: np.ndarray) -> np.ndarray:
        return (np.rint(x / scale) + zero).clip(limits.min, limits.max)

    step = Step(site.name, Form.CURVE, function, (scale, zero))
    return site.quantise(real, Quantizer(step, 1, limits.min, limits.max - limits.min + 1))


def dequantize_linear(site: Site) -> Real:
    scale, zero = _scale_and_zero(site, real := site.real())
    return site.then(real, curves.plus(site.name, -zero), curves.times(site.name, scale))


def _scale_and_zero(site: Site, real: Real) -> tuple[np.ndarray, np.ndarray]:
    if site.get("block_size") or site.get("output_dtype"):
        site.refuse("has a block_size or an output_dtype, which is not supported")
    scale, zero = site.constant(1), site.constant(2, np.zeros(1)).astype(np.float32)
    axis = site.axis(site.get("axis", 1), real) if scale.size > 1 else 0
    return _by_channel(scale, real, axis), _by_channel(zero, real, axis)


def _by_channel(array: np.ndarray, real: Real, axis: int = 0) -> np.ndarray:
    return array.reshape(-1, *[1] * (len(real.shape) - 1 - axis))


def _bits(site: Site, number: int) -> np.ndarray:
    bits = site.constant(number)
    if bits.size != 1 or bits.item() not in range(1, 65):
        site.refuse(f"needs one whole bit width, not {bits.ravel()[:4]}")
    return bits.reshape(1)


def _ends(signed: bool, narrow: bool, bits: np.ndarray) -> tuple[int, int]:
    width = int(bits.item())
    return intquant.min_int(signed, narrow, width), intquant.max_int(signed, narrow, width)
