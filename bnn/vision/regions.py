"""Telling a dark region, such as a card, from ink. `bnn.rtl.vision.regions` is its hardware."""

from __future__ import annotations

import numpy as np

from bnn.vision.compiling import compiled
from bnn.vision.framing import FLAT_ROWS, SOLID_ROWS, SOLID_WIDTH


@compiled
def tie_regions(
    levels: np.ndarray, flat: np.ndarray, flat_rows: int, solid_rows: int
) -> tuple[int, int]:
    """In a row, draw a line from each dark region to the left side, where no digit may reach.

    A region is too solid for a stroke, or has rows of `flat` ink, which is no darker than the
    paper to its right. Once tied, flat ink counts as faint, so dark ink on a card stands clear.
    It takes and returns how many rows running were flat, and solid.
    """
    is_flat = is_solid = False
    line = width = 0
    for column in range(len(levels) - 1, -1, -1):
        level = int(levels[column])
        width = width + 1 if level else 0
        flat_here, solid_here = level > 0 and flat[column], width >= SOLID_WIDTH
        if flat_here and flat_rows >= FLAT_ROWS:
            level = 1
        if (flat_here and flat_rows >= FLAT_ROWS - 1) or (
            solid_here and solid_rows >= SOLID_ROWS - 1
        ):
            line = max(line, level)
        levels[column] = max(line, level)
        is_flat |= flat_here
        is_solid |= solid_here
    return flat_rows + 1 if is_flat else 0, solid_rows + 1 if is_solid else 0
