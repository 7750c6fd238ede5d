"""The text of `bnn inspect`."""

from __future__ import annotations

from collections.abc import Iterator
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
    yield f"Raw input: {summary.raw_input_text}"
    yield f"Encoding: {summary.encoding_text}"
    shapes = {layer.name: layer.shape_text for layer in layers}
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
    return (
        *(layer.name, layer.kind, layer.shape_text, layer.bits, weights, layer.macs or None),
        *((bits + 7) // 8 or None for bits in memory),
        layer.details(previous),
    )
