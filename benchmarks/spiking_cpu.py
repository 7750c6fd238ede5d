"""Spiking networks on one core, beside ONNX Runtime: python -m benchmarks.spiking_cpu

Weights are random and frames synthetic. ONNX Runtime gets the same convolutions with a ReLU in
place of the neurons, so it keeps no potentials. It runs one frame a call, or a batch if that is
quicker. The last table is of the C export, on simulated cores.
"""

import os

os.environ["NUMBA_NUM_THREADS"] = "1"

import tempfile
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper

import bnn
from benchmarks import spiking_networks as networks
from benchmarks.cpu_timing import (
    microseconds_a_sample,
    onnx_runner,
    print_header,
    print_row,
    print_versions,
)
from bnn.mcu.folder import open_export
from bnn.mcu.program import plan_program
from bnn.network import SPIKES, Conv, Graph, Input, reference
from bnn.sim.cores import RUNNERS
from bnn.sim.exported import check_export

ACTIVITIES = (0.32, 0.05)


def dense(activity):
    """2312-256-10, as convolutions of one pixel."""
    first = Input("input", (), (1, 2312), [[0.5]], values=SPIKES, clips=True)
    return networks.stack(first, [(256, 1, 1), (10, 1, 1)], activity, 8)


def peer(graph, quantised):
    """It takes frames with their channels first, or last where its integer kernels want that."""
    nodes, constants = [], {"scale": np.float32(1 / 64), "zero": np.uint8(0), "none": np.int8(0)}
    for n, conv in enumerate(layer for layer in graph.layers if isinstance(layer, Conv)):
        window, weights = conv.window.as_2d(), np.moveaxis(conv.weights, -1, 1)
        weights = weights.reshape(*weights.shape[:2], *window.size)
        settings = {"strides": window.stride, "pads": np.transpose(window.padding).ravel().tolist()}
        if quantised:
            constants[f"w{n}"] = weights.clip(-127, 127).astype(np.int8)
            inputs = [f"x{n}", "scale", "zero", f"w{n}", "scale", "none", "scale", "zero"]
            settings |= {"domain": "com.microsoft", "channels_last": 1}
            nodes.append(helper.make_node("QLinearConv", inputs, [f"x{n + 1}"], **settings))
        else:
            constants[f"w{n}"] = (weights / networks.ONE).astype(np.float32)
            nodes.append(helper.make_node("Conv", [f"x{n}", f"w{n}"], [f"s{n}"], **settings))
            nodes.append(helper.make_node("Relu", [f"s{n}"], [f"x{n + 1}"]))
    used = {name: constants[name] for node in nodes for name in node.input if name in constants}
    return onnx_runner(
        nodes, used, [None] * 3, TensorProto.UINT8 if quantised else TensorProto.FLOAT
    )


def peer_ways(graph, frames, quantised):
    run, frames = peer(graph, quantised), frames.reshape(len(frames), *(1, *frames.shape[1:])[-3:])
    frames = frames.astype(np.uint8) if quantised else np.moveaxis(frames, -1, 1).astype("f4", "C")
    return [lambda _: [run(frame[None]) for frame in frames], lambda _: run(frames)]


def cpu_row(title, graph, clips):
    network, frames = bnn.Network(graph), clips.reshape(-1, *clips.shape[2:])
    wanted = reference.frames(graph, clips[:1, :2])
    assert all(np.array_equal(v, wanted[n]) for n, v in network.frames(clips[:1, :2]).items())
    stream = network.stream()
    ways = [lambda _: network.frames(clips), lambda _: [stream.step(frame) for frame in frames]]
    ways += peer_ways(graph, frames, False) + peer_ways(graph, frames, True)
    ours, streamed, *peers = microseconds_a_sample(ways, [frames])
    cells = (f"{theirs:,.1f} ({theirs / ours:.1f}×)" for theirs in (min(peers[:2]), min(peers[2:])))
    print_row(title, f"{ours:,.1f}", f"{streamed:,.1f}", *cells)


def c_row(title, graph, clips):
    with tempfile.TemporaryDirectory() as folder:
        bnn.export(bnn.Network(graph), folder, to="c")
        runs = [
            check_export(open_export(folder), plan_program(graph), clips, RUNNERS[core])
            for core in ("cortex-m0", "cortex-m4")
        ]
    assert not any(run.mismatches for run in runs)
    counts = [run.replies.instructions.mean() for run in runs]
    print_row(title, *(f"{n:,.0f}" for n in (runs[1].replies.flash, runs[1].replies.ram, *counts)))


def cases(title, make, count, length):
    for activity in ACTIVITIES:
        graph = make(activity)
        clips = networks.frames(graph, count * length, activity)
        yield f"{title}, {activity:.0%}", graph, clips.reshape(count, length, *graph.input.shape)


def main():
    print_versions("synthetic frames")
    print_header("µs a frame", "`frames`", "`stream`", "ONNX Runtime, float32", "int8")
    small = [*cases("Keyword", networks.keyword, 128, 2), *cases("2312-256-10", dense, 32, 8)]
    for case in (*cases("Backbone", networks.backbone, 1, 8), *small):
        cpu_row(*case)
    print_header("Instructions a frame", "Flash", "RAM", "Cortex-M0", "Cortex-M4")
    for title, graph, clips in small:
        raw_range = (graph.input.values.low, graph.input.values.high)
        whole = replace(graph.input, raw_range=raw_range, whole=True)
        c_row(title, Graph((whole, *graph.layers[1:]), graph.outputs), clips[:4])


if __name__ == "__main__":
    main()
