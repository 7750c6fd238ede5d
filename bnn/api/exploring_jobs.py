"""What a sweep's workers do. A job carries all that it needs, and gives bytes."""

from __future__ import annotations

import io
import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from bnn.api.doctor import doctor
from bnn.api.hardware import build_design
from bnn.api.network import Network, load
from bnn.api.simulation import simulate
from bnn.api.synthesis import synthesise
from bnn.api.training import TrainingResult, train_network
from bnn.build.cost import Resources
from bnn.build.devices import Device, find_device
from bnn.data import Dataset, Split
from bnn.errors import BnnError, CheckError
from bnn.files import code_digest
from bnn.network import storage
from bnn.raster.dataset import SceneSet
from bnn.sim.check import choose_simulator
from bnn.sweep.cluster import differing
from bnn.sweep.record import Options, Point
from bnn.synth.route import router_for
from bnn.synth.yosys import FLOWS
from bnn.train.recipe import Recipe

Versions = dict[str, str]

# MyHDL and Keras keep global state, and a user's worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Checks:
    """How every point of a sweep is judged."""

    device: str
    max_luts: int | None
    max_brams: float | None
    route: bool
    clock_mhz: float | None
    simulator: str | None

    @property
    def budget(self) -> Device:
        return find_device(self.device).within(self.max_luts, self.max_brams)

    @property
    def synthesises(self) -> bool:
        return self.budget.family.name in FLOWS

    def tools(self) -> Versions:
        """Those of this machine. A missing one is refused."""
        names = [choose_simulator(self.simulator).name, *["yosys"] * self.synthesises]
        return _versions([*names, *([router_for(self.budget).name] if self.route else [])])


def training_tools() -> Versions:
    return _versions(["tensorflow", "larq"])


def train_member(recipe: Recipe, data: Dataset | SceneSet, tools: Versions) -> bytes:
    """The `.bnn` file, with both accuracies in its notes."""
    with _turn(training_tools(), tools):
        result = train_network(recipe, data=data)
    assert isinstance(result, TrainingResult)
    if result.validation_accuracy is None:
        raise BnnError(f"{data.name} has too few samples to set some aside for validation.")
    notes = {**result.network.graph.notes, "validation_accuracy": result.validation_accuracy}
    return storage.to_bytes(replace(result.network.graph, notes=notes))


def try_design(
    content: bytes, name: str, options: Options, samples: Split, checks: Checks, tools: Versions
) -> bytes:
    """The verdict, as JSON for `with_verdict`. What may be the machine's fault is raised."""
    with _turn(checks.tools(), tools), tempfile.TemporaryDirectory(prefix="bnn-point-") as folder:
        hdl = choose_simulator(checks.simulator).hdl
        keywords: dict[str, Any] = {**options, "hdl": "vhdl" if hdl == "vhdl" else "verilog"}
        build_design(opened(content, name), folder, **keywords)
        # Synthesis goes first, as it refuses at once a design whose memories cannot fit.
        verdict = _synthesised(folder, checks) if checks.synthesises else {}
        if not verdict.get("cause"):
            verdict |= _simulated(folder, samples, checks)
    return json.dumps(verdict).encode()


def with_verdict(point: Point, content: bytes, typical_samples: bool) -> Point:
    """Without `typical_samples`, a spiking network's simulated cycles say less than the model's."""
    verdict = json.loads(content)
    for basis in ("simulated", "synthesised", "routed"):
        figures = verdict.pop(basis, {})
        if basis != "simulated" or typical_samples:
            point = point.with_figures(basis, **figures)
    if point.fmax_mhz and point.cycles_per_sample:
        rate = int(point.fmax_mhz * 1e6 / point.cycles_per_sample)
        counted = point.basis["cycles_per_sample"] == "simulated"
        point = point.with_figures("routed" if counted else "estimated", samples_per_second=rate)
    return replace(point, **verdict, status="failed" if verdict.get("cause") else "done")


def opened(content: bytes, name: str) -> Network:
    with tempfile.TemporaryDirectory(prefix="bnn-network-") as folder:
        (path := Path(folder, "network.bnn")).write_bytes(content)
        return Network(load(path).graph, name)


def _synthesised(build: str, checks: Checks) -> dict[str, Any]:
    try:
        result = synthesise(build, checks.device, route=checks.route, clock_mhz=checks.clock_mhz)
    except CheckError as error:
        return {"cause": str(error)}
    counts = {name: getattr(result, name) for name in ("luts", "ffs", "brams", "dsps")}
    verdict: dict[str, Any] = {"synthesised": counts, "routed": {"fmax_mhz": result.fmax_mhz}}
    if lacking := Resources(**counts).shortfalls(checks.budget, room_to_route=False):
        verdict["cause"] = f"The design does not fit what is left: {'; '.join(lacking)}."
    elif result.timing_met is False:
        verdict["cause"] = f"It reaches {result.fmax_mhz:g} MHz, not {result.clock_mhz:g}."
    return verdict


def _simulated(build: str, samples: Split, checks: Checks) -> dict[str, Any]:
    run = simulate(build, Dataset("samples", None, samples), simulator=checks.simulator)
    return {
        "simulated": {name: getattr(run, name) for name in ("cycles_per_sample", "latency_cycles")},
        "samples": run.count,
        "mismatches": run.mismatches,
        "cause": run.first_mismatch and f"It differs from the reference: {run.first_mismatch}.",
    }


def _versions(names: list[str]) -> Versions:
    versions = {name: metadata.version(name) for name in ("bnn-kit", "myhdl")}
    versions["bnn-kit"] += f"+{code_digest()[:8]}"
    for tool in doctor():
        if tool.name in names:
            if not tool.version:
                raise BnnError(f"{tool.name} is not installed. {tool.remedy}.")
            versions[tool.name] = tool.version
    return versions


@contextmanager
def _turn(found: Versions, wanted: Versions) -> Iterator[None]:
    """A worker may have joined after the others were asked. Its notes are nobody's progress."""
    if difference := differing(found, wanted):
        raise BnnError(f"Its worker differs from the others: {difference}. Match them.")
    with _ONE_AT_A_TIME, redirect_stderr(io.StringIO()):
        yield
