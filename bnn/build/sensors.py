"""The sensor that suits a network, and what its block costs. See docs/sensing.md."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bnn.build.choose import Wishes
from bnn.data import TableSettings, front_end
from bnn.data.windows import implied_window
from bnn.errors import BnnError
from bnn.network import Graph, Input, dense_chain
from bnn.network.raw import shaped_batch
from bnn.pack.shape import ceil_div, power_of_two
from bnn.progress import note
from bnn.rtl.sensing.encoder import table_bits
from bnn.rtl.sensing.spec import MAX_RING_VALUES, TRANSIT_CYCLES, Packing, SensingSpec, Sensor

# Importers write a threshold that no value passes, or that all do, as one beyond this.
_FAR = 1e30
# Room that is left for the block, before the design behind it is known.
_BLOCK_LUTS, _BITS_A_LUT, _USUAL_HOPS = 700, 16, 4


@dataclass(frozen=True)
class Pace:
    """Bounds for a design with its block, if the replies never wait.

    A window takes at most `cycles`, and its reply ends at most `wait` after its last sample.
    """

    cycles: int
    wait: int


def choose_sensor(
    graph: Graph, bits: int, hop: int | None, decimate: int | None, step: float | None
) -> Sensor:
    """The network's own windows. `decimate` and `step` are for one that does not state them."""
    stated = front_end.settings_in(graph.front_end)
    rows, channels = (
        (stated.window or 1, len(stated.columns)) if stated else implied_window(graph.input)
    )
    own = TableSettings(window=rows, hop=rows)
    if stated:
        own = replace(own, hop=stated.hop or rows, decimate=stated.decimate, step=stated.step)
    given = {"hop": hop, "decimate": decimate, "step": step}
    cut = replace(own, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    if (stated and cut.decimate != own.decimate) or own.step not in (None, cut.step):
        name = "decimate" if cut.decimate != own.decimate else "step"
        raise BnnError(
            f"The network was made with --{name} {getattr(own, name):g}. Leave that option out "
            "here, or train it with the other value."
        )
    sensor = Sensor(bits, channels, cut)
    _check_windows(graph, sensor)
    _check_codes(graph.input, sensor)
    if cut.step != own.step:
        note(
            f"The design sees values rounded to {cut.step:g}, and `bnn predict` does not, so "
            "their scores may differ. Train with --step to make them one."
        )
    return sensor


def sensing_spec(
    graph: Graph, sensor: Sensor, engine: bool, pace: Pace | None = None
) -> SensingSpec:
    """The ring holds a window, and all that can arrive at the `pace` before its reply."""
    layer = dense_chain(graph).input if engine else graph.input
    # A flat input has a row of thresholds for each place in the window.
    rows = layer.thresholds[np.arange(sensor.window_values) % len(layer.thresholds)]
    if (rows[sensor.channels :] != rows[: -sensor.channels]).any():
        raise BnnError(
            "The network's input thresholds change along a window, and the sensing block encodes "
            "each value once. Give its input a row of thresholds for each channel."
        )
    hops = ceil_div(pace.wait, pace.cycles) if pace else _USUAL_HOPS
    depth = power_of_two(sensor.window_values + hops * sensor.hop_values + TRANSIT_CYCLES + 1)
    if pace:
        _check_ring(depth)
    return SensingSpec(sensor, layer, Packing.of(layer, engine), depth)


def pace_of(spec: SensingSpec, cycles: float, latency: int) -> Pace:
    """At worst, the design stands still during every clock that reads the ring."""
    reading = spec.packing.cycles(spec.sensor)
    slowest = max(math.ceil(cycles) + reading, spec.sensor.hop_samples)
    return Pace(slowest, latency + reading + 2 * TRANSIT_CYCLES)


def wishes_left(graph: Graph, sensor: Sensor, engine: bool, wishes: Wishes) -> Wishes:
    """The cycles and the room that the block leaves for the design behind it."""
    spec, cycles, budget = sensing_spec(graph, sensor, engine), wishes.cycles, wishes.device
    if cycles is not None:
        cycles = max(1, np.floor(cycles) - spec.packing.cycles(sensor))
    if budget and not budget.unlimited:
        luts = _BLOCK_LUTS + table_bits(sensor.least_sums(spec.layer)) // _BITS_A_LUT
        brams, _ = budget.family.map_memory(spec.ring_values, spec.level_bits, writable=True)
        budget = budget.within(max(0, budget.luts - luts), max(0, budget.brams - brams))
    return replace(wishes, batch=1, cycles=cycles, device=budget)


def check_cycles(graph: Graph, sensor: Sensor, engine: bool, cycles: float | None) -> None:
    if cycles is None:
        return
    spec = sensing_spec(graph, sensor, engine)
    if not cycles >= (least := pace_of(spec, 1, 0).cycles):
        raise BnnError(
            f"The sensing block alone takes {least:,} cycles a window, not {cycles:g}. Allow more."
        )
    note(f"Of the {cycles:g} cycles, the sensing block takes {spec.packing.cycles(sensor):,}.")


def _check_ring(values: int) -> None:
    if values > MAX_RING_VALUES:
        raise BnnError(
            f"The sensing block would hold {values:,} values, and the limit is "
            f"{MAX_RING_VALUES:,}. Use a shorter window or hop."
        )


def _check_windows(graph: Graph, sensor: Sensor) -> None:
    """The design must take a window's values in the order that they arrive."""
    _check_ring(sensor.window_values)
    layer, order = graph.input, np.arange(sensor.window_values)
    window = order[None] if len(layer.shape) == 1 else order.reshape(1, -1, sensor.channels)
    with suppress(BnnError):
        taken = shaped_batch(layer, window)
        taken = np.moveaxis(taken, 1, -1) if layer.channels_first else taken
        if len(taken) == 1 and (taken.ravel() == order).all():
            return
    raise BnnError(
        f"The input's shape {layer.shape} is no window of rows by channels. Give the network "
        "one axis of time, and after it one of channels."
    )


def _check_codes(layer: Input, sensor: Sensor) -> None:
    cut, step = sensor.cut, sensor.cut.step or 1
    if layer.whole and (cut.decimate > 1 or step % 1):
        raise BnnError(
            "The network takes whole raw values, and averages or steps would give it fractions. "
            "Leave out --decimate, and any --step that is not whole."
        )
    thresholds = np.unique(layer.thresholds[np.abs(layer.thresholds) < _FAR])
    if not thresholds.size:
        return
    low, high = thresholds[[0, -1]]
    if not cut.step and len(thresholds) > 1 and (high - low) * cut.decimate < _coarse(layer):
        raise BnnError(
            f"The network's input thresholds lie between {low:g} and {high:g}, too close for "
            "whole codes. Give --step, the raw value of one code, like 1/2048."
        )
    if low < sensor.codes[0] * step or high >= sensor.codes[-1] * step:
        note(
            f"The network's input thresholds run from {low:g} to {high:g}, and {sensor.bits}-bit "
            f"samples only from {sensor.codes[0] * step:g} to {sensor.codes[-1] * step:g}. Check "
            "--sample-bits and --step."
        )


def _coarse(layer: Input) -> float:
    """With fewer sums than this between the outermost thresholds, most levels cannot occur."""
    return max(len(np.unique(row)) - 1 for row in layer.thresholds) / 4
