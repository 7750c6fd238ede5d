"""Holding the last layer's sums, and reading them out one at a time."""

from __future__ import annotations

from myhdl import SignalType, always, block

from bnn.pack.shape import ceil_div, index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.codes import SCORED
from bnn.rtl.dot import Accumulators
from bnn.rtl.engine.links import STATUS_BITS, Batch, Bundle, Finish
from bnn.rtl.signals import Clocking, Parts, bit, like, vector, vectors

# What a token turns into at the output.
NOTHING, SCORE, LABEL, STATUS = range(4)


class Token(Bundle):
    """One beat of a reply. `detail` is a score's class, or a status. The batch's last `ends` it."""

    def __init__(self, spec: EngineSpec) -> None:
        self.kind = vector(2)
        self.detail = vector(max(STATUS_BITS, spec.capacity.classes.bit_length()))
        self.ends = bit()


@block
def results(
    clocking: Clocking,
    spec: EngineSpec,
    classes: SignalType,
    claim: SignalType,
    batch: Batch,
    sums: list[Accumulators],
    finish: Finish,
    advance: SignalType,
    token: Token,
    matches: SignalType,
    doubled: SignalType | None,
) -> Parts:
    """Once the last layer ends, give one `token` each `advance`; its `matches` follow two later.

    A multi-bit engine has nothing to subtract, but its totals may be `doubled`.
    """
    slots, width = spec.batch, spec.capacity.sum_bits
    claimed, statuses = batch.statuses, vectors(slots, STATUS_BITS)
    emitting, last_slot = bit(), vector(index_bits(slots))
    slot, token_slot, label = like(last_slot), like(last_slot), like(classes)
    group = vector(index_bits(ceil_div(spec.capacity.classes, spec.shape.neurons)))
    totals, offsets = vectors(slots, width), vectors(slots, width)
    total, offset = vector(width), vector(width)

    @always(clocking.clock.posedge)
    def emit() -> None:
        if claim:
            last_slot.next = batch.size - 1
            for n in range(slots):
                statuses[n].next = claimed[n]
        if advance:
            token.kind.next = NOTHING
            token.detail.next = label
            token.ends.next = False
            token_slot.next = slot
            if emitting:
                if statuses[slot] == SCORED and label != classes:
                    token.kind.next = SCORE
                    label.next = label + 1
                else:
                    if statuses[slot] == SCORED:
                        token.kind.next = LABEL
                    else:
                        token.kind.next = STATUS
                        token.detail.next = statuses[slot]
                    label.next = 0
                    if slot == last_slot:
                        token.ends.next = True
                        emitting.next = False
                        slot.next = 0
                    else:
                        slot.next = slot + 1
        if finish.classes:
            if finish.ends_layer:
                group.next = 0
                emitting.next = True
            else:
                group.next = group + 1
        if not clocking.resetn:
            token.kind.next = NOTHING
            token.ends.next = False
            token_slot.next = 0
            emitting.next = False
            group.next = 0
            slot.next = 0
            label.next = 0

    @always(clocking.clock.posedge)
    def subtract() -> None:
        if advance:
            total.next = totals[token_slot]
            offset.next = offsets[token_slot]
            matches.next = total - offset

    @always(clocking.clock.posedge)
    def halve() -> None:
        if advance:
            total.next = totals[token_slot]
            if doubled == 1:
                matches.next = total >> 1
            else:
                matches.next = total

    holders = [
        hold(
            clocking.clock,
            spec,
            sums[n],
            finish.classes,
            group,
            advance,
            label,
            totals[n],
            offsets[n],
        )
        for n in range(slots)
    ]
    return emit, subtract if doubled is None else halve, holders


@block
def hold(
    clock: SignalType,
    spec: EngineSpec,
    sums: Accumulators,
    capture: SignalType,
    group: SignalType,
    advance: SignalType,
    label: SignalType,
    total: SignalType,
    offset: SignalType,
) -> Parts:
    """Keep one slot's class sums while the datapath goes on, and pick the one at `label`."""
    classes, neurons = spec.capacity.classes, spec.shape.neurons
    totals, held = sums.totals, vectors(classes, len(total))

    @always(clock.posedge)
    def keep() -> None:
        if capture:
            offset.next = sums.shared
            for n in range(classes):
                if group == n // neurons:
                    held[n].next = totals[n % neurons]
        if advance and label < classes:
            total.next = held[label]

    return keep
