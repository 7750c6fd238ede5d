"""The part of `import_model` that takes a NIR graph. See docs/nir.md."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.api import import_check
from bnn.convert import samples
from bnn.convert.inputs import BYTES, Scaling
from bnn.convert.lowering import MAX_VALUES
from bnn.convert.settle import MOST_LEVELS
from bnn.convert.spiking import Formats, RealInput, RealNetwork, RealNorm, to_fixed_point
from bnn.convert.spiking.agreement import agreement, saturated
from bnn.convert.spiking.description import INPUT, Shape
from bnn.convert.spiking.nir.conventions import conventions_of
from bnn.convert.spiking.nir.files import read_nir
from bnn.convert.spiking.nir.nodes import tree_of
from bnn.convert.spiking.nir.translation import frame_shape, translated
from bnn.cpu.spiking.model import with_activity
from bnn.data import ClipSettings, DataLike, Split, simulation_samples
from bnn.data.sources import load_for_network
from bnn.errors import BnnError
from bnn.network import Graph, ValueSet

_RANDOM_CLIPS, _RANDOM_FRAMES, _DATA_CLIPS = 32, 20, 256
_CHECKED_VALUES = 2**26


@dataclass(frozen=True)
class NirOptions:
    """As `import_model` names them."""

    framework: str | None = None
    dt: float | None = None
    reset: str | Iterable[str] = ()
    reset_delay: bool = True
    formats: str | Iterable[str] = ()
    input_bits: int | None = None
    frames: int | None = None
    frame_ms: float | None = None
    binary: bool = False


def lower_nir(
    model: Any,
    options: NirOptions,
    scaling: Scaling,
    shape: Sequence[int] | None,
    class_names: Sequence[str],
    data: DataLike | None,
    check: bool,
) -> import_check.Outcome:
    formats = Formats.parse(options.formats)
    tree = tree_of(read_nir(model) if isinstance(model, Path) else model.to_dict())
    rules = conventions_of(tree, options.framework, options.dt, options.reset, options.reset_delay)
    shape = _input_shape(frame_shape(tree), shape)
    front_end = _front_end(options, shape)
    if options.binary and not scaling.raw_range:
        scaling = replace(scaling, raw_range=(0, 1))
    scaling.check(shape[0])
    first = _input(shape, scaling, options.input_bits)
    gain = np.divide(scaling.scale, first.scale)
    scaled = RealNorm(f"{INPUT}.scaled", INPUT, gain, scaling.offset)
    network = translated(tree, rules, first, scaled)
    losses = rules.caveats
    graph = replace(to_fixed_point(network, formats), front_end=front_end)
    text = samples.describe(graph.input, scaling)
    text += ", with {} raw levels from {:g} to {:g}".format(first.values.levels, *graph.input.spans)

    dataset = None if data is None else load_for_network(data, graph)
    graph = import_check.with_names(graph, class_names, dataset)
    compared, split = import_check.NOT_COMPARED, None
    if dataset:
        if first.whole and (import_check.for_training(dataset).x % 1).any():
            raise BnnError(
                f"{dataset.name} holds fractions. Give their --input-range, and --input-bits 8."
            )
        split = simulation_samples(dataset, graph)[0]
        split = import_check.spread(split, _affordable(graph, split.x.shape[1], _DATA_CLIPS))
        graph = with_activity(graph, split.x)
    if check:
        clips = split.x if split else _random_clips(graph, scaling, options.frames)
        kind = f"clips of {dataset.name}" if dataset else "random clips"
        compared, held_back = _compare(network, graph, clips, kind, split)
        losses += held_back
    return import_check.Outcome(graph, text, compared, losses, str(rules))


def _input_shape(stated: Shape, given: Sequence[int] | None) -> Shape:
    shape = tuple(given or stated)
    if len(shape) > 3 or not 0 < math.prod(shape) <= MAX_VALUES or min(shape) < 1:
        raise BnnError(
            f"A frame cannot have the shape {shape}. Give --input-shape like 2,34,34, with the "
            f"channels first, up to the limit of {MAX_VALUES:,} values."
        )
    return shape


def _front_end(options: NirOptions, shape: Shape) -> dict[str, Any]:
    if options.frames is None and options.frame_ms is None and not options.binary:
        return {}
    if options.frames is None or options.frame_ms is None:
        raise BnnError("To read recordings, give --frames and --frame-ms as they were in training.")
    if len(shape) != 3 or shape[0] != 2:
        raise BnnError(
            f"Event frames have two polarities, and the graph takes the shape {shape}. If that is "
            "a flattened frame, give --input-shape like 2,34,34."
        )
    size = shape[1], shape[2]
    return ClipSettings(options.frames, options.frame_ms, options.binary, size).record()


def _input(shape: Shape, scaling: Scaling, bits: int | None) -> RealInput:
    low, high = scaling.raw_range or BYTES
    if bits is None and low % 1 == high % 1 == 0 and high - low < MOST_LEVELS:
        first = RealInput(shape, ValueSet(int(low), int(high)))
    elif scaling.raw_range:
        first = RealInput.spanning(shape, low, high, 8 if bits is None else bits)
    else:
        raise BnnError("--input-bits rounds real values, so give their --input-range, like 0,1.")
    scale = float(np.abs(scaling.scale).max())
    return replace(first, scale=scale, channels_first=len(shape) > 1)


def _affordable(graph: Graph, frames: int, wanted: int) -> int:
    return min(wanted, max(1, _CHECKED_VALUES // (frames * graph.sample_values)))


def _random_clips(graph: Graph, scaling: Scaling, frames: int | None) -> np.ndarray:
    """Sparse, as events are. Unless the options tell of other values, they are spikes."""
    rng = np.random.default_rng(0)
    frames = _affordable(graph, 1, min(frames or _RANDOM_FRAMES, 5 * _RANDOM_FRAMES))
    count = _affordable(graph, frames, _RANDOM_CLIPS)
    shape = (count, frames, *graph.input.gives().sizes)
    active = rng.random(shape) < rng.uniform(0.05, 0.5, (count, *[1] * (len(shape) - 1)))
    clips = active.astype(np.float32)
    if scaling.raw_range or np.any(np.not_equal(scaling.scale, 1)):
        low, high = scaling.raw_range or BYTES
        clips = (rng.uniform(low, high, shape) * active).clip(low, high)
    clips = np.moveaxis(clips, -1, 2)
    return np.ceil(clips) if graph.input.whole else clips


def _compare(
    network: RealNetwork, graph: Graph, clips: np.ndarray, kind: str, split: Split | None
) -> tuple[import_check.Compared, list[str]]:
    found = agreement(network, graph, clips)
    check = found.check
    text = f"the float model's label on {check.same_labels:,} of {check.count:,} {kind}"
    if check.activations:
        text += (
            f"; it fires {found.spikes:,} times in {check.activations:,} neuron updates, and "
            f"{check.rounded:,} of those updates differ"
        )
    if check.activations and not found.spikes:
        text += ". No neuron fired, so check --dt and the input's scale"
    compared = import_check.Compared(text, check)
    if split and split.labelled and np.shape(found.labels[0]) == split.y.shape:
        ours, theirs = (float(np.mean(split.y == labels)) for labels in found.labels)
        compared = replace(compared, accuracies=(ours, theirs))
    return compared, list(saturated(found, graph))
