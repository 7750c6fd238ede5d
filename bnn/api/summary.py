"""What `inspect` tells of a network."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bnn.network import (
    Conv,
    Graph,
    Input,
    Layer,
    Neurons,
    Pool,
    Ranks,
    Requantise,
    Threshold,
    ValueSet,
    Weighted,
)
from bnn.network.scaling import Affine
from bnn.network.window import Windowed
from bnn.words import plural

Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class LayerSummary:
    """`shape`, `values` and `bits` describe what the layer gives, and None is a free size.

    Memory is in bits, packed tightly: `weight_bits`; `threshold_bits`, which also counts scales,
    offsets and ranks; and `result_bits` for one sample. A free size counts as 1, as in `macs`.
    `geometry` holds the window, stride, padding and the like, where the layer has them, and
    for spiking neurons their reset, their potentials' bits, and their least and greatest decay.
    """

    name: str
    kind: str
    shape: Shape
    values: str
    weights: str | None = None
    parameters: int = 0
    weight_bits: int = 0
    macs: int = 0
    bits: int = 0
    bits_per_weight: int | None = None
    threshold_bits: int = 0
    result_bits: int = 0
    sources: tuple[str, ...] = ()
    geometry: dict[str, Any] = field(default_factory=dict)

    @property
    def shape_text(self) -> str:
        return _shape(self.shape)

    def details(self, previous: LayerSummary | None) -> str:
        """The geometry in words, and the sources unless they are just the `previous` layer."""
        details = list(_geometry_words(self.geometry)) if self.geometry else []
        if previous and self.sources != (previous.name,):
            details.append(f"from {' and '.join(self.sources)}")
        return ", ".join(details)


@dataclass(frozen=True)
class InputSummary:
    """`shape` is a raw sample's, or with `clips` a frame's. Each value meets `thresholds`, between
    the ends of `reach`."""

    shape: Shape
    channels_first: bool
    whole: bool
    thermometer: bool
    thresholds: int
    per_channel: bool
    reach: tuple[float, float] | None
    clips: bool


@dataclass(frozen=True)
class Summary:
    """`parameters` counts weights only. `imported` says where an imported network came from."""

    layers: list[LayerSummary]
    parameters: int
    weight_bits: int
    macs: int
    class_names: list[str]
    raw_range: tuple[float, float] | None
    threshold_bits: int
    outputs: list[str]
    input: InputSummary
    front_end: dict[str, Any]
    imported: dict[str, str]

    @property
    def raw_input_text(self) -> str:
        given = self.input
        kind = "whole numbers" if given.whole else "numbers"
        span = "{} from {:g} to {:g}".format(kind, *self.raw_range) if self.raw_range else None
        order = ", channels first" if given.channels_first else ""
        return (
            "clips of frames of " * given.clips
            + f"{_shape(given.shape)}{order}, {span or f'any {kind}'}"
        )

    @property
    def encoding_text(self) -> str:
        given = self.input
        code = "thermometer code" if given.thermometer else f"{given.thresholds + 1} levels"
        text = f"{code}, by {plural(given.thresholds, 'threshold')}"
        text += " for each channel" * given.per_channel
        if not given.reach:
            return text
        low, high = given.reach
        return f"{text} at {low:g}" if low == high else f"{text} between {low:g} and {high:g}"


def summarise(graph: Graph) -> Summary:
    layers = [_layer(layer, graph) for layer in graph.layers]
    imported = graph.notes.get("import")
    return Summary(
        layers,
        sum(layer.parameters for layer in layers),
        sum(layer.weight_bits for layer in layers),
        graph.macs,
        graph.label_names,
        graph.input.raw_range,
        sum(layer.threshold_bits for layer in layers),
        list(graph.outputs),
        _input(graph.input),
        {key: value for key, value in graph.front_end.items() if key != "training_sketch"},
        {key: str(text) for key, text in imported.items()} if isinstance(imported, dict) else {},
    )


def _input(layer: Input) -> InputSummary:
    finite = layer.thresholds[abs(layer.thresholds) < float("inf")]
    return InputSummary(
        layer.shape,
        layer.channels_first,
        layer.whole,
        layer.thermometer,
        layer.thresholds.shape[1],
        len(layer.thresholds) > 1,
        (float(finite.min()), float(finite.max())) if finite.size else None,
        layer.clips,
    )


def _layer(layer: Layer, graph: Graph) -> LayerSummary:
    result = graph.tensors[layer.name]
    values = replace(result, shape=tuple(size or 1 for size in result.shape)).size or 0
    summary = LayerSummary(
        layer.name,
        layer.kind,
        result.shape,
        str(result.values),
        macs=graph.macs_of(layer),
        bits=result.values.bits,
        threshold_bits=_threshold_bits(layer),
        result_bits=values * result.values.bits,
        sources=layer.sources,
        geometry=_geometry(layer),
    )
    if not isinstance(layer, Weighted):
        return summary
    count, bits = layer.weights.size, layer.weight_bits
    return replace(
        summary,
        weights=str(layer.values) + (f" in {plural(layer.terms, 'term')}" if layer.terms else ""),
        parameters=count,
        weight_bits=count * bits,
        bits_per_weight=bits,
    )


def _threshold_bits(layer: Layer) -> int:
    """Each table takes the width of its widest entry. The input's thresholds are 64-bit floats."""
    if isinstance(layer, Input):
        return 64 * layer.thresholds.size
    if isinstance(layer, Affine | Requantise):
        tables = [layer.scale, layer.offset]
    elif isinstance(layer, Neurons):
        tables = [layer.bias, layer.decay, layer.threshold]
    elif isinstance(layer, Threshold):
        tables = [layer.thresholds]
    else:
        tables = [layer.ranks] if isinstance(layer, Ranks) else []
    return sum(t.size * ValueSet(int(t.min()), int(t.max())).signed_bits for t in tables)


def _geometry(layer: Layer) -> dict[str, Any]:
    if isinstance(layer, Neurons):
        kept = layer.decay / 2**layer.decay_bits
        decay = (float(kept.min()), float(kept.max()))
        return {"reset": layer.reset, "decay": decay, "potential_bits": layer.bits}
    if not isinstance(layer, Windowed):
        return {}
    geometry: dict[str, Any] = {"mode": layer.mode} if isinstance(layer, Pool) else {}
    geometry |= {"window": layer.window.size, "stride": layer.stride, "dilation": layer.dilation}
    geometry |= {"padding": layer.padding, "pad_value": vars(layer)["pad_value"]}
    return geometry | ({"groups": layer.groups} if isinstance(layer, Conv) else {})


def _geometry_words(geometry: dict[str, Any]) -> Iterator[str]:
    if "reset" in geometry:
        yield "readout" if geometry["reset"] == "none" else f"{geometry['reset']} reset"
        yield "decay " + " to ".join(f"{share:.3g}" for share in sorted(set(geometry["decay"])))
        yield f"{geometry['potential_bits']}-bit potentials"
        return
    yield f"{geometry.get('mode', 'window')} {_shape(geometry['window'])}"
    yield f"stride {_shape(geometry['stride'])}"
    if max(geometry["dilation"]) > 1:
        yield f"dilation {_shape(geometry['dilation'])}"
    if any(geometry["padding"]):
        fill = "not counted" if geometry["pad_value"] is None else f"with {geometry['pad_value']}"
        yield f"padding {'/'.join(map(str, geometry['padding']))} {fill}"
    if geometry.get("groups", 1) > 1:
        yield f"{geometry['groups']} groups"


def _shape(sizes: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)
