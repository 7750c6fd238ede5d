"""`import_model`: a network from another tool's model. See docs/import.md."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bnn.api import import_check
from bnn.api.analysis import inspect
from bnn.api.network import Network
from bnn.api.summary import LayerSummary
from bnn.convert import samples, source
from bnn.convert.check import Check
from bnn.convert.inputs import given_scaling
from bnn.convert.opening import open_source
from bnn.data import DataLike, Dataset, load_data
from bnn.errors import BnnError, CheckError
from bnn.files import StrPath
from bnn.network import Graph


@dataclass(frozen=True)
class Imported:
    """`checked` says what was compared with the source, and `check` holds the counts.

    `losses` lists what was rounded on request. The accuracies are on the samples of the check,
    where those have labels.
    """

    network: Network
    layers: list[LayerSummary]
    input: str
    checked: str
    check: Check
    losses: list[str]
    accuracy: float | None
    source_accuracy: float | None


def import_model(
    model: Any,
    output: StrPath | None = None,
    *,
    input_scale: ArrayLike | None = None,
    input_offset: ArrayLike | None = None,
    input_threshold: ArrayLike | None = None,
    input_range: tuple[float, float] | None = None,
    input_shape: Sequence[int] | None = None,
    class_names: Sequence[str] = (),
    data: DataLike | None = None,
    quantise: int | None = None,
    check: bool = True,
) -> Imported:
    """Lower a live Larq model, or an `.h5`, `.keras` or QONNX file, and check it on samples.

    The model's input is `raw × input_scale + input_offset`; with an `input_threshold`, `raw` first
    becomes 1 above it and else 0. Each may be given by channel. `input_range` bounds raw values,
    and `input_shape` fills in the sizes that a model leaves free.

    `data` gives the samples of the check, which are otherwise random. `quantise` allows float
    weights to be rounded to that many bits, and real-valued activations to 8.
    """
    if quantise is not None and quantise not in range(1, 9):
        raise BnnError(f"Weights cannot be rounded to {quantise} bits. Give 1 to 8.")
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    if path and output and path.resolve() == Path(output).resolve():
        raise BnnError(f"The output would replace the model {path}. Name another file.")
    dataset = None if data is None else load_data(data)
    with _naming(path):
        opened = open_source(path or model, input_shape, check)
        known = opened.known
        scaling = given_scaling(
            known.scaling, known.whole, input_scale, input_offset, input_threshold
        )
        scaling = replace(scaling, raw_range=input_range or scaling.raw_range)
        if quantise:
            scaling = import_check.allowing_rounding(scaling, dataset)
        calibration = partial(import_check.calibration, dataset) if dataset else None
        lowered = source.lower(opened, scaling, quantise, calibration)
        graph = known.restore(lowered.graph)
        if input_range and graph.input.raw_range != lowered.graph.input.raw_range:
            graph = replace(
                graph, layers=(replace(graph.input, raw_range=input_range), *graph.layers[1:])
            )
        graph = _with_names(graph, class_names or known.class_names, dataset)
        lowered = replace(lowered, graph=graph)
        compared = (
            import_check.compare(opened, lowered, scaling, dataset)
            if check
            else import_check.NOT_COMPARED
        )
    facts = {
        "source": path.name if path else model.name,
        "input": samples.describe(graph.input, scaling),
    }
    facts |= {"checked": compared.text} | (
        {"rounded": "; ".join(lowered.losses)} if lowered.losses else {}
    )
    name = Path(output).stem if output else Path(facts["source"]).stem
    network = Network(replace(graph, notes={"import": facts}), name)
    if output:
        network.save(output)
    summary = inspect(network).layers
    return Imported(
        network,
        summary,
        facts["input"],
        compared.text,
        compared.check,
        lowered.losses,
        *compared.accuracies,
    )


def _with_names(graph: Graph, names: Sequence[str], data: Dataset | None) -> Graph:
    if not names and data and len(data.class_names) == graph.classes:
        names = data.class_names
    if len(set(names)) < len(names):
        raise BnnError("Two of the class names are the same. Rename one.")
    return replace(graph, class_names=tuple(names))


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        kind = CheckError if isinstance(error, CheckError) else BnnError
        raise kind(f"Cannot import {path or 'the model'}. {error}") from error
