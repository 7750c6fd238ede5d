"""The whole bridge: cutter → gearbox → (the design) → recorder → gearbox, and its registers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from myhdl import SignalType, always_comb, block

from bnn.rtl.dma.contract import ADDRESS_BITS, REGISTER_BITS, BridgeSpec
from bnn.rtl.dma.cutter import cutter
from bnn.rtl.dma.gearbox import byte_enables, gearbox, unit_bits, unit_count
from bnn.rtl.dma.links import Ledger, Settings, Verdicts, Write
from bnn.rtl.dma.lite import Lite, lite_port
from bnn.rtl.dma.recorder import recorder
from bnn.rtl.dma.registers import register_file
from bnn.rtl.pins import Pin, channel_pins, design_pins, pin_signals, stream_at
from bnn.rtl.signals import Clocking, Parts, Stream, bit, constant, like, vector, wire
from bnn.rtl.top import instantiate


def pins(spec: BridgeSpec) -> list[Pin]:
    buffer = {"data": spec.dma_width, "keep": spec.dma_width // 8, "last": 1}
    return [
        Pin("aclk", 1, False),
        Pin("aresetn", 1, False),
        *channel_pins("s_axis_t", False, **buffer),
        *channel_pins("m_axis_t", True, **buffer),
        *channel_pins("s_axi_aw", False, addr=ADDRESS_BITS),
        *channel_pins("s_axi_w", False, data=REGISTER_BITS, strb=REGISTER_BITS // 8),
        *channel_pins("s_axi_b", True, resp=2),
        *channel_pins("s_axi_ar", False, addr=ADDRESS_BITS),
        *channel_pins("s_axi_r", True, data=REGISTER_BITS, resp=2),
        *design_pins(spec.request_width, spec.reply_width),
    ]


def elaborate_bridge(spec: BridgeSpec) -> Any:
    """A top for one conversion."""
    return instantiate(bridge_top, pin_signals(pins(spec)), spec)


@block
def bridge_top(io: SimpleNamespace, spec: BridgeSpec) -> Parts:
    """VHDL-93 cannot read an output port, so the bridge drives signals of its own."""
    outer = vars(io)
    driven = {pin.name: like(outer[pin.name]) for pin in pins(spec) if pin.is_output}
    return [wire(driven[name], outer[name]) for name in driven], bridge(outer | driven, spec)


@block
def bridge(ports: Mapping[str, SignalType], spec: BridgeSpec) -> Parts:
    """Answer each buffer of samples on `s_axis` with one buffer of results on `m_axis`.

    No outer output follows an outer input within a cycle. While the RESET register is set, the
    design is in reset and `s_axis` is taken and dropped, so the DMA can finish.
    """
    clock, resetn, running = ports["aclk"], ports["aresetn"], ports["design_aresetn"]
    outer, inner = Clocking(clock, resetn), Clocking(clock, running)
    buffers, results = stream_at(ports, "s_axis_t"), stream_at(ports, "m_axis_t")
    requests, replies = stream_at(ports, "design_s_axis_t"), stream_at(ports, "design_m_axis_t")
    bus = Lite(*(ports[f"s_axi_{signal.name}"] for signal in fields(Lite)))

    packets = Stream.of_width(spec.dma_width)
    items = Stream(vector(spec.item_width), constant(0, 2), bit(), bit(), bit())
    packet_units, request_units = unit_count(packets, requests), unit_count(packets, requests)
    result_units, result_unit = unit_count(items, results), unit_bits(items, results)
    item_units = constant(spec.item_width // result_unit, len(result_units))
    write, settings, ledger, verdicts = Write(ADDRESS_BITS), Settings(spec), Ledger(), Verdicts()
    read_value, in_reset, cutting, flowing = vector(REGISTER_BITS), bit(), bit(), bit()

    @always_comb
    def oversee() -> None:
        running.next = resetn and not in_reset
        flowing.next = cutting or items.valid or result_units != 0

    return (
        oversee,
        lite_port(outer, bus, write, read_value),
        register_file(
            outer,
            spec,
            write,
            bus.araddr,
            read_value,
            flowing,
            ledger,
            verdicts,
            settings,
            in_reset,
        ),
        cutter(
            inner,
            spec,
            buffers,
            ports["s_axis_tkeep"],
            write,
            settings,
            packets,
            unit_bits(packets, requests) // 8,
            packet_units,
            ledger,
            cutting,
        ),
        gearbox(inner, packets, packet_units, requests, request_units),
        recorder(inner, replies, settings, ledger, items, verdicts),
        gearbox(inner, items, item_units, results, result_units),
        byte_enables(result_units, result_unit // 8, ports["m_axis_tkeep"]),
    )
