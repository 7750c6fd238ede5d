"""What the CPU benchmarks share: the clock, the tables and ONNX Runtime's settings."""

import platform
import sys
import time

import llvmlite.binding
import numba
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

ROUNDS = 7
ROUND_SECONDS = 0.02

# CPU time leaves out other programs' turns on the core, but Windows counts it in steps of 16 ms.
CPU_CLOCK = time.perf_counter if sys.platform == "win32" else time.process_time


def microseconds_a_sample(runners, batches, clock=CPU_CLOCK):
    """Each runner's best round. They take turns, so that all meet the same machine."""
    best = [float("inf")] * len(runners)
    for _ in range(ROUNDS):
        for index, run in enumerate(runners):
            run(batches[0][:64])
            samples, start = 0, clock()
            while (elapsed := clock() - start) < ROUND_SECONDS:
                for batch in batches:
                    run(batch)
                samples += len(batches) * len(batches[0])
            best[index] = min(best[index], 1e6 * elapsed / samples)
    return best


def onnx_runner(nodes, constants, shape, kind=TensorProto.UINT8):
    """From `x0` to the last node's result, on one thread, with every optimisation."""
    output = nodes[-1].output[0]
    graph = helper.make_graph(
        nodes,
        "int8",
        [helper.make_tensor_value_info("x0", kind, [None, *shape])],
        [helper.make_tensor_value_info(output, kind, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda batch: runtime.run([output], {"x0": batch})


def print_versions(others):
    print(
        f"{llvmlite.binding.get_host_cpu_name()}, {platform.system()}, "
        f"Python {platform.python_version()}, Numba {numba.__version__}, "
        f"ONNX Runtime {onnxruntime.__version__}, {others}. "
        "Times are for one sample, on one core."
    )


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))
