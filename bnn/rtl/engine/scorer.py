"""From counts of matches to scores, the winning class, and the output stream."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from myhdl import SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.codes import DONE, DONE_REPLY, ERROR_REPLY, SCORES_REPLY
from bnn.rtl.engine.results import LABEL, NOTHING, SCORE, Token
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import (
    Clocking,
    Parts,
    Stream,
    bit,
    delay,
    field,
    field_signals,
    fields,
    like,
    signed,
    vector,
)


@block
def scorer(
    clocking: Clocking,
    spec: EngineSpec,
    sources: Mapping[str, Sequence[int] | Port],
    claim: SignalType,
    token: Token,
    matches: SignalType,
    advance: SignalType,
    replying: SignalType,
    stream: Stream,
) -> Parts:
    """Send one beat for each token. All stages `advance` together, when the output has room.

    `replying` runs from the `claim` until the batch's last beat is in the output register.
    """
    clock = clocking.clock
    terms = Port(
        vector(index_bits(spec.capacity.classes)), advance, vector(spec.score_fields.width)
    )
    term = field_signals(spec.score_fields)
    label, value, multiplying = like(token.detail), vector(spec.value_bits), bit()
    parts = [
        delay(clocking, 1, token.detail, label, advance),
        field(label, 0, terms.address),
        memory(clock, terms, sources["scores"], Storage(in_logic=spec.scores_in_logic)),
        fields(terms.data, spec.score_fields, term),
    ]
    if spec.score_shift is None:
        kind = like(token.kind)
        parts += [
            delay(clocking, 2, token.kind, kind, advance),
            multiply(
                clocking, advance, kind, matches, term["scale"], term["offset"], value, multiplying
            ),
        ]
    else:
        parts.append(shift(clock, advance, matches, spec.score_shift, term["offset"], value))
    score, stages = value, 3
    if spec.capacity.table_rows:
        score, stages = vector(spec.capacity.score_bits), 4
        parts.append(
            memory(clock, Port(value, advance, score), sources["table"], Storage(in_blocks=True))
        )
    scored = Token(spec)
    for early, late in zip(token.signals(), scored.signals(), strict=True):
        parts.append(delay(clocking, stages, early, late, advance))

    @always_comb
    def pace() -> None:
        advance.next = not multiplying and (stream.ready or not stream.valid)

    @always(clock.posedge)
    def track() -> None:
        if claim:
            replying.next = True
        if (advance and scored.ends) or not clocking.resetn:
            replying.next = False

    return parts, pace, track, send(clocking, advance, scored, score, stream)


@block
def shift(
    clock: SignalType,
    advance: SignalType,
    matches: SignalType,
    places: int,
    offset: SignalType,
    value: SignalType,
) -> Parts:
    """`value = offset + (matches << places)`, one `advance` later."""
    wide = like(value)

    @always_comb
    def widen() -> None:
        wide.next = matches

    @always(clock.posedge)
    def add() -> None:
        if advance:
            value.next = offset + (wide << places)

    return widen, add


@block
def multiply(
    clocking: Clocking,
    advance: SignalType,
    kind: SignalType,
    matches: SignalType,
    scale: SignalType,
    offset: SignalType,
    value: SignalType,
    busy: SignalType,
) -> Parts:
    """`value = offset + scale · matches`, `busy` for a cycle for each bit of `scale`. No DSP."""
    addend, factor = like(value), like(scale)
    width = len(factor)

    @always(clocking.clock.posedge)
    def shift_and_add() -> None:
        if busy:
            if factor[0]:
                value.next = value + addend
            addend.next = addend << 1
            factor.next = factor >> 1
            busy.next = factor[width:1] != 0
        elif advance:
            value.next = offset
            addend.next = matches
            factor.next = scale
            busy.next = kind == SCORE and scale != 0
        if not clocking.resetn:
            busy.next = False

    return shift_and_add


@block
def send(
    clocking: Clocking, advance: SignalType, token: Token, bits: SignalType, stream: Stream
) -> Parts:
    """The output register. Only a greater score takes the lead, so a tie goes to the lowest."""
    score, best, extended = signed(len(bits)), signed(len(bits)), signed(len(stream.data))
    winner = like(token.detail)

    @always_comb
    def read_sign() -> None:
        score.next = bits.signed()
        # Straight into an unsigned signal, the VHDL would fill with zeros.
        extended.next = bits.signed()

    @always(clocking.clock.posedge)
    def output() -> None:
        if stream.ready:
            stream.valid.next = False
        if advance:
            stream.valid.next = token.kind != NOTHING
            stream.last.next = token.kind != SCORE
            stream.user.next = SCORES_REPLY
            if token.kind == SCORE:
                stream.data.next = extended
                if token.detail == 0 or score > best:
                    best.next = score
                    winner.next = token.detail
            elif token.kind == LABEL:
                stream.data.next = winner
            else:
                stream.data.next = token.detail
                if token.detail == DONE:
                    stream.user.next = DONE_REPLY
                else:
                    stream.user.next = ERROR_REPLY
        if not clocking.resetn:
            stream.valid.next = False

    return read_sign, output
