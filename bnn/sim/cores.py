"""Compiling C with the bench, and running it: on this computer, under QEMU, or under simavr."""

from __future__ import annotations

import ctypes.util
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bnn.errors import BnnError, CheckError
from bnn.mcu.chips import AVR, CORTEX_M0, CORTEX_M4, Core
from bnn.mcu.needs import SECTIONS, flash_bytes, gnu, section_sizes
from bnn.tools import Tool, first_error

_FILES = Path(__file__).parent / "templates"
# QEMU's clock then takes 2⁸ ns for an instruction, so its timers tick several times in each.
_CLOCK_SHIFT = 8


@dataclass(frozen=True)
class Subject:
    """C files in a work folder, whose `header` declares `function(arena *, raw *, score *)`.

    For clips, `macros` has the bench's further macros, and `totals` follow each frame's scores.
    """

    files: list[str]
    header: str
    function: str
    arena: str
    raw: str
    score: str
    scores: int
    score_type: np.dtype
    macros: Mapping[str, str | int] = field(default_factory=dict)
    totals: int = 0


@dataclass(frozen=True)
class Replies:
    """`instructions` has an entry for each sample. `ram` includes a sample, scores and stack."""

    labels: np.ndarray
    scores: np.ndarray
    totals: np.ndarray
    instructions: np.ndarray | None = None
    flash: int | None = None
    ram: int | None = None
    stack: int | None = None


class Host:
    """With AddressSanitizer and UndefinedBehaviorSanitizer. `CC` names the compiler."""

    name = "host"
    port = "host.h"
    macs_a_second = 1e8

    @property
    def compiler(self) -> Tool:
        return Tool("The C compiler", tuple(shlex.split(os.environ.get("CC", "")) or ["cc"]))

    def missing(self) -> str | None:
        found = shutil.which(self.compiler.command[0])
        return None if found else "No C compiler is found. Install gcc or clang, or set CC"

    def run(self, work: Path, subject: Subject, samples: np.ndarray) -> Replies:
        _set_up(work, self.port, subject, samples)
        checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] * (os.name != "nt")
        self.compiler.run(
            ["-std=gnu99", "-O1", *checks, "bench.c", *subject.files, "-o", "bench"], work
        )
        # Nothing allocates, and the leak check cannot run under a debugger or in some containers.
        _execute(Tool("bench", (str(work / "bench"),), {"ASAN_OPTIONS": "detect_leaks=0"}), work)
        replies = _replies(work, subject, len(samples))
        return Replies(replies["label"], replies["scores"], replies["totals"])


@dataclass(frozen=True)
class Emulated:
    core: Core
    port: str
    macs_a_second: float

    @property
    def name(self) -> str:
        return self.core.name

    @property
    def compiler(self) -> Tool:
        return gnu(self.core, "gcc")

    def run(self, work: Path, subject: Subject, samples: np.ndarray) -> Replies:
        _set_up(work, self.port, subject, samples)
        flags = [*self.core.flags, *SECTIONS, "-std=gnu99"]
        self.compiler.run([*flags, "-c", "bench.c", *subject.files], work)
        objects = [Path(file).with_suffix(".o").name for file in subject.files]
        ticks = self._play(work, [*flags, "bench.o", *objects, "-o", "bench.elf"])
        replies = _replies(work, subject, len(samples))
        stack = int(replies["stack"].max())
        flash = flash_bytes(self.core, work, objects, subject.function)
        ram = sum(sum(section_sizes(self.core, work, f)[1:]) for f in ("bench.o", "alone.elf"))
        instructions = np.round(replies["ticks"] / ticks).astype(np.int64)
        answers = (replies["label"], replies["scores"], replies["totals"])
        return Replies(*answers, instructions, flash, ram + stack, stack)

    def _play(self, work: Path, link: Sequence[str]) -> float:
        """Link and run the bench. Gives its timer's ticks for an instruction."""
        raise NotImplementedError


@dataclass(frozen=True)
class Qemu(Emulated):
    board: str
    timer_mhz: int
    options: tuple[str, ...] = ()

    def missing(self) -> str | None:
        found = shutil.which("qemu-system-arm")
        return self.core.missing() or (
            None if found else "QEMU is not found. Install qemu-system-arm"
        )

    def _play(self, work: Path, link: Sequence[str]) -> float:
        shutil.copy(_FILES / "cortex.ld", work)
        _link(
            self.core, [*link, "-nostartfiles", "-Tcortex.ld"], work, "4 MB each of flash and RAM"
        )
        command = (
            *("qemu-system-arm", "-M", self.board, *self.options, "-kernel", "bench.elf"),
            *("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"),
            *("-semihosting", "-icount", f"shift={_CLOCK_SHIFT}"),
        )
        _execute(Tool("QEMU", command), work)
        return 2**_CLOCK_SHIFT * self.timer_mhz / 1000


@dataclass(frozen=True)
class Simavr(Emulated):
    def missing(self) -> str | None:
        found = ctypes.util.find_library("simavr")
        absent = None if found else "simavr's library is not found. Install simavr"
        return self.core.missing() or HOST.missing() or absent

    def _play(self, work: Path, link: Sequence[str]) -> float:
        _link(self.core, link, work, "an ATmega328P's 32 kB of flash and 2 kB of RAM")
        gnu(self.core, "objcopy").run(["-O", "binary", "bench.elf", "bench.bin"], work)
        library = ctypes.util.find_library("simavr") or ""
        library = library if Path(library).is_absolute() else f"-l:{library}"
        HOST.compiler.run(["-O2", str(_FILES / "avr_driver.c"), library, "-o", "driver"], work)
        _execute(Tool("simavr", (str(work / "driver"),)), work)
        return 1


_ROOMY = ("-global", "nrf51-soc.flash-size=4194304", "-global", "nrf51-soc.sram-size=4194304")
HOST = Host()
Runner = Host | Qemu | Simavr
RUNNERS: dict[str, Runner] = {
    runner.name: runner
    for runner in (
        HOST,
        Qemu(CORTEX_M0, "cortex.h", 1e8, "microbit", 16, _ROOMY),
        Qemu(CORTEX_M4, "cortex.h", 1e8, "mps2-an386", 25),
        Simavr(AVR, "avr.h", 2e6),
    )
}


def choose_runner(name: str | None) -> Runner:
    if (runner := RUNNERS.get((name or HOST.name).lower())) is None:
        raise BnnError(f"{name!r} cannot run C. Use one of: {', '.join(RUNNERS)}.")
    if cause := runner.missing():
        raise BnnError(f"{cause}.")
    return runner


def _set_up(work: Path, port: str, subject: Subject, samples: np.ndarray) -> None:
    shutil.copy(_FILES / "bench.c", work)
    shutil.copy(_FILES / port, work / "port.h")
    lines = [
        f'#include "{subject.header}"',
        *(f"typedef {getattr(subject, kind)} {kind};" for kind in ("arena", "raw", "score")),
        f"#define INPUTS {samples[0].size}",
        f"#define SCORES {subject.scores}",
        *(f"#define {macro} {text}" for macro, text in subject.macros.items()),
        f"#define PREDICT {subject.function}\n",
    ]
    (work / "model.h").write_text("\n".join(lines))
    samples.tofile(work / "samples.bin")


def _link(core: Core, arguments: Sequence[str], work: Path, room: str) -> None:
    linked, log = gnu(core, "gcc").attempt(arguments, work)
    if not linked:
        full = "region" in log
        cause = (
            f"The network does not fit {room}." if full else f"Linking failed: {first_error(log)}"
        )
        raise BnnError(cause)


def _execute(tool: Tool, work: Path) -> None:
    succeeded, log = tool.attempt([], work)
    if not succeeded:
        raise CheckError(f"The program stopped with a fault: {first_error(log)}")


def _replies(work: Path, subject: Subject, count: int) -> np.ndarray:
    scores = ("scores", subject.score_type, (subject.scores,))
    totals = ("totals", "<i8", (subject.totals,))
    layout = np.dtype([("label", "<i4"), ("ticks", "<u4"), ("stack", "<u4"), scores, totals])
    replies = np.fromfile(work / "replies.bin", layout)
    if len(replies) != count:
        raise CheckError(f"The program answered {len(replies):,} of {count:,} samples.")
    return replies
