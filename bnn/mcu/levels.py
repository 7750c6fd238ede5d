"""Thresholds in C: a comparison, a line that crosses them all exactly, or a search."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bnn.mcu.code import Code, Term, linear
from bnn.mcu.value import Value, held, rising, settled, signs, whole
from bnn.network import ValueSet

_FINEST_SHIFT = 40
_FAR = 2**62
# A 64-bit product is a library call on small cores, so it pays only in place of a long search.
_LEAST_FOR_A_WIDE_LINE = 16


def level(
    code: Code, value: Value, channel: Term, thresholds: np.ndarray, values: ValueSet, lines: bool
) -> Value:
    """The number of its channel's row of `thresholds` that the value reaches."""
    upright = replace(value, scale=signs(value), offset=whole(0))
    low, high, scale, offset, _ = np.broadcast_arrays(
        *upright.ends, abs(value.scale), value.offset, thresholds[:, 0]
    )
    low, high, scale = low[:, None], high[:, None], scale[:, None]
    short = thresholds.astype(object) - offset[:, None]
    least = np.where(
        scale == 0, np.where(short > 0, high + 1, low), -(-short // (scale + (scale == 0)))
    )
    least = np.minimum(np.maximum(least, low), high + 1)
    count = least.shape[1]
    if not count:
        code.line(f"(void){value.term};")
        return Value.of_code("0", values)
    if count > 1 and lines and upright.bits == 32:
        fitted = fit_line(least.astype(np.int64), low.astype(np.int64), high.astype(np.int64))
        if fitted:
            return Value.of_code(_on_line(code, upright, channel, count, *fitted), values)
    turned = held(code, rising(code, value, channel))
    if count > 1:
        return Value.of_code(_searched(code, turned.term, channel, least), values)
    if (least == low).all() or (least > high).all():
        # Compilers warn of a comparison that the type's range decides.
        code.line(f"(void){turned.term};")
        return Value.of_code(str(int((least == low).all())), values)
    return Value.of_code(f"({turned.term} >= {code.look_up('threshold', least, channel)})", values)


def fit_line(
    thresholds: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Slopes, intercepts and one shift, so that `(slope · x + intercept) >> shift`, held within
    the levels, counts the thresholds that x reaches, for every x from `low` to `high`.

    Thresholds that come from batch norm and even levels nearly always have such a line.
    """
    count = thresholds.shape[1]
    levels = np.arange(1, count + 1)

    def intercepts(slope: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
        """The least that reaches every threshold, and the room before one is reached too soon."""
        needed = (levels << shift) - slope * thresholds
        least = np.where(thresholds <= high, needed, -_FAR).max(axis=1, keepdims=True)
        most = np.where(thresholds > low, needed + slope - 1, _FAR - 1).min(axis=1, keepdims=True)
        return np.where(least > -_FAR, least, 0), most - least

    # The room is concave in the slope, so bisection finds its peak.
    gentle = np.zeros_like(low)
    steep = np.minimum(count << _FINEST_SHIFT, _FAR // 4 // (np.maximum(-low, high) + 1))
    while (gentle < steep).any():
        middle = (gentle + steep) // 2
        grows = intercepts(middle + 1, _FINEST_SHIFT)[1] > intercepts(middle, _FINEST_SHIFT)[1]
        gentle, steep = np.where(grows, middle + 1, gentle), np.where(grows, steep, middle)
    for shift in range(_FINEST_SHIFT + 1):
        slope = gentle >> (_FINEST_SHIFT - shift)
        slope = slope + (intercepts(slope, shift)[1] < 0)
        intercept, room = intercepts(slope, shift)
        if (room >= 0).all():
            narrow = max(np.abs(slope * end + intercept).max() for end in (low, high)) < 2**31
            worthwhile = narrow or count >= _LEAST_FOR_A_WIDE_LINE
            return (slope[:, 0], intercept[:, 0], shift) if worthwhile else None
    return None


def _on_line(
    code: Code,
    upright: Value,
    channel: Term,
    count: int,
    slope: np.ndarray,
    intercept: np.ndarray,
    shift: int,
) -> str:
    line = settled(code, upright.times(slope, intercept), channel)
    name = code.declare(line.type if shift < 31 else "int64_t", "v", line.term)
    if line.low.min() < 0:
        code.line(f"if ({name} < 0) {name} = 0;")
    if shift:
        code.line(f"{name} >>= {shift};")
    if line.high.max() >> shift > count:
        code.line(f"if ({name} > {count}) {name} = {count};")
    return f"(int32_t){name}"


def _searched(code: Code, name: str, channel: Term, thresholds: np.ndarray) -> str:
    count = thresholds.shape[1]
    shared = (thresholds == thresholds[0]).all()
    table = code.table("thresholds", thresholds[:1] if shared else thresholds)
    found = code.declare("count_t", "level", 0)
    with code.block(f"for (count_t step = {1 << (count.bit_length() - 1)}; step; step >>= 1)"):
        place = linear((0 if shared else channel, count), (found, 1), ("step", 1), plus=-1)
        inside = f"{found} + step <= {count} && " * bool(count & (count + 1))
        code.line(f"if ({inside}{name} >= {table.at(place)}) {found} += step;")
    return f"(int32_t){found}"
