"""What a program is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnn.cpu.buffers import Places
from bnn.cpu.compiling import Kernel

NumPyStep = Callable[[np.ndarray], None]
"""Works on the arena, as bytes by (sample, place)."""


class Step(NamedTuple):
    """A kernel, the columns of its table of cells, and its other parameters: numbers or arrays."""

    kernel: Kernel
    columns: Sequence[Places]
    parameters: Mapping[str, Any]
