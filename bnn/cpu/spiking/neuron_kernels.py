"""The kernels that update neurons, and hand a map to the caller."""

from __future__ import annotations

from dataclasses import dataclass

from bnn.cpu.compiling import Call, Kernel
from bnn.cpu.spiking.synapse_kernels import SPIKE_BITS
from bnn.cpu.vectors import Value, Variable, loop, zeros

LANES = 16


@dataclass(frozen=True)
class Update(Kernel):
    """One frame of `Neurons`, row by row. Potentials have room for whole vectors in each row.

    `zones` holds each row's offset in `biases`. After a spike a potential is its excess over the
    threshold, masked with `kept`, plus `rest`. A `late` reset comes after the next leak instead.
    """

    bits: int
    fires: bool
    late: bool

    def emit(
        self,
        call: Call,
        sums: Value,
        potentials: Value,
        target: Value,
        rows: Value,
        length: Value,
        zones: Value,
        biases: Value,
        decays: Value,
        thresholds: Value,
        decay_bits: Value,
        lift: Value,
        shift: Value,
        high: Value,
        kept: Value,
        rest: Value,
    ) -> None:
        size, zero = self.bits // 8, zeros(sums, self.bits, LANES)
        target_bits = SPIKE_BITS if self.fires else self.bits
        state = Variable(call.arena + potentials)
        with loop(0, rows) as row:
            bias_row = biases + (zones + row * 8).load()
            with loop(0, length, LANES) as index:
                place = row * length + index
                total, bias, decay, threshold, before = (
                    address.load(self.bits, LANES)
                    for address in (
                        call.arena + sums + place * size,
                        *(table + index * size for table in (bias_row, decays, thresholds)),
                        state.value,
                    )
                )
                negative = before < 0
                left = negative.choose(zero - before, before) * decay >> decay_bits
                left = negative.choose(zero - left, left)
                if self.late:
                    left = (before < threshold).choose(left, left - threshold)
                after = (left + ((total << lift) + bias).signed_shift(shift)).at_most(high)
                result = after = after.at_least(high ^ -1)
                if self.fires:
                    quiet = after < threshold
                    result = (quiet ^ 1).to(SPIKE_BITS)
                if self.fires and not self.late:
                    after = quiet.choose(after, (after - threshold & kept) + rest)
                state.value.store(after)
                state.value += LANES * size
                (call.arena + target + place * (target_bits // 8)).store(result)


@dataclass(frozen=True)
class Deliver(Kernel):
    """Adds a map to the caller's int64 results: its values, or its set bits within `mask`.

    Zeros are added past its end, so the results need room for a vector more.
    """

    bits: int
    counts_bits: bool

    def emit(self, call: Call, source: Value, size: Value, target: Value, mask: Value) -> None:
        none = zeros(size, 64, LANES)
        lanes = Value(size.builder, none.raw.type(list(range(LANES))))
        whole = size & -LANES

        def add(index: Value, inside: Value | None = None) -> None:
            values = (call.arena + source + index * (self.bits // 8)).load(self.bits, LANES)
            values = values.to(64, signed=True)
            values = (values & mask).popcounts() if self.counts_bits else values
            place = call.results + (target + index) * 8
            place.store(place.load(64, LANES) + (inside.choose(values, 0) if inside else values))

        with loop(0, whole, LANES, may_be_empty=True) as index:
            add(index)
        add(whole, lanes < size - whole)
