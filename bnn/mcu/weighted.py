"""A dense or convolution layer at one position: gather its inputs, and sum for each neuron."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bnn.mcu.code import Code, Term, linear, quotient
from bnn.mcu.fusing import Tuning
from bnn.mcu.memory import WORD, Buffer, Place, Stored, flat, grid
from bnn.mcu.products import choose_method
from bnn.mcu.value import Value, code_of, held, whole
from bnn.mcu.windows import along, inside
from bnn.network import Conv, Tensor, ValueSet, Weighted
from bnn.pack.shape import ceil_div

# The sums that are kept at one time. Every size of block divides it.
_CHUNK = 24

Cells = Callable[[Term], tuple[Term, Term]]
"""The row and column of each position in a run."""


class Summing:
    """Padding that is not among the source's values is gathered as code 0, and put right from a
    table of each tap's summed weights. Positions come in runs of `run`."""

    def __init__(
        self, code: Code, layer: Weighted, tensor: Tensor, source: Stored, run: int, tuning: Tuning
    ) -> None:
        self.code, self.layer, self.tensor, self.source = code, layer, tensor, source
        self.groups = layer.groups if isinstance(layer, Conv) else 1
        self.run, self.share = run, layer.neurons // self.groups
        inputs = source.values
        pad = layer.pad_value if isinstance(layer, Conv) and layer.window.padded else inputs.low
        known = inputs.covers(ValueSet(pad, pad))
        self.pad_code, self.pad_error = (
            (code_of(pad, inputs), 0) if known else (0, pad - inputs.low)
        )

        together = 1 if self.groups > 1 or self.pad_error else run
        self.method = choose_method(layer, self.share, source, together, tuning)
        weights = layer.weights.reshape(layer.neurons, -1)
        codes = (weights.astype(np.int32) - layer.values.low) // layer.values.step
        packed = [self.method.pack(group) for group in np.split(codes, self.groups)]
        self.weights = code.table("weights", np.concatenate(packed, axis=None))
        self.formula = formula = self.method.formula(codes, layer.values)

        doubled = (formula.kernel, formula.inputs, formula.pairs)
        factors = [*(factor * inputs.step // 2 for factor in doubled), self.pad_error]
        unit = math.gcd(*factors)
        self.factors = [factor // unit for factor in factors]
        above, below = (
            whole(part.sum(axis=1, dtype=np.int64))
            for part in (weights.clip(0), weights.clip(None, 0))
        )
        offset = (above + below) * inputs.low + formula.constant * inputs.step // 2
        least, most = min(inputs.low, pad), max(inputs.high, pad)
        ends = (above * least + below * most - offset, above * most + below * least - offset)
        self.value = Value("", -(-ends[0] // unit), ends[1] // unit, whole(unit), offset)

    @property
    def buffers(self) -> list[Buffer]:
        gathered = ceil_div(self.layer.fan_in * self.source.bits, WORD) * isinstance(
            self.layer, Conv
        )
        taps = math.prod(self.layer.weights.shape[1:-1]) * bool(self.pad_error)
        patch = self.method.patch_words * self.method.windows
        sums = self._sum_count * (not self._sums_on_stack)
        sizes = {"gathered": gathered, "patch": patch, "outside": taps, "sums": sums}
        return [Buffer(name, words, self.code.name) for name, words in sizes.items() if words]

    @property
    def stack_bytes(self) -> int:
        return self._sum_count * self._sums_on_stack * self.value.bits // 8

    @property
    def _chunk(self) -> int:
        """The neurons in one call of the kernel. Windows are finished in turn, so they need all."""
        padded = ceil_div(self.share, self.method.block) * self.method.block
        return min(_CHUNK, padded) if self.method.windows == 1 else padded

    @property
    def _sum_count(self) -> int:
        return self._chunk * self.method.windows

    @property
    def _sums_on_stack(self) -> bool:
        return self.value.bits > WORD

    @contextmanager
    def each_sum(self, cell: Cells) -> Iterator[tuple[Place, Value]]:
        """The body runs for each position of a run, and each channel there."""
        code, method, bits, share = self.code, self.method, self.value.bits, self.share
        kind, windows = f"uint{bits}_t", method.windows
        with code.loop("at", self.run, windows) as at, code.loop("group", self.groups) as group:
            reserved = code.reserve()
            with code.loop("w", windows) as window:
                patch, shared = self._prepare(cell(linear((at, 1), (window, 1))), group, window)
                if shared != 0:
                    reserved(f"{kind} shared[{windows}];")
                    code.line(f"shared[{window}] = {shared};")
            with code.loop("first", share, self._chunk) as first:
                count = self._multiply(group, first, patch)
                with code.loop("w", windows) as window:
                    if shared != 0:
                        shared = code.declare(f"const {kind}", "shared", f"shared[{window}]")
                    with code.loop("n", count) as neuron:
                        channel = linear((group, share), (first, 1), (neuron, 1))
                        own = f"sums[{linear((neuron, windows), (window, 1))}]"
                        total = linear((own, self.factors[0]), (shared, 1))
                        if self.pad_error:
                            outside = self._outside(channel, kind)
                            total = linear((total, 1), (outside, self.factors[3]))
                        value = held(code, replace(self.value, term=f"(int{bits}_t){total}"))
                        yield (*cell(linear((at, 1), (window, 1))), channel), value

    def _prepare(self, cell: tuple[Term, Term], group: Term, window: Term) -> tuple[str, Term]:
        """Gives the kernel's inputs, and the part of the sum that all neurons share."""
        packed, kind = self.source.buffer.name, f"uint{self.value.bits}_t"
        if isinstance(self.layer, Conv):
            self._gather(self.layer, *cell, group)
            packed = "gathered"
        patch = linear(("patch", 1), (window, 1))
        totals = self.method.prepare(self.code, packed, patch, self.formula)
        terms = zip(totals, self.factors[1:], strict=False)
        shared = linear(*((f"({kind}){total}", factor) for total, factor in terms if total != 0))
        return "patch" if self.method.patch_words else packed, shared

    def _multiply(self, group: Term, first: Term, patch: str) -> Term:
        """Fill `sums` for the neurons from `first`, and give their number."""
        code, method, share, bits = self.code, self.method, self.share, self.value.bits
        count: Term = min(share, self._chunk)
        if share > self._chunk and share % self._chunk:
            left = f"{share} - {first}"
            count = code.index("count", f"{left} < {count} ? {left} : {count}")
        if self._sums_on_stack:
            code.line(f"uint{bits}_t sums[{self._sum_count}];")
        weights = linear(
            (self.weights.name, 1),
            (group, len(self.weights.values) // self.groups),
            (quotient(first, method.block), method.block_words),
        )
        code.line(method.call(code, weights, patch, "sums", count, bits) + ";")
        return count

    def _gather(self, layer: Conv, row: Term, column: Term, group: Term) -> None:
        code, window, bits = self.code, layer.window.as_2d(), self.source.bits
        rows, columns, _ = grid(self.tensor)
        share, across = layer.weights.shape[-1], window.size[1]
        code.line("writer window = {gathered, 0, 0};")
        if self.pad_error:
            code.line("count_t outsiders = 0;")

        def copy(y: Term, x: Term, cells: int) -> None:
            start = linear((flat(self.tensor, (y, x, linear((group, share)))), bits))
            kernel = "copy_bits" if share * bits % WORD else "copy_words"
            arguments = ("&window", self.source.buffer.name, start, cells * share * bits)
            code.line(code.call(kernel, *arguments) + ";")

        def copy_each(down: Term, y: Term) -> None:
            with code.loop("across", across) as tap:
                x = along(code, window, 1, column, tap)
                if not window.padded:
                    return copy(y, x, 1)
                with code.block(f"if ({inside(window, (y, x), (rows, columns))})"):
                    copy(y, x, 1)
                with code.block("else"):
                    pattern = sum(self.pad_code << at for at in range(0, WORD, bits))
                    code.line(code.call("fill", "&window", f"0x{pattern:X}u", share * bits) + ";")
                    if self.pad_error:
                        code.line(f"outside[outsiders++] = {linear((down, across), (tap, 1))};")

        with code.loop("down", window.size[0]) as down:
            y = along(code, window, 0, row, down)
            if self.groups > 1 or window.dilation[1] > 1 or across == 1:
                copy_each(down, y)
            elif not window.padded:
                copy(y, along(code, window, 1, column, 0), across)
            else:
                x = along(code, window, 1, column, 0)
                with code.block(f"if ({inside(window, (y, x), (rows, columns - across + 1))})"):
                    copy(y, x, across)
                with code.block("else"):
                    copy_each(down, y)
        code.line(code.call("flush", "&window") + ";")

    def _outside(self, channel: Term, kind: str) -> str:
        """The sum of a neuron's weights that meet padding."""
        code, weights = self.code, self.layer.weights
        taps = weights.sum(axis=-1, dtype=np.int64).reshape(len(weights), -1)
        total = code.declare(kind, "padding", 0)
        with code.loop("i", "outsiders") as index:
            place = linear((channel, taps.shape[1]), (f"(count_t)outside[{index}]", 1))
            code.line(f"{total} += {code.table('taps', taps).at(place)};")
        return total
