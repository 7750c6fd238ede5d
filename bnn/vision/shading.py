"""From pixels to cells of ink, whatever the light. `bnn.rtl.vision.shading` is its hardware."""

from __future__ import annotations

import numpy as np

from bnn.vision.compiling import compiled
from bnn.vision.framing import FIRST_NOISE, FLAT_ROWS, LEAST_CONTRAST, NOISE_BITS
from bnn.vision.regions import tie_regions


@compiled
def ink_levels(frame: np.ndarray, cell_bits: int) -> np.ndarray:
    """For each cell, how much darker than its paper it is: 0 is paper, and 3 the darkest ink.

    Paper is never taken to be brighter than the brightest cell to the left, or to the right. So
    whatever reaches a side of the frame, such as a desk, a shadow or a ruled line, is not ink.
    The left edge of a dark card is, until `tie_regions` marks it.
    """
    side = 1 << cell_bits
    levels = np.zeros((frame.shape[0] >> cell_bits, frame.shape[1] >> cell_bits), np.uint8)
    rows, columns = levels.shape
    greys, papers = np.zeros(columns, np.int64), np.zeros(columns, np.int64)
    flat = np.zeros(columns, np.bool_)
    noise, flat_rows, solid_rows = FIRST_NOISE, 0, 0
    for row in range(rows):
        greys[:] = 0
        for y in range(row * side, row * side + side):
            for x in range(frame.shape[1]):
                greys[x >> cell_bits] += frame[y, x]
        last_line = frame[row * side + side - 1]
        paper = brightest = 0
        for column in range(columns):
            x = column * side + side - 1
            noise = _track_noise(noise, np.int64(last_line[x]) - np.int64(last_line[x - 1]))
            grey = greys[column] = greys[column] >> 2 * cell_bits
            brightest = max(brightest, grey)
            prior = max(paper, min(papers[column], brightest))
            paper = papers[column] = _follow(prior, grey)
            # Once on a card, what lies beyond its left edge no longer counts.
            if flat_rows >= FLAT_ROWS and _is_paper(prior, grey):
                brightest = grey
        # A cell of 2 x 2 pixels has twice the noise of one of 4 x 4.
        margin = (noise >> NOISE_BITS - 2 + cell_bits) + LEAST_CONTRAST
        brightest = nearest = 0
        for column in range(columns - 1, -1, -1):
            grey = greys[column]
            brightest = max(brightest, grey)
            paper = min(papers[column], brightest)
            levels[row, column] = _level(paper, grey, margin)
            # Within half the first level's threshold of the nearest paper to its right.
            flat[column] = nearest - grey < (margin + (paper >> 4) + 1) >> 1
            if _is_paper(nearest, grey):
                nearest = grey
            elif papers[column] == grey:
                # By steps, as the blurred rim of a wide stroke may pass for paper.
                nearest -= (nearest >> 5) + 1
        flat_rows, solid_rows = tie_regions(levels[row], flat, flat_rows, solid_rows)
    return levels


@compiled
def _track_noise(noise: int, step: int) -> int:
    """Settles on the upper quartile of the steps between neighbouring pixels."""
    return noise + 3 if step > noise >> NOISE_BITS else max(noise - 1, 0)


@compiled
def _is_paper(paper: int, grey: int) -> bool:
    """Whether a cell is brighter than the `paper` beside it, or darker only as shade is."""
    return paper - grey <= paper >> 5


@compiled
def _follow(paper: int, grey: int) -> int:
    """The paper's brightness follows a shadow down quickly, and ink only slowly."""
    fall = paper >> 7 if paper - grey > paper >> 3 else paper >> 5
    return max(grey, paper - fall - 1)


@compiled
def _level(paper: int, grey: int, margin: int) -> int:
    """Beyond the margin for noise, the levels start at 1/16, 3/16 and 7/16 of the paper."""
    excess = paper - grey - margin - (paper >> 4)
    return (excess > 0) + (excess > paper >> 3) + (excess - (paper >> 3) > paper >> 2)
