"""The wrapper that puts a design behind a serial port. See docs/link.md."""

from __future__ import annotations

from bnn.build.convert import wrapper_logic
from bnn.build.templating import render
from bnn.plan.designs import Spec
from bnn.rtl.link import LinkSpec
from bnn.rtl.link.top import elaborate_link, pins

_COMMENTS = {".v": "//", ".vhd": "--"}


def uart_name(name: str) -> str:
    return f"{name}_uart"


def uart_source_names(name: str, suffix: str) -> list[str]:
    """The link and the top that joins it to the design, in the order that they compile."""
    return [f"{uart_name(name)}_link{suffix}", uart_name(name) + suffix]


def uart_files(name: str, hdl: str, design: Spec, link: LinkSpec) -> dict[str, str]:
    """As with the design, VHDL comes with its Verilog twin."""
    files = uart_sources(name, ".v", design, link)
    return files | uart_sources(name, ".vhd", design, link) if hdl == "vhdl" else files


def uart_sources(
    name: str, suffix: str, design: Spec, link: LinkSpec, *, shows_idle: bool = False
) -> dict[str, str]:
    """The text of each of `uart_source_names`."""
    top, ports = uart_name(name), pins(design, shows_idle)
    link_file, top_file = uart_source_names(name, suffix)
    entity = link_file.removesuffix(suffix)
    facts = {"name": name, "wrapper": top, "bridge_name": entity, "pins": ports}
    return {
        link_file: wrapper_logic(elaborate_link(link, ports), entity, top_file),
        top_file: render(
            "uart.j2", facts, comment=_COMMENTS[suffix], suffix=suffix, bit_cycles=link.bit_cycles
        ),
    }
