"""What a test bench plays to a design, and what it should get back. See docs/simulation.md."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum

import numpy as np

from bnn.data.dataset import check_size
from bnn.data.windows import all_windows, shaped_for
from bnn.network import Graph, Input, dense_chain
from bnn.pack.image import load_image
from bnn.pack.packets import Packet, request, status_packet
from bnn.pack.program import pack_network
from bnn.pack.shape import ceil_div
from bnn.pack.spec import EngineSpec, Request, Status
from bnn.plan.designs import Spec, reply_packets, sample_packets
from bnn.rtl.sensing.spec import Sensor

_FAR = 1e300
SYNTHETIC_FRAMES = 3


class Action(IntEnum):
    SEND = 0
    AWAIT_REPLIES = 1
    RESET = 2


class Script:
    """`lines` are (action, user, last, data). `expected` are the replies since the last reset."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.lines: list[tuple[int, int, int, int]] = []
        self.expected: list[Packet] = []

    def send(self, packet: Packet, reply: Packet) -> None:
        self.lines += [(Action.SEND, *beat) for beat in _beats([packet])]
        self.expected.append(reply)

    def send_part(self, packet: Packet, beats: int) -> None:
        """The start of a packet, for a reset to cut off."""
        self.lines += [(Action.SEND, packet.kind, 0, beat) for beat in packet.beats[:beats]]

    def send_samples(self, graph: Graph, raw: np.ndarray) -> None:
        samples, replies = (
            sample_packets(graph, raw, self.spec),
            reply_packets(graph, raw, self.spec),
        )
        for sample, reply in zip(samples, replies, strict=True):
            self.send(sample, reply)

    def send_rows(self, graph: Graph, sensor: Sensor, rows: np.ndarray) -> None:
        """A sensor's raw rows, from a reset on. The design ignores `last`, which tells the bench
        that a window is complete, and so a reply due."""
        codes, cut = sensor.codes_of(rows), sensor.cut
        ends = np.zeros(codes.shape, int)
        ends[cut.span - 1 :: cut.stride, -1] = 1
        beats = zip(ends.flat, (codes % (1 << sensor.stream_width)).flat, strict=True)
        self.lines += [(Action.SEND, Request.SAMPLE, int(end), int(code)) for end, code in beats]
        windows = shaped_for(graph.input, all_windows(rows.astype(np.float64), cut))
        self.expected += reply_packets(graph, windows, self.spec)

    def send_image(self, image: bytes, verdict: Status = Status.DONE) -> None:
        self.send(request(Request.LOAD, image, self.spec.stream_width), status_packet(verdict))

    def load(self, graph: Graph) -> None:
        assert isinstance(self.spec, EngineSpec)
        self.send_image(load_image(pack_network(dense_chain(graph), self.spec), self.spec))
        self.await_replies()

    def await_replies(self) -> None:
        self.lines.append((Action.AWAIT_REPLIES, 0, 0, 0))

    def reset(self, after_cycles: int = 0) -> None:
        """Hold reset for a single cycle. Replies that are still owed never come."""
        self.lines.append((Action.RESET, 0, 0, after_cycles))
        self.expected.clear()

    def stimulus_text(self) -> str:
        return "".join(f"{a:d} {user:d} {last:d} {data:X}\n" for a, user, last, data in self.lines)

    def expected_text(self) -> str:
        return "".join(f"{u:d} {last:d} {data:X}\n" for u, last, data in _beats(self.expected))


def synthetic_samples(graph: Graph, count: int) -> np.ndarray:
    """Seeded random raw data, spread evenly over the input's levels. Clips have three frames."""
    layer = graph.input
    shape = (
        count,
        *[SYNTHETIC_FRAMES] * layer.clips,
        *(size or 1 for size in layer.channels_last_shape),
    )
    # The legacy generator's stream is frozen, so builds are the same under every NumPy.
    draws = np.random.RandomState(0).random_sample(shape)
    raws = _raw_levels(layer)
    levels = raws.shape[1] - 1 - (draws * raws.shape[1]).astype(np.uint8)
    samples = raws[np.arange(len(raws)), levels]
    return np.moveaxis(samples, -1, -len(layer.shape)) if layer.channels_first else samples


def synthetic_rows(graph: Graph, sensor: Sensor, windows: int) -> np.ndarray:
    """As `synthetic_samples`, but the raw values of a sensor's codes."""
    cut, layer, step = sensor.cut, graph.input, sensor.cut.step or 1
    length = cut.span + (windows - 1) * cut.stride
    check_size("The synthetic rows", (length, sensor.channels), 8)
    samples = synthetic_samples(graph, ceil_div(length, cut.span))
    samples = np.moveaxis(samples, 1, -1) if layer.channels_first else samples
    levels = samples.reshape(-1, sensor.channels).repeat(cut.decimate, axis=0)[:length]
    # The averages fall on both sides of the thresholds.
    codes = np.rint(levels.clip(-_FAR * min(1, step), _FAR * min(1, step)) / step)
    codes += np.random.RandomState(1).randint(-1, 2, codes.shape)
    if layer.raw_range:
        codes = codes.clip(np.ceil(layer.raw_range[0] / step), layer.raw_range[1] // step)
    return codes.clip(sensor.codes[0], sensor.codes[-1]) * step


def _raw_levels(layer: Input) -> np.ndarray:
    """For each row of thresholds, a raw value of each level that the raw range allows."""
    limits = layer.thresholds.clip(-_FAR, _FAR)
    first, last = limits[:, :1], limits[:, -1:]
    low, high = layer.raw_range or (first - 1, last + np.abs(last) + 1)
    # A value at a threshold does not exceed it, so it has the level below.
    raws = np.hstack(
        [np.broadcast_to(low, first.shape), limits[:, 1:], np.broadcast_to(high, last.shape)]
    )
    if layer.whole:
        return np.floor(raws).clip(np.ceil(low), np.floor(high))
    return raws.clip(low, high)


def _beats(packets: Iterable[Packet]) -> Iterator[tuple[int, int, int]]:
    for packet in packets:
        for count, beat in enumerate(packet.beats, 1):
            yield packet.kind, count == len(packet.beats), beat
