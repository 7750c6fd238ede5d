"""The sections on a network's layers and their memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.reporting.document import Figure, Section, Strip
from bnn.reporting.tables import Basis, Column, Table

if TYPE_CHECKING:
    from bnn.api.summary import Summary


def layers_section(summary: Summary) -> Section:
    layers, each = summary.layers, "frame" if summary.input.clips else "sample"
    columns = (
        *map(Column, ("Layer", "Kind", "Shape")),
        Column("Bits", Basis.COUNTED),
        Column("Weight values"),
        Column("Weights", Basis.COUNTED),
        Column("MACs", Basis.COUNTED, bar=True),
        Column("Details"),
    )
    rows = [
        (
            *(n.name, n.kind, n.shape_text, n.bits, n.weights),
            *(n.parameters or None, n.macs or None, n.details(previous)),
        )
        for n, previous in zip(layers, [None, *layers], strict=False)
    ]
    caption = f"Each layer's result, and its multiply-accumulates (MACs) for a {each}."
    return Section(
        "Layers",
        [
            f"Raw input: {summary.raw_input_text}. Encoding: {summary.encoding_text}.",
            Table("layers", caption, columns, rows),
        ],
        [
            Figure("Weights", summary.parameters, Basis.COUNTED, f"{summary.weight_bits:,} bits"),
            Figure(f"MACs a {each}", summary.macs, Basis.COUNTED),
        ],
    )


def memory_section(summary: Summary) -> Section:
    """Of the network alone, whatever hardware it gets."""
    titles = ("Weight bits", "Threshold bits", "Result bits")
    columns = (Column("Layer"), *(Column(title, Basis.COUNTED, bar=True) for title in titles))
    layers = summary.layers
    rows = [
        (n.name, n.weight_bits or None, n.threshold_bits or None, n.result_bits) for n in layers
    ]
    stored = [(n.name, n.weight_bits + n.threshold_bits) for n in layers]
    caption = "Tightly packed. Thresholds include scales and offsets. Results are one sample's."
    return Section(
        "Memory map",
        [
            Strip("Bits of weights and thresholds, by layer.", stored),
            Table("memory", caption, columns, rows),
        ],
    )
