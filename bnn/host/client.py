"""A design behind a host link: its network, its scores and its picture."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from bnn.errors import BnnError, CheckError
from bnn.host import description as records
from bnn.host.channel import Channel
from bnn.host.outline import Outline
from bnn.host.protocol import (
    ENDS_PACKET_BIT,
    MAX_PAYLOAD,
    PAGE_BYTES,
    Command,
    Response,
    reply_beat_bytes,
)
from bnn.network import Graph, dense_chain, reference
from bnn.network.raw import checked_batch, checked_frame
from bnn.pack.image import load_image
from bnn.pack.packets import Packet, request, signed_beats, status_packet
from bnn.pack.program import pack_network
from bnn.pack.shape import ceil_div
from bnn.pack.spec import EngineSpec, Reply, Request, Status
from bnn.plan.designs import reply_beats, reply_values, sample_packets
from bnn.plan.packets import has_label
from bnn.plan.spiking.packets import frame_packet
from bnn.plan.spiking.spec import SpikingSpec
from bnn.progress import counted

_EMPTY = (
    "The engine on {} is empty: no network is loaded, or the last load was cut off. "
    "Load one with --load NET."
)


class Client:
    """One session with a device. It learns all that it needs from the device itself."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._in_packet = False
        state = self._exchange(Command.OPEN)
        self.description = records.read_design(self._read_record(Command.READ_DESIGN))
        self.spec = spec = self.description.spec
        self._outline = self.description.network
        if isinstance(spec, EngineSpec) and spec.loadable and state.replaced:
            self._outline = None
            if state.noted:
                self._outline = records.read_note(self._read_record(Command.READ_NOTE), spec)

    @property
    def outline(self) -> Outline:
        """The input and the classes of the network that the device runs now."""
        if self._outline is None:
            raise BnnError(_EMPTY.format(self.channel.name))
        return self._outline

    def image(self, graph: Graph) -> bytes:
        """Pack a network for this device, or refuse it. Nothing is sent."""
        if not isinstance(self.spec, EngineSpec):
            raise BnnError(
                f"The design on {self.channel.name} is a pipeline, which has its network built "
                "in. Build another for this network, or an engine with --loadable."
            )
        if not self.spec.loadable:
            raise BnnError(
                f"The design on {self.channel.name} has its network built in. Build it with "
                "--loadable to load others."
            )
        return load_image(pack_network(dense_chain(graph), self.spec), self.spec)

    def load(self, graph: Graph) -> bool:
        """Put a network on the engine. False if later sessions will not find it described."""
        image = self.image(graph)
        self._outline = None
        reply = self._transact(Request.LOAD, image, 1)
        if reply != status_packet(Status.DONE):
            raise self._refusal(reply, "the network")
        self._outline = Outline(graph)
        note = records.note_record(graph, self.description.note_bytes)
        if note is None:
            return False
        # Page 0 goes last, as writing it declares the note whole.
        for page in reversed(range(ceil_div(len(note), PAGE_BYTES))):
            content = note[page * PAGE_BYTES :][:PAGE_BYTES].ljust(PAGE_BYTES, b"\0")
            self._exchange(Command.WRITE_NOTE, page, content)
        return True

    def scores(self, raw: ArrayLike) -> np.ndarray:
        """The first output."""
        return self.outputs(raw)[self.outline.graph.outputs[0]]

    def outputs(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        """The device's integer scores for each output, with the raw samples on the first axis."""
        graph = self.outline.graph
        if graph.spiking:
            return reference.totals(graph, self.frames(raw))
        samples = sample_packets(graph, raw, self.spec)
        shapes = {name: graph.tensors[name].sizes for name in graph.outputs}
        outputs = {name: np.empty((len(samples), *shapes[name]), np.int64) for name in shapes}
        for n, sample in enumerate(counted(samples, "Samples run")):
            for name, values in self._values(graph, sample).items():
                outputs[name][n] = values.reshape(shapes[name])
        return outputs

    def frames(self, raw: ArrayLike) -> dict[str, np.ndarray]:
        """A spiking network's outputs, by clip and frame."""
        graph = self._spiking_graph()
        clips = checked_batch(graph.input, raw)
        shapes = {name: (*clips.shape[:2], *graph.tensors[name].sizes) for name in graph.outputs}
        outputs = {name: np.empty(shape, np.int64) for name, shape in shapes.items()}
        for place in counted([*np.ndindex(clips.shape[:2])], "Frames run"):
            if not place[1]:
                self.clear()
            for name, values in self.step(clips[place]).items():
                outputs[name][place] = values
        return outputs

    def step(self, frame: ArrayLike) -> dict[str, np.ndarray]:
        """The outputs for a clip's next raw frame."""
        graph = self._spiking_graph()
        assert isinstance(self.spec, SpikingSpec)
        packet = frame_packet(graph, checked_frame(graph.input, frame), self.spec)
        values = self._values(graph, packet)
        return {name: flat.reshape(graph.tensors[name].sizes) for name, flat in values.items()}

    def clear(self) -> None:
        """Start a new clip."""
        self._spiking_graph()
        reply = self._transact(Request.CLEAR, bytes(self.spec.stream_width // 8), 1)
        if reply != status_packet(Status.DONE):
            raise self._refusal(reply, "to clear its state")

    def _spiking_graph(self) -> Graph:
        if not isinstance(self.spec, SpikingSpec):
            raise BnnError(
                f"The design on {self.channel.name} takes samples, not the frames of a clip. "
                "Build a spiking network."
            )
        return self.outline.graph

    def picture(self) -> np.ndarray:
        """The bits behind the peek port, as a boolean picture."""
        if self.description.picture is None:
            raise BnnError(
                f"The design on {self.channel.name} has no picture. Only one from `bnn demo` has."
            )
        height, width = self.description.picture
        content = self._read_pages(Command.READ_PEEK, 0, ceil_div(height * width, 8))
        bits = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
        return bits[: height * width].reshape(height, width).astype(bool)

    def _values(self, graph: Graph, sample: Packet) -> dict[str, np.ndarray]:
        """Each output's values, flat. The label only serves as a check."""
        spec, first = self.spec, graph.outputs[0]
        content = b"".join(b.to_bytes(spec.stream_width // 8, "little") for b in sample.beats)
        beats = reply_beats(graph, spec)
        reply = self._transact(Request.SAMPLE, content, beats)
        if reply.kind != Reply.SCORES:
            raise self._refusal(reply, "a sample")
        if len(reply.beats) != beats:
            raise self._nonsense()
        if isinstance(spec, EngineSpec):
            values = {first: np.array(signed_beats(reply, 8 * reply_beat_bytes(spec)))}
        else:
            values = reply_values(graph, reply, spec)
        if has_label(graph) and not graph.spiking:
            values[first], label = values[first][:-1], values[first][-1]
            if label != values[first].argmax():
                raise self._nonsense()
        return values

    def _transact(self, kind: Request, content: bytes, most_beats: int) -> Packet:
        """Feed one packet in pieces, of whole beats where those fit, and fetch its reply."""
        if self._in_packet:
            raise BnnError(f"A transfer to {self.channel.name} was cut off. Connect again.")
        self._in_packet = True
        step = MAX_PAYLOAD - MAX_PAYLOAD % (self.spec.stream_width // 8) or MAX_PAYLOAD
        for start in range(0, len(content), step):
            ends = start + step >= len(content)
            argument = kind | ends << ENDS_PACKET_BIT
            response = self._exchange(Command.FEED, argument, content[start : start + step])
        reply, size = bytearray(response.payload), reply_beat_bytes(self.spec)
        while response.more and response.payload and len(reply) < most_beats * size:
            response = self._exchange(Command.FEED)
            reply += response.payload
        if response.more or not reply or len(reply) % size:
            raise self._nonsense()
        self._in_packet = False
        return request(response.kind, bytes(reply), 8 * size)

    def _read_record(self, command: Command) -> bytes:
        start = self._read_pages(command, 0, PAGE_BYTES)
        size = records.record_bytes(start)
        return (start + self._read_pages(command, 1, size))[:size]

    def _read_pages(self, command: Command, first_page: int, end: int) -> bytes:
        numbers = range(first_page, ceil_div(end, PAGE_BYTES))
        pages = [self._exchange(command, page).payload for page in numbers]
        if any(len(page) != PAGE_BYTES for page in pages):
            raise self._nonsense()
        return b"".join(pages)

    def _exchange(self, command: Command, argument: int = 0, payload: bytes = b"") -> Response:
        response = self.channel.exchange(command, argument, payload)
        if not response.in_session:
            raise BnnError(
                f"The device on {self.channel.name} was reset, or gave up waiting in mid-packet. "
                "Run again."
            )
        return response

    def _refusal(self, reply: Packet, subject: str) -> BnnError:
        if reply == status_packet(Status.NO_NETWORK):
            return BnnError(_EMPTY.format(self.channel.name))
        if reply.kind != Reply.ERROR or reply.beats[-1] not in list(Status):
            return self._nonsense()
        cause = Status(reply.beats[-1]).name.lower().replace("_", " ")
        return CheckError(
            f"The design on {self.channel.name} refused {subject}: {cause}. Reset it, and retry."
        )

    def _nonsense(self) -> CheckError:
        return CheckError(
            f"The design on {self.channel.name} gave a reply that does not match its description. "
            "Check that it meets timing, and reset it."
        )
