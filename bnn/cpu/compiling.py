"""Compiles with Numba, and keeps the result on disk where that is possible."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, NamedTuple

from numba import cfunc, njit, types

from bnn.cpu.simd import operation
from bnn.cpu.vectors import Value

READABLE_BYTES = types.Array(types.uint8, 1, "C", readonly=True)


class Call(NamedTuple):
    """What changes from one call of a kernel to the next: three addresses, and a count."""

    arena: Value
    raw: Value
    results: Value
    samples: Value


@dataclass(frozen=True)
class Kernel:
    """Its fields choose among variants of the code. No size of a network is among them.

    `emit` takes a `Call`, then whole numbers and addresses of tables, which each step sets.
    """

    emit: ClassVar[Callable[..., None]]

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.emit).parameters)[1:]

    @property
    def address(self) -> int:
        """Of a C function that takes the address of the parameters, then the fields of `Call`."""
        return _compiled_kernel(self).address


def entry_point(*arguments: types.Type) -> Callable[[Callable], Callable]:
    """One specialisation, for Python to call, that releases the GIL."""
    return lambda function: _cached(function, "", njit, arguments, nogil=True)


def _cached(
    function: Callable, variant: str, jit: Callable, *signature: Any, **options: Any
) -> Any:
    # Numba watches only the function's own file, and names its cache after the function.
    digest = hashlib.sha256(variant.encode() + _sources()).hexdigest()
    function.__qualname__ += f"_{digest[:16]}"
    try:
        return jit(*signature, cache=True, **options)(function)
    except (OSError, RuntimeError):
        return jit(*signature, **options)(function)


@cache
def _sources() -> bytes:
    return b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))


def _template(parameters: int, arena: int, raw: int, results: int, samples: int) -> None:
    body(parameters, arena, raw, results, samples)  # type: ignore[name-defined]  # noqa: F821


# Programs hold bare addresses, so a compiled kernel must never be dropped or replaced.
_COMPILED: dict[Kernel, Any] = {}


def _compiled_kernel(kernel: Kernel) -> Any:
    if kernel in _COMPILED:
        return _COMPILED[kernel]

    def body(builder: Any, parameters: Any, arena: Any, raw: Any, results: Any, count: Any) -> None:
        table, *call = (Value(builder, n) for n in (parameters, arena, raw, results, count))
        kernel.emit(Call(*call), *((table + 8 * n).load() for n in range(len(kernel.parameters))))

    names = {"__name__": __name__, "body": operation(types.void)(body)}
    function = FunctionType(_template.__code__, names)
    function.__qualname__ = type(kernel).__name__
    signature = types.void(*[types.int64] * 5)
    return _COMPILED.setdefault(kernel, _cached(function, repr(kernel), cfunc, signature))
