"""A multi-bit engine's walk through planes: as they arrive, and within a group of neurons."""

from __future__ import annotations

from myhdl import SignalType, always, always_comb, block, modbv

from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.engine.links import Step
from bnn.rtl.gather import gather_control, gather_word
from bnn.rtl.memory import Port
from bnn.rtl.signals import Clocking, Parts, bit, field_signals, fields, like, register, vector


class Pass:
    """What a step adds to a total; see `Weighing`. `levels` is its layer's highest level."""

    def __init__(self, spec: EngineSpec) -> None:
        self.lowest = bit()
        self.doubles = bit()
        self.continues = bit()
        self.levels = vector(spec.activation_bits)


@block
def plane_address(word: SignalType, plane: SignalType, planes: int, address: SignalType) -> Parts:
    """The plane takes the address's low bits: none, if there is only one."""
    width, places = len(address), (planes - 1).bit_length()

    @always_comb
    def join() -> None:
        upper = modbv(0)[width:]
        lower = modbv(0)[width:]
        upper[:] = word
        lower[:] = plane
        address.next = upper << places | lower

    return join


@block
def store_planes(
    clocking: Clocking,
    spec: EngineSpec,
    settings: dict[str, SignalType],
    keep: SignalType,
    ends: SignalType,
    data: SignalType,
    address: SignalType,
    store: Port,
) -> Parts:
    """Gather the beats to `keep` into words. Each plane starts a word, and `ends` a sample."""
    plane_beats, last_beat_mask = settings["plane_beats"], settings["last_beat_mask"]
    chunks = spec.buffer_bits // spec.stream_width
    beat, chunk, position = like(plane_beats), like(data), vector(index_bits(chunks))
    word, ends_plane = like(address), bit()
    plane, stored_plane = vector(index_bits(spec.input_bits)), vector(index_bits(spec.input_bits))

    @always_comb
    def mask() -> None:
        ends_plane.next = ends or beat == plane_beats
        if beat == plane_beats:
            chunk.next = data & last_beat_mask
        else:
            chunk.next = data

    @always(clocking.clock.posedge)
    def count() -> None:
        stored_plane.next = plane
        if keep:
            beat.next = beat + 1
            if ends_plane:
                beat.next = 0
                plane.next = plane + 1
            if ends:
                plane.next = 0
        if not clocking.resetn:
            beat.next = 0
            plane.next = 0

    return (
        mask,
        count,
        gather_control(clocking, keep, ends_plane, chunks, position, word, store.enable),
        gather_word(clocking.clock, keep, position, chunk, store.data),
        plane_address(word, stored_plane, spec.input_bits, address),
    )


@block
def walk_planes(
    clocking: Clocking, spec: EngineSpec, table: Port, tick: Step, step: Step, meaning: Pass
) -> Parts:
    """Fill each group of the sequencer's cycles with steps, a clock later. Any left over are idle.

    Each pair of planes takes all the slices, in the order of `bnn.pack.schedule.plane_pairs`:
    diagonal by diagonal, along which the input's plane `i` falls as the weights' plane `j` rises.
    """
    clock, idle = clocking.clock, bit()
    row, entry = like(table.data), field_signals(spec.layer_fields)
    last_slice, last_i, last_j = (
        entry[n] for n in ("plane_slices", "input_planes", "weight_planes")
    )
    last_layer, signed_weights, levels = entry["last"], entry["signed_weights"], entry["levels"]
    i, first_i, j, first_j = like(last_i), like(last_i), like(last_j), like(last_j)
    slice_index, part, word = like(last_slice), like(step.fetch.part), like(step.fetch.word)
    group_row, slice_row, next_row = like(step.row), like(step.row), like(step.row)
    plane, input_word, hidden_word = like(last_i), like(word), like(word)
    armed, doubles, walking, closes = bit(), bit(), bit(), bit()
    last_part = spec.buffer_bits // spec.shape.slice_bits - 1

    @always_comb
    def survey() -> None:
        idle.next = not tick.valid
        walking.next = tick.valid and armed
        closes.next = slice_index == last_slice and i == last_i and j == last_j
        next_row.next = slice_row + last_j + 1
        plane.next = last_i - i

    @always(clock.posedge)
    def walk() -> None:
        doubles.next = False
        if walking:
            slice_index.next = slice_index + 1
            slice_row.next = next_row
            if part == last_part:
                part.next = 0
                word.next = word + 1
            else:
                part.next = part + 1
            if closes:
                armed.next = False
                group_row.next = next_row
            elif slice_index == last_slice:
                slice_row.next = group_row
                if i != 0 and j != last_j:
                    i.next = i - 1
                    j.next = j + 1
                elif first_i != last_i:
                    doubles.next = True
                    first_i.next = first_i + 1
                    i.next = first_i + 1
                    j.next = 0
                else:
                    doubles.next = True
                    first_j.next = first_j + 1
                    i.next = first_i
                    j.next = first_j + 1
        if not walking or slice_index == last_slice:
            slice_index.next = 0
            part.next = 0
            word.next = 0
        if idle or tick.finish.hidden or tick.finish.classes:
            armed.next = True
            i.next = 0
            j.next = 0
            first_i.next = 0
            first_j.next = 0
        if (tick.finish.classes and tick.finish.ends_layer) or not clocking.resetn:
            group_row.next = 0
            slice_row.next = 0
        if not clocking.resetn:
            armed.next = False

    @always(clock.posedge)
    def issue() -> None:
        step.valid.next = walking
        step.live.next = 0
        if walking:
            step.live.next = tick.live
        step.row.next = slice_row + j
        step.fetch.fresh.next = walking
        step.fetch.from_input.next = tick.fetch.from_input
        step.fetch.half.next = tick.fetch.half
        if tick.fetch.from_input:
            step.fetch.word.next = input_word
        else:
            step.fetch.word.next = hidden_word
        step.fetch.part.next = part
        # A batch with nothing to score ends at once, whatever its layer is.
        step.finish.hidden.next = walking and closes and last_layer == 0 and not tick.finish.classes
        step.finish.classes.next = tick.finish.classes
        step.finish.ends_layer.next = tick.finish.ends_layer
        step.finish.half.next = tick.finish.half
        meaning.lowest.next = signed_weights == 1 and j == last_j
        meaning.doubles.next = doubles
        meaning.continues.next = walking and not closes
        meaning.levels.next = levels
        if not clocking.resetn:
            step.finish.hidden.next = False
            step.finish.classes.next = False

    return (
        # The table already shows the next layer while this one runs.
        register(clock, idle, table.data, row),
        fields(row, spec.layer_fields, entry),
        plane_address(word, plane, spec.input_bits, input_word),
        plane_address(word, plane, spec.activation_bits, hidden_word),
        survey,
        walk,
        issue,
    )
