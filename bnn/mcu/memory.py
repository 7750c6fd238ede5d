"""Where tensors live: packed into the words of one arena, which later layers reuse."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bnn.mcu.code import Code, Term, linear, wrapped
from bnn.mcu.value import Value
from bnn.network import Tensor, ValueSet
from bnn.pack.shape import ceil_div

WORD = 32

Place = tuple[Term, Term, Term]
"""Row, column and channel."""


def grid(tensor: Tensor) -> tuple[int, int, int]:
    """Any tensor as rows, columns and channels."""
    *rows, columns, channels = (1, *tensor.sizes)
    return math.prod(rows), columns, channels


def flat(tensor: Tensor, place: Place) -> Term:
    _, columns, channels = grid(tensor)
    return linear(*zip(place, (columns * channels, channels, 1), strict=True))


@dataclass(frozen=True)
class Buffer:
    """`owner` is the one function that uses it, if it is scratch space."""

    name: str
    words: int
    owner: str = ""


@dataclass(frozen=True)
class Stored:
    """Each value is kept as its place in `values`, from bit 0 of the first word, with no gaps."""

    buffer: Buffer
    values: ValueSet

    @classmethod
    def new(cls, name: str, size: int, values: ValueSet) -> Stored:
        return cls(Buffer(name, ceil_div(size * field_bits(values), WORD)), values)

    @property
    def bits(self) -> int:
        return field_bits(self.values)

    def read(self, code: Code, index: Term) -> Value:
        kind = Value.of_code("", self.values).type
        return Value.of_code(f"({kind}){self._place(code, index)}", self.values)

    def value(self, code: Code, index: Term, bits: int) -> str:
        """The value itself, modulo 2^`bits`."""
        factors = (wrapped(number, bits) for number in (self.values.step, self.values.low))
        return code.call(f"affine{bits}", f"(uint{bits}_t){self._place(code, index)}", *factors)

    def _place(self, code: Code, index: Term) -> str:
        if self.bits > WORD:
            return code.call("load64", f"{self.buffer.name} + 2 * {index}")
        return code.call("field", self.buffer.name, index, self.bits)

    def append(self, code: Code, term: str) -> str:
        """The statement that adds a code to the function's writer, `out`."""
        if self.bits > WORD:
            return code.call("store64", "out.next", term) + "; out.next += 2;"
        return code.call("put", "&out", term, self.bits) + ";"


def field_bits(values: ValueSet) -> int:
    """A power of two, so that no value lies in two words."""
    return 1 << (values.bits - 1).bit_length()


def lay_out(uses: Sequence[Sequence[Buffer]]) -> tuple[dict[Buffer, int], int]:
    """Each buffer's first word, and the arena's words, for the buffers that each step uses.

    The largest are placed first, each in the lowest gap that is free for all of its life.
    """
    lives: dict[Buffer, tuple[int, int]] = {}
    for step, buffers in enumerate(uses):
        for buffer in buffers:
            lives[buffer] = (lives.get(buffer, (step, step))[0], step)
    starts: dict[Buffer, int] = {}
    taken: list[list[tuple[int, int]]] = [[] for _ in uses]
    for buffer in sorted(lives, key=lambda buffer: -buffer.words):
        first, last = lives[buffer]
        start = 0
        for begin, end in sorted({span for step in taken[first : last + 1] for span in step}):
            if start + buffer.words <= begin:
                break
            start = max(start, end)
        starts[buffer] = start
        for spans in taken[first : last + 1]:
            spans.append((start, start + buffer.words))
    return starts, max(start + buffer.words for buffer, start in starts.items())
