"""A camera's frame, and the constants that the integer model and the hardware share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnn.errors import BnnError

SIDE = 28
# MNIST's digits span this many of their pixels.
SPAN = 20
# The pixel that takes the centre of mass, as in MNIST.
MIDDLE = 14
# Rows lie 2 x 7/256 of the digit's height apart, so that with its strokes it spans about 20.
PITCH = 7
PITCH_BITS = 8
# Each row shifts by an eighth of how far the digit's lower half lies beside its upper half.
LEAN_BITS = 3
# Coordinates count cells, and wrap.
PLACE_BITS = 8

# The noise estimate has four fractional bits, and starts each frame at 16 grey levels.
NOISE_BITS = 4
FIRST_NOISE = 16 << NOISE_BITS
LEAST_CONTRAST = 3

# A dark region shows in this many rows running of flat ink, or of ink that is this wide.
FLAT_ROWS = 4
SOLID_ROWS = 48
SOLID_WIDTH = 32

# In cells: the blank lines that part two marks, and the smallest digit.
GAP = 6
LEAST_HEIGHT = 8
LEAST_SIZE = 10
# A mark that comes closer to a side of the frame is the tip of something that lies beyond it.
SIDE_MARGIN = 2
# Counters of stroke crossings stop at these powers of two.
MOST_SCORE = 512
MOST_CROSSINGS = 1024


@dataclass(frozen=True)
class Framing:
    """The frame is turned clockwise by `rotate` degrees, and then mirrored, to stand upright."""

    width: int = 640
    height: int = 480
    rotate: int = 0
    mirror: bool = False

    def __post_init__(self) -> None:
        if self.rotate not in (0, 90, 180, 270):
            raise BnnError(f"Cannot rotate by {self.rotate} degrees. Use 0, 90, 180 or 270.")
        fits = 32 <= self.width <= 640 and 32 <= self.height <= 480
        if not fits or self.width % 4 or self.height % 4:
            raise BnnError(
                f"Cannot use frames of {self.width} x {self.height} pixels. Use multiples of 4, "
                "from 32 x 32 to 640 x 480."
            )

    @property
    def cell_bits(self) -> int:
        """A cell is a square of 2 ** cell_bits pixels a side."""
        return 1 if self.width <= 160 and self.height <= 120 else 2

    @property
    def columns(self) -> int:
        return self.width >> self.cell_bits

    @property
    def rows(self) -> int:
        return self.height >> self.cell_bits

    @property
    def largest(self) -> int:
        """The size of the largest digit, in cells. It bounds the time that sampling takes."""
        return min(9 * min(self.rows, self.columns) // 8, 127)

    @property
    def sideways(self) -> bool:
        """Whether the upright picture's rows are the frame's columns."""
        return self.rotate in (90, 270)

    @property
    def directions(self) -> tuple[int, int]:
        """For the frame's x and y: 1 if the upright picture runs the same way, otherwise -1."""
        across = -1 if (self.rotate in (90, 180)) != self.mirror else 1
        down = -1 if self.rotate in (180, 270) else 1
        return (down, across) if self.sideways else (across, down)

    def as_seen(self, upright: np.ndarray) -> np.ndarray:
        """What a camera that is mounted this way sees."""
        turned = upright[:, ::-1] if self.mirror else upright
        return np.ascontiguousarray(np.rot90(turned, self.rotate // 90))


VGA = Framing()
