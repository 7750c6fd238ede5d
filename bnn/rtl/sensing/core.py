"""The sensing block, alone and in front of a design."""

from __future__ import annotations

from myhdl import always, block

from bnn.pack.shape import index_bits
from bnn.rtl.counters import index
from bnn.rtl.fifo import Flow
from bnn.rtl.sensing.averaging import summer
from bnn.rtl.sensing.encoder import encoder
from bnn.rtl.sensing.ring import Piece, packer, ring
from bnn.rtl.sensing.spec import SensingSpec
from bnn.rtl.signals import Clocking, Parts, Stream, like, wire
from bnn.rtl.top import Design


def sensing_design(spec: SensingSpec, packet_width: int) -> Design:
    return Design(spec.sensor.stream_width, packet_width, sensing, (spec,))


def sensed_design(spec: SensingSpec, inner: Design) -> Design:
    return Design(spec.sensor.stream_width, inner.output_width, sensed, (spec, inner))


@block
def sensing(clocking: Clocking, source: Stream, sink: Stream, spec: SensingSpec) -> Parts:
    """A sample a beat comes in, whatever its `user` and `last`, and a packet a window goes out.

    It takes a sample every clock until the ring is full, and drops none. Reset forgets all samples,
    so the next one is the first channel's, and begins a window.
    """
    sensor, bits = spec.sensor, spec.sensor.bits
    samples, sums = Flow.of_width(bits), Flow.of_width(index_bits(len(sensor.sums)))
    levels, channel, piece = Flow.of_width(spec.level_bits), index(sensor.channels), Piece.of(spec)

    @always(clocking.clock.posedge)
    def accept() -> None:
        samples.data.next = source.data[bits:]
        samples.valid.next = clocking.resetn and source.valid and source.ready

    return (
        accept,
        # MyHDL writes broken VHDL for a vector port that nothing reads.
        wire(source.user, like(source.user)),
        summer(clocking, sensor, samples, sums, channel),
        encoder(clocking, sensor.least_sums(spec.layer) - sensor.sums[0], sums, channel, levels),
        ring(clocking, spec, levels, source.ready, piece),
        packer(clocking, spec.packing, piece, sink),
    )


@block
def sensed(
    clocking: Clocking, source: Stream, sink: Stream, spec: SensingSpec, inner: Design
) -> Parts:
    packets = Stream.of_width(inner.input_width)
    return (
        sensing(clocking, source, packets, spec),
        inner.core(clocking, packets, sink, *inner.arguments),
    )
