"""Raw samples in C: their types, the checks that Python makes too, and their encoding.

Floats are compared by their bits, as integers of the same order, so no core needs a float library.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bnn.mcu.code import Code, c_type, least_type, linear, quotient
from bnn.mcu.levels import level
from bnn.mcu.memory import Place, grid
from bnn.mcu.value import Value
from bnn.network import Input, ValueSet
from bnn.network.raw import looks_blank_when_normalised

_INT32 = np.iinfo(np.int32)
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def order_of(numbers: ArrayLike) -> np.ndarray:
    """What the kernel `order` gives for the greatest float32 that is at most each number."""
    with np.errstate(over="ignore"):
        rounded = np.asarray(numbers, np.float32)
    bits = rounded.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & _INT32.max), bits) - (rounded > np.asarray(numbers, float))


@dataclass(frozen=True)
class RawInput:
    """The input layer, for a caller who passes floats, or else integers."""

    layer: Input
    floats: bool

    @property
    def size(self) -> int:
        return math.prod(size or 1 for size in self.layer.shape)

    @property
    def bounds(self) -> tuple[int, int]:
        """Of what is accepted: for floats, of their order."""
        low, high = self.layer.raw_range or (-_LARGEST_FLOAT, _LARGEST_FLOAT)
        if self.floats:
            low, high = max(low, -_LARGEST_FLOAT), min(high, _LARGEST_FLOAT)
            return -int(order_of(-low)), int(order_of(high))
        return max(math.ceil(low), _INT32.min), min(math.floor(high), _INT32.max)

    @property
    def dtype(self) -> np.dtype:
        low, high = self.bounds
        return (
            np.dtype(np.float32)
            if self.floats
            else least_type(*((low, high) * (low <= high) or (0, 0)))
        )

    @property
    def type(self) -> str:
        return c_type(self.dtype)

    @property
    def may_look_scaled(self) -> bool:
        """One faint frame of a clip says nothing of its scale."""
        return looks_blank_when_normalised(self.layer) and not self.layer.clips

    @classmethod
    def usual(cls, layer: Input, batch: np.ndarray | None = None) -> RawInput:
        """Integers where they hold the batch, or with none, where the layer is made for them."""
        integers = cls(layer, floats=False)
        if batch is not None:
            return cls(layer, floats=not integers.takes(batch))
        low, high = integers.bounds
        apart = np.diff(np.floor(layer.thresholds.clip(low, high))) > 0
        ranged = layer.raw_range and high - low > 1 and apart.sum() >= apart.size / 2
        return cls(layer, floats=not (layer.whole or ranged))

    def rounded(self, batch: np.ndarray) -> np.ndarray:
        """The nearest samples that this type holds."""
        whole = batch if self.floats else batch.astype(float).round().clip(*self.bounds)
        return self.converted(whole)

    @property
    def blurred_rows(self) -> list[int]:
        """The rows of thresholds with a level that holds no float32."""
        thresholds = self.layer.thresholds.clip(-_LARGEST_FLOAT, _LARGEST_FLOAT)
        # Thresholds that differ only by rounding errors have no real value between them.
        apart = ~np.isclose(thresholds[:, 1:], thresholds[:, :-1], rtol=1e-12, atol=1e-37)
        merged = apart & (np.diff(order_of(thresholds)) == 0)
        return np.flatnonzero(merged.any(axis=1)).tolist() if self.floats else []

    def takes(self, batch: np.ndarray) -> bool:
        """Whether a checked batch is of integers that the integer path's type holds."""
        low, high = self.bounds
        whole = batch.dtype.kind != "f" or (batch == np.floor(batch)).all()
        return bool(whole and low <= batch.min() and batch.max() <= high)

    def converted(self, batch: np.ndarray) -> np.ndarray:
        """Rounding to float32 leaves no value outside the raw range."""
        if not self.floats:
            return batch.astype(self.dtype)
        ends = np.array([abs(end) | (end < 0) << 31 for end in self.bounds], np.uint32)
        return batch.clip(*ends.view(np.float32)).astype(self.dtype)

    def check(self, code: Code) -> None:
        """Statements that return 0 for a sample that Python would refuse."""
        low, high = self.bounds
        limits = np.iinfo(np.int32 if self.floats else self.dtype)
        faults = [f"v < {low}"] * (low > limits.min) + [f"v > {high}"] * (high < limits.max)
        faults = faults if low <= high else ["v == 0", "v != 0"]
        if self.floats and self.layer.whole:
            faults.append(code.call("has_fraction", "v"))
        if not faults:
            return
        watch = self.floats and self.may_look_scaled
        if watch:
            code.line("int32_t least = INT32_MAX, most = INT32_MIN;")
        with code.loop("i", self.size) as index:
            code.line(f"const int32_t v = {self._read(code, f'raw[{index}]')};")
            code.line(f"if ({' || '.join(faults)}) return 0;")
            if watch:
                code.line("if (v < least) least = v;")
                code.line("if (v > most) most = v;")
        if watch:
            code.line("/* Scaled to 0..1, a sample would be blank. */")
            code.line(f"if (least >= 0 && most > 0 && most <= {order_of(1.0)}) return 0;")

    def encoded(self, code: Code, place: Place, lines: bool) -> Value:
        layer, (row, column, channel) = self.layer, place
        rows, columns, channels = grid(layer.gives())
        if self.floats:
            thresholds = order_of(layer.thresholds) + 1
        else:
            thresholds = np.floor(layer.thresholds.clip(-(2**32), 2**32)).astype(np.int64) + 1
        source = channel
        if layer.thermometer:
            codes = thresholds.shape[1]
            thresholds, channels = np.resize(thresholds, (channels, 1)), channels // codes
            source = quotient(channel, codes)
        apart = (
            (columns, 1, rows * columns)
            if layer.channels_first
            else (columns * channels, channels, 1)
        )
        index = linear(*zip((row, column, source), apart, strict=True))
        low, high = self.bounds if self.bounds[0] <= self.bounds[1] else (0, 0)
        raw = Value.of_code(self._read(code, f"raw[{index}]"), ValueSet(0, high - low))
        raw = Value(raw.term, raw.low + low, raw.high + low, raw.scale, raw.offset)
        return level(code, raw, channel, thresholds, layer.values, lines and not self.floats)

    def _read(self, code: Code, element: str) -> str:
        return code.call("order", f"&{element}") if self.floats else f"(int32_t){element}"
