"""The `[detection]` table of a recipe, and the part of it that a detector keeps."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from bnn.detection.anchors import AnchorSizes
from bnn.detection.boxes import Boxes
from bnn.errors import BnnError

MAX_ANCHOR_SIDE = 2**14
_MOST_ENTRIES = 16
_MOST_RATIO = 8
_RANGES = {"overlap": 1, "min_side": 2**11, "min_diagonal": 2**12, "skip_ms": 2**32}


@dataclass(frozen=True)
class BoxRules:
    """Of two boxes of a class whose IoU passes `overlap`, only the better is kept.

    Training and mAP leave out boxes below `min_side` or `min_diagonal` pixels, and the labels of a
    recording's first `skip_ms`.
    """

    overlap: float = 0.45
    min_side: float = 0
    min_diagonal: float = 0
    skip_ms: float = 0

    def __post_init__(self) -> None:
        for key, most in _RANGES.items():
            if not is_between(getattr(self, key), 0, most):
                self._refuse(key, f"a number from 0 to {most:,}")

    def large_enough(self, boxes: Boxes) -> Boxes:
        wide = (boxes.sides >= self.min_side).all(axis=1)
        return boxes[wide & ((boxes.sides**2).sum(axis=1) >= self.min_diagonal**2)]

    def _refuse(self, key: str, wanted: str) -> NoReturn:
        raise BnnError(f"The setting {key} must be {wanted}, not {getattr(self, key)!r}.")


@dataclass(frozen=True)
class DetectionSettings(BoxRules):
    """A head reads each layer in `maps`. Its anchors have the area of a square of that map's entry
    in `sizes`, and one each of the `ratios` of width to height.

    `classes` names the class ids from 0 on. Without it, they are their own names.
    """

    maps: tuple[str, ...] = ()
    sizes: tuple[float, ...] = ()
    ratios: tuple[float, ...] = (0.5, 1, 2)
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("maps", "sizes", "ratios", "classes"):
            if not isinstance(getattr(self, key), list | tuple):
                self._refuse(key, "a list")
            object.__setattr__(self, key, tuple(getattr(self, key)))
        if not _distinct_names(self.maps) or not 1 <= len(self.maps) <= _MOST_ENTRIES:
            self._refuse("maps", f"the names of 1 to {_MOST_ENTRIES} different layers")
        if not _distinct_names(self.classes):
            self._refuse("classes", "a list of different names")
        sized = all(is_between(size, 1, 2**12) for size in self.sizes)
        if not sized or len(self.sizes) != len(self.maps):
            self._refuse("sizes", f"1 to 4,096 pixels for each of the {len(self.maps)} maps")
        shaped = all(is_between(ratio, 1 / _MOST_RATIO, _MOST_RATIO) for ratio in self.ratios)
        if not shaped or not 1 <= len(self.ratios) <= _MOST_ENTRIES:
            self._refuse("ratios", f"1 to {_MOST_ENTRIES} numbers from 0.125 to {_MOST_RATIO}")

    @property
    def anchors(self) -> AnchorSizes:
        roots = [math.sqrt(ratio) for ratio in self.ratios]
        return [[[size * root, size / root] for root in roots] for size in self.sizes]

    def record(self) -> dict[str, Any]:
        """JSON data for `Graph.boxes`."""
        rules = {each.name: getattr(self, each.name) for each in fields(BoxRules)}
        return {"kind": "ssd", "anchors": self.anchors} | rules


def is_between(value: Any, least: float, most: float) -> bool:
    return type(value) in (int, float) and least <= value <= most


def _distinct_names(names: tuple[str, ...]) -> bool:
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
