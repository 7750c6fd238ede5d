"""Writing weights and thresholds as QONNX's quantizers."""

from __future__ import annotations

import numpy as np

from bnn.convert.folding import sum_thresholds
from bnn.convert.onnx.writer import Wire, Writer
from bnn.network import BINARY, ValueSet

_ONE, _ZERO = np.array(1, np.float32), np.array(0, np.float32)
_SEARCH_ROUNDS = 60


def weights(writer: Writer, integers: np.ndarray, values: ValueSet) -> Wire:
    """The quantizer changes nothing. It tells other tools the weights' width."""
    constant = integers.astype(np.float32)
    if values == BINARY and writer.bipolar:
        return writer.constant_node("BipolarQuant", constant, _ONE)
    bits, signed = np.array(max(2, values.signed_bits), np.float32), 1
    narrow = int(values.low > -(2 ** (bits - 1)))
    return writer.constant_node("Quant", constant, _ONE, _ZERO, bits, **_flags(signed, narrow))


def levels(
    writer: Writer, wire: Wire, thresholds: np.ndarray, values: ValueSet, sums: ValueSet | None
) -> Wire:
    """Counts the thresholds that a value reaches. `sums` is None for real-valued data."""
    if values.levels == 2:
        # The difference's sign survives the cast.
        margins = writer.cast(plus(writer, wire, -thresholds[:, 0]), np.float32)
        signs = writer.node("BipolarQuant", margins, margins, _ONE)
        if values == BINARY:
            return signs
        return plus(writer, times(writer, signs, values.step / 2), values.low + values.step / 2)
    if (
        sums
        and wire.dtype == np.float32
        and (even := _evenly(writer, wire, thresholds, values, sums))
    ):
        return even
    rank = len(wire.shape)
    axes = ("D" * rank + "HW")[3:]  # a letter for each axis but the channels
    datatype = f"UINT{values.high.bit_length()}" if values.low >= 0 else f"INT{values.signed_bits}"
    counted = writer.node(
        "MultiThreshold",
        wire,
        wire,
        thresholds.astype(wire.dtype),
        data_layout=f"NC{axes}" if wire.first else f"N{axes}C",
        out_bias=float(values.low),
        out_dtype=datatype,
        out_scale=float(values.step),
    )
    return writer.cast(counted, np.float32)


def plus(writer: Writer, wire: Wire, addend: np.ndarray | float) -> Wire:
    return writer.node("Add", wire, wire, wire.spread(addend)) if np.any(addend) else wire


def times(writer: Writer, wire: Wire, factor: np.ndarray | float) -> Wire:
    return writer.node("Mul", wire, wire, wire.spread(factor)) if np.any(factor != 1) else wire


def _evenly(
    writer: Writer, wire: Wire, thresholds: np.ndarray, values: ValueSet, sums: ValueSet
) -> Wire | None:
    """As a line and a Quant, which more tools read, if that gives the same level at every sum."""
    bits = values.bits
    if values.levels < 2**bits - 1:
        return None
    narrow = int(values.levels < 2**bits)
    signed = int(values.step == 1 and values.low == narrow - 2 ** (bits - 1))
    first = values.low if signed else 0
    places = np.ceil((thresholds - sums.low) / sums.step).clip(0, sums.levels)
    wanted = sums.low + sums.step * places
    slope, offset = _widest_line(wanted, sums)
    slope, offset = slope.astype(np.float32), np.round(offset + first, 6).astype(np.float32)

    def level(x: np.ndarray) -> np.ndarray:
        return np.rint(x.astype(np.float32) * slope + offset) - first

    if not np.array_equal(sum_thresholds(level, sums, len(wanted), values.levels), wanted):
        return None
    line = plus(writer, times(writer, wire, slope), offset)
    width = np.array(bits, np.float32)
    counted = writer.node("Quant", line, line, _ONE, _ZERO, width, **_flags(signed, narrow))
    return plus(writer, times(writer, counted, values.step), values.low - first * values.step)


def _widest_line(thresholds: np.ndarray, sums: ValueSet) -> tuple[np.ndarray, np.ndarray]:
    """For each channel, the line that rounds to its levels with the most room to spare."""
    halfway = np.arange(thresholds.shape[1]) + 0.5
    if (np.diff(thresholds) == 1).all() and sums.step == 1:
        return np.ones(len(thresholds)), 1.0 - thresholds[:, 0]

    def offsets(slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reaching = np.where(thresholds <= sums.high, halfway - slope * thresholds, -np.inf)
        short = np.where(thresholds > sums.low, halfway - slope * (thresholds - sums.step), np.inf)
        least, most = reaching.max(axis=1, keepdims=True), short.min(axis=1, keepdims=True)
        # A channel that never leaves its first or last level has only one bound.
        return np.where(np.isinf(least), most - 1, least), np.where(np.isinf(most), least + 1, most)

    # The room is concave in the slope, so a third of the range can go each round.
    low, high = np.zeros((len(thresholds), 1)), np.full((len(thresholds), 1), len(halfway) + 1.0)
    for _ in range(_SEARCH_ROUNDS):
        lower, upper = (2 * low + high) / 3, (low + 2 * high) / 3
        gentler = np.subtract(*offsets(lower)) <= np.subtract(*offsets(upper))
        low, high = np.where(gentler, low, lower), np.where(gentler, upper, high)
    return high[:, 0], np.mean(offsets(high), axis=0)[:, 0]


def _flags(signed: int, narrow: int) -> dict[str, int | str]:
    return {"signed": signed, "narrow": narrow, "rounding_mode": "ROUND"}
