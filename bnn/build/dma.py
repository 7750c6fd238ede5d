"""The wrapper that suits a design to an AXI DMA, and its C driver. See docs/vendor.md."""

from __future__ import annotations

import json
import math
import zlib
from typing import Any

import numpy as np

from bnn.build.convert import wrapper_logic
from bnn.build.templating import render
from bnn.errors import BnnError
from bnn.network import Graph, Input, dense_chain, storage
from bnn.pack.packets import is_one_bit_each
from bnn.pack.shape import ceil_div, power_of_two
from bnn.pack.spec import EngineSpec, Status
from bnn.plan.designs import Spec
from bnn.plan.spec import PipelineSpec
from bnn.rtl.dma.contract import MAGIC, BridgeSpec, Fault, Register, Setting
from bnn.rtl.dma.core import elaborate_bridge, pins

DMA_WIDTHS = (32, 64)


def wrapper_name(name: str) -> str:
    return f"{name}_dma"


def wrapper_sources(name: str, suffix: str) -> list[str]:
    """The bridge and the top that joins it to the design, in the order that they compile."""
    return [f"{_bridge_name(name)}{suffix}", f"{wrapper_name(name)}{suffix}"]


def check_dma(graph: Graph, width: int) -> None:
    """A result is one row of scores and its label."""
    if width not in DMA_WIDTHS:
        raise BnnError(f"An AXI DMA stream of {width} bits is not supported. Use 32 or 64.")
    first, *others = graph.outputs
    shape = graph.tensors[first].shape
    if others or len(shape) > 1:
        cause = f"{others[0]!r} is a second" if others else f"{first!r} has the shape {shape}"
        raise BnnError(
            f"The AXI DMA wrapper carries one output, a row of class scores, and {cause}. "
            "Leave out --axi-dma, and use the design's own streams or --uart."
        )


def dma_files(
    name: str, hdl: str, spec: Spec, graph: Graph, width: int, overlap: float = 0
) -> dict[str, str]:
    """The wrapper's HDL and driver. As with the design, VHDL comes with its Verilog twin.

    `overlap` is how many samples a pipeline has in flight: its latency over its cycles a sample.
    """
    check_dma(graph, width)
    bridge = _bridge_spec(spec, graph, width, overlap)
    facts = {
        "name": name,
        "wrapper": wrapper_name(name),
        "bridge_name": _bridge_name(name),
        "bridge": bridge,
        "pins": pins(bridge),
    }
    files = {}
    for suffix in (".v", ".vhd") if hdl == "vhdl" else (".v",):
        bridge_file, top_file = wrapper_sources(name, suffix)
        files[bridge_file] = wrapper_logic(elaborate_bridge(bridge), _bridge_name(name), top_file)
        files[top_file] = render(f"dma{suffix}.j2", facts)
    driver = _driver_facts(graph, spec)
    for suffix in (".h", ".c"):
        files[wrapper_name(name) + suffix] = render(f"dma{suffix}.j2", facts, **driver)
    return files


def built_sample_bytes(graph: Graph, spec: Spec) -> int:
    """Up to the last bit that counts."""
    layer = _input(graph, spec)
    inputs, bits = math.prod(layer.gives().sizes), layer.values.bits
    if isinstance(spec, EngineSpec):
        return _sample_bytes(inputs, bits, spec)
    full_beats, before_last = divmod(inputs - 1, spec.stream_width // bits)
    return ceil_div(full_beats * spec.stream_width + (before_last + 1) * bits, 8)


def _input(graph: Graph, spec: Spec) -> Input:
    """For the engine, a threshold that follows the input is part of the encoding."""
    return dense_chain(graph).input if isinstance(spec, EngineSpec) else graph.input


def _sample_bytes(inputs: int, planes: int, spec: EngineSpec) -> int:
    """Every plane but the last fills whole beats."""
    return (planes - 1) * spec.plane_beats(inputs) * spec.stream_width // 8 + ceil_div(inputs, 8)


def _bridge_name(name: str) -> str:
    return f"{wrapper_name(name)}_bridge"


def _bridge_spec(spec: Spec, graph: Graph, width: int, overlap: float) -> BridgeSpec:
    most_bytes = sample_bytes = built_sample_bytes(graph, spec)
    most_classes = graph.classes
    if isinstance(spec, EngineSpec):
        # The engine fills one batch while it runs a second and answers a third.
        identity, score_bits, in_flight = spec.identity, spec.capacity.score_bits, 3 * spec.batch
        most_bytes = _sample_bytes(spec.capacity.inputs, spec.input_bits, spec)
        most_classes = spec.capacity.classes
    else:
        assert isinstance(spec, PipelineSpec)
        identity = json.dumps(spec.to_json(), sort_keys=True).encode()
        score_bits, in_flight = spec.value_bits, math.ceil(overlap)

    def setting(initial: int, most: int) -> Setting:
        return Setting(initial, 1, most) if spec.loadable else Setting(initial, initial, initial)

    # A preloaded design is its network too, and a driver for another would encode wrongly.
    network = b"" if spec.loadable else storage.to_bytes(graph)
    return BridgeSpec(
        dma_width=width,
        request_width=spec.stream_width,
        reply_width=spec.output_width,
        item_width=32 if score_bits <= 32 else 64,
        samples_in_flight=power_of_two(in_flight + 4),
        signature=zlib.crc32(identity + bytes([width]) + network),
        sample_bytes=setting(sample_bytes, most_bytes),
        classes=setting(graph.classes, most_classes),
    )


def _driver_facts(graph: Graph, spec: Spec) -> dict[str, Any]:
    layer, in_planes = _input(graph, spec), isinstance(spec, EngineSpec)
    multi_bit = isinstance(spec, EngineSpec) and bool(spec.multi_bit)
    # A byte exceeds a threshold exactly if it exceeds the threshold's floor.
    thresholds = np.floor(layer.thresholds.clip(-1, 255)).astype(int)
    return {
        "inputs": math.prod(layer.gives().sizes),
        "loadable": spec.loadable,
        "spec": spec,
        "in_planes": in_planes,
        "has_levels": multi_bit or not is_one_bit_each(layer),
        "channels": len(thresholds),
        "steps": thresholds.shape[1],
        "thermometer": int(layer.thermometer),
        "leading_channels": layer.shape[0] if layer.channels_first else 1,
        "magic": MAGIC,
        "registers": list(Register),
        "errors": [code for code in (*Status, *Fault) if code > Status.DONE],
        "done": int(Status.DONE),
        "thresholds": thresholds.ravel().tolist(),
        "class_names": [_c_string(graph.class_name(n)) for n in range(graph.classes)],
    }


def _c_string(text: str) -> str:
    """Octal escapes leave no quote, trigraph or line break to be read as code."""
    content = text.encode(errors="replace")
    plain = [chr(n) if bytes([n]).isalnum() or n in b" -_." else f"\\{n:03o}" for n in content]
    return f'"{"".join(plain)}"'
