"""`compress`: a float model as a network of shifts and adds. See docs/compression.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from bnn.api.evaluation import compare
from bnn.api.model_files import model_path
from bnn.api.network import Network
from bnn.api.training import Destination
from bnn.build.devices import find_device
from bnn.compression.encodings import Encoding, find_encoding
from bnn.compression.risk import Judge, allowed_mistakes
from bnn.compression.search import Search, Trial
from bnn.compression.subject import prepare, source_of
from bnn.compression.weights import Fitter
from bnn.convert.inputs import given_scaling
from bnn.data import DataLike, TableSettings, load_data, provenance
from bnn.errors import BnnError, CheckError
from bnn.files import StrPath
from bnn.network.powers import MAX_TERMS
from bnn.teaching.judging import agreed_names, check_sense
from bnn.teaching.opening import open_model
from bnn.train.prepare import divided
from bnn.train.recipe import Recipe

_JUDGED = 256


@dataclass(frozen=True)
class Row:
    """One network's figures on the validation samples.

    It has `terms` in `layer`, or in all layers if that is None; the float model has no terms.
    `by_class` is each class's accuracy, or None without samples. `changed` is the share of labels
    that are not the float model's, and `risk` the estimated chance of too great a loss in the test.
    """

    layer: str | None
    terms: int | None
    bits_per_weight: float
    by_class: list[float | None]
    accuracy: float
    changed: float
    risk: float


@dataclass(frozen=True)
class Compressed:
    """The accuracies are on `count` test samples, and `loss` is their difference in points.

    `terms` has each weighted layer's. `uniform` has a row for the float model and for each number
    of terms. `lowered` has one for each layer, with a term fewer there than in all others. `brams`
    estimates what the weights take of the device, if one was named.
    """

    network: Network
    accuracy: float
    float_accuracy: float
    loss: float
    count: int
    bits_per_weight: float
    terms: dict[str, int]
    class_names: list[str]
    validation_count: int
    uniform: list[Row]
    lowered: list[Row]
    brams: float | None


def compress(
    model: Any,
    output: StrPath | None = None,
    *,
    data: DataLike,
    terms: int | None = None,
    max_loss: float = 0.2,
    device: str | None = None,
    encoding: str | Encoding = "signed",
    input_scale: ArrayLike | None = None,
    input_offset: ArrayLike | None = None,
    input_threshold: ArrayLike | None = None,
    input_range: tuple[float, float] | None = None,
    class_names: Sequence[str] = (),
    **table: Any,
) -> Compressed:
    """Write the weights of a live Keras model, or an `.h5`, `.keras` or ONNX file, as powers of 2.

    Every weight has `terms` of them. Otherwise a search on training samples finds the fewest for
    each layer that should lose at most `max_loss` points, or with a `device`, stops once they fit
    its block RAM. A greater loss on the test samples raises `CheckError`, and nothing is written.

    `encoding` is `"signed"` or `"paper"`. The input options are those of `import_model`, and the
    other keywords those of `TableSettings`, such as `window`, for tables and recordings.
    """
    path = model_path(model, output)
    _check_options(terms, max_loss)
    destination, scheme = Destination(output, None, False), find_encoding(encoding)
    chip = find_device(device) if device else None
    dataset = load_data(data, TableSettings(**{k: v for k, v in table.items() if v is not None}))
    parts = divided(Recipe(validation=0), dataset)
    # BLAS's threads wait by spinning, which is slow on a busy machine. Chunks share the cores.
    with _naming(path), threadpool_limits(1, "blas"):
        opened = open_model(path or model, noun="model")
        source = source_of(path or model, opened, parts.train.x.shape[1:])
        known = source.known
        scaling = given_scaling(
            known.scaling, known.whole, input_scale, input_offset, input_threshold
        )
        scaling = replace(scaling, raw_range=input_range or scaling.raw_range)
        subject = prepare(source, opened, scaling, dataset, parts.train, parts.test)
        floats, validation, test = subject.model, subject.validation, subject.test
        if len(floats.graph.tensors[floats.graph.outputs[0]].shape) > 1:
            raise BnnError("It labels each pixel, and only classifiers are compressed.")
        names = agreed_names(subject.original, dataset, tuple(class_names))
        # An untrained model still shows what its size costs, if the search has nothing to decide.
        if terms is None and max_loss < 100:
            check_sense(subject.original, validation.take(slice(_JUDGED)))
        judge = Judge(
            floats.logits(floats.entered(validation.x)), validation.y, len(test), max_loss
        )
        limited = chip if chip and not chip.unlimited else None
        search = Search(floats, Fitter(subject.calibration, scheme), judge, validation.x, limited)
        found = search.run(terms)
        theirs = int(np.sum(subject.original(test.x).argmax(axis=1) == test.y))

    chosen, count = found.chosen, len(test)
    ours = int(np.sum(Network(chosen.graph).predict(test.x) == test.y))
    loss = 100 * (theirs - ours) / count
    if theirs - ours > allowed_mistakes(max_loss, count):
        raise CheckError(
            f"At {chosen.bits_per_weight:.3g} bits a weight, the accuracy on {count:,} test "
            f"samples falls from {theirs / count:.2%} to {ours / count:.2%}: {loss:.3g} points, "
            f"and --max-loss is {max_loss:g}. Nothing was written. "
            + _remedy(max(chosen.terms), bool(limited), count, max_loss)
        )
    facts = {"source": opened.name, "input": str(scaling), "float_accuracy": theirs / count}
    notes = {"accuracy": ours / count, "compressed": facts}
    notes[provenance.NOTES_KEY] = provenance.describe(dataset.name, parts.train, parts.test)
    graph = replace(chosen.graph, class_names=names, notes=notes, front_end=dataset.front_end)
    layers = [layer.name for layer in floats.weighted]
    return Compressed(
        destination.write(graph),
        ours / count,
        theirs / count,
        loss,
        count,
        chosen.bits_per_weight,
        dict(zip(layers, chosen.terms, strict=True)),
        list(names),
        len(validation),
        [_row(judge, names, trial) for trial in (None, *found.uniform)],
        [_row(judge, names, trial, layer) for layer, trial in found.lowered.items()],
        search.blocks(chosen.terms) if limited else None,
    )


def _check_options(terms: Any, max_loss: Any) -> None:
    if terms is not None and (type(terms) is not int or not 1 <= terms <= MAX_TERMS):
        raise BnnError(f"A weight cannot have {terms!r} terms. Give 1 to {MAX_TERMS}.")
    if not isinstance(max_loss, int | float) or not 0 <= max_loss <= 100:
        raise BnnError(f"--max-loss cannot be {max_loss!r}. Give points from 0 to 100, like 0.2.")


def _remedy(terms: int, limited: bool, count: int, max_loss: float) -> str:
    ways = ["a larger device"] * limited + [f"--terms {terms + 1}"] * (terms < MAX_TERMS)
    text = f"Allow more, or try {' or '.join(ways)}." if ways else "Allow more."
    if allowed_mistakes(max_loss, count):
        return text
    return f"{text} One test sample alone is {100 / count:.3g} points."


def _row(judge: Judge, names: Sequence[str], trial: Trial | None, layer: str | None = None) -> Row:
    theirs = judge.logits.argmax(axis=1)
    labels = trial.labels if trial else theirs
    figures = compare(judge.labels, labels, names, {})
    return Row(
        layer,
        min(trial.terms) if trial else None,
        trial.bits_per_weight if trial else 32,
        [each.recall if each.count else None for each in figures.classes],
        figures.accuracy,
        float(np.mean(labels != theirs)),
        trial.risk if trial else 0,
    )


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        # The importer's refusals come through, but its page lists other layers.
        cause = str(error).replace("The network", "It")
        cause = cause.replace("docs/import.md", "docs/compression.md")
        raise BnnError(f"Cannot compress {path or 'the model'}. {cause}") from error
