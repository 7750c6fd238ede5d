"""Giving a pass's sums to the neurons, a few each clock, and sending on what they give."""

from __future__ import annotations

import numpy as np
from myhdl import Signal, SignalType, always, always_comb, block

from bnn.plan.spiking.stage import Stage
from bnn.rtl.counters import index, nested
from bnn.rtl.fifo import Flow
from bnn.rtl.logic import choose, extension, in_logic, look_up, merge, pick, words
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import Clocking, Parts, bit, constant, delay, lag, like, split, vector, vectors
from bnn.rtl.spiking.neuron import Cell, leak, line, neuron, reset_late
from bnn.rtl.spiking.summing import Totals

# From picking a sum to its neuron's step.
_TO_STEP = 2


@block
def update(
    clocking: Clocking, stage: Stage, totals: Totals, room: SignalType, given: Flow
) -> Parts:
    """A beat is `given` four clocks after one at which there was `room`."""
    population, count, clock = stage.population, stage.updates, clocking.clock
    layer, own = population.neurons, stage.synapses
    sizes = (*population.sizes[:2], population.sizes[2] // count)
    counts, turns = [index(size) for size in sizes], [bit() for _ in sizes]
    lane, last_lane = index(stage.lanes // count), stage.lanes // count - 1
    waiting, takes, step, frame_ends, fresh = (bit() for _ in range(5))
    pixel_ends, channel = turns[2], like(counts[2])

    @always_comb
    def decide() -> None:
        takes.next = waiting and room

    @always_comb
    def close() -> None:
        totals.used.next = pixel_ends or (takes and lane == last_lane)

    @always(clock.posedge)
    def advance() -> None:
        if totals.used or not clocking.resetn:
            waiting.next = False
            lane.next = 0
        elif takes:
            lane.next = lane + 1
        elif totals.arrive:
            waiting.next = True
        if not clocking.resetn:
            fresh.next = True
        elif frame_ends:
            fresh.next = False

    drives = vectors(count, own.drive_bits - layer.shift)
    leaked, thresholds, left = (vectors(count, layer.bits) for _ in range(3))
    results, result = vectors(count, population.given.plain_bits), like(given.data)
    cells = [Cell(*each) for each in zip(drives, leaked, thresholds, results, left, strict=True)]
    return (
        (decide, close, advance),
        nested(clocking, takes, sizes, counts, turns),
        drive(clock, stage, totals.sums, lane, counts, drives),
        delay(clocking, _TO_STEP, takes, step),
        delay(clocking, _TO_STEP, turns[0], frame_ends),
        lag(clock, _TO_STEP, counts[2], channel),
        by_channel(channel, layer.threshold, thresholds),
        [neuron(clock, layer, step, cell) for cell in cells],
        remember(clocking, stage, step, fresh, channel, left, leaked) if layer.remembers else [],
        merge(results, result),
        lag(clock, 1, result, given.data),
        delay(clocking, 2, step, given.valid),
    )


@block
def drive(
    clock: SignalType,
    stage: Stage,
    sums: list[SignalType],
    lane: SignalType,
    counts: list[SignalType],
    drives: list[SignalType],
) -> Parts:
    """Two clocks after their `lane` is picked, sums with their bias, in the potentials' unit."""
    own, layer, count = stage.synapses, stage.population.neurons, stage.updates
    width, biases, parts = own.drive_bits, vectors(count, own.drive_bits), []
    for n in range(count):
        picked, held, lifted = like(sums[0]), like(sums[0]), vector(width)
        parts += [
            pick_lane(sums, n, count, lane, picked),
            lag(clock, 1, picked, held),
            pick(held, extension(own.sum_bits, width, shift=layer.lift), lifted),
            add_bias(clock, lifted, biases[n], drives[n]),
        ]
    return parts, bias_table(clock, stage, counts, biases)


@block
def pick_lane(
    sums: list[SignalType], first: int, apart: int, lane: SignalType, picked: SignalType
) -> Parts:
    @always_comb
    def follow() -> None:
        picked.next = sums[int(lane) * apart + first]

    return follow


@block
def add_bias(clock: SignalType, lifted: SignalType, bias: SignalType, result: SignalType) -> Parts:
    """`result` has only the upper bits of the total."""
    total, width, shift = like(lifted), len(lifted), len(lifted) - len(result)

    @always_comb
    def add() -> None:
        total.next = lifted + bias

    @always(clock.posedge)
    def hold() -> None:
        result.next = total[width:shift]

    return add, hold


@block
def bias_table(
    clock: SignalType, stage: Stage, counts: list[SignalType], biases: list[SignalType]
) -> Parts:
    """`biases` follow the row, column and channels in `counts` by one clock."""
    bias, width = stage.synapses.bias, len(biases[0])
    rows = words(bias.reshape(-1, stage.updates), width)
    read = Port(index(len(rows)), Signal(True), vector(stage.updates * width))
    down, across, channel = like(read.address), like(read.address), counts[2]
    row_zones, column_zones = stage.population.zones

    @always_comb
    def locate() -> None:
        read.address.next = down + across + channel

    return (
        locate,
        in_logic(counts[0], (row_zones * (bias[0].size // stage.updates)).tolist(), down),
        in_logic(counts[1], (column_zones * (bias[0, 0].size // stage.updates)).tolist(), across),
        memory(clock, read, rows, Storage()),
        split(read.data, biases),
    )


@block
def by_channel(channel: SignalType, values: np.ndarray, found: list[SignalType]) -> Parts:
    count, width = len(found), len(found[0])
    row = vector(count * width)
    return look_up(channel, words(values.reshape(-1, count), width), row), split(row, found)


@block
def remember(
    clocking: Clocking,
    stage: Stage,
    step: SignalType,
    fresh: SignalType,
    channel: SignalType,
    left: list[SignalType],
    leaked: list[SignalType],
) -> Parts:
    """What a step has `left` comes back `leaked` a frame later. A `fresh` frame gets zeros, so
    no memory has to be cleared. The leak is done a step ahead, where there is one."""
    layer, count, ahead = stage.population.neurons, stage.updates, int(stage.steps > 1)
    stored, back, early, due, kept = (vector(count * layer.bits) for _ in range(5))
    potentials, smaller = vectors(count, layer.bits), vectors(count, layer.bits)
    decays = vectors(count, layer.decay_bits + 1)
    leaks = [leak(layer, *each) for each in zip(decays, potentials, smaller, strict=True)]
    if layer.reset == "late":
        thresholds, lower = vectors(count, layer.bits), vectors(count, layer.bits)
        leaks.append(by_channel(channel, np.roll(layer.threshold, -ahead * count), thresholds))
        leaks += [
            reset_late(*each) for each in zip(potentials, thresholds, smaller, lower, strict=True)
        ]
        smaller = lower
    return (
        merge(left, stored),
        line(clocking, stage.steps - 1 - ahead, step, stored, back),
        split(back, potentials),
        by_channel(channel, np.roll(layer.decay, -ahead * count), decays),
        leaks,
        merge(smaller, early),
        line(clocking, ahead, step, early, due),
        choose(fresh, constant(0, len(due)), due, kept),
        split(kept, leaked),
    )
