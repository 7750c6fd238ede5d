"""`import_model`: a network from another tool's model. See docs/import.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from bnn.api import import_check
from bnn.api.analysis import inspect
from bnn.api.importing_nir import NirOptions, lower_nir
from bnn.api.model_files import model_path
from bnn.api.network import Network
from bnn.api.summary import LayerSummary
from bnn.convert import samples, source
from bnn.convert.check import Check
from bnn.convert.inputs import Scaling, given_scaling
from bnn.convert.opening import open_source
from bnn.convert.spiking.nir.files import holds_nir
from bnn.data import DataLike, Dataset, load_data
from bnn.errors import BnnError, CheckError
from bnn.files import StrPath


@dataclass(frozen=True)
class Imported:
    """`checked` says what was compared with the source, and `check` holds the counts.

    `losses` lists what was rounded on request. The accuracies are on the samples of the check,
    where those have labels. `dynamics` says how a NIR graph was read.
    """

    network: Network
    layers: list[LayerSummary]
    input: str
    checked: str
    check: Check
    losses: list[str]
    accuracy: float | None
    source_accuracy: float | None
    dynamics: str | None = field(default=None, metadata={"optional": True})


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
    framework: str | None = None,
    dt: float | None = None,
    reset: str | Sequence[str] = (),
    reset_delay: bool = True,
    formats: str | Sequence[str] = (),
    input_bits: int | None = None,
    frames: int | None = None,
    frame_ms: float | None = None,
    binary: bool = False,
) -> Imported:
    """Lower a Larq model or NIR graph, live or in a file, or a QONNX file, and check it.

    The model's input is `raw × input_scale + input_offset`; with an `input_threshold`, `raw` first
    becomes 1 above it and else 0. Each may be given by channel. `input_range` bounds raw values,
    and `input_shape` fills in the sizes that a model leaves free.

    `data` gives the samples of the check, which are otherwise random. `quantise` allows float
    weights to be rounded to that many bits, and real-valued activations to 8.

    The rest is for NIR, which stores neither the `framework` that exported it, nor the time step
    `dt`, nor the `reset`, nor snnTorch's `reset_delay`. `formats` are like `Q8.8`; they and resets
    may be given by layer, as `name=…`. `input_bits` rounds a real-valued input. `frames`,
    `frame_ms` and `binary` say how event recordings become clips.
    """
    if quantise is not None and quantise not in range(1, 9):
        raise BnnError(f"Weights cannot be rounded to {quantise} bits. Give 1 to 8.")
    path = model_path(model, output)
    options = NirOptions(
        framework, dt, reset, reset_delay, formats, input_bits, frames, frame_ms, binary
    )
    given = input_scale, input_offset, input_threshold
    with _naming(path):
        spiking = holds_nir(path or model)
    if spiking and (quantise or input_threshold is not None):
        raise BnnError(
            "A NIR graph takes --format and --input-range, not --quantise or a threshold."
        )
    if not spiking and options != NirOptions():
        raise BnnError("The options of spiking networks are for NIR graphs. Leave them out.")
    dataset = None if data is None or spiking else load_data(data)
    with _naming(path):
        if spiking:
            scaling = replace(given_scaling(Scaling(), False, *given), raw_range=input_range)
            outcome = lower_nir(
                path or model, options, scaling, input_shape, class_names, data, check
            )
        else:
            opened = open_source(path or model, input_shape, check)
            outcome = _lower(opened, given, input_range, class_names, dataset, quantise, check)
    graph, compared = outcome.graph, outcome.compared
    facts = {
        "source": path.name if path else getattr(model, "name", "nir"),
        "input": outcome.input,
        "dynamics": outcome.dynamics,
        "checked": compared.text,
        "rounded": "; ".join(outcome.losses),
    }
    name = Path(output or str(facts["source"])).stem
    notes = dict(graph.notes) if spiking else {}
    notes["import"] = {key: text for key, text in facts.items() if text}
    network = Network(replace(graph, notes=notes), name)
    if output:
        network.save(output)
    return Imported(
        network,
        inspect(network).layers,
        outcome.input,
        compared.text,
        compared.check,
        outcome.losses,
        *compared.accuracies,
        outcome.dynamics,
    )


def _lower(
    opened: source.Source,
    given: tuple[ArrayLike | None, ArrayLike | None, ArrayLike | None],
    input_range: tuple[float, float] | None,
    class_names: Sequence[str],
    dataset: Dataset | None,
    quantise: int | None,
    check: bool,
) -> import_check.Outcome:
    known = opened.known
    scaling = given_scaling(known.scaling, known.whole, *given)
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
    graph = import_check.with_names(graph, class_names or known.class_names, dataset)
    compared = (
        import_check.compare(opened, replace(lowered, graph=graph), scaling, dataset)
        if check
        else import_check.NOT_COMPARED
    )
    text = samples.describe(graph.input, scaling)
    return import_check.Outcome(graph, text, compared, lowered.losses)


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        kind = CheckError if isinstance(error, CheckError) else BnnError
        raise kind(f"Cannot import {path or 'the model'}. {error}") from error
