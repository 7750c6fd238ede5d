"""MyHDL's own simulator, on the design that the build's manifest and ROM files describe."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from myhdl import Simulation, StopSimulation, delay, traceSignals

from bnn.build.folder import Build
from bnn.build.script import Action
from bnn.rtl.top import Elaborated, elaborate, release
from bnn.sim.driver import STIMULUS, TRACE, WAVEFORM, Options, Simulator

_RESET_CYCLES = 4


class Bench:
    """Cycle for cycle the HDL benches in `bnn/build/templates`."""

    def __init__(
        self,
        design: Elaborated,
        stimulus: TextIO,
        trace: TextIO,
        stall: int,
        seed: int,
        patience: int,
    ) -> None:
        self.resetn, self.source, self.sink = design.clocking.resetn, design.source, design.sink
        self.lines = ([int(word, 16) for word in line.split()] for line in stimulus)
        self.trace, self.stall, self.random, self.patience = trace, stall, seed, patience
        self.line: list[int] | None = None
        self.held_beat: tuple[int, int, int] | None = None
        self.cycle = self.quiet = self.owed = 0
        self.was_reset = self.offering = self.in_packet = False

    def edge(self) -> None:
        self.cycle += 1
        self.quiet += 1
        self._watch()
        self.line = self.line or next(self.lines, None)
        if self.line is None and self.owed == 0:
            self._stop("end")
        self._drive()

    def _watch(self) -> None:
        source, sink = self.source, self.sink
        beat = (int(sink.user), int(sink.last), int(sink.data))
        if self.was_reset and (source.ready or sink.valid):
            self._stop("fault", "a stream is active in reset")
        if self.held_beat and (not sink.valid or beat != self.held_beat):
            self._stop("fault", "an output beat changed before it was taken")
        if self.quiet > self.patience:
            self._stop("fault", "the design is stuck")
        self.was_reset = not self.resetn
        self.held_beat = beat if self.resetn and sink.valid and not sink.ready else None
        if self.resetn and sink.valid and sink.ready:
            self._log("out", "{:X} {:X} {:X}".format(*beat))
            self.quiet = 0
            self.owed -= int(sink.last)
        if self.resetn and source.valid and source.ready:
            if not self.in_packet:
                self._log("in")
            self.in_packet = not source.last
            self.owed += int(source.last)
            self.quiet, self.offering, self.line = 0, False, None
        if self.owed < 0:
            self._stop("fault", "a reply came that nothing asked for")

    def _drive(self) -> None:
        source = self.source
        if self.cycle >= _RESET_CYCLES:
            self.resetn.next = True
        stalled = self._draw_stall()
        match self.line:
            case [Action.SEND, user, last, data]:
                self.offering |= not stalled
                source.user.next, source.last.next, source.data.next = user, bool(last), data
            case [Action.AWAIT_REPLIES, *_] if self.owed == 0:
                self.line = None
            case [Action.RESET, _, _, 0]:
                self._log("reset")
                self.resetn.next = False
                self.owed, self.in_packet, self.line = 0, False, None
            case [Action.RESET, _, _, cycles]:
                self.line = [Action.RESET, 0, 0, cycles - 1]
        source.valid.next = self.offering
        self.sink.ready.next = not self._draw_stall()

    def _draw_stall(self) -> bool:
        self.random = (self.random * 75 + 74) % 65537
        return self.random < self.stall

    def _log(self, event: str, detail: str = "") -> None:
        self.trace.write(f"{event} {self.cycle} {detail}\n")

    def _stop(self, event: str, detail: str = "") -> None:
        self._log(event, detail)
        raise StopSimulation


def _clock(design: Elaborated, bench: Bench) -> Iterator[Any]:
    clock, half_period = design.clocking.clock, delay(5)
    for level in itertools.cycle((True, False)):
        yield half_period
        clock.next = level
        if level:
            yield clock.posedge
            bench.edge()


def _run(build: Build, work: Path, options: Options) -> str:
    design = elaborate(build.design())
    if options.waveform:
        traceSignals.directory, traceSignals.filename = str(work), Path(WAVEFORM).stem
        traceSignals.tracelists = False
        traceSignals(design.top)
    with (work / STIMULUS).open() as stimulus, (work / TRACE).open("w") as trace:
        bench = Bench(design, stimulus, trace, **options.bench_settings(build))
        simulation = Simulation(design.top, _clock(design, bench))
        try:
            simulation.run(quiet=1)
        finally:
            simulation.quit()
            release(design.top)
    return ""


def _reads(build: Build) -> list[str]:
    return [] if build.spec.loadable else build.rom_files


MYHDL = Simulator("myhdl", "myhdl", 3e5, _reads, lambda: None, _run)
