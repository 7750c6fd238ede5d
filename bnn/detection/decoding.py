"""From the heads' outputs to boxes, as a network's `boxes` record says. See docs/detection.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import softmax

from bnn.detection.anchors import BACKGROUND, OFFSETS, decode, place_anchors
from bnn.detection.boxes import Boxes, suppress
from bnn.detection.settings import MAX_ANCHOR_SIDE, BoxRules, is_between
from bnn.detection.split import heads
from bnn.errors import BnnError, reading_record
from bnn.network import Graph

# Bounds the time that suppression takes.
MAX_CANDIDATES = 1000
_LEAST_ANCHOR_SIDE = 0.25
# Any 63-bit output times such a unit is still a finite number.
_MOST_UNIT = 2.0**64


@dataclass(frozen=True, eq=False)
class Decoder:
    """`units` has, for each head in the anchors' order, what 1 in its output stands for."""

    frame: tuple[int, ...]
    anchors: np.ndarray
    units: Mapping[str, float]
    names: tuple[str, ...]
    rules: BoxRules

    def boxes(self, outputs: Mapping[str, np.ndarray], min_score: float) -> Boxes:
        """Those of one frame, the best first. A tie goes to the earlier anchor, then class."""
        width = anchor_values(len(self.names))
        rows = np.concatenate([outputs[n].reshape(-1, width) * u for n, u in self.units.items()])
        scores = softmax(rows[:, OFFSETS:], axis=1)[:, BACKGROUND + 1 :]
        places, labels = np.nonzero(scores >= min_score)
        best = np.argsort(-scores[places, labels], kind="stable")[:MAX_CANDIDATES]
        places, labels = places[best], labels[best]
        corners = decode(rows[places, :OFFSETS], self.anchors[places])
        candidates = Boxes(corners, labels, scores[places, labels]).within(self.frame)
        return suppress(candidates, self.rules.overlap)


def anchor_values(classes: int) -> int:
    """A head gives for each anchor its offsets, then logits of the background and each class."""
    return OFFSETS + 1 + classes


def decoder_of(graph: Graph) -> Decoder:
    """Refuses a record that does not suit the layers."""
    units = {readout.name: readout.unit for _, readout in heads(graph)}
    maps, record = [graph.tensors[name].sizes for name in graph.outputs], dict(graph.boxes)
    known = {"kind", "anchors", *(each.name for each in fields(BoxRules))}
    if record.pop("kind", "ssd") != "ssd" or not known >= record.keys():
        raise BnnError("This release does not know the network's kind of boxes. Upgrade bnn-kit.")
    frame = graph.tensors[graph.input.name].sizes
    with reading_record("boxes"):
        sizes = record.pop("anchors")
        rules, width = BoxRules(**record), anchor_values(graph.classes)
        if [len(each) * width for each in sizes] != [shape[-1] for shape in maps]:
            raise ValueError("the anchors do not suit the heads")
        if not all(_is_anchor(*pair) for each in sizes for pair in each):
            raise ValueError("an anchor has no size")
        if len(frame) != 3 or not graph.classes or len(units) < len(maps):
            raise ValueError("the network is no detector")
        if max(units.values()) > _MOST_UNIT:
            raise ValueError("a head's unit is out of range")
    return Decoder(frame, place_anchors(frame, maps, sizes), units, graph.class_names, rules)


def _is_anchor(width: object, height: object) -> bool:
    return all(is_between(side, _LEAST_ANCHOR_SIDE, MAX_ANCHOR_SIDE) for side in (width, height))
