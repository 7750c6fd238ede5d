"""Finding the digit among cells of ink, and sampling it. The hardware matches this bit for bit."""

from __future__ import annotations

import numpy as np

from bnn.errors import BnnError
from bnn.vision.compiling import compiled
from bnn.vision.framing import (
    GAP,
    LEAN_BITS,
    LEAST_HEIGHT,
    LEAST_SIZE,
    MIDDLE,
    MOST_CROSSINGS,
    MOST_SCORE,
    PITCH,
    PITCH_BITS,
    PLACE_BITS,
    SIDE,
    SIDE_MARGIN,
    SPAN,
    VGA,
    Framing,
)
from bnn.vision.shading import ink_levels


def find_digit(frame: np.ndarray, framing: Framing = VGA, *, straighten: bool = True) -> np.ndarray:
    """The frame's digit as 28 x 28 bytes, 255 for ink. All are 0 if it shows no digit.

    The hardware always straightens. Without that, the digit keeps its slant and its proportions,
    which suits networks that know only plain MNIST.
    """
    if frame.dtype != np.uint8 or frame.shape != (framing.height, framing.width):
        raise BnnError(
            f"The frame is {frame.dtype} of shape {frame.shape}. Give uint8 of shape "
            f"({framing.height}, {framing.width}), as `as_frame` makes."
        )
    levels = ink_levels(np.ascontiguousarray(frame), framing.cell_bits)
    # Dark ink comes first, so that faint lines and stains beside it are left out.
    for least_level in (2, 1):
        digit = _find(
            levels, least_level, framing.largest, framing.sideways, *framing.directions, straighten
        )
        if digit.any():
            break
    return digit


@compiled
def _find(
    levels: np.ndarray,
    least_level: int,
    largest: int,
    sideways: bool,
    x_direction: int,
    y_direction: int,
    straighten: bool,
) -> np.ndarray:
    nothing = np.zeros((SIDE, SIDE), np.uint8)
    rows, columns = levels.shape
    ink = levels >= least_level
    left, right, top, bottom = 0, columns, 0, rows
    for _ in range(2):
        left, right = _cut(ink, left, right, top, bottom, True)
        top, bottom = _cut(ink, left, right, top, bottom, False)
    width, height = (bottom - top, right - left) if sideways else (right - left, bottom - top)
    size = max(width, height)
    if height < LEAST_HEIGHT or width > 4 * height or not LEAST_SIZE <= size <= largest:
        return nothing
    if top == 0 or bottom == rows or left < SIDE_MARGIN or right > columns - SIDE_MARGIN:
        return nothing

    box = ink[top:bottom, left:right].copy()
    mass = box.sum()
    if least_level == 2 and 3 * (levels[top:bottom, left:right] == 3).sum() < mass:
        return nothing
    centre_x, vertical_crossings = _weigh(box.T.copy())
    centre_y, horizontal_crossings = _weigh(box)
    crossings = vertical_crossings + horizontal_crossings
    # Scattered specks have too little ink, and a texture too many crossings.
    if mass < size or crossings >= min(8 * size, MOST_CROSSINGS):
        return nothing
    stroke = -(-mass // crossings)
    # A blot is about as thick as it is large.
    if stroke > (size >> 2) + 1:
        return nothing

    if sideways:
        return _sample(
            box.T.copy(), centre_y, centre_x, stroke, y_direction, x_direction, straighten
        )
    return _sample(box, centre_x, centre_y, stroke, x_direction, y_direction, straighten)


@compiled
def _cut(
    ink: np.ndarray, left: int, right: int, top: int, bottom: int, by_column: bool
) -> tuple[int, int]:
    """Of the box's bands of inked columns or rows, the first that crosses most strokes.

    A band that touches the top or the bottom of the frame counts a quarter.
    """
    first, end, low, high = (left, right, top, bottom) if by_column else (top, bottom, left, right)
    best, best_score = (0, 0), 0
    start = stop = score = 0
    touches = False
    for line in range(first, end):
        before = False
        for along in range(low, high):
            y, x = (along, line) if by_column else (line, along)
            if ink[y, x] and not before:
                start = start if score else line
                stop, score = line + 1, min(score + 1, MOST_SCORE)
            before = ink[y, x]
            touches |= before and (y == 0 or y == len(ink) - 1)
        if score and (line + 1 - stop == GAP or line + 1 == end):
            score = score >> 2 if touches else score
            if score > best_score:
                best, best_score = (start, stop), score
            score, touches = 0, False
    return best


@compiled
def _weigh(box: np.ndarray) -> tuple[int, int]:
    """The row of the centre of mass, rounded up, and how many strokes the rows cross.

    Without ink, the row is `len(box) + 1`, where the hardware's division starts.
    """
    mass = moment = crossings = 0
    for line in box:
        before = False
        for inked in line:
            mass += inked
            crossings += inked and not before
            before = inked
        moment += mass
    return len(box) - (moment // mass if mass else -1), crossings


@compiled
def _sample(
    box: np.ndarray,
    centre_x: int,
    centre_y: int,
    stroke: int,
    across: int,
    down: int,
    straighten: bool,
) -> np.ndarray:
    """Sample the box, whose rows are the digit's. `across` and `down` are 1 or -1."""
    height, width = box.shape
    size = max(width, height)
    # Each sample looks at a square of cells, which widens thin strokes to an eighth of the size.
    window = max((size >> 3) + 1 - stroke, 0) + 1
    # Left as it is, the digit with its widened strokes spans MNIST's 20 pixels.
    lean, wide = 0, ((size + window - 1) << PITCH_BITS) // (SPAN * PITCH)
    tall = wide
    if straighten:
        lean = _weigh(box[centre_y:].T.copy())[0] - _weigh(box[:centre_y].T.copy())[0]
        # A narrow digit is stretched halfway to a square, and a flat one all the way.
        wide, tall = size + width, 2 * height
    column_pitch, row_pitch = across * wide * PITCH, down * tall * PITCH
    digit = np.zeros((SIDE, SIDE), np.uint8)
    for row in range(SIDE):
        top = centre_y - (window >> 1) + ((row - MIDDLE) * row_pitch >> PITCH_BITS)
        slant = down * (row - MIDDLE) * lean << PITCH_BITS - LEAN_BITS
        for column in range(SIDE):
            offset = (column - MIDDLE) * column_pitch + slant >> PITCH_BITS
            left = centre_x - (window >> 1) + offset
            for y in range(max(top, 0), min(top + window, height)):
                for x in range(left, left + window):
                    if x % 2**PLACE_BITS < width and box[y, x % 2**PLACE_BITS]:
                        digit[row, column] = 255
    return digit
