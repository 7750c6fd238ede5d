"""The ring of levels, and the packets that are cut from it."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block

from bnn.pack.spec import Request
from bnn.rtl.counters import counter, index, loops
from bnn.rtl.fifo import Flow
from bnn.rtl.gather import gather_word
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.sensing.spec import TRANSIT_CYCLES, Packing, SensingSpec
from bnn.rtl.signals import Clocking, Parts, Stream, bit, constant, like, vector, wire


@dataclass(frozen=True)
class Piece:
    """The `number`-th piece that `level` gives to `plane`. It moves on while `moving`."""

    level: SignalType
    plane: SignalType
    number: SignalType
    ends_plane: SignalType
    ends_packet: SignalType
    valid: SignalType
    moving: SignalType

    @classmethod
    def of(cls, spec: SensingSpec) -> Piece:
        counts = index(spec.packing.planes), index(spec.packing.pieces)
        return cls(vector(spec.level_bits), *counts, bit(), bit(), bit(), bit())


@block
def ring(
    clocking: Clocking, spec: SensingSpec, levels: Flow, room: SignalType, piece: Piece
) -> Parts:
    """Gives a piece a clock once a whole window is there, and then frees a hop.

    `room` is a register. It falls while the levels that are on their way still fit.
    """
    depth, window, hop = spec.ring_values, spec.sensor.window_values, spec.sensor.hop_values
    sizes = (spec.packing.planes, window, spec.packing.pieces)
    plane, place, number = (index(size) for size in sizes)
    last_plane, last_place, last_number = (size - 1 for size in sizes)
    nearly_full = depth - TRANSIT_CYCLES
    write = Port(index(depth), levels.valid, levels.data)
    read = Port(index(depth), bit(), piece.level)
    start, held, left = index(depth), index(depth + 1), index(depth + 1)
    reading, ends_plane, frees = bit(), bit(), bit()

    @always_comb
    def locate() -> None:
        read.address.next = start + place
        read.enable.next = reading and piece.moving
        ends_plane.next = place == last_place and number == last_number

    @always_comb
    def finish() -> None:
        frees.next = read.enable and ends_plane and plane == last_plane

    @always_comb
    def remain() -> None:
        if frees:
            left.next = held - hop
        else:
            left.next = held

    @always(clocking.clock.posedge)
    def advance() -> None:
        room.next = held < nearly_full
        reading.next = held >= window and not frees
        if levels.valid:
            held.next = left + 1
        else:
            held.next = left
        if frees:
            start.next = start + hop
        if piece.moving:
            piece.valid.next = reading
            piece.plane.next = plane
            piece.number.next = number
            piece.ends_plane.next = ends_plane
            piece.ends_packet.next = frees
        if not clocking.resetn:
            room.next = False
            reading.next = False
            held.next = 0
            start.next = 0
            piece.valid.next = False

    return (
        locate,
        finish,
        remain,
        advance,
        counter(clocking, levels.valid, depth, write.address),
        loops(clocking, read.enable, sizes, (plane, place, number)),
        memory(clocking.clock, read, write, Storage()),
    )


@block
def packer(clocking: Clocking, packing: Packing, piece: Piece, sink: Stream) -> Parts:
    """Gathers pieces into beats, from bit 0. A beat that waits holds up the pieces."""
    lanes = len(sink.data) // packing.bits
    chunk, word = vector(packing.bits), vector(lanes * packing.bits)
    lane, take, last_lane = index(lanes), bit(), lanes - 1

    @always_comb
    def handshake() -> None:
        piece.moving.next = sink.ready or not sink.valid
        take.next = piece.valid and (sink.ready or not sink.valid)

    @always(clocking.clock.posedge)
    def advance() -> None:
        if sink.ready:
            sink.valid.next = False
        if take:
            sink.last.next = piece.ends_packet
            if piece.ends_plane or lane == last_lane:
                sink.valid.next = True
                lane.next = 0
            else:
                lane.next = lane + 1
        if not clocking.resetn:
            sink.valid.next = False
            lane.next = 0

    return (
        handshake,
        advance,
        cut(packing, piece, chunk),
        gather_word(clocking.clock, take, lane, chunk, word),
        wire(word, sink.data),
        wire(constant(int(Request.SAMPLE), len(sink.user)), sink.user),
    )


@block
def cut(packing: Packing, piece: Piece, chunk: SignalType) -> Parts:
    shifted, bits = like(piece.level), packing.bits

    @always_comb
    def compare() -> None:
        if piece.level > piece.number:
            chunk.next = 1
        else:
            chunk.next = 0

    @always_comb
    def shift() -> None:
        shifted.next = piece.level >> piece.plane

    @always_comb
    def narrow() -> None:
        chunk.next = shifted[bits:]

    return compare if packing.pieces > 1 else (shift, narrow)
