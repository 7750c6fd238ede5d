"""The link as an entity of its own, to stand beside a design."""

from __future__ import annotations

from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from myhdl import block

from bnn.plan.designs import Spec
from bnn.rtl.dma.core import Pin
from bnn.rtl.link.core import host_link
from bnn.rtl.link.spec import LinkSpec
from bnn.rtl.link.uart import synchroniser
from bnn.rtl.signals import Clocking, Parts, Stream, bit, like, vector, wire
from bnn.rtl.top import instantiate


def pins(design: Spec, shows_idle: bool) -> list[Pin]:
    """Those named `design_` and a port of the design go to that port."""

    def stream(prefix: str, width: int, is_output: bool) -> list[Pin]:
        forward = {"data": width, "user": 2, "last": 1, "valid": 1}
        ready = Pin(f"{prefix}ready", 1, not is_output)
        return [*(Pin(prefix + name, bits, is_output) for name, bits in forward.items()), ready]

    return [
        *(Pin(name, 1, False) for name in ("aclk", "aresetn", "rx")),
        Pin("tx", 1, True),
        *([Pin("idle", 1, True)] if shows_idle else []),
        Pin("design_aresetn", 1, True),
        *stream("design_s_axis_t", design.stream_width, True),
        *stream("design_m_axis_t", design.output_width, False),
    ]


def elaborate_link(spec: LinkSpec, ports: list[Pin]) -> Any:
    """A top for one conversion. Its ports are named `io_` and a pin's name."""
    signals = {pin.name: vector(pin.width) if pin.width > 1 else bit() for pin in ports}
    outputs = tuple(pin.name for pin in ports if pin.is_output)
    return instantiate(link_top, SimpleNamespace(**signals), outputs, spec)


@block
def link_top(io: SimpleNamespace, outputs: tuple[str, ...], spec: LinkSpec) -> Parts:
    """`aresetn` may come from a button: it is synchronised, and then resets the design too."""
    outer = vars(io)
    # VHDL-93 cannot read an output port, so the link drives signals of its own.
    driven = {name: like(outer[name]) for name in outputs}
    ports = outer | driven
    requests, replies = (
        Stream(*(ports[prefix + signal.name] for signal in fields(Stream)))
        for prefix in ("design_s_axis_t", "design_m_axis_t")
    )
    clocking = Clocking(io.aclk, ports["design_aresetn"])
    return (
        [wire(driven[name], outer[name]) for name in outputs],
        synchroniser(io.aclk, io.aresetn, clocking.resetn),
        host_link(clocking, spec, io.rx, ports["tx"], requests, replies, idle=ports.get("idle")),
    )
