"""Writing a load image into the engine's memories, and judging it."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block, concat

from bnn.pack.image import CRC_BYTES
from bnn.pack.shape import ceil_div, index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.codes import BAD_IMAGE, DONE, FOREIGN_IMAGE
from bnn.rtl.crc import crc32
from bnn.rtl.engine.links import Load
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, bit, constant, field, like, register, tap, vector, wire

# The identity, the lengths and the settings are one row each. Sections of any length follow.
FIXED_SECTIONS = 3


class Walk:
    """Where the loader is. Bit `n` of `completing` marks the last beat of a row of section `n`."""

    def __init__(self, sections: int, row_bits: int) -> None:
        self.row = vector(row_bits)
        self.completing = vector(sections)
        self.completed = vector(sections)
        self.completed_row = vector(row_bits)


def write_ports(spec: EngineSpec) -> dict[str, Port]:
    rows = 1 << spec.length_bits
    return {name: Port.of_size(rows, width) for name, (_, width) in spec.memories.items()}


@block
def loader(clocking: Clocking, spec: EngineSpec, load: Load, ports: dict[str, Port]) -> Parts:
    """Take one beat a cycle, and give a verdict after the last.

    `loaded` falls on reset and on an image's first beat. It rises only for an image that has this
    engine's identity, ends exactly where its lengths say, and has the right CRC.
    """
    clock, beat_bits = clocking.clock, spec.stream_width
    identity = Port.of_size(1, 8 * len(spec.identity))
    lengths = vector(spec.length_bits * (len(ports) - 1))
    lengths_row, trailer = Port.of_size(1, len(lengths)), Port.of_size(1, 8 * CRC_BYTES)
    sections = {"identity": identity, "lengths": lengths_row, **ports, "crc": trailer}
    beats = [ceil_div(len(port.data), beat_bits) for port in sections.values()]
    width = max(2, *beats) * beat_bits
    assembled, walk = vector(width), Walk(len(sections), spec.length_bits)

    parts = [register(clock, lengths_row.enable, lengths_row.data, lengths)]
    for index, (name, port) in enumerate(sections.items()):
        parts.append(field(assembled, width - beats[index] * beat_bits, port.data))
        # The weight memory registers its address itself, so it gets it a cycle sooner.
        early = name == "weights"
        parts.append(tap(walk.completing if early else walk.completed, index, port.enable))
        if name in ports:
            parts.append(wire(walk.row if early else walk.completed_row, port.address))

    expected = constant(int.from_bytes(spec.identity, "little"), len(identity.data))
    ended, foreign, intact, restart = bit(), bit(), bit(), bit()

    @always(clock.posedge)
    def judge() -> None:
        if load.valid:
            assembled.next = concat(load.data, assembled[width:beat_bits])
            load.loaded.next = False
        if identity.enable:
            foreign.next = identity.data != expected
        ended.next = load.valid and load.last
        load.judged.next = ended
        restart.next = ended
        load.verdict.next = BAD_IMAGE
        if ended:
            if foreign:
                load.verdict.next = FOREIGN_IMAGE
            elif trailer.enable and intact:
                load.verdict.next = DONE
                load.loaded.next = True
        if restart:
            foreign.next = False
        if not clocking.resetn:
            ended.next = False
            restart.next = True
            load.judged.next = False
            load.loaded.next = False

    return (
        parts,
        judge,
        follow_sections(clock, restart, load.valid, beats, lengths, walk),
        crc32(clock, restart, load.valid, load.data, intact),
    )


@block
def follow_sections(
    clock: SignalType,
    restart: SignalType,
    take: SignalType,
    beats: list[int],
    lengths: SignalType,
    walk: Walk,
) -> Parts:
    """Count beats, rows and sections. Beats after the last section complete nothing.

    A section's sizes are fetched as the one before it ends. `lengths` is there in time because
    the settings, which come between, are wider than a beat.
    """
    sections, row_bits, beat_bits = len(beats), len(walk.row), index_bits(max(beats))
    last_beats = constant(
        sum(n - 1 << k * beat_bits for k, n in enumerate(beats[1:])), sections * beat_bits
    )
    varying, first_last_beat = len(lengths) // row_bits, beats[0] - 1
    # One bit for each section; none is set after the last.
    section, row_ends = vector(sections), bit()
    beat, last_beat, next_last_beat = vector(beat_bits), vector(beat_bits), vector(beat_bits)
    last_row, next_last_row = like(walk.row), like(walk.row)

    @always_comb
    def look_ahead() -> None:
        next_last_beat.next = 0
        next_last_row.next = 0
        for n in range(sections):
            if section[n]:
                next_last_beat.next = last_beats[n * beat_bits + beat_bits : n * beat_bits]
        for n in range(varying):
            if section[FIXED_SECTIONS - 1 + n]:
                next_last_row.next = lengths[n * row_bits + row_bits : n * row_bits]

    @always_comb
    def mark() -> None:
        row_ends.next = False
        walk.completing.next = 0
        if take and beat == last_beat:
            row_ends.next = True
            walk.completing.next = section

    @always(clock.posedge)
    def count() -> None:
        walk.completed.next = walk.completing
        walk.completed_row.next = walk.row
        if row_ends:
            beat.next = 0
            if walk.row == last_row:
                walk.row.next = 0
                section.next = section << 1
                last_beat.next = next_last_beat
                last_row.next = next_last_row
            else:
                walk.row.next = walk.row + 1
        elif take:
            beat.next = beat + 1
        if restart:
            walk.completed.next = 0
            walk.row.next = 0
            section.next = 1
            beat.next = 0
            last_beat.next = first_last_beat
            last_row.next = 0

    return look_ahead, mark, count
