"""Turning the design's replies into results of one size."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block

from bnn.rtl.codes import ERROR_REPLY, SCORES_REPLY, WRONG_LENGTH
from bnn.rtl.dma.contract import Fault
from bnn.rtl.dma.links import CODE_BITS, Ledger, Settings, Verdicts
from bnn.rtl.signals import Clocking, Parts, Stream, bit, constant, field, like, vector

WRONG_CLASSES = int(Fault.WRONG_CLASSES)


@block
def recorder(
    clocking: Clocking,
    replies: Stream,
    settings: Settings,
    ledger: Ledger,
    items: Stream,
    verdicts: Verdicts,
) -> Parts:
    """Give `classes` scores and an outcome for each sample, whatever its reply, one item a cycle.

    The outcome is the winning class, or minus an error. A missing score is the most negative
    number. The reply to a load goes to `verdicts` alone.
    """
    width = len(items.data)
    no_score, zero = constant(1 << width - 1, width), constant(0, width)
    number, position, error = like(items.data), like(settings.classes), vector(CODE_BITS)
    moves, at_outcome, miscounted = bit(), bit(), bit()

    @always_comb
    def decode() -> None:
        moves.next = replies.valid and (items.ready or not items.valid) and not verdicts.loading
        at_outcome.next = position == settings.classes
        if replies.user != SCORES_REPLY:
            error.next = replies.data[CODE_BITS:]
        elif ledger.short:
            error.next = WRONG_LENGTH
        elif miscounted:
            error.next = WRONG_CLASSES
        else:
            error.next = 0

    @always_comb
    def accept() -> None:
        # A reply's last beat waits while the result is filled up.
        replies.ready.next = verdicts.loading or (moves and (at_outcome or not replies.last))
        ledger.answers.next = moves and at_outcome and replies.last

    @always(clocking.clock.posedge)
    def record() -> None:
        if items.ready:
            items.valid.next = False
        if ledger.answers:
            items.valid.next = True
            items.last.next = ledger.closes
            position.next = 0
            miscounted.next = False
            if error == 0:
                items.data.next = number
            else:
                items.data.next = zero - error
        elif moves and at_outcome:
            miscounted.next = True
        elif moves:
            items.valid.next = True
            items.last.next = False
            position.next = position + 1
            miscounted.next = replies.last
            if error == 0 and not replies.last:
                items.data.next = number
            else:
                items.data.next = no_score
        if not clocking.resetn:
            items.valid.next = False
            position.next = 0
            miscounted.next = False

    @always(clocking.clock.posedge)
    def report() -> None:
        verdicts.code.next = error
        verdicts.failed.next = ledger.answers and error != 0
        verdicts.judged.next = verdicts.loading and replies.valid
        if verdicts.loading and replies.valid:
            verdicts.failed.next = replies.user == ERROR_REPLY
            verdicts.loading.next = False
        if settings.starts_load:
            verdicts.loading.next = True
        if not clocking.resetn:
            verdicts.loading.next = False
            verdicts.judged.next = False
            verdicts.failed.next = False

    return decode, accept, record, report, resize_signed(replies.data, number)


@block
def resize_signed(source: SignalType, target: SignalType) -> Parts:
    """`target` follows `source` in two's complement, which must fit it."""
    given, wanted = len(source), len(target)
    if given >= wanted:
        return field(source, 0, target)

    @always_comb
    def extend() -> None:
        target.next[given:] = source
        for n in range(given, wanted):
            target.next[n] = source[given - 1]

    return extend
