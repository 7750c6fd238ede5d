"""What `bnn sim` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.cli.common import number, pace_text, printable
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.simulation_results import NetworkRun, ProgramResult, SimulationResult
    from bnn.sim.tiled import TiledRun

_HDL_NAMES = {"vhdl": "The VHDL", "verilog": "The Verilog", "myhdl": "The MyHDL design"}


def simulation_lines(result: SimulationResult | ProgramResult) -> list[str]:
    from bnn.api.simulation_results import ProgramResult

    if isinstance(result, ProgramResult):
        return _program_lines(result)
    lines = [f"{_HDL_NAMES[result.hdl]}, simulated in {result.simulator}:"]
    if result.tiling:
        pace = pace_text(result.cycles_per_sample, result.latency_cycles, "tile")
        return [*lines, *_tiling_lines(result.tiling), f"  {pace}"]
    if clip := result.clip:
        pace = pace_text(result.cycles_per_sample, result.latency_cycles, "frame")
        whole = f"  {number(clip.cycles)} cycles for a clip of {plural(clip.frames, 'frame')}"
        return [*lines, _agreement(result, "clip"), f"  {pace}", whole]
    for run in result.runs:
        if len(result.runs) > 1:
            lines.append(printable(run.network))
        lines += [_agreement(run), f"  {pace_text(run.cycles_per_sample, run.latency_cycles)}"]
        if run.memory_bits_read is not None:
            lines.append(f"  {number(run.memory_bits_read)} bits read from memory a sample")
    return lines


def _program_lines(run: ProgramResult) -> list[str]:
    agreement = [_agreement(run, "clip" if run.frames else "sample")]
    if run.rounded:
        agreement.append(
            f"  Rounding to 32-bit floats changes the input levels of {run.rounded:,} of them, "
            "so `bnn eval` may differ"
        )
    if run.instructions_per_sample is None:
        return ["C, run on this computer with sanitizers:", *agreement]
    return [
        f"C, on a simulated {run.simulator}:",
        *agreement,
        f"  {run.instructions_per_sample / (run.frames or 1):,.0f} instructions a "
        + ("frame" if run.frames else "sample"),
        f"  {run.flash_bytes:,} bytes of flash, {run.ram_bytes:,} of RAM",
    ]


def _agreement(run: NetworkRun | ProgramResult, unit: str = "sample") -> str:
    # Samples without labels, as of a new recording, need not be from training.
    other = "given" if run.accuracy is None else "training"
    kind = "synthetic" if run.synthetic else "held-out" if run.held_out else other
    accuracy = "" if run.accuracy is None else f", accuracy {run.accuracy:.2%}"
    samples = plural(run.count, f"{kind} {unit}")
    return f"  {samples}, {plural(run.mismatches, 'mismatch')}{accuracy}"


def _tiling_lines(run: TiledRun) -> list[str]:
    image, tile, grid = ("x".join(map(str, sizes)) for sizes in (run.image, run.tile, run.grid))
    return [
        f"  An image of {image} in {plural(run.tiles, 'tile')} of {tile} (a grid of {grid}), "
        f"overlap overhead {run.overhead:.1%}",
        f"  {run.values:,} stitched values, {plural(run.wrong_values, 'mismatch')} with the "
        f"untiled reference, {plural(run.wrong_tiles, 'wrong tile')}",
    ]
