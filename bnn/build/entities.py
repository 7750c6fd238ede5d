"""A pipeline as HDL: an entity for each stage, under a structural top level."""

from __future__ import annotations

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

import myhdl
import numpy as np

from bnn.build.convert import CONVERTERS
from bnn.build.names import identifier
from bnn.build.templating import render
from bnn.files import code_digest, recall, remember
from bnn.plan.pipeline import Pipeline
from bnn.plan.spec import PipelineSpec
from bnn.progress import counted
from bnn.rtl.pipeline.core import Entity

_PLACEHOLDER = "bnn_stage_placeholder"


def entity_names(pipeline: Pipeline, name: str) -> list[str]:
    """The design's name, the stage's number, its layer and what it does."""
    words = (
        f"{n:02}_{s.layer[:24]}_{type(s.head).__name__}" for n, s in enumerate(pipeline.stages)
    )
    return [name + identifier(f"stage{word}").removeprefix("bnn") for word in words]


def pipeline_hdl(pipeline: Pipeline, spec: PipelineSpec, name: str, suffix: str) -> str:
    """One file, with each stage before the top level that joins them."""
    names, texts = entity_names(pipeline, name), []
    for number, own in enumerate(counted(names, "Stages converted")):
        entity = Entity.of(pipeline, number, spec.depths, spec.stream_width)
        texts.append(_converted(entity, suffix).replace(_PLACEHOLDER, own))
    stages = [
        {"entity": own, "sources": pipeline.links_to(n), "sinks": pipeline.links_from(n)}
        for n, own in enumerate(names)
    ]
    widths = [link.format.width for link in pipeline.links[:-1]]
    facts = {"name": name, "spec": spec, "stages": stages, "widths": widths}
    return "\n".join([*texts, render(f"pipeline{suffix}.j2", facts)])


def _converted(entity: Entity, suffix: str) -> str:
    """A stage that is the same as in an earlier build is not converted again."""
    hashed = hashlib.sha256(f"{myhdl.__version__} {code_digest()}".encode())
    _feed(hashed, entity)
    key = f"{hashed.hexdigest()[:32]}{suffix}"
    if (known := recall("stages", key)) is not None:
        return known.decode()
    text = CONVERTERS[suffix](entity.elaborate(), _PLACEHOLDER)
    remember("stages", key, text.encode())
    return text


def _feed(hashed: Any, thing: Any) -> None:
    if is_dataclass(thing) or type(thing).__module__.startswith("bnn."):
        own = [f.name for f in fields(thing) if f.name != "layer"] if is_dataclass(thing) else []
        thing = (type(thing).__name__, *(getattr(thing, name) for name in own))
    if isinstance(thing, tuple):
        hashed.update(f"({len(thing)}".encode())
        for part in thing:
            _feed(hashed, part)
    elif isinstance(thing, np.ndarray) and thing.dtype != object:
        hashed.update(f"{thing.dtype}{thing.shape}".encode() + thing.tobytes())
    else:
        hashed.update(f"{thing.tolist() if isinstance(thing, np.ndarray) else thing!r};".encode())
