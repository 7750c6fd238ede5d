"""An event-driven pipeline's part of a build folder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from bnn.build.contents import Contents, encoding_facts
from bnn.build.convert import CONVERTERS
from bnn.build.folder import SPIKING_VERSION, spiking_design
from bnn.build.spiking_lanes import Laned
from bnn.network import Tensor
from bnn.plan.spiking.packets import beat_count, reply_beats
from bnn.plan.spiking.spec import values_a_beat
from bnn.plan.spiking.timing import stage_cycles
from bnn.rtl.top import elaborate


@dataclass(frozen=True)
class LayerLoad:
    """`cycles` are estimated for a frame, if a share `activity` of the layer's inputs spike.

    Each spike is added to `lanes` sums at once, and `updates` neurons are updated a clock.
    """

    layer: str
    activity: float
    cycles: int
    lanes: int
    updates: int


def loads(design: Laned) -> list[LayerLoad]:
    stages = design.layout.stages
    shares = [design.activity[stage.population.source] for stage in stages]
    return [
        LayerLoad(n.population.name, round(share, 4), stage_cycles(n, share), n.lanes, n.updates)
        for n, share in zip(stages, shares, strict=True)
    ]


def spiking_contents(design: Laned, name: str) -> Contents:
    graph, spec = design.layout.graph, design.layout.spec
    encoding = {key: value for key, value in encoding_facts(graph.input).items() if key != "planes"}
    manifest = {
        "version": SPIKING_VERSION,
        "architecture": "spiking",
        "cycles_per_sample": design.cycles,
        "latency_cycles": design.latency,
        "input_stream": {
            "width": spec.stream_width,
            "byte_order": "little",
            **_packing(graph.input.gives(), spec.stream_width),
            "shape": graph.input.shape,
            "least": graph.input.values.low,
            "step": graph.input.values.step,
            **encoding,
        },
        "output_stream": {
            "width": spec.output_width,
            "byte_order": "little",
            "beats": sum(reply_beats(graph, spec).values()),
            "class_names": graph.class_names,
            "outputs": [
                {"name": output, **_packing(graph.tensors[output], spec.output_width)}
                for output in graph.outputs
            ],
        },
        "stages": [vars(load) for load in loads(design)],
        "spiking": spec.to_json(),
    }

    def hdl(suffix: str) -> str:
        return CONVERTERS[suffix](elaborate(spiking_design(design.layout)).top, name)

    return Contents(graph, spec, hdl, {}, manifest)


def _packing(tensor: Tensor, width: int) -> dict[str, Any]:
    return {
        "shape": tensor.shape,
        "bits": tensor.values.plain_bits,
        "signed": tensor.values.low < 0,
        "values_per_beat": values_a_beat(width, tensor.values),
        "beats": beat_count(tensor, width),
    }
