"""The text of `bnn predict` for a scene."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bnn.cli.common import printable, shortened, table
from bnn.cli.evaluation_text import clipping_lines

if TYPE_CHECKING:
    from bnn.api.segmenting import Segmented

_LARGEST = 10


def scene_lines(result: Segmented, names: Sequence[str]) -> Iterator[str]:
    yield f"{printable(result.sample)}, from {shortened(result.bands)}"
    total = sum(result.scores) + result.no_data
    counts = [*zip(names, result.scores, strict=True), ("(no data)", result.no_data)]
    yield from table(("Class", "Pixels", "Share"), ((n, c, f"{c / total:6.1%}") for n, c in counts))
    yield from clipping_lines(result.clipped)
    if found := sorted(result.detections, key=lambda each: -each.pixels):
        yield f"Detections: {len(found):,}. The largest:"
        on_earth = all(each.longitude is not None for each in found)
        places = (
            (f"{d.latitude:.6f}", f"{d.longitude:.6f}") if on_earth else (d.x, d.y) for d in found
        )
        rows = ((d.name, d.pixels, *at) for d, at in zip(found[:_LARGEST], places, strict=False))
        header = ("Latitude", "Longitude") if on_earth else ("x", "y")
        yield from table(("Class", "Pixels", *header), rows)
    yield f"Wrote {shortened(list(map(str, result.files)))}."
