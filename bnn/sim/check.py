"""Running samples through a build, and comparing every score with the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnn.build.folder import Build
from bnn.build.script import Script
from bnn.errors import BnnError
from bnn.network import Graph, dense_chain
from bnn.pack.packets import Packet
from bnn.pack.schedule import per_sample, timing
from bnn.pack.spec import Reply, Status
from bnn.plan.designs import reply_values
from bnn.plan.spec import PipelineSpec
from bnn.plan.spiking.spec import SpikingSpec
from bnn.sim.driver import Options, Simulator
from bnn.sim.ghdl import GHDL
from bnn.sim.python import MYHDL
from bnn.sim.trace import Trace
from bnn.sim.verilator import VERILATOR

# The fastest first.
SIMULATORS = {simulator.name: simulator for simulator in (VERILATOR, GHDL, MYHDL)}
REASONABLE_SECONDS = 20
# Control logic takes as long to simulate as this many lanes.
_CONTROL_LANES = 200
_LANES_A_SUM = 20


@dataclass(frozen=True)
class Outcome:
    """One network's run. `values` has each reply's outputs, flat, or None for a bad reply."""

    values: list[dict[str, np.ndarray] | None]
    mismatches: int
    first_mismatch: str | None
    cycles_per_sample: float
    latency_cycles: int

    @property
    def labels(self) -> np.ndarray:
        """For a network whose first output is a row of scores. -1 stands for no label."""
        return np.array([next(iter(reply.values()))[-1] if reply else -1 for reply in self.values])


def choose_simulator(
    name: str | None, build: Build | None = None, edits: Sequence[str] = ()
) -> Simulator:
    """By default the fastest that is present, unless only a slower one reads the `edits`."""

    def obstacle(simulator: Simulator) -> str | None:
        if simulator.hdl == "vhdl" and build and build.hdl != "vhdl":
            return "The build holds no VHDL for GHDL. Build it with `--hdl vhdl`"
        return simulator.missing()

    if name is None:
        present = [simulator for simulator in SIMULATORS.values() if not obstacle(simulator)]
        return next((s for s in present if build and set(edits) & set(s.reads(build))), present[0])
    if name.lower() not in SIMULATORS:
        raise BnnError(f"There is no simulator {name!r}. Use one of: {', '.join(SIMULATORS)}.")
    if cause := obstacle(SIMULATORS[name.lower()]):
        raise BnnError(f"{cause}, or use `--simulator myhdl`, which needs no other tool.")
    return SIMULATORS[name.lower()]


def reasonable_count(build: Build, graph: Graph, simulator: Simulator) -> int:
    """Of samples, or of a spiking network's frames."""
    spec, work = build.spec, REASONABLE_SECONDS * simulator.lane_cycles
    if isinstance(spec, PipelineSpec):
        return max(
            2,
            int(work // (graph.macs + _CONTROL_LANES * len(spec.depths) * build.cycles_per_sample)),
        )
    if isinstance(spec, SpikingSpec):
        lanes = _LANES_A_SUM * sum(spec.lanes.values()) + _CONTROL_LANES * len(spec.lanes)
        return max(1, int(work // (lanes * max(1, build.cycles_per_sample))))
    cycles = work / (spec.shape.lanes * spec.batch + _CONTROL_LANES)
    batches = cycles // timing(dense_chain(graph), spec).batch_cycles
    return spec.batch * max(2, int(batches))


def check_build(
    build: Build,
    runs: Sequence[tuple[Graph, np.ndarray]],
    simulator: Simulator,
    options: Options,
    image: bytes | None = None,
) -> list[Outcome]:
    """Run each network on its raw samples, one after the other, in one simulation.

    A loadable engine is sent `image`, or else each network freshly packed.
    """
    script, spans = Script(build.spec), []
    for graph, raw in runs:
        if image is not None:
            script.send_image(image)
            script.await_replies()
        elif build.spec.loadable:
            script.load(graph)
        sent = raw[np.arange(max(len(raw), least_timed(build))) % len(raw)]
        spans.append((graph, len(script.expected), len(sent), len(raw)))
        script.send_samples(graph, sent)
    trace = simulator.play(build, script, options)
    return [outcome_of(build, script.expected, trace, *span) for span in spans]


def least_timed(build: Build) -> int:
    """The steady pace shows between two full batches, so fewer samples than this are repeated."""
    return _settling(build) + 2 * build.spec.batch


def _settling(build: Build) -> int:
    return build.spec.settling if isinstance(build.spec, PipelineSpec) else 0


def outcome_of(
    build: Build,
    wanted: list[Packet],
    trace: Trace,
    graph: Graph,
    first: int,
    sent: int,
    count: int,
) -> Outcome:
    """Of the `sent` replies from `first` on, which repeat after `count`."""
    got, expected = (packets[first : first + sent] for packets in (trace.replies, wanted))
    wrong = [n for n in range(sent) if got[n] != expected[n]]
    whole = [is_whole(*pair) for pair in zip(got[:count], expected, strict=False)]
    batch = build.spec.batch
    batch_ends = trace.answered[first : first + sent][_settling(build) + batch - 1 :: batch]
    return Outcome(
        values=[
            reply_values(graph, r, build.spec) if ok else None
            for r, ok in zip(got, whole, strict=False)
        ],
        mismatches=len({n % count for n in wrong}),
        first_mismatch=next(
            (describe(build, graph, f"sample {n % count}", got[n], expected[n]) for n in wrong),
            None,
        ),
        cycles_per_sample=per_sample(batch_ends[-1] - batch_ends[0], batch * (len(batch_ends) - 1)),
        latency_cycles=trace.answered[first] - trace.started[first] + 1,
    )


def is_whole(got: Packet, expected: Packet) -> bool:
    return (got.kind, len(got.beats)) == (expected.kind, len(expected.beats)) and min(
        got.beats
    ) >= 0


def describe(build: Build, graph: Graph, sample: str, got: Packet, expected: Packet) -> str:
    if got.kind == Reply.ERROR and got.beats[0] in list(Status):
        return f"{sample} got the error '{Status(got.beats[0]).name.lower()}'"
    if not is_whole(got, expected):
        unknown = ", some unknown," * (min(got.beats) < 0)
        return f"{sample} got a reply of {len(got.beats)} beats{unknown} with tuser {got.kind}"
    ours, wanted = (reply_values(graph, packet, build.spec) for packet in (got, expected))
    for name, values in ours.items():
        for place in np.flatnonzero(values != wanted[name]).tolist():
            tensor = graph.tensors[name]
            pixel, channel = divmod(place, tensor.channels)
            subject = (
                "the winning class" if place == tensor.size else f"the score of class {channel}"
            )
            subject = f"channel {channel}" if graph.spiking else subject
            subject += f" at pixel {pixel}" * (len(tensor.shape) > 1) + f" in {name!r}" * (
                len(ours) > 1
            )
            found, right = values[place], wanted[name][place]
            return f"{sample}: {subject} is {found}, and the reference's is {right}"
    return f"{sample} got a reply with spare bits set"
