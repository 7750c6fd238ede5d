"""Reading a build folder back."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bnn.build.convert import VHDL_PACKAGE
from bnn.build.names import identifier
from bnn.build.sensors import sensing_spec
from bnn.errors import MALFORMED, BnnError
from bnn.files import StrPath, digest
from bnn.network import Graph, storage
from bnn.pack.program import Program
from bnn.pack.spec import IMAGE_VERSION, EngineSpec
from bnn.pack.words import read_program
from bnn.plan.designs import Spec
from bnn.plan.layout import lay_out
from bnn.plan.pipeline import Pipeline
from bnn.plan.spec import PipelineSpec
from bnn.plan.spiking import layout as spiking
from bnn.plan.spiking.spec import SpikingSpec
from bnn.rtl.engine.core import engine
from bnn.rtl.pipeline.core import pipeline
from bnn.rtl.sensing.core import sensed_design
from bnn.rtl.sensing.spec import MAX_RING_VALUES, Sensor
from bnn.rtl.spiking.core import spiking_pipeline
from bnn.rtl.top import Design

MANIFEST = "manifest.json"
MANIFEST_VERSION = 2
# Only of builds with a sensing block or spiking stages, so that older releases can read the others.
SENSING_VERSION, SPIKING_VERSION = 3, 4
NETWORK = "network.bnn"
IMAGE = "image.bin"


@dataclass(frozen=True)
class Build:
    """A folder that `bnn build` wrote. `name` is the entity's, and the stem of its files."""

    folder: Path
    name: str
    hdl: str
    spec: Spec
    cycles_per_sample: float
    latency_cycles: int
    device: str | None
    clock_mhz: float | None
    digests: dict[str, str]
    sensor: Sensor | None = None
    ring_values: int = 0

    @property
    def input_width(self) -> int:
        return (self.sensor or self.spec).stream_width

    @property
    def graph(self) -> Graph:
        return storage.load(self.folder / NETWORK)

    @property
    def vhdl_files(self) -> list[str]:
        return [f"{VHDL_PACKAGE}.vhd", f"{self.name}.vhd"]

    @property
    def rom_files(self) -> list[str]:
        memories = self.spec.memories if isinstance(self.spec, EngineSpec) else ()
        return [f"rom/{memory}.mem" for memory in memories]

    @cached_property
    def pipeline(self) -> Pipeline:
        assert isinstance(self.spec, PipelineSpec)
        with self.suiting():
            plan = lay_out(self.graph, self.spec)
            if len(plan.links) != len(self.spec.depths):
                raise ValueError("the links have changed")
        return plan

    @cached_property
    def layout(self) -> spiking.Layout:
        assert isinstance(self.spec, SpikingSpec)
        with self.suiting():
            return spiking.lay_out(self.graph, self.spec)

    @contextmanager
    def suiting(self) -> Iterator[None]:
        """For work that takes the manifest and the network to belong together."""
        try:
            yield
        except MALFORMED as error:
            raise BnnError(
                f"{self.folder}'s network does not suit its {MANIFEST}. Build it again."
            ) from error

    def edited_files(self) -> list[str]:
        """The files that hold the design, and were changed after the build."""
        names = [*self.vhdl_files, f"{self.name}.v", *self.rom_files, IMAGE]
        present = [
            name for name in names if name in self.digests and (self.folder / name).is_file()
        ]
        return [name for name in present if digest(self.read(name)) != self.digests[name]]

    def read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise BnnError(
                f"Cannot read {self.folder / name}. Use a whole folder from `bnn build`."
            ) from error

    def copy(self, names: Iterable[str], work: Path) -> None:
        """Tools run beside copies, so that they never write here or see an awkward path."""
        for name in names:
            (work / name).write_bytes(self.read(name))

    def design(self) -> Design:
        """The MyHDL design, filled from the folder's ROM files, or for a pipeline its network."""
        if not self.sensor:
            return self._network_design()
        spec = sensing_spec(self.graph, self.sensor, isinstance(self.spec, EngineSpec))
        return sensed_design(replace(spec, ring_values=self.ring_values), self._network_design())

    def _network_design(self) -> Design:
        if isinstance(self.spec, PipelineSpec):
            return pipeline_design(self.spec, self.pipeline)
        if isinstance(self.spec, SpikingSpec):
            return spiking_design(self.layout)
        if self.spec.loadable:
            return engine_design(self.spec, None)
        try:
            program = read_program(self.spec, lambda name: self.read(f"rom/{name}").decode())
        except ValueError as error:
            raise BnnError(f"A ROM file in {self.folder} is damaged. Build it again.") from error
        return engine_design(self.spec, program)


def open_build(folder: StrPath) -> Build:
    folder = Path(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["version"] > SPIKING_VERSION or manifest["image_version"] > IMAGE_VERSION:
            raise BnnError(f"{folder} was built by a newer release. Upgrade bnn-kit.")
        # The name goes into tools' commands, and a folder may come from anyone.
        if manifest["name"] != identifier(manifest["name"]):
            raise ValueError(manifest["name"])
        return Build(
            folder,
            manifest["name"],
            manifest["hdl"],
            _spec(manifest),
            _cycles(manifest["cycles_per_sample"]),
            int(manifest["latency_cycles"]),
            manifest["device"] and str(manifest["device"]),
            manifest["clock_mhz"] and float(manifest["clock_mhz"]),
            dict(manifest["sha256"]),
            *(_sensing(manifest["sensing"]) if "sensing" in manifest else (None, 0)),
        )
    except (OSError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise BnnError(
            f"{folder} is not a build folder, or its {MANIFEST} is damaged. "
            "Make one with `bnn build`."
        ) from error


def _cycles(given: float) -> float:
    if not 0 < given < math.inf:
        raise ValueError(given)
    return given


def _spec(manifest: Mapping[str, Any]) -> Spec:
    if "pipeline" in manifest:
        return PipelineSpec.from_json(manifest["pipeline"])
    if "spiking" in manifest:
        return SpikingSpec.from_json(manifest["spiking"])
    return EngineSpec.from_json(manifest["engine"])


def _sensing(facts: Mapping[str, Any]) -> tuple[Sensor, int]:
    try:
        sensor, ring_values = Sensor.from_json(facts), int(facts["ring_values"])
    except BnnError as error:
        raise ValueError(facts) from error
    if not 0 < sensor.window_values < ring_values <= MAX_RING_VALUES:
        raise ValueError(facts)
    return sensor, ring_values


def engine_design(spec: EngineSpec, program: Program | None) -> Design:
    return Design(spec.stream_width, spec.output_width, engine, (spec, program))


def pipeline_design(spec: PipelineSpec, plan: Pipeline) -> Design:
    return Design(spec.stream_width, spec.output_width, pipeline, (plan, spec.depths))


def spiking_design(layout: spiking.Layout) -> Design:
    return Design(layout.spec.stream_width, layout.spec.output_width, spiking_pipeline, (layout,))


def patience(latency_cycles: int, spec: Spec) -> int:
    """How long a bench waits for a beat before it calls the design stuck."""
    return 4 * (spec.most_cycles if isinstance(spec, SpikingSpec) else latency_cycles) + 100_000
