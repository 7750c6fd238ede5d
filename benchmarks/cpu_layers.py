"""Convolutions and 2 to 8 bits beside ONNX Runtime int8 and Larq Compute Engine, as Markdown.

Needs the `train` extra, and `pip install larq-compute-engine==0.16.0`.
docs/cpu.md explains the method.
"""

import logging
from importlib.metadata import version

import numba
import numpy as np
from onnx import helper

from benchmarks.cpu_cases import BINARY_CASES, LOW_BIT_CASES, graph_of
from benchmarks.cpu_timing import (
    microseconds_a_sample,
    onnx_runner,
    print_header,
    print_row,
    print_versions,
)
from bnn.api.network import Network
from bnn.network import BINARY, Conv, Dense, Pool, Weighted

SINGLES = 4


def as_picture(shape):
    """The peers' fast paths are for two spatial axes."""
    return (1, *shape) if len(shape) == 2 else shape


def onnx_int8(graph):
    """The same layers on bytes. Weights run from -63 to 63, where ONNX Runtime cannot saturate.

    It moves each convolution to channels last, which cancels the transposes here.
    """
    rng, shape = np.random.default_rng(0), as_picture(graph.input.shape)
    constants, nodes = {"one": np.float32(1), "u0": np.uint8(0), "s0": np.int8(0)}, []

    def add(operator, *inputs, **attributes):
        names = [f"x{len(nodes)}", *inputs], [f"x{len(nodes) + 1}"]
        nodes.append(helper.make_node(operator, *names, **attributes))

    def product(operator, layer, *size, **attributes):
        constants[layer.name] = rng.integers(-63, 64, size, np.int8)
        constants[scale := f"{layer.name} scale"] = np.float32(0.03 / layer.fan_in**0.5)
        add(operator, "one", "u0", layer.name, scale, "s0", "one", "u0", **attributes)

    if spatial := len(shape) > 1:
        add("Transpose", perm=[0, 3, 1, 2])
    for layer in graph.layers:
        if isinstance(layer, Conv):
            window = layer.window.as_2d()
            size = layer.neurons, layer.weights.shape[-1], *window.size
            options = {"strides": window.stride, "pads": np.ravel(window.padding, "F").tolist()}
            product("QLinearConv", layer, *size, **options, group=layer.groups)
        elif isinstance(layer, Pool):
            add(
                "MaxPool", kernel_shape=layer.window.as_2d().size, strides=layer.window.as_2d().size
            )
        elif isinstance(layer, Dense):
            if spatial:
                add("Transpose", perm=[0, 2, 3, 1])
                add("Flatten")
            product("QLinearMatMul", layer, layer.fan_in, layer.neurons)
            spatial = False
    run = onnx_runner(nodes, constants, shape)
    return lambda batch: run(batch.reshape(-1, *shape))


def larq_model(graph):
    """The same layers in Larq, in the forms that suit its engine best.

    That has binary kernels only for convolutions, so dense layers become those. Padding is 1.
    """
    from bnn.backend import keras, larq

    x = first = keras.Input(as_picture(graph.input.shape), batch_size=1)
    for layer in graph.layers:
        if isinstance(layer, Pool):
            x = keras.layers.MaxPool2D(layer.window.as_2d().size)(x)
        if not isinstance(layer, Weighted):
            continue
        signs = graph.tensors[layer.sources[0]].values == BINARY
        options = {"input_quantizer": "ste_sign" if signs else None, "kernel_size": x.shape[1:3]}
        if isinstance(layer, Conv):
            window = layer.window.as_2d()
            options |= {"kernel_size": window.size, "strides": window.stride}
            options |= {"padding": "same" if window.padded else "valid"}
        if isinstance(layer, Conv) and layer.groups > 1:
            options |= {"depthwise_quantizer": "ste_sign", "depthwise_constraint": "weight_clip"}
            x = larq.layers.QuantDepthwiseConv2D(use_bias=False, **options)(x)
        else:
            options |= {"kernel_quantizer": "ste_sign", "kernel_constraint": "weight_clip"}
            options |= {"pad_values": float(signs), "use_bias": False}
            x = larq.layers.QuantConv2D(layer.neurons, **options)(x)
        x = keras.layers.BatchNormalization()(x)
    return keras.Model(first, x)


def larq_microseconds(graph):
    """The best of the engine's settings. It takes one sample at a time, as floats."""
    model = larq_model(graph)
    import larq_compute_engine as lce

    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    converted = lce.convert_keras_model(model)
    sample = [np.random.default_rng(0).normal(size=model.input_shape).astype(np.float32)]
    engines = [
        lce.testing.Interpreter(converted, use_indirect_bgemm=indirect, use_xnnpack=True)
        for indirect in (False, True)
    ]
    return min(microseconds_a_sample([engine.interpreter.predict for engine in engines], [sample]))


def print_table(cases, with_larq):
    peers = ["ONNX Runtime int8, µs", *["Larq Compute Engine, µs"] * with_larq]
    print_header("Network", "Batch", "bnn-kit, µs", "G MAC/s", *peers, "Ratio")
    for case in cases:
        raw = np.random.default_rng(0).integers(0, 256, (256, *case.shape), np.uint8)
        network = Network(graph_of(case, raw[:8]))
        if not np.array_equal(network.scores(raw[:12]), network.reference_scores(raw[:12])):
            raise SystemExit(f"{case.name}: the kernels differ from the reference interpreter.")
        runners = [network.scores, onnx_int8(network.graph)]
        larq = [larq_microseconds(network.graph)] if with_larq else []
        large = raw if len(case.shape) == 1 else raw[:32]
        for batches in ([large], np.split(raw[:SINGLES], SINGLES)):
            ours, *others = *microseconds_a_sample(runners, batches), *larq
            speed, ratio = network.graph.macs / ours / 1000, min(others) / ours
            times = [f"{time:,.1f}" for time in (ours, *others)]
            print_row(
                case.name, len(batches[0]), times[0], f"{speed:.0f}", *times[1:], f"{ratio:.2f}×"
            )


def main():
    numba.config.NUMBA_NUM_THREADS = 1
    print_versions(f"Larq Compute Engine {version('larq-compute-engine')}")
    print_table(BINARY_CASES, with_larq=True)
    print_table(LOW_BIT_CASES, with_larq=False)


if __name__ == "__main__":
    main()
