"""Fixed-point formats, written like `Q8.8`, and which layer has which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from bnn.errors import BnnError
from bnn.network import ValueSet

MOST_BITS = 62


@dataclass(frozen=True)
class Format:
    """`integer` counts the sign. Below 1, it stands for small numbers: Q-1.5 ends at ±1/4."""

    integer: int = 8
    fraction: int = 8

    @classmethod
    def parse(cls, text: str) -> Format:
        match = re.fullmatch(r"[Qq](-?[0-9]{1,2})\.([0-9]{1,2})", text.strip())
        if not match or not 2 <= int(match[1]) + int(match[2]) <= MOST_BITS:
            raise BnnError(
                f"{text[:40]!r} is not a format. Give one like Q8.8: integer bits with the sign, "
                f"then fraction bits, 2 to {MOST_BITS} in all."
            )
        return cls(int(match[1]), int(match[2]))

    @property
    def bits(self) -> int:
        return self.integer + self.fraction

    @property
    def values(self) -> ValueSet:
        return ValueSet.signed(self.bits)

    def __str__(self) -> str:
        return f"Q{self.integer}.{self.fraction}"


Pair = tuple[Format, Format]
"""For weights, and for potentials."""


@dataclass(frozen=True)
class Formats:
    default: Pair = (Format(), Format())
    by_layer: Mapping[str, Pair] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: str | Iterable[str]) -> Formats:
        """Each entry is `Q8.8`, or `Q2.6/Q8.8` for weights and potentials, after any `LAYER=`."""
        pairs: dict[str, Pair] = {}
        for entry in [given] if isinstance(given, str) else given:
            name, _, text = str(entry).rpartition("=")
            weights, split, potentials = text.partition("/")
            pairs[name] = Format.parse(weights), Format.parse(potentials if split else weights)
        return cls(pairs.pop("", cls.default), pairs)

    def weights(self, layer: str) -> Format:
        return self.by_layer.get(layer, self.default)[0]

    def potentials(self, layer: str) -> Format:
        return self.by_layer.get(layer, self.default)[1]
