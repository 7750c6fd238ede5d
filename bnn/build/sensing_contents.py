"""A design's part of a build folder, with the sensing block in front."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from bnn.build.contents import Contents, Target
from bnn.build.convert import CONVERTERS
from bnn.build.folder import SENSING_VERSION
from bnn.build.names import network_entity
from bnn.build.sensors import pace_of, sensing_spec
from bnn.build.templating import render
from bnn.data import front_end
from bnn.pack.spec import EngineSpec
from bnn.progress import note
from bnn.rtl.sensing.core import sensing_design
from bnn.rtl.sensing.spec import Sensor
from bnn.rtl.top import elaborate


@dataclass(frozen=True)
class SensingSummary:
    """At `clock_mhz`, no sample ever waits at up to `fastest_sample_rate` on every channel.

    That holds if replies never wait. Each then ends at most `reply_cycles` after its last sample.
    """

    sample_bits: int
    channels: int
    window: int
    hop: int
    decimate: int
    step: float | None
    ring_values: int
    reply_cycles: int
    clock_mhz: float
    fastest_sample_rate: float


def with_sensing(inner: Contents, sensor: Sensor, target: Target) -> Contents:
    """`inner` has the name `network_entity`. The whole has its ports, but takes samples."""
    graph, design, name = inner.graph, inner.spec, target.name
    engine = isinstance(design, EngineSpec)
    own_pace = (inner.manifest["cycles_per_sample"], inner.manifest["latency_cycles"])
    pace = pace_of(sensing_spec(graph, sensor, engine), *own_pace)
    spec = sensing_spec(graph, sensor, engine, pace)
    rate = math.floor(100 * target.clock_hz * sensor.cut.stride / pace.cycles) / 100
    summary = SensingSummary(
        **sensor.to_json(),
        ring_values=spec.ring_values,
        reply_cycles=pace.wait,
        clock_mhz=target.clock_hz / 1e6,
        fastest_sample_rate=rate,
    )
    if (needed := front_end.stated_in(graph.front_end).sample_rate or 0) > rate:
        note(
            f"The design is too slow for its recordings' {needed:,g} Hz. Build it with --cycles "
            f"{int(target.clock_hz * sensor.cut.stride / needed)}, or a longer --hop."
        )
    facts = {"name": name, "spec": design, "input_width": sensor.stream_width}
    facts |= {"block": f"{name}_sensing", "network": network_entity(name)}

    def hdl(suffix: str) -> str:
        top = elaborate(sensing_design(spec, design.stream_width)).top
        block = CONVERTERS[suffix](top, f"{name}_sensing")
        return "\n".join([block, inner.hdl(suffix), render(f"sensed{suffix}.j2", facts)])

    manifest = inner.manifest | {
        "version": SENSING_VERSION,
        "cycles_per_sample": pace.cycles,
        "latency_cycles": sensor.cut.span * sensor.channels + pace.wait,
        "sensing": vars(summary),
    }
    return replace(inner, hdl=hdl, manifest=manifest, sensor=sensor)
