"""From grey cells to levels of ink. `bnn.vision.shading` explains the arithmetic."""

from __future__ import annotations

from myhdl import Signal, SignalType, always, always_comb, block, concat, modbv

from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import Clocking, Parts, bit, join, like, vector
from bnn.rtl.vision.links import Cells, Levels
from bnn.rtl.vision.regions import region_tier
from bnn.vision.framing import LEAST_CONTRAST, NOISE_BITS, Framing

# The stages from a cell's arrival to its write, and from a sweep's read to its level.
_FOLLOW_STAGES = 4
_SWEEP_STAGES = 6


@block
def shading(clocking: Clocking, framing: Framing, cells: Cells, levels: Levels) -> Parts:
    """Follow the paper's brightness along each row as it arrives, then sweep back and grade it.

    A row's levels are out within `framing.columns` + 12 cycles of its last cell.
    """
    last_column = framing.columns - 1
    following, swept = vector(_FOLLOW_STAGES), vector(_SWEEP_STAGES)
    sweeping, first_row, ends_row = bit(), bit(), bit()
    column, incoming, grey = like(cells.column), vector(8), vector(8)
    brightest, bounded, paper = vector(8), vector(8), vector(8)
    on_paper, on_card, was_paper, in_row = bit(), bit(), bit(), bit()
    contrast, graded, flat = vector(9), vector(2), bit()
    read = Port(like(column), Signal(True), vector(16))
    write = Port(column, bit(), vector(16))

    @always_comb
    def route() -> None:
        if sweeping:
            read.address.next = column
        else:
            read.address.next = cells.column
        if swept[0]:
            incoming.next = read.data[8:]
        else:
            incoming.next = cells.grey
        write.enable.next = following[3]
        ends_row.next = following[3] and column == last_column
        levels.valid.next = swept[4]
        in_row.next = swept[5]

    @always(clocking.clock.posedge)
    def sequence() -> None:
        following.next = concat(following[3:], cells.valid)
        swept.next = concat(swept[5:], sweeping)
        levels.complete.next = swept[5] and not swept[4] and cells.ends_frame
        if cells.valid:
            column.next = cells.column
        elif sweeping:
            column.next = column - 1
        if ends_row:
            sweeping.next = True
            first_row.next = False
        elif column == 0:
            sweeping.next = False
        if cells.restart or not clocking.resetn:
            following.next = 0
            swept.next = 0
            sweeping.next = False
            first_row.next = True
            levels.complete.next = False

    # The model's bound includes the cell itself. That changes nothing: the brightest is never ink.
    @always(clocking.clock.posedge)
    def bound() -> None:
        if cells.valid or swept[0]:
            grey.next = incoming
            if first_row:
                bounded.next = 0
            elif read.data[16:8] < brightest:
                bounded.next = read.data[16:8]
            else:
                bounded.next = brightest
            if incoming > brightest:
                brightest.next = incoming
        if on_paper and on_card:
            brightest.next = grey
        was_paper.next = read.data[16:8] == read.data[8:]
        if cells.restart or ends_row or (swept[1] and not swept[0]):
            brightest.next = 0

    return (
        route,
        sequence,
        bound,
        follower(clocking.clock, following, column, bounded, grey, paper, on_paper),
        join(paper, grey, write.data),
        memory(clocking.clock, read, write, Storage(in_blocks=True)),
        nearest_paper(clocking.clock, swept, was_paper, grey, contrast),
        grader(clocking.clock, framing, cells.noise, bounded, grey, contrast, graded, flat),
        region_tier(clocking.clock, cells.restart, in_row, graded, flat, levels.level, on_card),
    )


@block
def follower(
    clock: SignalType,
    stages: SignalType,
    column: SignalType,
    above: SignalType,
    grey: SignalType,
    paper: SignalType,
    on_paper: SignalType,
) -> Parts:
    """The `paper` under a cell, from that to its left and `above`, after three `stages`.

    `on_paper` is high in the third if the cell is itself paper.
    """
    prior, drop = vector(8), vector(9)

    @always_comb
    def compare() -> None:
        on_paper.next = stages[2] and (drop[8] or drop[8:] <= prior[8:5])

    @always(clock.posedge)
    def follow() -> None:
        if column != 0 and paper > above:
            prior.next = paper
        else:
            prior.next = above
        drop.next = concat(False, prior) - grey
        if stages[2]:
            if on_paper:
                paper.next = grey
            elif drop[8:] > prior[8:3]:
                paper.next = prior - prior[8:7] - 1
            else:
                paper.next = prior - prior[8:5] - 1

    return compare, follow


@block
def nearest_paper(
    clock: SignalType,
    stages: SignalType,
    was_paper: SignalType,
    grey: SignalType,
    contrast: SignalType,
) -> Parts:
    """A cycle after each swept `grey`, its signed `contrast` with the paper to its right."""
    nearest, drop = vector(8), vector(9)

    @always_comb
    def compare() -> None:
        drop.next = concat(False, nearest) - grey

    @always(clock.posedge)
    def follow() -> None:
        contrast.next = drop
        if not stages[1]:
            nearest.next = 0
        elif drop[8] or drop[8:] <= nearest[8:5]:
            nearest.next = grey
        elif was_paper:
            nearest.next = nearest - nearest[8:5] - 1

    return compare, follow


@block
def grader(
    clock: SignalType,
    framing: Framing,
    noise: SignalType,
    paper: SignalType,
    grey: SignalType,
    contrast: SignalType,
    level: SignalType,
    flat: SignalType,
) -> Parts:
    """One `level` a cycle, four cycles after its `paper` and `grey` and three after `contrast`.

    `flat` comes with it, for ink of slight contrast.
    """
    noise_shift = NOISE_BITS - 2 + framing.cell_bits
    margin, limit, darkness = vector(10), vector(10), vector(11)
    # Each is what is left over after one more threshold. The top bit says that it was not passed.
    past_first, past_second, inked = vector(11), vector(11), bit()
    quarter2, quarter3, quarter4 = vector(6), vector(6), vector(6)
    slight3, slight4 = bit(), bit()

    @always(clock.posedge)
    def grade() -> None:
        wide = modbv(0)[11:]
        wide[:] = noise[8 + NOISE_BITS : noise_shift]
        margin.next = wide[10:] + (LEAST_CONTRAST + 1)
        wide[:] = paper
        darkness.next = wide - grey
        limit.next = margin + paper[8:4]
        quarter2.next = paper[8:2]

        past_first.next = darkness - limit
        quarter3.next = quarter2
        slight3.next = contrast[8] or contrast[8:] < limit[10:1]

        inked.next = not past_first[10]
        past_second.next = past_first - quarter3[6:1]
        quarter4.next = quarter3
        slight4.next = slight3

        flat.next = inked and slight4
        if not inked:
            level.next = 0
        elif past_second[10]:
            level.next = 1
        elif past_second[10:] < quarter4:
            level.next = 2
        else:
            level.next = 3

    return grade
