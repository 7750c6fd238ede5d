"""A spiking population's synapses in C: the events of a window, and the weights that each adds."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from bnn.mcu.code import Code, Table, Term, linear, wrapped
from bnn.mcu.memory import WORD, Buffer, Stored, field_bits
from bnn.mcu.windows import each_tap, inside
from bnn.network import SPIKES, ValueSet
from bnn.network.populations import Population
from bnn.pack.shape import ceil_div

# The neurons whose sums stay in registers while a list of events is added.
_BLOCK = 8
_MOST_LISTED = 64


@dataclass(frozen=True)
class Rows:
    """The kernel that adds rows of weights of `weight_bits`, each times a value unless `spikes`."""

    weight_bits: int
    sum_bits: int
    spikes: bool
    template = "events"
    lanes = _BLOCK

    @property
    def name(self) -> str:
        return f"add_{'spikes' if self.spikes else 'values'}_{self.weight_bits}_{self.sum_bits}"

    @property
    def element_bits(self) -> int:
        return max(self.weight_bits, min(WORD, _BLOCK * self.weight_bits))

    @property
    def elements(self) -> int:
        """Of the table, for one block of one row."""
        return _BLOCK * self.weight_bits // self.element_bits

    @property
    def event_words(self) -> int:
        return 1 if self.spikes else 1 + self.sum_bits // WORD


def weight_bytes(member: Population) -> int:
    """Each row is filled up to whole blocks."""
    if member.weights is None:
        return 0
    blocks = math.prod(member.weights.shape[:-1]) * ceil_div(member.sizes[2], _BLOCK)
    return blocks * _BLOCK * field_bits(_weight_codes(member.weights)) // 8


def _weight_codes(weights: np.ndarray) -> ValueSet:
    """The least set that holds them. A weight is stored as its place in it."""
    low, high = int(weights.min()), int(weights.max())
    return ValueSet(low, high, int(np.gcd.reduce(weights.astype(np.int64) - low, None)) or 1)


class Synapses:
    """Leaves each neuron's sum in the buffer `sums`, from which `take` gets it."""

    def __init__(self, code: Code, member: Population, source: Stored) -> None:
        self._code, self._member, self._source = code, member, source
        self.bits = 32 if member.sums.signed_bits <= 32 else 64
        self._blocks = ceil_div(member.sizes[2], _BLOCK)
        words = self._blocks * _BLOCK * self.bits // WORD
        self.buffers = [source.buffer, Buffer("sums", words, code.name)]
        code.line(f"for (count_t i = 0; i < {words}; i++) sums[i] = 0;")
        if member.weights is not None:
            self._codes = _weight_codes(member.weights)
            self._rows = Rows(field_bits(self._codes), self.bits, source.values == SPIKES)
            self._table = self._packed(member.weights)
            self._fan_in = math.prod(member.weights.shape[:-1])
            self._list_words = min(self._fan_in, _MOST_LISTED) * self._rows.event_words
            self.buffers.append(Buffer("events", self._list_words, code.name))

    def gather(self, row: Term, column: Term) -> None:
        code, bits = self._code, self.bits
        if self._member.weights is None:
            with (
                self._runs(row, column, joined=False) as (first, end, _),
                self._events(first, end) as (index, value),
            ):
                place = code.index("channel", f"{index} - {first}")
                code.line(self._set(place, f"{self._get(place)} + (uint{bits}_t){value}"))
            return
        code.line("uint32_t *event = events;")
        if self._codes.low:
            code.line(f"uint{bits}_t total = 0;")
        with self._runs(row, column, joined=self._member.window.dilation[1] == 1) as run:
            first, end, tap = run
            offset = code.index("offset", linear((tap, self._member.inputs[2]), (first, -1)))
            with self._events(first, end) as (index, value):
                place = linear(
                    (linear((index, 1), (offset, 1)), self._blocks * self._rows.elements)
                )
                self._list(place, value)
        code.line(f"if (event != events) {self._flush()};")

    def take(self, channel: Term) -> str:
        """A neuron's sum. Its place in the buffer is left clear for the next window."""
        code, bits, step, rest = self._code, self.bits, 1, "0"
        if self._member.weights is not None:
            step, low = (wrapped(n, bits) for n in (self._codes.step, self._codes.low))
            rest = f"total * (uint{bits}_t){low}" if self._codes.low else rest
        total = code.call(f"affine{bits}", self._get(channel), step, rest)
        name = code.declare(f"const int{bits}_t", "sum", total)
        code.line(self._set(channel, "0"))
        return name

    def _get(self, place: Term) -> str:
        wide = self.bits > WORD
        return self._code.call("load64", f"sums + 2 * {place}") if wide else f"sums[{place}]"

    def _set(self, place: Term, term: str) -> str:
        if self.bits > WORD:
            return self._code.call("store64", f"sums + 2 * {place}", f"(int64_t)({term})") + ";"
        return f"sums[{place}] = {term};"

    def _packed(self, weights: np.ndarray) -> Table:
        """By input and then by neuron, from each element's lowest bits."""
        rows, codes = self._rows, self._codes
        places = (weights.reshape(-1, weights.shape[-1]).astype(np.int64) - codes.low) // codes.step
        places = np.pad(places, ((0, 0), (0, -places.shape[1] % _BLOCK)))
        shifts = np.arange(0, rows.element_bits, rows.weight_bits)
        elements = (places.reshape(-1, len(shifts)) << shifts).sum(axis=1)
        name = f"{self._code.name}_{self._code.fresh('weights')}"
        table = Table(name, elements.astype(f"u{rows.element_bits // 8}"), weights=True)
        self._code.tables.append(table)
        return table

    def _list(self, place: Term, value: Term) -> None:
        code = self._code
        code.line(f"event[0] = (uint32_t){place};")
        if not self._rows.spikes:
            wide = self.bits > WORD and code.call("store64", "event + 1", value)
            code.line(f"{wide or f'event[1] = (uint32_t){value}'};")
        code.line(f"event += {self._rows.event_words};")
        if self._codes.low:
            code.line(f"total += (uint{self.bits}_t){value};")
        if self._fan_in > _MOST_LISTED:
            with code.block(f"if (event == events + {self._list_words})"):
                code.line(f"{self._flush()};")
                code.line("event = events;")

    def _flush(self) -> str:
        arguments = ("sums", self._table.name, "events", "event", self._blocks)
        return self._code.call(self._rows.name, *arguments, settings=(self._rows, self.bits))

    @contextmanager
    def _runs(self, row: Term, column: Term, joined: bool) -> Iterator[tuple[Term, Term, Term]]:
        """The first and the end of values that lie together in a window, and the first's tap.

        A run is one pixel, or if `joined` all of a row that is not padding.
        """
        code, window = self._code, self._member.window
        height, width, channels = self._member.inputs
        across = window.size[1]
        if joined:
            window = replace(window, size=(window.size[0], 1))
        with each_tap(code, window, row, column) as (down, tap, (y, x)):
            test = inside(window, (y, 0 if joined else x), (height, width))
            left: Term = x
            right = linear((x, 1), plus=across if joined else 1)
            if joined and any(window.padding[1]):
                left = code.declare("const count_t", "left", f"{x} < 0 ? 0 : {x}")
                right = code.declare(
                    "const count_t", "right", f"{right} < {width} ? {right} : {width}"
                )
                test += f" && {left} < {right}"
                tap = f"({left} - {x})"
            with code.block(f"if ({test})" * (test != "1")):
                first, end = (
                    code.index(stem, linear((linear((y, width), (edge, 1)), channels)))
                    for stem, edge in (("first", left), ("end", right))
                )
                yield first, end, linear((down, across), (tap, 1))

    @contextmanager
    def _events(self, first: Term, end: Term) -> Iterator[tuple[str, Term]]:
        """The index and the value of each that is not 0. A word of zeros takes one test."""
        code, source, kind = self._code, self._source, f"const int{self.bits}_t"
        values, bits = source.values, source.bits
        if bits >= WORD or values.including(0) != values:
            with code.block(f"for (count_t at = {first}; at < {end}; at++)"):
                value = code.declare(kind, "value", source.value(code, "at", self.bits))
                with code.block(f"if ({value})"):
                    yield "at", value
            return
        each, mask = WORD // bits, (1 << bits) - 1
        zeros = -values.low // values.step * ((1 << WORD) - 1) // mask
        word = f"({source.buffer.name}[at >> {each.bit_length() - 1}] ^ 0x{zeros:X}u)"
        with code.block(f"for (count_t at = {first}; at < {end}; at = (at | {each - 1}) + 1)"):
            code.line(f"uint32_t found = {word} >> (at & {each - 1}) * {bits};")
            code.line(
                f"if ({end} - at < {each}) found &= ((uint32_t)1 << ({end} - at) * {bits}) - 1;"
            )
            with code.block("while (found)"):
                code.line(f"const unsigned lane = {code.call('lowest', 'found')} / {bits};")
                others = "found - 1" if bits == 1 else f"~((uint32_t){mask} << lane * {bits})"
                code.line(f"found &= {others};")
                index = code.declare("const count_t", "index", "at + (count_t)lane")
                if values == SPIKES:
                    yield index, 1
                else:
                    yield index, code.declare(kind, "value", source.value(code, index, self.bits))
