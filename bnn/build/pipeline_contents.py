"""A pipeline's part of a build folder."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from bnn.build.balance import Balanced
from bnn.build.contents import Contents, encoding_facts
from bnn.build.entities import entity_names, pipeline_hdl
from bnn.network import Graph
from bnn.plan.matrix import Matrix, Reused
from bnn.plan.packets import has_label, reply_shapes


@dataclass(frozen=True)
class StageSummary:
    """`cycles` are its own for a sample. `fold` is neurons by inputs a clock, and `reuse` the
    clocks for a window or a sample. `lanes` are the values in a beat of its result."""

    entity: str
    layer: str
    kind: str
    cycles: int
    fold: str | None
    reuse: int | None
    lanes: int
    fifo_depths: list[int]
    fifo_bits: int


def summarise(design: Balanced, name: str) -> list[StageSummary]:
    pipeline, depths, summaries = design.pipeline, design.spec.depths, []
    for number, entity in enumerate(entity_names(pipeline, name)):
        stage, exits = pipeline.stages[number], pipeline.links_from(number)
        head, fold, reuse = stage.head, None, None
        if isinstance(head, Matrix):
            fold = (
                f"{head.neurons}x{head.inputs if isinstance(head, Reused) else head.source.lanes}"
            )
            reuse = head.source.beats * head.passes * head.slices
        bits = sum(depths[n] * pipeline.links[n].format.width for n in exits)
        outline = (entity, stage.layer, type(head).__name__.lower(), stage.cycles)
        summaries.append(
            StageSummary(
                *outline, fold, reuse, stage.result.lanes, [depths[n] for n in exits], bits
            )
        )
    return summaries


def pipeline_contents(graph: Graph, design: Balanced, name: str) -> Contents:
    spec, packed = design.spec, design.pipeline.stages[0].given
    shapes = reply_shapes(graph, spec)
    manifest = {
        "architecture": "pipeline",
        "cycles_per_sample": design.timing.cycles,
        "latency_cycles": design.timing.latency,
        "input_stream": {
            "width": spec.stream_width,
            "values_per_beat": packed.lanes,
            "bits": packed.values.bits,
            "beats": packed.beats,
            "byte_order": "little",
            "shape": graph.input.shape,
            **{key: value for key, value in encoding_facts(graph.input).items() if key != "planes"},
        },
        "output_stream": {
            "width": spec.output_width,
            "values_per_beat": spec.output_width // spec.value_bits,
            "bits": spec.value_bits,
            "beats": sum(beats for beats, _ in shapes.values()),
            "byte_order": "little",
            "class_names": graph.class_names,
            "label": has_label(graph),
            "outputs": [
                {"name": output, "shape": graph.tensors[output].shape, "beats": beats}
                for output, (beats, _) in shapes.items()
            ],
        },
        "stages": [vars(stage) for stage in summarise(design, name)],
        "pipeline": spec.to_json(),
    }
    return Contents(graph, spec, partial(pipeline_hdl, design.pipeline, spec, name), {}, manifest)
