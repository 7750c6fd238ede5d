"""What every simulator's driver offers, and running a script through one."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bnn.build.folder import Build, patience
from bnn.build.script import Script
from bnn.errors import BnnError
from bnn.files import write_file
from bnn.pack.spec import EngineSpec
from bnn.progress import watching
from bnn.sim.trace import Trace, read_trace
from bnn.tools import first_error

STIMULUS, TRACE, WAVEFORM = "stimulus.txt", "trace.txt", "waveform.vcd"
MAX_STALL = 0.99


@dataclass(frozen=True)
class Options:
    """`stall` is the chance that a stream pauses in a cycle. Every bench draws the same pauses."""

    stall: float = 0.0
    seed: int = 1
    waveform: Path | None = None
    vhdl_standard: str = "93"

    def __post_init__(self) -> None:
        if not 0 <= self.stall <= MAX_STALL:
            raise BnnError(f"A stall of {self.stall} is impossible. Use 0 to {MAX_STALL}.")
        if self.vhdl_standard not in ("93", "08"):
            raise BnnError(f"There is no VHDL standard {self.vhdl_standard!r}. Use 93 or 08.")

    def bench_settings(self, build: Build) -> dict[str, int]:
        spec, slowest = build.spec, 0
        if isinstance(spec, EngineSpec):
            # A loaded network may be slower than the one that the engine was built for.
            slowest = spec.capacity.weight_rows * max(spec.input_bits, spec.activation_bits)
            slowest += spec.threshold_rows * spec.activation_bits
            slowest += spec.batch * spec.capacity.classes * spec.value_bits
        return {
            "stall": round(self.stall * 65536),
            "seed": self.seed % 65536,
            "patience": patience(max(build.latency_cycles, slowest), spec),
        }


@dataclass(frozen=True)
class Simulator:
    """`run` plays the stimulus in a work folder, leaves a trace there, and returns its log.

    `reads` lists the build's files that hold the design. `missing` says why it cannot run.
    `lane_cycles` is roughly how many cycles a second it simulates, times the design's lanes.
    """

    name: str
    hdl: str
    lane_cycles: float
    reads: Callable[[Build], list[str]]
    missing: Callable[[], str | None]
    run: Callable[[Build, Path, Options], str]

    def play(self, build: Build, script: Script, options: Options) -> Trace:
        with tempfile.TemporaryDirectory(prefix="bnn-sim-") as folder:
            work = Path(folder)
            (work / STIMULUS).write_text(script.stimulus_text(), "ascii")
            (work / TRACE).touch()
            with watching("Packets sent", _counter(work / TRACE), len(script.expected)):
                log = self.run(build, work, options)
            if options.waveform and (work / WAVEFORM).exists():
                write_file(options.waveform, (work / WAVEFORM).read_bytes())
            # A crash may leave the last line unfinished.
            trace = read_trace((work / TRACE).read_text("ascii").rpartition("\n")[0])
        if not trace.ended:
            raise BnnError(f"{self.name} stopped early: {first_error(log)}")
        return trace


def _counter(trace: Path) -> Callable[[], int]:
    """Counts the packets that a growing trace tells of, and reads no line twice."""
    count = place = 0

    def sent() -> int:
        nonlocal count, place
        with trace.open("rb") as file:
            file.seek(place)
            lines = file.read().rpartition(b"\n")[0]
        count, place = count + (b"\n" + lines).count(b"\nin "), place + len(lines)
        return count

    return sent
