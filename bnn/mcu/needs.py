"""The flash and RAM that a program takes, and whether a chip has them."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bnn.errors import BnnError
from bnn.files import write_file
from bnn.mcu.chips import AVR, Chip, Core
from bnn.mcu.program import Program
from bnn.mcu.raw import RawInput
from bnn.mcu.sources import c_sources
from bnn.tools import Tool

# Bytes for each line of a step, with its share of the kernels; fitted to random networks.
_ARM_RATE, _AVR_RATE = 26, 85
_AVR_REACH = 64_000
SECTIONS = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")


@dataclass(frozen=True)
class Needs:
    """In bytes, for a caller who passes integers. `stack` is an estimate, and so is `code` unless
    it was `compiled_for` a core. `caller` is the caller's own sample and scores."""

    flash: int
    weights: int
    tables: int
    code: int
    ram: int
    arena: int
    stack: int
    caller: int
    compiled_for: str | None
    chip: str | None
    chip_flash: int | None
    chip_ram: int | None


def needs_of(program: Program, chip: Chip | None = None) -> Needs:
    """Refuses a chip that is too small."""
    core = chip and chip.core
    weights, tables = program.weight_bytes, program.table_bytes
    code = (_AVR_RATE if core == AVR else _ARM_RATE) * sum(
        len(function.code.lines) for function in (program.encoders[0], *program.steps)
    )
    ram = (program.arena_bytes, program.stack_bytes, program.caller_bytes(program.raw))
    compiled = None
    if chip:
        check_room(program, chip, program.raw)
        if core and not core.missing():
            with tempfile.TemporaryDirectory(prefix="bnn-") as work:
                for name, text in c_sources(program, "bnn_model").items():
                    write_file(Path(work) / name, text)
                flash = flash_bytes(core, Path(work), ["bnn_model.c"], "bnn_model_predict_in")
            code, compiled = flash - weights - tables, core.name
        _check(chip, "flash", weights + tables + code, chip.flash)
    room = (chip.name, chip.flash, chip.ram) if chip else (None, None, None)
    return Needs(weights + tables + code, weights, tables, code, sum(ram), *ram, compiled, *room)


def check_room(program: Program, chip: Chip, raw: RawInput) -> None:
    """All that can be checked before the code is compiled."""
    constants = [table.values.nbytes for table in program.tables]
    ram = program.arena_bytes + program.stack_bytes + program.caller_bytes(raw)
    _check(chip, "RAM", ram, chip.ram)
    _check(chip, "flash for its constants alone", sum(constants), chip.flash)
    if chip.core == AVR:
        _check(chip, "constants within reach of the code", sum(constants), _AVR_REACH)
        _check(chip, "room for one table", max(constants, default=0), 2**15 - 1)


def flash_bytes(core: Core, work: Path, inputs: list[str], entry: str) -> int:
    """Of a function and all that it calls, library routines included, with no start-up code."""
    flags = [*core.flags, *SECTIONS, "-nostartfiles", f"-Wl,--entry={entry}", "-o", "alone.elf"]
    gnu(core, "gcc").run([*inputs, *flags], work)
    text, data, _ = section_sizes(core, work, "alone.elf")
    return text + data


def section_sizes(core: Core, work: Path, file: str) -> tuple[int, int, int]:
    """Text, data and bss."""
    text, data, bss, *_ = gnu(core, "size").run([file], work).splitlines()[-1].split()
    return int(text), int(data), int(bss)


def gnu(core: Core, tool: str) -> Tool:
    return Tool(core.prefix + tool, (core.prefix + tool,))


def _check(chip: Chip, what: str, needed: int, present: int) -> None:
    if needed > present:
        raise BnnError(
            f"The network needs {needed:,} bytes of {what}, and the {chip.name} has {present:,}. "
            "Use a smaller network or a larger chip."
        )
