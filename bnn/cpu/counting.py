"""The inner loops of weighted layers, one for each form of the inputs."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.cpu.vectors import Value, Variable, loop, zeros
from bnn.cpu.window_kernels import Reading, Sums


@dataclass(frozen=True)
class Products(Sums):
    """A tap is two 16-bit inputs, which meet two weights of each neuron."""

    weight_bits: int

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        sums, row = self.counters(windows, 32), Variable(way.weights)
        with loop(way.taps, way.end, 8) as tap:
            offset, pairs = tap.load(), row.value.load(self.weight_bits, 2 * self.lanes)
            for window, total in zip(windows, sums, strict=True):
                inputs = (window + offset).load(32).repeated(self.lanes).split(16)
                total.value += inputs.paired_products(pairs)
            row.value += self.lanes * self.weight_bits // 4
        return [total.value for total in sums]


@dataclass(frozen=True)
class ByteProducts(Sums):
    """A tap is four 8-bit inputs. Their products gather in 16 bits for as long as that is safe."""

    stretches: int

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        sums, row = self.counters(windows, 32), Variable(way.weights)
        with way.stretches(self.stretches) as (first, end):
            tallies = self.counters(windows, 16, each=2)
            with loop(first, end, 8) as tap:
                offset, fours = tap.load(), row.value.load(8, 4 * self.lanes)
                for window, tally in zip(windows, tallies, strict=True):
                    inputs = (window + offset).load(32).repeated(self.lanes).split(8)
                    tally.value += inputs.paired_byte_products(fours)
                row.value += 4 * self.lanes
            for total, tally in zip(sums, tallies, strict=True):
                total.value += tally.value.paired_sums()
        return [total.value for total in sums]


@dataclass(frozen=True)
class Depthwise(Sums):
    """Each lane has its own input. Inputs, weights and sums all have `bits`."""

    bits: int

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        sums, row = self.counters(windows, self.bits), Variable(way.weights)
        with loop(way.taps, way.end, 8) as tap:
            offset, factors = tap.load(), row.value.load(self.bits, self.lanes)
            for window, total in zip(windows, sums, strict=True):
                total.value += (window + offset).load(self.bits, self.lanes) * factors
            row.value += self.lanes * self.bits // 8
        return [total.value for total in sums]


@dataclass(frozen=True)
class WideningDepthwise(Sums):
    """16-bit inputs and 32-bit sums. A tap has the even lanes' weights, then the odd lanes'."""

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        half, row = self.lanes // 2, Variable(way.weights)
        sums = [[Variable(zeros(window, 32, half)) for _ in range(2)] for window in windows]
        with loop(way.taps, way.end, 8) as tap:
            offset = tap.load()
            factors = [(row.value + n * self.lanes).load(16, self.lanes) for n in (0, 2)]
            for window, halves in zip(windows, sums, strict=True):
                inputs = (window + offset).load(16, self.lanes)
                for total, factor in zip(halves, factors, strict=True):
                    total.value += inputs.paired_products(factor)
            row.value += 4 * self.lanes
        order = [lane // 2 + lane % 2 * half for lane in range(self.lanes)]
        return [even.value.picked(order, odd.value) for even, odd in sums]


@dataclass(frozen=True)
class Differences(Sums):
    """A tap is 32 one-bit inputs, then a mask of those in use. Counts those unlike their weights.

    A full adder takes three taps at a time, which leaves two words to count. `odd` taps lead.
    Of those, and of each three, only the first `masked` may need their masks.
    """

    stretches: int
    masked: int
    odd: int

    @property
    def together(self) -> int:
        return 48 // self.lanes

    def counts(self, windows: list[Value], way: Reading) -> list[Value]:
        sums, tallies = self.counters(windows, 32), self.counters(windows, 8, each=4)
        for window, tally in zip(windows, tallies, strict=True):
            for n in range(self.odd):
                tally.value += self._unlike(window, way.taps, way.weights, n).popcounts()
        row = Variable(way.weights + 4 * self.lanes * self.odd)
        with way._replace(taps=way.taps + 16 * self.odd).stretches(self.stretches) as (first, end):
            if self.stretches:
                with loop(first, end, 48) as three:
                    for window, tally in zip(windows, tallies, strict=True):
                        a, b, c = (self._unlike(window, three, row.value, n) for n in range(3))
                        twos = ((a & b) | ((a ^ b) & c)).popcounts()
                        tally.value += (a ^ b ^ c).popcounts() + twos + twos
                    row.value += 12 * self.lanes
            for total, tally in zip(sums, tallies, strict=True):
                total.value += self._added_in_fours(tally.value)
                tally.value = tally.value.like(0)
        return [total.value for total in sums]

    def _added_in_fours(self, tally: Value) -> Value:
        if not self.stretches:
            return tally.split(32) * 0x01010101 >> 24
        pairs = tally.split(16)
        return ((pairs & 255) + (pairs >> 8)).split(32) * 0x10001 >> 16

    def _unlike(self, window: Value, taps: Value, weights: Value, n: int) -> Value:
        inputs = (window + (taps + 16 * n).load()).load(32).repeated(self.lanes)
        if n < self.masked:
            inputs &= (taps + 16 * n + 8).load(32)
        return (inputs ^ (weights + 4 * self.lanes * n).load(32, self.lanes)).split(8)
