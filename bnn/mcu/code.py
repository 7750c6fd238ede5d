"""Writing C: statements, loops, and constant tables in flash."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Term = str | int
"""A C expression that needs no brackets in a product, or a number."""

# No unsigned type of 32 bits or more, which would make comparisons with it unsigned.
_INTEGER_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.int64)


def least_type(low: int, high: int) -> np.dtype:
    return next(
        np.dtype(t) for t in _INTEGER_TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max
    )


def c_type(dtype: np.dtype) -> str:
    return "float" if dtype.kind == "f" else f"{dtype.name}_t"


def linear(*terms: tuple[Term, int], plus: int = 0) -> Term:
    """`plus` and each term times its factor, with all that is constant worked out."""
    plus += sum(term * factor for term, factor in terms if isinstance(term, int))
    parts = [(f"{t} * {abs(f)}" if abs(f) > 1 else t, f) for t, f in terms if isinstance(t, str)]
    parts = [(text, sign) for text, sign in [*parts, (str(abs(plus)), plus)] if sign]
    if all(text.isdigit() for text, _ in parts):
        return plus
    text = "".join(f" {'-' if sign < 0 else '+'} {text}" for text, sign in parts)
    text = text[3:] if parts[0][1] > 0 else f"-{text[3:]}"
    return text if text.isidentifier() else f"({text})"


def quotient(term: Term, divisor: int) -> Term:
    """Of a term that is not negative."""
    if isinstance(term, int):
        return term // divisor
    if divisor & (divisor - 1):
        return f"({term} / {divisor})"
    return f"({term} >> {divisor.bit_length() - 1})" if divisor > 1 else term


def wrapped(numbers: Any, bits: int) -> Any:
    """The signed integers of `bits` that equal them modulo 2^`bits`."""
    half = 1 << bits - 1
    return (numbers + half) % (2 * half) - half


@dataclass(frozen=True)
class Table:
    name: str
    values: np.ndarray
    weights: bool = False

    @property
    def type(self) -> str:
        return c_type(self.values.dtype)

    @property
    def lines(self) -> Iterator[str]:
        words = self.values.dtype == np.uint32
        numbers = [f"0x{n:08X}" if words else str(n) for n in self.values.tolist()]
        across = 96 // (2 + max(map(len, numbers)))
        return (", ".join(numbers[n : n + across]) for n in range(0, len(numbers), across))

    def at(self, index: Term) -> str:
        return f"FLASH({self.type}, {self.name}[{index}])"


@dataclass
class Code:
    """The body of one function. `kernels` holds those that it calls, each with its settings."""

    name: str
    tables: list[Table] = field(default_factory=list)
    kernels: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    _depth: int = 1
    _names: int = 0

    def line(self, text: str) -> None:
        self.reserve()(text)

    def reserve(self) -> Callable[[str], None]:
        """A line whose text depends on later ones."""
        place, indent = len(self.lines), "    " * self._depth
        self.lines.append("")
        return lambda text: self.lines.__setitem__(place, indent + text)

    def fresh(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def declare(self, kind: str, stem: str, expression: Term) -> str:
        self.line(f"{kind} {(name := self.fresh(stem))} = {expression};")
        return name

    def index(self, stem: str, term: Term) -> Term:
        """The term, held in a variable if it takes any work."""
        plain = isinstance(term, int) or term.isidentifier()
        return term if plain else self.declare("const count_t", stem, term)

    def call(self, kernel: str, *arguments: Term, settings: Any = None) -> str:
        self.kernels[kernel] = settings
        return f"{kernel}({', '.join(map(str, arguments))})"

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(f"{head} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    @contextmanager
    def loop(self, stem: str, count: Term, step: int = 1) -> Iterator[Term]:
        if isinstance(count, int) and count <= step:
            yield 0
            return
        name = self.fresh(stem)
        advance = f"{name}++" if step == 1 else f"{name} += {step}"
        with self.block(f"for (count_t {name} = 0; {name} < {count}; {advance})"):
            yield name

    def table(self, stem: str, values: np.ndarray) -> Table:
        """Words are weights and are kept as they are, and other numbers get the least type."""
        words = values.dtype == np.uint32
        if not words:
            values = values.astype(least_type(values.min(), values.max()))
        self.tables.append(Table(f"{self.name}_{self.fresh(stem)}", values.ravel(), words))
        return self.tables[-1]

    def look_up(self, stem: str, values: ArrayLike, index: Term) -> Term:
        """A number if all the values are the same."""
        array = np.ravel(values)
        return int(array[0]) if (array == array[0]).all() else self.table(stem, array).at(index)
