"""What a program is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnn.cpu.buffers import Places, aligned_zeros
from bnn.cpu.compiling import Kernel

NumPyStep = Callable[[np.ndarray], None]
"""Works on the arena, as bytes by (sample, place)."""


class Step(NamedTuple):
    """A kernel, the columns of its table of cells, and its other parameters: numbers or arrays."""

    kernel: Kernel
    columns: Sequence[Places]
    parameters: Mapping[str, Any]


class Linker:
    """Owns the tables whose addresses it hands out."""

    def __init__(self) -> None:
        self._tables: list[np.ndarray] = []

    def link(self, kernel: Kernel, parameters: Mapping[str, Any]) -> tuple[int, int]:
        """The addresses of the kernel and of its parameters."""
        values = [parameters[name] for name in kernel.parameters]
        numbers = [self._kept(n) if isinstance(n, np.ndarray) else n for n in values]
        return kernel.address, self._kept(np.array(numbers, np.int64))

    def _kept(self, table: np.ndarray) -> int:
        copy = aligned_zeros(table.nbytes)
        copy.view(table.dtype).reshape(table.shape)[...] = table
        self._tables.append(copy)
        return copy.ctypes.data
