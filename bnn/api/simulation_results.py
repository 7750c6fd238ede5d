"""What `simulate` returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from bnn.build.folder import Build
from bnn.sim.check import Outcome
from bnn.sim.clips import ClipRun
from bnn.sim.driver import Simulator
from bnn.sim.tiled import TiledRun


@dataclass(frozen=True)
class NetworkRun:
    """`accuracy` is of the design's own labels. It is None for `synthetic` samples and for a
    spatial output, and says nothing of new data unless the samples are `held_out` from training.
    `memory_bits_read` is for each sample, from the engine's schedule; a pipeline has none."""

    network: str
    count: int
    mismatches: int
    first_mismatch: str | None
    accuracy: float | None
    held_out: bool
    cycles_per_sample: float
    latency_cycles: int
    memory_bits_read: float | None
    synthetic: bool


@dataclass(frozen=True)
class SimulationResult(NetworkRun):
    """The figures of the last of the `runs`, but with the mismatches of all.

    `unread_edits` are design files that were changed after the build, and were not checked.
    For an image, the samples are its tiles, and `mismatches` adds up both kinds in `tiling`.
    For a spiking network, `count` and `mismatches` are of clips, and the cycles of a frame.
    """

    simulator: str
    hdl: str
    runs: list[NetworkRun]
    unread_edits: list[str]
    tiling: TiledRun | None = field(default=None, metadata={"optional": True})
    clip: ClipRun | None = field(default=None, metadata={"optional": True})


@dataclass(frozen=True)
class ProgramResult:
    """For a C export. The host counts no instructions and no bytes, and nothing counts cycles.

    `flash_bytes` is of the network and all that it calls. `ram_bytes` is of its arena, one sample,
    its scores, and the `stack_bytes` that it used. C takes 32-bit floats: `rounded` counts the
    samples whose input levels that changes. The reference is given them rounded too.
    A spiking network's sample is a clip of so many `frames`.
    """

    network: str
    simulator: str
    count: int
    mismatches: int
    first_mismatch: str | None
    accuracy: float | None
    held_out: bool
    synthetic: bool
    instructions_per_sample: float | None
    flash_bytes: int | None
    ram_bytes: int | None
    stack_bytes: int | None
    rounded: int
    cycles_per_sample: None = None
    latency_cycles: None = None
    frames: int | None = field(default=None, metadata={"optional": True})


def single_run(
    design: Build,
    simulator: Simulator,
    outcome: Outcome,
    count: int,
    unread: list[str],
    accuracy: float | None = None,
    held_out: bool = False,
    synthetic: bool = False,
) -> SimulationResult:
    run = NetworkRun(
        design.name,
        count,
        outcome.mismatches,
        outcome.first_mismatch,
        accuracy,
        held_out,
        outcome.cycles_per_sample,
        outcome.latency_cycles,
        memory_bits_read=None,
        synthetic=synthetic,
    )
    return SimulationResult(
        **vars(run), simulator=simulator.name, hdl=simulator.hdl, runs=[run], unread_edits=unread
    )
