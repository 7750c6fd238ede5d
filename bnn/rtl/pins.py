"""The ports of an entity that stands beside a design: the DMA bridge, or the serial link."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from types import SimpleNamespace

from myhdl import SignalType

from bnn.rtl.signals import Stream, bit, vector


@dataclass(frozen=True)
class Pin:
    """Those named `design_` and a port of the design go to that port."""

    name: str
    width: int
    is_output: bool


def channel_pins(prefix: str, is_output: bool, **payload: int) -> list[Pin]:
    """An AXI channel: the `payload`'s widths by name, then `valid`, and `ready` the other way."""
    forward = [Pin(prefix + name, width, is_output) for name, width in payload.items()]
    return [*forward, Pin(f"{prefix}valid", 1, is_output), Pin(f"{prefix}ready", 1, not is_output)]


def design_pins(request_width: int, reply_width: int) -> list[Pin]:
    return [
        Pin("design_aresetn", 1, True),
        *channel_pins("design_s_axis_t", True, data=request_width, user=2, last=1),
        *channel_pins("design_m_axis_t", False, data=reply_width, user=2, last=1),
    ]


def pin_signals(pins: Sequence[Pin]) -> SimpleNamespace:
    """As a top's argument `io`, they become ports named `io_` and a pin's name."""
    signals = {pin.name: vector(pin.width) if pin.width > 1 else bit() for pin in pins}
    return SimpleNamespace(**signals)


def stream_at(ports: Mapping[str, SignalType], prefix: str) -> Stream:
    """The DMA's streams have no `tuser`, so theirs joins nothing."""
    signals = {f"{prefix}user": vector(2), **ports}
    return Stream(*(signals[prefix + signal.name] for signal in fields(Stream)))
