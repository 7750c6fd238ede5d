"""Turning the source's outputs into scores."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from bnn.convert import folding
from bnn.convert.lowering import RAW, Lowering, NeedsLevelsError, Probe
from bnn.convert.real import Form, Real, Step, in_order
from bnn.convert.settle import linear, summable
from bnn.network import Concat, Dense, Ranks, Scores


@dataclass(frozen=True, eq=False)
class Output:
    """`key` names it in the source. `logits` is given where the source computes integer scores
    already: the logit of a score of 1, or a table of the logit of each score."""

    name: str
    key: Hashable
    real: Real
    logits: float | np.ndarray | None = None


def emit_scores(lowering: Lowering, output: Output) -> str:
    """Add a layer whose scores are in the order of the source's, and give its name."""
    lowering.owner = str(output.key)
    if output.real.base == RAW:
        raise NeedsLevelsError
    real = _with_classes_last(lowering, replace(output.real, softmax=None), output)
    tensor, boundary = lowering.tensor(real), 0.0
    if softmax := output.real.softmax:
        if softmax[1] != tensor.channels:
            lowering.refuse("applies a softmax along another axis than the classes", softmax[0])
    elif real.steps[-1].form == Form.SIGMOID and tensor.channels == 1:
        real, boundary = _as_two_classes(lowering, replace(real, steps=real.steps[:-1])), 0.5
    elif tensor.shape == (1,) and output.logits is None:
        real = _as_two_classes(lowering, real)
    if not _fits_table(lowering, real):
        if real.steps[-1].form == Form.SIGMOID:
            real = replace(real, steps=real.steps[:-1])
        real = linear(lowering, real)
    tabled = any(step.form == Form.TABLE for step in real.steps)
    real = real if tabled else lowering.rising(real)
    name = _emit(lowering, output, real, tabled)
    lowering.probes[name] = Probe(output.key, real, boundary=boundary)
    return name


def _emit(lowering: Lowering, output: Output, real: Real, tabled: bool) -> str:
    tensor, place = lowering.tensor(real), (output.name, (real.base,))
    sums, line = tensor.values, real.line(tensor.channels) if real.has_only(Form.LINE) else None
    if line and (whole := _whole_line(*line, output.logits)):
        return lowering.emit(Scores, *place, *whole)
    if _fits_table(lowering, real):
        members = np.repeat(sums.members()[:, None], tensor.channels, axis=1)
        logits = real.respond(members)
        if not np.isfinite(logits).all():
            lowering.refuse("leads to NaN or infinity. Train it again")
        if isinstance(output.logits, np.ndarray):
            return lowering.emit(Ranks, *place, sums, logits.T, output.logits)
        if not tabled and (ordered := folding.ordered_line(logits, sums)):
            return lowering.emit(Scores, *place, *ordered)
        if not line or _has_exact_sums(real, members):
            distinct, ranks = np.unique(logits.astype(np.float32), return_inverse=True)
            return lowering.emit(Ranks, *place, sums, ranks.reshape(logits.shape).T, distinct)
    assert line
    return lowering.emit(Scores, *place, *folding.nearest_line(*line, sums))


def _fits_table(lowering: Lowering, real: Real) -> bool:
    tensor = lowering.tensor(real)
    return tensor.values.levels * tensor.channels <= folding.MAX_TABLE


def _whole_line(
    slope: np.ndarray, offset: np.ndarray, unit: float | np.ndarray | None
) -> folding.Line | None:
    """The source's own numbers, where they are integers that no common factor would shrink."""
    terms = np.concatenate([slope, offset])
    if (terms != np.rint(terms)).any() or isinstance(unit, np.ndarray):
        return None
    if unit is None and (np.abs(terms).max() > 2**12 or np.gcd.reduce(terms.astype(int)) != 1):
        return None
    return folding.Line(slope, offset, unit or 1.0)


def _has_exact_sums(real: Real, members: np.ndarray) -> bool:
    """Whether float32 holds every sum. If not, the source's own near ties are noise."""
    slope, offset = real.sums.line(members.shape[1])
    return np.array_equal(real.sums.respond(members), members * slope + offset)


def _with_classes_last(lowering: Lowering, real: Real, output: Output) -> Real:
    own_shape = lowering.tensor(real).shape
    # A map of one pixel is a row of scores, unless we exported it as a map.
    row = real.index.size == own_shape[-1] and output.logits is None
    layouts = [real.index.ravel()] if row else []
    layouts += sorted(
        (real.index, np.moveaxis(real.index, 0, -1)), key=lambda index: index.shape != own_shape
    )
    for index in layouts:
        if np.array_equal(index, in_order(index.shape)) and index.shape[-1] % real.period == 0:
            return lowering.rebased(real, index.shape)
    # We export an average that leaves its padding out with a scale for each pixel.
    if output.logits is not None and np.array_equal(real.index, in_order(real.shape)):
        return lowering.rebased(summable(lowering, real, 0.0)[0], real.shape)
    lowering.refuse("is an output whose values are reordered or padded. End the model before that")


def _as_two_classes(lowering: Lowering, logit: Real) -> Real:
    """One logit means two classes. The first has the logit 0, and so wins a tie."""
    last = lowering.layers[logit.base]
    if isinstance(last, Dense):
        twice = np.tile(last.weights, (2, 1))
        base = lowering.emit(Dense, f"{last.name}_twice", last.sources, twice, last.values)
    else:
        base = lowering.emit(Concat, f"{last.name}_twice", (last.name, last.name))
    factor = np.array([0, 1], np.float32)
    first_is_zero = Step.line(base, np.multiply, factor, slope=factor, offset=[0.0])
    index = in_order(lowering.tensors[base].sizes)
    return Real(base, index, (*logit.steps, first_is_zero))
