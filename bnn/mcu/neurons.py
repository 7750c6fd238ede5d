"""A spiking population as the body of a C function, which runs one frame."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnn.mcu.code import Code, Term, c_type, linear
from bnn.mcu.memory import Stored
from bnn.mcu.synapses import Synapses
from bnn.network import ValueSet
from bnn.network.populations import Population


@dataclass(frozen=True)
class Kept:
    """An array of the state, which lasts from frame to frame."""

    name: str
    dtype: np.dtype
    size: int

    @property
    def type(self) -> str:
        return c_type(self.dtype)


class PopulationWriter:
    """`result` is where the code stores its values, and `kept` its potentials if they last."""

    def __init__(self, code: Code, member: Population, source: Stored, number: int) -> None:
        self._code, self._member, neurons = code, member, member.neurons
        size, (rows, columns, channels) = math.prod(member.sizes), member.sizes
        values = ValueSet(member.given.low, member.given.high)
        self.result = Stored.new(f"tensor{number}", size, values)
        self.kept: Kept | None = None
        if neurons.remembers:
            self.kept = Kept(f"potentials{number}", np.dtype(neurons.potentials.signed_type), size)
            code.line(f"{self.kept.type} *potential = state->{self.kept.name};")
        else:
            code.line("(void)state;")
        code.line(f"writer out = {{{self.result.buffer.name}, 0, 0}};")
        synapses = Synapses(code, member, source)
        with code.loop("row", rows) as row, code.loop("column", columns) as column:
            synapses.gather(row, column)
            zones = map(code.look_up, ("row_zones", "column_zones"), member.zones, (row, column))
            zone = linear(*zip(zones, (member.bias[0].size, channels), strict=True))
            zone = code.index("zone", zone)
            with code.loop("c", channels) as channel:
                bias = code.look_up("bias", member.bias, linear((zone, 1), (channel, 1)))
                self._charge(synapses.take(channel), bias, channel)
                self._fire(channel)
        code.line(code.call("flush", "&out") + ";")
        self.buffers = [*synapses.buffers, self.result.buffer]

    def _charge(self, total: str, bias: Term, channel: Term) -> None:
        code, neurons, bits = self._code, self._member.neurons, self._member.working_bits
        kind, down = f"int{bits}_t", f"shift_down{bits}"
        # A product, as C leaves a left shift of a negative number undefined.
        drive = f"({kind}){total} * {1 << neurons.lift} + {bias}"
        code.line(f"{kind} v = {code.call(down, drive, neurons.shift)};")
        if self.kept:
            decay = code.look_up("decay", neurons.decay, channel)
            code.line(f"const {kind} left = ({kind})*potential * {decay};")
            toward_zero = f"left < 0 ? left + {(1 << neurons.decay_bits) - 1} : left"
            code.line(f"v += {code.call(down, toward_zero, neurons.decay_bits)};")
        if neurons.reset == "late":
            threshold = code.look_up("threshold", neurons.threshold, channel)
            code.line(f"if (*potential >= {threshold}) v -= {threshold};")
        for sign, end in (("<", neurons.potentials.low), (">", neurons.potentials.high)):
            code.line(f"if (v {sign} {end}) v = {end};")

    def _fire(self, channel: Term) -> None:
        code, neurons = self._code, self._member.neurons
        if neurons.fires:
            threshold = code.look_up("threshold", neurons.threshold, channel)
            code.line(f"const int fired = v >= {threshold};")
            code.line(self.result.append(code, "(uint32_t)fired"))
            if self.kept and neurons.reset != "late":
                after = neurons.rest if neurons.reset == "hard" else f"v - {threshold}"
                code.line(f"if (fired) v = {after};")
        else:
            kind = "int64_t" if self.result.bits > 32 else "uint32_t"
            code.line(self.result.append(code, f"({kind})(v - {self.result.values.low})"))
        if self.kept:
            code.line(f"*potential++ = ({self.kept.type})v;")
