"""A value while C computes it, and the arithmetic on it that every layer shares.

Scales and offsets are owed, not applied, until something needs them. So a chain of them costs one
multiplication, and before a threshold none.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bnn.mcu.code import Code, Term, wrapped
from bnn.network import ValueSet


def whole(numbers: ArrayLike) -> np.ndarray:
    """Python's integers, which cannot overflow: one for each channel, or one for all."""
    return np.atleast_1d(np.asarray(numbers, object))


@dataclass(frozen=True)
class Value:
    """`scale · term + offset`, where the C term lies from `low` to `high`."""

    term: str
    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def of_code(cls, term: str, values: ValueSet) -> Value:
        """The term counts the set's members from 0."""
        return cls(term, *map(whole, (0, values.levels - 1, values.step, values.low)))

    @property
    def bits(self) -> int:
        """The width of the signed type that holds the term. Raises OverflowError past 64."""
        low, high = self.low.min(), self.high.max()
        if max(-low, high + 1) >= 2**63:
            raise OverflowError
        return 32 if low >= -(2**31) and high < 2**31 else 64

    @property
    def type(self) -> str:
        return f"int{self.bits}_t"

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        ends = self.scale * self.low + self.offset, self.scale * self.high + self.offset
        return np.minimum(*ends), np.maximum(*ends)

    def times(self, scale: ArrayLike, offset: ArrayLike = 0) -> Value:
        return replace(
            self, scale=self.scale * whole(scale), offset=self.offset * whole(scale) + whole(offset)
        )


def common_set(values: Iterable[Value], also: Iterable[int] = ()) -> ValueSet:
    """The least set that holds all that the values can be."""
    numbers, step = list(also), 0
    for value in values:
        numbers += np.concatenate(value.ends).tolist()
        step = math.gcd(step, *value.scale)
    return ValueSet.covering(numbers, step)


def code_of(number: int, values: ValueSet) -> int:
    return (number - values.low) // values.step


def held(code: Code, value: Value) -> Value:
    """With its term in a new variable."""
    return replace(value, term=code.declare(value.type, "v", value.term))


def settled(code: Code, value: Value, channel: Term) -> Value:
    """With nothing owed. It writes no statement."""
    result = Value(value.term, *value.ends, whole(1), whole(0))
    if (value.scale == 1).all() and not value.offset.any():
        return result
    # The kernel wraps around, so only the result has to fit.
    factors = [
        code.look_up(stem, wrapped(numbers, result.bits), channel)
        for stem, numbers in (("scale", value.scale), ("offset", value.offset))
    ]
    return replace(result, term=code.call(f"affine{result.bits}", value.term, *factors))


def as_code(code: Code, value: Value, channel: Term, values: ValueSet) -> Value:
    """The same value, with a term that counts the members of a set which holds it."""
    offset = (value.offset - values.low) // values.step
    counted = replace(value, scale=value.scale // values.step, offset=offset)
    return settled(code, counted, channel).times(values.step, values.low)


def rising(code: Code, value: Value, channel: Term) -> Value:
    """The same value, with the term negated in the channels whose scale is negative."""
    turned = settled(code, replace(value, scale=signs(value), offset=whole(0)), channel)
    return turned.times(abs(value.scale), value.offset)


def signs(value: Value) -> np.ndarray:
    return whole(np.where(value.scale < 0, -1, 1))


def added(code: Code, values: list[Value], channel: Term) -> Value:
    unit = math.gcd(*np.concatenate([value.scale for value in values])) or 1
    parts = [
        settled(code, replace(v, scale=v.scale // unit, offset=whole(0)), channel) for v in values
    ]
    low = sum((np.minimum(part.low, 0) for part in parts), whole(0))
    high = sum((np.maximum(part.high, 0) for part in parts), whole(0))
    total = Value("", low, high, whole(unit), sum((v.offset for v in values), whole(0)))
    return held(code, replace(total, term=f"({total.type})" + " + ".join(p.term for p in parts)))


def clamped(code: Code, value: Value, channel: Term, least: int | None, most: int | None) -> Value:
    low, high = value.ends
    least = least if least is not None and least > low.min() else None
    most = most if most is not None and most < high.max() else None
    limits = {sign: end for sign, end in (("<", least), (">", most)) if end is not None}
    if not limits:
        return value
    values = common_set([value], limits.values())
    result = as_code(code, value, channel, values)
    # The variable must hold the limits too.
    name = code.declare(Value.of_code("", values).type, "v", result.term)
    low, high = result.low, result.high
    for sign, end in limits.items():
        limit, pick = code_of(end, values), np.maximum if sign == "<" else np.minimum
        code.line(f"if ({name} {sign} {limit}) {name} = {limit};")
        low, high = pick(low, whole(limit)), pick(high, whole(limit))
    return replace(result, term=name, low=low, high=high)
