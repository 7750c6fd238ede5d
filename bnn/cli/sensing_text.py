"""What `bnn build` says of a sensing block."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.cli.common import number

if TYPE_CHECKING:
    from bnn.build.sensing_contents import SensingSummary


def sensing_text(block: SensingSummary, cycles: float) -> str:
    averaged = f" averages of {block.decimate:,}" if block.decimate > 1 else ""
    return (
        f"at most {number(cycles)} cycles a window, with the sensing block.\n"
        f"It takes {block.sample_bits}-bit codes of {block.step or 1:g} each, and cuts windows of "
        f"{block.window:,} × {block.channels:,}{averaged}, with a hop of {block.hop:,}.\n"
        f"Fastest sample rate at {block.clock_mhz:g} MHz: {block.fastest_sample_rate:,.10g} Hz."
    )
