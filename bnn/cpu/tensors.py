"""The forms in which a program holds each tensor, and the steps from one form to another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bnn.cpu.buffers import CACHE_LINE, Buffer, Coding, Margins, lanes_for
from bnn.cpu.maps import Linear, copying_step, resizing_step, threshold_step
from bnn.cpu.steps import NumPyStep, Step
from bnn.network import Graph, ValueSet

# Each mix of terms is a kernel of its own, and a longer sum is stored on the way.
_MOST_TERMS = 2


class Tensors:
    """No two buffers share memory, so margins stay 0 from one group of samples to the next."""

    def __init__(self, graph: Graph, margins: Mapping[str, Margins]) -> None:
        self.steps: list[Step | NumPyStep] = []
        self.sample_bytes = 0
        self._graph, self._margins = graph, margins
        self._buffers: dict[str, list[Buffer]] = {}
        self._described: dict[str, Linear] = {}

    def shape(self, name: str) -> tuple[int, ...]:
        return self._graph.tensors[name].sizes

    def values(self, name: str) -> ValueSet:
        return self._graph.tensors[name].values

    def has_margins(self, name: str, needed: Margins) -> bool:
        return all(have >= need for have, need in zip(self._margins[name], needed, strict=True))

    def new(self, name: str, coding: Coding | None = None, spare: int | None = 0) -> Buffer:
        """A buffer that the caller fills. Cells hold whole vectors, unless `spare` is None."""
        buffer = self._allocated(name, coding or Coding.of_numbers(self.values(name)), spare)
        self._buffers.setdefault(name, []).append(buffer)
        return buffer

    def describe(self, name: str, numbers: Linear) -> None:
        self._described[name] = numbers

    def describe_sum(self, name: str, sources: Sequence[str]) -> None:
        terms = [self.linear(source) for source in sources]
        if sum(len(term.buffers) for term in terms) > _MOST_TERMS:
            terms = [
                term if len(term.buffers) == 1 else Linear.of(self.stored(source))
                for source, term in zip(sources, terms, strict=True)
            ]
        total = terms[0]
        for term in terms[1:]:
            if len(total.buffers) == _MOST_TERMS:
                partial = self._allocated(name, Coding(64), 0)
                self.steps.append(copying_step(total, 2**63, partial))
                total = Linear.of(partial)
            total += term
        self.describe(name, total)

    def linear(self, name: str) -> Linear:
        return Linear.of(self._buffers[name][0]) if name in self._buffers else self._described[name]

    def addressable(self, name: str) -> Linear:
        """With no term in bits, so that a single value can be read."""
        if 1 not in self.linear(name).bits:
            return self.linear(name)
        return Linear.of(self.sized(name, 8) if name in self._buffers else self.stored(name))

    def coding(self, name: str) -> Coding:
        """That of `stored`, and but for its width that of `sized`."""
        held = self._buffers.get(name)
        return held[0].coding if held else Coding.of_numbers(self.values(name))

    def stored(self, name: str) -> Buffer:
        """In whichever form comes cheapest."""
        return self.sized(name, self.coding(name).bits)

    def sized(self, name: str, bits: int) -> Buffer:
        """In a width that the stored numbers fit. One bit is for a tensor of two levels."""
        held = self._buffers.get(name, [])
        for buffer in held:
            if buffer.bits == bits:
                return buffer
        source, values = self.linear(name), self.values(name)
        if bits == 1:
            target = self.new(name, Coding.of_levels(values, 1))
            step = threshold_step(
                source, values, np.full((target.channels, 1), values.high), target
            )
        elif held:
            target = self.new(name, self.coding(name)._replace(bits=bits))
            step = resizing_step(held[0], target)
        else:
            target = self.new(name, self.coding(name)._replace(bits=bits))
            step = copying_step(source, values.magnitude, target)
        self.steps.append(step)
        return target

    def _allocated(self, name: str, coding: Coding, spare: int | None) -> Buffer:
        shape = self.shape(name)
        room = shape[-1] + (spare or 0)
        room += 0 if spare is None else -room % lanes_for(shape[-1])
        buffer = Buffer(self.sample_bytes, shape, coding, room, self._margins.get(name, Margins()))
        self.sample_bytes += buffer.sample_bytes + -buffer.sample_bytes % CACHE_LINE
        return buffer
