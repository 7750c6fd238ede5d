"""The cells of a window, as C expressions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from bnn.mcu.code import Code, Term, linear, quotient
from bnn.network.window import Window


def along(code: Code, window: Window, axis: int, position: Term, tap: Term) -> Term:
    """The row or column that a tap meets."""
    return code.index("yx"[axis], _met(window, axis, position, tap))


def nth_cell(window: Window, row: Term, column: Term, tap: Term) -> tuple[Term, Term]:
    """With the taps counted in row-major order."""
    down = quotient(tap, window.size[1]) if window.size[0] > 1 else 0
    across = linear((tap, 1), (down, -window.size[1]))
    return _met(window, 0, row, down), _met(window, 1, column, across)


def _met(window: Window, axis: int, position: Term, tap: Term) -> Term:
    terms = (position, window.stride[axis]), (tap, window.dilation[axis])
    return linear(*terms, plus=-window.padding[axis][0])


def inside(window: Window, cell: tuple[Term, Term], lengths: tuple[int, int]) -> str:
    """The condition that a padded window's cell lies in the source."""
    tests = []
    for term, length, (before, after) in zip(cell, lengths, window.padding, strict=True):
        if isinstance(term, int) and not 0 <= term < length:
            return "0"
        if isinstance(term, str) and (before or after):
            tests += [f"{term} >= 0"] * bool(before) + [f"{term} < {length}"]
    return " && ".join(tests) or "1"


@contextmanager
def each_cell(code: Code, window: Window, row: Term, column: Term) -> Iterator[tuple[Term, Term]]:
    with each_tap(code, window, row, column) as (_, _, cell):
        yield cell


@contextmanager
def each_tap(
    code: Code, window: Window, row: Term, column: Term
) -> Iterator[tuple[Term, Term, tuple[Term, Term]]]:
    """The tap's row and column in the window, and the cell that it meets."""
    with code.loop("down", window.size[0]) as down:
        y = along(code, window, 0, row, down)
        with code.loop("across", window.size[1]) as across:
            yield down, across, (y, along(code, window, 1, column, across))
