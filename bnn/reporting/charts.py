"""Charts whose places are percentages, so they stretch with the page and their text does not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

_TICKS = 7
_MARGIN = 0.06
_LEAST = 1e-6
# Values that span more than this factor get a logarithmic axis, if they may.
_LINEAR_SPAN = 10


@dataclass(frozen=True)
class Axis:
    """`share` values are shown as percentages, and `whole` ones get no ticks between them."""

    title: str
    values: Sequence[float]
    share: bool = False
    whole: bool = False
    may_be_logarithmic: bool = False

    @cached_property
    def logarithmic(self) -> bool:
        low, high = min(self.values), max(self.values)
        return self.may_be_logarithmic and low > _LEAST and high > _LINEAR_SPAN * low

    @property
    def label(self) -> str:
        return self.title + ", log scale" * self.logarithmic

    def place(self, value: float) -> float:
        """From 0 to 100."""
        low, high = self._ends
        return round(100 * (self._scaled(value) - low) / (high - low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Places and labels, at round numbers."""
        low, high = self._ends
        # A shorter axis may hold no whole number.
        whole = (self.whole or self.logarithmic) and high - low > 1
        rough = max((high - low) / _TICKS, whole)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
        values = [n * step for n in range(math.floor(low / step), math.floor(high / step) + 1)]
        if self.logarithmic:
            factors = (1, 2, 5) if 3 * (high - low) <= _TICKS else (1,)
            values = [factor * 10**exponent for exponent in values for factor in factors]
        possible = (n for n in values if 0 <= n <= (1 if self.share else math.inf))
        return [(self.place(n), self._text(n)) for n in possible if 0 <= self.place(n) <= 100]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        low, high = self._scaled(min(self.values)), self._scaled(max(self.values))
        alike = math.isclose(low, high, rel_tol=1e-4, abs_tol=_LEAST)
        margin = max(high / 10, self.whole, 0.01) if alike else (high - low) * _MARGIN
        return low - margin, high + margin

    def _scaled(self, value: float) -> float:
        return math.log10(value) if self.logarithmic else value

    def _text(self, value: float) -> str:
        if self.share:
            return f"{100 * value:g}%"
        for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= size:
                return f"{value / size:g}{suffix}"
        return f"{value:g}"


@dataclass(frozen=True)
class Point:
    """`label` is drawn beside it, and `title` shows under the pointer."""

    x: float
    y: float
    title: str
    label: str = ""


@dataclass(frozen=True)
class Series:
    """`style` is "line", "dots" or "rings", and `colour` numbers one of the style sheet's."""

    name: str
    points: Sequence[Point]
    style: str
    colour: int


@dataclass(frozen=True)
class Chart:
    """`description` stands in for the drawing, for those who cannot see it."""

    description: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def place(self, point: Point) -> tuple[float, float]:
        """From the top left."""
        return self.x.place(point.x), round(100 - self.y.place(point.y), 2)

    def line(self, series: Series) -> str:
        return " ".join("{},{}".format(*self.place(point)) for point in series.points)
