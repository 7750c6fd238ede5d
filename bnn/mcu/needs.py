"""The flash and RAM that a program takes, and whether a chip has them."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bnn.errors import BnnError
from bnn.files import write_file
from bnn.mcu.chips import AVR, AVR_ARRAY_BYTES, Chip, Core
from bnn.mcu.program import Program
from bnn.mcu.raw import RawInput
from bnn.mcu.sources import c_sources, name_tables
from bnn.tools import Tool

# Bytes for each line of a step, with its share of the kernels; fitted to random networks.
_ARM_RATE, _AVR_RATE = 26, 85
_AVR_REACH = 64_000
# Arduino's AVR core with Serial. Its RAM is 188 bytes of variables, and an interrupt's frame.
_SKETCH_FLASH, _SKETCH_RAM = 2400, 220
_REMEDY = "Use a smaller network or a larger chip."
SECTIONS = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")


@dataclass(frozen=True)
class Needs:
    """In bytes, for a caller who passes `floats`, or else integers. `stack` is an estimate, and so
    is `code` unless it was `compiled_for` a core. `caller` is the caller's own sample and scores.

    `sketch_flash` and `sketch_ram` are what Arduino's core and the example sketch take besides.
    They are 0 unless the chip is an AVR.
    """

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
    floats: bool
    sketch_flash: int
    sketch_ram: int


def needs_of(program: Program, raw: RawInput, chip: Chip | None, example_bytes: int) -> Needs:
    """Refuses a chip that is too small. Only an Arduino library has an example."""
    core = chip and chip.core
    weights = program.weight_bytes
    tables = sum(table.values.nbytes for table in program.tables(raw)) - weights
    code = (_AVR_RATE if core == AVR else _ARM_RATE) * sum(
        len(function.code.lines) for function in (program.encoders[raw.floats], *program.steps)
    )
    ram = (program.arena_bytes, program.stack_bytes, program.caller_bytes(raw))
    compiled, sketch_flash, sketch_ram = None, 0, 0
    if chip:
        check_room(program, chip, raw)
        if core and not core.missing():
            with tempfile.TemporaryDirectory(prefix="bnn-") as work:
                for name, text in c_sources(program, "bnn_model").items():
                    write_file(Path(work) / name, text)
                entry = program.entry("bnn_model", raw)
                flash = flash_bytes(core, Path(work), ["bnn_model.c"], entry)
            code, compiled = flash - weights - tables, core.name
        _check(chip, "flash", weights + tables + code, chip.flash)
    flash = weights + tables + code
    if chip and example_bytes and core == AVR:
        names = sum(table.values.nbytes for table in name_tables(program.graph))
        sketch_flash = _SKETCH_FLASH + example_bytes + names
        sketch_ram = _SKETCH_RAM
        remedy = "Use a smaller network or a larger chip, or do without Arduino's core: --to c."
        _check(chip, "RAM in a sketch with Serial", sum(ram) + sketch_ram, chip.ram, remedy)
        _check(chip, "flash in a sketch with Serial", flash + sketch_flash, chip.flash, remedy)
    return Needs(
        flash,
        weights,
        tables,
        code,
        sum(ram),
        *ram,
        compiled_for=compiled,
        chip=chip.name if chip else None,
        chip_flash=chip.flash if chip else None,
        chip_ram=chip.ram if chip else None,
        floats=raw.floats,
        sketch_flash=sketch_flash,
        sketch_ram=sketch_ram,
    )


def check_room(program: Program, chip: Chip, raw: RawInput, remedy: str = _REMEDY) -> None:
    """All that can be checked before the code is compiled."""
    constants = [table.values.nbytes for table in program.tables(raw)]
    ram = program.arena_bytes + program.stack_bytes + program.caller_bytes(raw)
    _check(chip, "RAM", ram, chip.ram, remedy)
    _check(chip, "flash for its constants alone", sum(constants), chip.flash, remedy)
    if chip.core == AVR:
        _check(chip, "constants within reach of the code", sum(constants), _AVR_REACH, remedy)
        _check(chip, "room for one table", max(constants, default=0), AVR_ARRAY_BYTES, remedy)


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


def _check(chip: Chip, what: str, needed: int, present: int, remedy: str = _REMEDY) -> None:
    if needed > present:
        raise BnnError(
            f"The network needs {needed:,} bytes of {what}, and the {chip.name} has {present:,}. "
            + remedy
        )
