"""The wrapper that suits a design to an AXI DMA, and its C driver. See docs/vendor.md."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from bnn.build.convert import wrapper_logic
from bnn.build.templating import render
from bnn.errors import BnnError
from bnn.network import DenseChain, Graph, dense_chain, storage
from bnn.pack.packets import is_one_bit_each
from bnn.pack.shape import ceil_div, power_of_two
from bnn.pack.spec import EngineSpec, Status
from bnn.rtl.dma.contract import MAGIC, BridgeSpec, Fault, Register, Setting
from bnn.rtl.dma.core import elaborate_bridge, pins

DMA_WIDTHS = (32, 64)


def wrapper_name(name: str) -> str:
    return f"{name}_dma"


def wrapper_sources(name: str, suffix: str) -> list[str]:
    """The bridge and the top that joins it to the design, in the order that they compile."""
    return [f"{_bridge_name(name)}{suffix}", f"{wrapper_name(name)}{suffix}"]


def dma_files(name: str, hdl: str, spec: EngineSpec, graph: Graph, width: int) -> dict[str, str]:
    """The wrapper's HDL and driver. As with the design, VHDL comes with its Verilog twin."""
    if width not in DMA_WIDTHS:
        raise BnnError(f"An AXI DMA stream of {width} bits is not supported. Use 32 or 64.")
    chain = dense_chain(graph)
    bridge = _bridge_spec(spec, graph, built_sample_bytes(chain, spec), width)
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
    driver = _driver_facts(graph, chain, spec)
    for suffix in (".h", ".c"):
        files[wrapper_name(name) + suffix] = render(f"dma{suffix}.j2", facts, **driver)
    return files


def built_sample_bytes(chain: DenseChain, spec: EngineSpec) -> int:
    return _sample_bytes(chain.dense_layers[0].fan_in, chain.input.values.bits, spec)


def _sample_bytes(inputs: int, planes: int, spec: EngineSpec) -> int:
    """Every plane but the last fills whole beats."""
    return (planes - 1) * spec.plane_beats(inputs) * spec.stream_width // 8 + ceil_div(inputs, 8)


def _bridge_name(name: str) -> str:
    return f"{wrapper_name(name)}_bridge"


def _bridge_spec(spec: EngineSpec, graph: Graph, sample_bytes: int, width: int) -> BridgeSpec:
    def setting(initial: int, most: int) -> Setting:
        return Setting(initial, 1, most) if spec.loadable else Setting(initial, initial, initial)

    # A preloaded design is its network too, and a driver for another would encode wrongly.
    network = b"" if spec.loadable else storage.to_bytes(graph)
    return BridgeSpec(
        dma_width=width,
        request_width=spec.stream_width,
        reply_width=spec.output_width,
        item_width=32 if spec.capacity.score_bits <= 32 else 64,
        # The engine fills one batch while it runs a second and answers a third.
        samples_in_flight=power_of_two(3 * spec.batch + 4),
        signature=zlib.crc32(spec.identity + bytes([width]) + network),
        sample_bytes=setting(
            sample_bytes, _sample_bytes(spec.capacity.inputs, spec.input_bits, spec)
        ),
        classes=setting(graph.classes, spec.capacity.classes),
    )


def _driver_facts(graph: Graph, chain: DenseChain, spec: EngineSpec) -> dict[str, Any]:
    layer = chain.input
    # A byte exceeds a threshold exactly if it exceeds the threshold's floor.
    thresholds = np.floor(layer.thresholds.clip(-1, 255)).astype(int)
    return {
        "inputs": chain.dense_layers[0].fan_in,
        "loadable": spec.loadable,
        "spec": spec,
        "has_levels": bool(spec.multi_bit) or not is_one_bit_each(layer),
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
