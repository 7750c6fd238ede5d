"""The text of `bnn inspect`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bnn.cli.common import number, printable, shortened, table

if TYPE_CHECKING:
    from bnn.api.summary import LayerSummary, Summary

_HEADER = (
    *("Layer", "Kind", "Shape", "Bits", "Weights", "MACs"),
    *("Weight B", "Threshold B", "Result B", "Details"),
)


def summary_lines(summary: Summary) -> Iterator[str]:
    layers = summary.layers
    yield from table(_HEADER, map(_row, layers, [None, *layers]))
    yield "Bits are those of each value that a layer gives. B is memory in bytes, tightly packed."
    if any(None in layer.shape for layer in layers):
        yield "A size shown as ? is free, and counts as 1."
    yield (
        f"{number(summary.parameters)} weights in {number(summary.weight_bits)} bits; "
        f"{number(summary.threshold_bits)} bits of thresholds; "
        f"{number(summary.macs)} multiply-accumulates a "
        + ("frame, if every neuron fires." if summary.input.clips else "sample.")
    )
    yield f"Raw input: {_raw_input(summary)}"
    yield f"Encoding: {_encoding(summary)}"
    shapes = {layer.name: _shape(layer.shape) for layer in layers}
    yield f"Outputs: {shortened([f'{name} ({shapes[name]})' for name in summary.outputs])}"
    yield f"Classes: {shortened(summary.class_names)}"
    for title, entries in (("Front end", summary.front_end), ("Imported", summary.imported)):
        if entries:
            yield f"{title}:"
        for key, value in entries.items():
            if value is not None:
                text = shortened(list(map(str, value))) if isinstance(value, list) else str(value)
                yield printable(f"  {key.replace('_', ' ')}: {text}")


def _row(layer: LayerSummary, previous: LayerSummary | None) -> tuple[Any, ...]:
    weights = layer.weights
    if weights not in (None, "binary", "ternary"):
        weights = f"{layer.bits_per_weight}-bit"
    memory = (layer.weight_bits, layer.threshold_bits, layer.result_bits)
    details = list(_geometry(layer.geometry)) if layer.geometry else []
    if previous and layer.sources != (previous.name,):
        details.append(f"from {' and '.join(layer.sources)}")
    return (
        *(layer.name, layer.kind, _shape(layer.shape), layer.bits, weights, layer.macs or None),
        *((bits + 7) // 8 or None for bits in memory),
        ", ".join(details),
    )


def _geometry(geometry: dict[str, Any]) -> Iterator[str]:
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


def _raw_input(summary: Summary) -> str:
    given = summary.input
    kind = "whole numbers" if given.whole else "numbers"
    span = "{} from {:g} to {:g}".format(kind, *summary.raw_range) if summary.raw_range else None
    order = ", channels first" if given.channels_first else ""
    return (
        "clips of frames of " * given.clips
        + f"{_shape(given.shape)}{order}, {span or f'any {kind}'}"
    )


def _encoding(summary: Summary) -> str:
    given = summary.input
    code = "thermometer code" if given.thermometer else f"{given.thresholds + 1} levels"
    text = f"{code}, by {given.thresholds} threshold{'s' * (given.thresholds > 1)}"
    text += " for each channel" * given.per_channel
    if not given.reach:
        return text
    low, high = given.reach
    return f"{text} at {low:g}" if low == high else f"{text} between {low:g} and {high:g}"


def _shape(sizes: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)
