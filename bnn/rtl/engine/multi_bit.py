"""The datapath of a multi-bit engine: weighted planes in, and planes of levels out."""

from __future__ import annotations

from collections.abc import Sequence

from myhdl import SignalType, always, always_comb, block, concat

from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.dot import Accumulators
from bnn.rtl.engine.activations import activations
from bnn.rtl.engine.datapath import Shared
from bnn.rtl.engine.links import Finish, Step
from bnn.rtl.engine.planes import Pass, plane_address, walk_planes
from bnn.rtl.engine.weights import weight_memory
from bnn.rtl.gather import gather_control, gather_word
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, bit, delay, delays, like, split, vector, vectors
from bnn.rtl.weighted import Weighing, find_levels, weighted_dot


class Scan:
    """A group is `comparing` with the thresholds of one `level` a clock, and is then `done`.
    Its word goes to the hidden buffer one `plane` a clock."""

    def __init__(self, spec: EngineSpec) -> None:
        self.comparing = bit()
        self.level = vector(spec.activation_bits)
        self.done = bit()
        self.plane = vector(index_bits(spec.activation_bits))


@block
def multi_bit_datapath(
    table: Port,
    clocking: Clocking,
    spec: EngineSpec,
    tick: Step,
    weight_source: Sequence[int] | Port,
    thresholds: Port,
    store: Port,
    store_slot: SignalType,
    sums: list[Accumulators],
    finish: Finish,
) -> Parts:
    """As `datapath`, but the sequencer's steps only mark time. `sums.shared` stays 0."""
    step, meaning, shared, scan = Step(spec), Pass(spec), Shared(spec), Scan(spec)
    weighing = Weighing(bit(), bit(), bit(), bit(), bit())
    closing, levels = Finish(), like(meaning.levels)
    counted = spec.fetch_cycles + spec.count_cycles
    early = (meaning.doubles, meaning.continues, meaning.levels, *step.finish.signals())
    late = (weighing.doubles, weighing.continues, levels, *closing.signals())

    @always_comb
    def close() -> None:
        weighing.closes.next = closing.hidden or closing.classes

    timing = (
        delays(clocking, spec.fetch_cycles - 2, step.fetch.signals(), shared.fetch.signals()),
        delays(clocking, 1, shared.fetch.signals(), shared.fetched.signals()),
        delay(clocking, spec.fetch_cycles, step.live, shared.live),
        delay(clocking, spec.fetch_cycles, meaning.lowest, weighing.lowest),
        delay(clocking, spec.count_cycles - 1, weighing.lowest, weighing.counted_lowest),
        delays(clocking, counted, early, late),
        delays(clocking, 1, closing.signals(), finish.signals()),
    )
    return (
        walk_planes(clocking, spec, table, tick, step, meaning),
        timing,
        close,
        weight_memory(clocking, spec, step, weight_source, shared.weights),
        split(thresholds.data, sums[0].starts),
        scan_levels(clocking, closing, levels, thresholds, scan),
        write_planes(clocking, spec, finish, scan, shared),
        [
            plane_slot(clocking.clock, spec, n, shared, store, store_slot, weighing, scan, sums[n])
            for n in range(spec.batch)
        ],
    )


@block
def scan_levels(
    clocking: Clocking, closing: Finish, levels: SignalType, thresholds: Port, scan: Scan
) -> Parts:
    """Read `levels` rows of thresholds for each hidden group. The next must wait for them."""
    highest, more = like(levels), bit()

    @always_comb
    def look_ahead() -> None:
        more.next = scan.comparing and scan.level != highest

    @always_comb
    def read() -> None:
        thresholds.enable.next = closing.hidden or more

    @always(clocking.clock.posedge)
    def count() -> None:
        scan.comparing.next = thresholds.enable
        scan.done.next = scan.comparing and not more
        if closing.hidden:
            scan.level.next = 1
            highest.next = levels
        elif more:
            scan.level.next = scan.level + 1
        if thresholds.enable:
            thresholds.address.next = thresholds.address + 1
        if closing.classes or not clocking.resetn:
            thresholds.address.next = 0
        if not clocking.resetn:
            scan.comparing.next = False
            scan.done.next = False

    return look_ahead, read, count


@block
def write_planes(
    clocking: Clocking, spec: EngineSpec, finish: Finish, scan: Scan, shared: Shared
) -> Parts:
    """Write all planes of each full word, whatever the layer's width. No group is quicker."""
    word, address = vector(index_bits(spec.hidden_words)), vector(index_bits(spec.hidden_words))
    ends_layer, scanned_half, half, full = bit(), bit(), bit(), bit()
    chunks, last_plane = spec.buffer_bits // spec.shape.neurons, spec.activation_bits - 1

    @always_comb
    def write() -> None:
        shared.hidden.enable.next = full or scan.plane != 0
        shared.hidden.address.next = concat(half, address)

    @always(clocking.clock.posedge)
    def count() -> None:
        if finish.hidden:
            ends_layer.next = finish.ends_layer
            scanned_half.next = finish.half
        if scan.done:
            half.next = scanned_half
        if shared.hidden.enable and scan.plane != last_plane and clocking.resetn:
            scan.plane.next = scan.plane + 1
        else:
            scan.plane.next = 0

    return (
        write,
        count,
        gather_control(clocking, scan.done, ends_layer, chunks, shared.position, word, full),
        plane_address(word, scan.plane, spec.activation_bits, address),
    )


@block
def plane_slot(
    clock: SignalType,
    spec: EngineSpec,
    index: int,
    shared: Shared,
    store: Port,
    store_slot: SignalType,
    weighing: Weighing,
    scan: Scan,
    sums: Accumulators,
) -> Parts:
    """One sample's buffers and neurons."""
    neurons, bits = spec.shape.neurons, spec.activation_bits
    input_write = Port(store.address, bit(), store.data)
    hidden_write = Port(shared.hidden.address, shared.hidden.enable, vector(spec.buffer_bits))
    valid, operand, found = bit(), vector(spec.shape.slice_bits), vector(bits * neurons)
    planes, words = vectors(bits, neurons), vectors(bits, spec.buffer_bits)

    @always_comb
    def select() -> None:
        input_write.enable.next = store.enable and store_slot == index
        valid.next = shared.live[index]

    @always_comb
    def pick() -> None:
        hidden_write.data.next = words[0]
        for k in range(1, bits):
            if scan.plane == k:
                hidden_write.data.next = words[k]

    register_pairs = not spec.weights_registered
    return (
        select,
        pick,
        activations(clock, spec, shared.fetch, shared.fetched, input_write, hidden_write, operand),
        weighted_dot(clock, valid, shared.weights, operand, weighing, sums, register_pairs),
        find_levels(clock, scan.comparing, scan.level, sums.totals, sums.starts, found),
        split(found, planes),
        [gather_word(clock, scan.done, shared.position, planes[k], words[k]) for k in range(bits)],
    )
