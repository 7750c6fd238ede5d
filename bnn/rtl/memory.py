"""Inferred memories. Data follows the address by one clock, and holds while `enable` is low."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block

from bnn.pack.shape import index_bits
from bnn.rtl.signals import Parts, bit, constant, join, vector, vectors

# Vivado fails on some larger arrays, so wide memories are written as columns.
_MAX_ARRAY_BITS = 2**20


@dataclass(frozen=True)
class Storage:
    """How an array is to be built; conversion turns this into attributes.

    Unless `reads_at_once`, no row is read while it is written, so tools need add no logic for that.
    A ROM is filled up to a power of two, unless it is `exact`: then no address may pass its end.
    """

    in_blocks: bool = False
    starts_at_zero: bool = False
    in_logic: bool = False
    reads_at_once: bool = False
    exact: bool = False


@dataclass(frozen=True)
class Port:
    address: SignalType
    enable: SignalType
    data: SignalType

    @classmethod
    def of_size(cls, rows: int, width: int) -> Port:
        return cls(vector(index_bits(rows)), bit(), vector(width))


def column_bounds(depth: int, width: int) -> list[tuple[int, int]]:
    """(high, low) of each column. Their widths are multiples of every block RAM's at that depth."""
    unit = 144 if depth <= 4096 else 16 if depth <= 65536 else 1
    step = max(unit, _MAX_ARRAY_BITS // depth // unit * unit)
    return [(min(low + step, width), low) for low in range(0, width, step)]


@block
def memory(clock: SignalType, read: Port, source: Sequence[int] | Port, storage: Storage) -> Parts:
    """A ROM that holds `source`, or a RAM that it writes. The depth is the read port's.

    A write port that shares the read port's address makes it a single-port RAM.
    """
    parts, below = [], None
    for high, low in column_bounds(1 << len(read.address), len(read.data)):
        so_far = read.data if high == len(read.data) else vector(high)
        column = Port(read.address, read.enable, so_far if below is None else vector(high - low))
        if not isinstance(source, Port):
            parts.append(rom(clock, column, source, low, storage=storage))
        elif source.address is read.address:
            parts.append(single_port_ram(clock, column, source, low, storage=storage))
        else:
            parts.append(ram(clock, column, source, low, storage=storage))
        if below is not None:
            parts.append(join(column.data, below, so_far))
        below = so_far
    return parts


@block
def rom(clock: SignalType, read: Port, rows: Sequence[int], low: int, *, storage: Storage) -> Parts:
    padded = rows if storage.exact else [*rows, *[0] * ((1 << len(read.address)) - len(rows))]
    cells = [constant(row >> low, len(read.data)) for row in padded]

    @always(clock.posedge)
    def look_up() -> None:
        if read.enable:
            read.data.next = cells[read.address]

    return look_up


@block
def ram(clock: SignalType, read: Port, write: Port, low: int, *, storage: Storage) -> Parts:
    address_bits, high = len(read.address), low + len(read.data)
    cells = vectors(1 << address_bits, len(read.data))

    @always(clock.posedge)
    def serve() -> None:
        if write.enable:
            cells[write.address[address_bits:]].next = write.data[high:low]
        if read.enable:
            read.data.next = cells[read.address]

    return serve


@block
def single_port_ram(
    clock: SignalType, read: Port, write: Port, low: int, *, storage: Storage
) -> Parts:
    high = low + len(read.data)
    cells = vectors(1 << len(read.address), len(read.data))

    @always(clock.posedge)
    def serve() -> None:
        if write.enable:
            cells[read.address].next = write.data[high:low]
        elif read.enable:
            read.data.next = cells[read.address]

    return serve


@block
def table(address: SignalType, data: SignalType, rows: Sequence[int], *, storage: Storage) -> Parts:
    """A ROM whose data follows the address at once."""
    padded = [*rows, *[0] * ((1 << len(address)) - len(rows))]
    cells = [constant(row, len(data)) for row in padded]

    @always_comb
    def look_up() -> None:
        data.next = cells[address]

    return look_up


@block
def scratchpad(
    clock: SignalType, read: Port, write: Port, depth: int, *, storage: Storage
) -> Parts:
    """A RAM whose data follows the read address at once. No address may reach `depth`."""
    cells = vectors(depth, len(read.data))

    @always(clock.posedge)
    def store() -> None:
        if write.enable:
            cells[write.address].next = write.data

    @always_comb
    def look_up() -> None:
        read.data.next = cells[read.address]

    return store, look_up
