"""The link as an entity of its own, to stand beside a design."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from myhdl import block

from bnn.plan.designs import Spec
from bnn.rtl.link.core import host_link
from bnn.rtl.link.spec import LinkSpec
from bnn.rtl.pins import Pin, design_pins, pin_signals, stream_at
from bnn.rtl.signals import Clocking, Parts, like, synchroniser, wire
from bnn.rtl.top import instantiate


def pins(design: Spec, shows_idle: bool) -> list[Pin]:
    return [
        *(Pin(name, 1, False) for name in ("aclk", "aresetn", "rx")),
        Pin("tx", 1, True),
        *([Pin("idle", 1, True)] if shows_idle else []),
        *design_pins(design.stream_width, design.output_width),
    ]


def elaborate_link(spec: LinkSpec, ports: list[Pin]) -> Any:
    """A top for one conversion."""
    outputs = tuple(pin.name for pin in ports if pin.is_output)
    return instantiate(link_top, pin_signals(ports), outputs, spec)


@block
def link_top(io: SimpleNamespace, outputs: tuple[str, ...], spec: LinkSpec) -> Parts:
    """`aresetn` may come from a button: it is synchronised, and then resets the design too."""
    outer = vars(io)
    # VHDL-93 cannot read an output port, so the link drives signals of its own.
    driven = {name: like(outer[name]) for name in outputs}
    ports = outer | driven
    requests, replies = stream_at(ports, "design_s_axis_t"), stream_at(ports, "design_m_axis_t")
    clocking = Clocking(io.aclk, ports["design_aresetn"])
    return (
        [wire(driven[name], outer[name]) for name in outputs],
        synchroniser(io.aclk, io.aresetn, clocking.resetn),
        host_link(clocking, spec, io.rx, ports["tx"], requests, replies, idle=ports.get("idle")),
    )
