"""A tensor of the source model, as an integer layer's result and the steps that lead from it.

Batch norm, biases and activations cost no layer of their own. They pile up as steps, until a
quantizer or an output folds them into integers.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

PADDING = -1
"""The index of a cell that the source added as padding."""

# The owner of a step that undoes a negation of ours, and so is none of the source's.
_TURNED = ""


class Form(enum.Enum):
    LINE = enum.auto()
    CLAMP = enum.auto()
    CURVE = enum.auto()
    """Any other function that never turns around."""
    SIGMOID = enum.auto()
    TABLE = enum.auto()
    """A function that may rise and fall, which only an output can take."""


@dataclass(frozen=True, eq=False)
class Step:
    """`function(x, *parameters)` repeats the source's own arithmetic, rounding included.

    `terms` give the same function exactly: a line's slope and offset, or a clamp's two bounds.
    `kind` names a curve in a refusal.
    """

    owner: str
    form: Form
    function: Callable[..., np.ndarray]
    parameters: tuple[np.ndarray, ...] = ()
    terms: tuple[np.ndarray, ...] = ()
    kind: str = "a quantizer or another curve"

    @classmethod
    def line(
        cls,
        owner: str,
        function: Callable[..., np.ndarray],
        *parameters: ArrayLike,
        slope: ArrayLike = 1.0,
        offset: ArrayLike = 0.0,
    ) -> Step:
        terms = (np.asarray(slope, np.float64), np.asarray(offset, np.float64))
        return cls(owner, Form.LINE, function, tuple(map(np.asarray, parameters)), terms)

    @classmethod
    def scaling(cls, owner: str, unit: ArrayLike, bias: ArrayLike, dtype: DTypeLike) -> Step:
        """`unit · x + bias`, rounded once."""
        unit, bias = np.asarray(unit, np.float64), np.asarray(bias, np.float64)
        return cls.line(
            owner, lambda x, a, b: (x * a + b).astype(dtype), unit, bias, slope=unit, offset=bias
        )

    @classmethod
    def clamp(cls, owner: str, least: float = -math.inf, most: float = math.inf) -> Step:
        bounds = (np.array(least, np.float64), np.array(most, np.float64))
        return cls(owner, Form.CLAMP, lambda x: x.clip(float(least), float(most)), (), bounds)

    def with_arrays(self, change: Callable[[np.ndarray], np.ndarray]) -> Step:
        return replace(
            self,
            parameters=tuple(map(change, self.parameters)),
            terms=tuple(map(change, self.terms)),
        )


@dataclass(frozen=True, eq=False)
class Real:
    """`index` has the source's shape, and holds each cell's flat position in the layer `base`.

    So reshaping and transposing touch only `index`. The steps' arrays are flat and repeat: position
    `p` of the base uses entry `p % len(array)`. `pad` is the value of every padding cell.
    """

    base: str
    index: np.ndarray
    steps: tuple[Step, ...]
    pad: float | None = None
    softmax: tuple[str, int] | None = None
    """The layer that applied a softmax, and over how many classes. It keeps their order."""

    @classmethod
    def scaled(
        cls,
        base: str,
        index: np.ndarray,
        unit: ArrayLike = 1.0,
        bias: ArrayLike = 0.0,
        dtype: DTypeLike = np.float32,
    ) -> Real:
        return cls(base, index, (Step.scaling(base, unit, bias, dtype).with_arrays(_shortened),))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    @property
    def dtype(self) -> np.dtype:
        return self.respond(np.zeros((1, 1)), np.zeros(1, int)).dtype

    @property
    def period(self) -> int:
        """After this many positions, every step's arrays repeat."""
        return math.lcm(*(len(a) for step in self.steps for a in (*step.parameters, *step.terms)))

    def has_only(self, *forms: Form) -> bool:
        return all(step.form in forms for step in self.steps)

    def respond(self, values: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
        """The source's results where the base holds `values`, with a column for each position."""
        positions = np.arange(values.shape[-1]) if positions is None else positions
        values = values.astype(np.float64)
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step.function(values, *(p[positions % len(p)] for p in step.parameters))
        return values

    def line(self, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The slope and offset of steps that are all lines, at the first `columns` positions."""
        return composed(self.steps, columns)

    @property
    def sums(self) -> Real:
        """The tensor as the source first holds it: the base in its unit, before any other step."""
        first = next(n for n, step in enumerate(self.steps, 1) if step.owner != _TURNED)
        return replace(self, steps=self.steps[:first])

    def then(self, step: Step, channels: int) -> Real:
        """Append a step whose arrays broadcast to the source's shape."""
        return replace(self, steps=(*self.steps, step.with_arrays(self.placer(channels))))

    def placer(self, channels: int) -> Callable[[np.ndarray], np.ndarray]:
        """Turns an array that broadcasts to the source's shape into one that repeats."""

        def place(array: np.ndarray) -> np.ndarray:
            if array.size == 1:
                return array.reshape(1)
            cells = self.index != PADDING
            flat = np.empty(np.count_nonzero(cells), array.dtype)
            flat[self.index[cells]] = np.broadcast_to(array, self.shape)[cells]
            return _shortened(flat, channels)

        return place

    def on(self, base: str, signs: np.ndarray) -> Real:
        """The same tensor, from a layer that holds the old base times `signs`."""
        undo = Step.line(_TURNED, np.multiply, signs, slope=signs).with_arrays(_shortened)
        return replace(self, base=base, steps=(undo, *self.steps))

    def reshaped(self, shape: Iterable[int]) -> Real:
        return replace(self, index=self.index.reshape(tuple(shape)))

    def transposed(self, axes: Iterable[int]) -> Real:
        return replace(self, index=self.index.transpose(tuple(axes)))

    def moved(self, axis: int, to: int) -> Real:
        return replace(self, index=np.moveaxis(self.index, axis, to))


def composed(lines: Iterable[Step], columns: int) -> tuple[np.ndarray, np.ndarray]:
    slope, offset = np.ones(columns), np.zeros(columns)
    for step in lines:
        factor, addend = (np.resize(term, columns) for term in step.terms)
        slope, offset = slope * factor, offset * factor + addend
    return slope, offset


def in_order(shape: Iterable[int]) -> np.ndarray:
    """The index of a tensor that the source lays out as we do."""
    shape = tuple(shape)
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def _shortened(array: np.ndarray, channels: int = 1) -> np.ndarray:
    flat = array.ravel()
    for period in (1, channels):
        if len(flat) % period == 0 and (flat.reshape(-1, period) == flat[:period]).all():
            return flat[:period]
    return flat
