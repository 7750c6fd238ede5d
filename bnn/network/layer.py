"""What every kind of layer shares. Each checks itself and says what it gives."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import ClassVar, NoReturn

import numpy as np

from bnn.errors import BnnError
from bnn.network.values import Tensor, ValueSet


class TooWideError(BnnError):
    """A layer's results would not fit an int64."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A node of the graph. `sources` names the layers that feed it; `reference` computes it."""

    kind: ClassVar[str]
    arity: ClassVar[int | None] = 1
    """The number of sources, or None for two and more."""

    name: str
    sources: tuple[str, ...]

    def gives(self, *sources: Tensor) -> Tensor:
        """The shape and reachable values of the result. Refuses sources that do not suit."""
        raise NotImplementedError

    def refuse(self, cause: str) -> NoReturn:
        raise BnnError(f"Layer {self.name!r} {cause}.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def _freeze(self, field: str, dtype: type, *dimensions: int) -> None:
        """Keep a read-only copy of an array, so that compiled forms never go stale."""
        given = np.asarray(getattr(self, field))
        if given.ndim not in dimensions or given.size == 0:
            wanted = " or ".join(map(str, dimensions))
            self.refuse(f"needs {field} with {wanted} dimensions, not of shape {given.shape}")
        with np.errstate(invalid="ignore"):
            array: np.ndarray = given.astype(dtype, order="C")
        if not np.array_equal(array, given):
            self.refuse(f"has {field} that do not fit {np.dtype(dtype).name}")
        array.flags.writeable = False
        object.__setattr__(self, field, array)

    def _freeze_sizes(self, field: str, count: int, least: int = 1) -> None:
        """Keep `count` whole numbers as a tuple. None given means `least` for each."""
        sizes = tuple(getattr(self, field)) or (least,) * count
        if len(sizes) != count or any(type(n) is not int or n < least for n in sizes):
            self.refuse(f"needs {count} whole numbers from {least} up as its {field}, not {sizes}")
        object.__setattr__(self, field, sizes)

    def _need_whole(self, *numbers: object) -> None:
        if any(n is not None and (type(n) is not int or abs(n) >= 2**63) for n in numbers):
            self.refuse(f"needs whole numbers of at most 63 bits, not {numbers}")

    def _need_channels(self, source: Tensor, channels: int) -> None:
        if source.shape[-1] != channels:
            self.refuse(f"has {channels} channels, but its source gives {source.shape[-1]}")

    def _within_63_bits(self, values: ValueSet) -> ValueSet:
        if values.signed_bits > 64:
            raise TooWideError(f"Layer {self.name!r} can reach a value past 63 bits.")
        return values
