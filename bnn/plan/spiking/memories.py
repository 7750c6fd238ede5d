"""The shapes of an event-driven pipeline's memories."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.pack.shape import ceil_div, power_of_two

# Block RAMs of 18 kb as (rows, bits), and two of them. Only these shapes use the parity bits.
_BLOCKS = ((4096, 4.5), (2048, 9), (1024, 18), (512, 36))
# What a block is worth in multiplexer inputs.
_INPUTS_A_BLOCK = 200
# The beats that can still arrive after a ring has said that it is full.
SLACK = 8


@dataclass(frozen=True)
class Banks:
    """A deep, narrow memory as `count` banks of `rows`, side by side in one wide one.

    Block RAMs are 9, 18 or 36 bits wide, so 16-bit words alone would leave a ninth of each unused.
    """

    count: int
    rows: int

    @classmethod
    def of_table(cls, depth: int, width: int) -> Banks:
        """A read picks one bank. The rows are a power of two, unless there is one bank."""

        def cost(block: tuple[int, float]) -> float:
            bits = ceil_div(depth, block[0]) * width
            return -(-bits // block[1]) * _INPUTS_A_BLOCK + bits - width

        rows = min(_BLOCKS, key=cost)[0]
        return cls(ceil_div(depth, rows), min(rows, depth))

    @classmethod
    def of_line(cls, length: int, width: int) -> Banks:
        """Each bank feeds the next, so none is picked. Fewer than `count` values are left over."""
        counts = {ceil_div(length, rows): bits for rows, bits in reversed(_BLOCKS)}
        count = min(counts, key=lambda count: (-(-count * width // counts[count]), count))
        return cls(count, length // count)


@dataclass(frozen=True)
class Ring:
    """Gathers beats of `beat_bits` into words of `slots`, and keeps at least `least_rows` rows.

    A word also ends with its pixel, which has `pixel_beats`. A row has `row_words`. If the words
    are `sliding`, each pixel gives one, with as many earlier pixels as fit.
    """

    beat_bits: int
    slots: int
    pixel_beats: int
    row_words: int
    least_rows: int
    sliding: bool = False

    @property
    def width(self) -> int:
        return self.beat_bits * self.slots

    @property
    def depth(self) -> int:
        return power_of_two(self.least_rows * self.row_words + SLACK)

    @property
    def rows(self) -> int:
        return (self.depth - SLACK) // self.row_words
