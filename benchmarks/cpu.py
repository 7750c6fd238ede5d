"""One-bit dense networks beside ONNX Runtime int8 and TensorFlow float32, as Markdown tables.

Needs the `test` and `train` extras. docs/cpu.md explains the method.
"""

import time
from itertools import pairwise

import numba
import numpy as np
import tensorflow as tf
from onnx import helper

from benchmarks.cpu_timing import (
    microseconds_a_sample,
    onnx_runner,
    print_header,
    print_row,
    print_versions,
)
from bnn.api.network import Network, load, shipped_networks
from bnn.cpu.threads import thread_count
from bnn.data.sources import load_data
from bnn.network import dense_chain
from tests.networks import random_bytes, random_graph

LFC = (784, 1024, 1024, 1024, 10)
BATCH = 1024
SINGLES = 64


def cases():
    """Real digits are mostly dark, which helps the first layer. Noise is its worst case."""
    digits = load_data("mnist-5k").train.x.reshape(-1, 784)
    digits = np.random.default_rng(0).permutation(digits)[:BATCH]
    if "mnist-lfc" in shipped_networks():
        yield "`mnist-lfc`, digits", load("mnist-lfc"), digits
    else:
        yield "LFC, random weights, digits", Network(random_graph(LFC)), digits
    for name, graph in [
        ("LFC", random_graph(LFC)),
        ("Ternary LFC", random_graph(LFC, ternary=range(4))),
        ("300-100-50-7", random_graph((300, 100, 50, 7))),
        ("3000-3000-2000-100", random_graph((3000, 3000, 2000, 100))),
    ]:
        yield f"{name}, random weights, noise", Network(graph), random_bytes(graph, BATCH)


def peer_weights(network):
    """Matrices of the network's sizes, from -63 to 63, where ONNX Runtime cannot saturate."""
    layers = dense_chain(network.graph).dense_layers
    sizes = [layers[0].fan_in, *(layer.neurons for layer in layers)]
    rng = np.random.default_rng(0)
    return [rng.integers(-63, 64, shape, np.int8) for shape in pairwise(sizes)]


def onnx_int8(matrices, operator):
    """Bytes from end to end. Requantising is fused, and its clamp at zero is the ReLU."""
    constants = {"one": np.float32(1), "u0": np.uint8(0), "s0": np.int8(0)}
    nodes = []
    for n, matrix in enumerate(matrices):
        constants |= {f"w{n}": matrix, f"scale{n}": np.float32(0.03 / len(matrix) ** 0.5)}
        factors = [f"x{n}", "one", "u0", f"w{n}", f"scale{n}", "s0"]
        no_bias, domain = ([""], "com.microsoft") if operator == "QGemm" else ([], "")
        inputs = [*factors, *no_bias, "one", "u0"]
        nodes.append(helper.make_node(operator, inputs, [f"x{n + 1}"], domain=domain))
    return onnx_runner(nodes, constants, [len(matrices[0])])


def tensorflow_float32(matrices):
    weights = [tf.constant(matrix / 500, tf.float32) for matrix in matrices]

    @tf.function(input_signature=[tf.TensorSpec([None, len(matrices[0])], tf.uint8)])
    def forward(batch):
        x = tf.cast(batch, tf.float32) / 127.5 - 1
        for matrix in weights[:-1]:
            x = tf.tanh(x @ matrix)
        return x @ weights[-1]

    return lambda batch: forward(batch).numpy()


def print_one_core():
    numba.config.NUMBA_NUM_THREADS = 1
    print_header(
        "Network and input",
        "Batch",
        "bnn-kit, µs",
        "G MAC/s",
        "ONNX Runtime int8, µs",
        "Ratio",
        "TensorFlow float32, µs",
        "Ratio",
    )
    for name, network, raw in cases():
        if not np.array_equal(network.scores(raw), network.reference_scores(raw)):
            raise SystemExit(f"{name}: the kernels differ from the reference interpreter.")
        matrices = peer_weights(network)
        peers = [onnx_int8(matrices, operator) for operator in ("QLinearMatMul", "QGemm")]
        runners = [network.scores, tensorflow_float32(matrices), *peers]
        for batches in ([raw], np.split(raw[:SINGLES], SINGLES)):
            ours, real, *int8 = microseconds_a_sample(runners, batches)
            cells = [f"{ours:,.2f}", f"{network.graph.macs / ours / 1000:,.0f}"]
            for peer in (min(int8), real):
                cells += [f"{peer:,.2f}", f"{peer / ours:.1f}×"]
            print_row(name, len(batches[0]), *cells)


def print_scaling(most_threads):
    network = Network(random_graph(LFC))
    raw = random_bytes(network.graph, 20_000)
    print_header("Threads", "LFC on noise, samples/s", "Speed-up")
    times = {}
    for threads in sorted({min(2**n, most_threads) for n in range(most_threads.bit_length() + 1)}):
        numba.config.NUMBA_NUM_THREADS = threads
        (times[threads],) = microseconds_a_sample([network.scores], [raw], time.perf_counter)
        print_row(threads, f"{1e6 / times[threads]:,.0f}", f"{times[1] / times[threads]:.2f}×")


def main():
    most_threads = thread_count()
    tf.config.set_visible_devices([], "GPU")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    print_versions(f"TensorFlow {tf.__version__}")
    print_one_core()
    print_scaling(most_threads)


if __name__ == "__main__":
    main()
