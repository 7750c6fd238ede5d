"""Serving a simulated design on a loopback socket, as if it were on a serial port."""

from __future__ import annotations

import contextlib
import select
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

from bnn.build.folder import Build
from bnn.errors import BnnError, CheckError
from bnn.host.protocol import BITS_PER_BYTE, DELIMITER, MAX_FRAME_BYTES
from bnn.pack.spec import EngineSpec
from bnn.plan.designs import reply_beats
from bnn.progress import working
from bnn.sim.driver import Options, Simulator
from bnn.sim.listen_pins import BIT_CYCLES, WAIT, Pins, simulated_pins

LOOPBACK = "127.0.0.1"
_MAX_PORT = 65535
_CYCLES_A_DROPPED_BYTE = 4
_BUSY_SIGN_SECONDS, _STOP_CHECK_SECONDS, _SEND_SECONDS = 0.04, 0.2, 5.0


class Server:
    """Serves one client after another. The design keeps its state between them, as a board does."""

    def __init__(self, listener: socket.socket, pins: Pins, simulator: str, patience: int) -> None:
        self.url = f"socket://{LOOPBACK}:{listener.getsockname()[1]}"
        self.simulator = simulator
        self._listener, self._pins = listener, pins
        self._most_waits = patience // (BIT_CYCLES * BITS_PER_BYTE)
        self._stopping = threading.Event()

    def serve(self) -> None:
        """Run until `stop` is called from another thread, or until an interrupt."""
        with ThreadPoolExecutor(1) as simulation:
            try:
                while self._readable(self._listener):
                    # A client may go at any moment, and the next is then served.
                    with contextlib.suppress(OSError), self._listener.accept()[0] as client:
                        self._attend(client, simulation)
            finally:
                self.stop()

    def stop(self) -> None:
        self._stopping.set()

    def play(self, sent: bytes) -> bytes:
        """Put bytes on the `rx` pin, and give all that `tx` sends until the link is idle."""
        heard, pace = b"", self._pins.pace
        pieces = [list(sent[start : start + pace]) for start in range(0, len(sent), pace)]
        for orders in pieces + [[WAIT] * pace] * (self._most_waits // pace):
            piece, idle = self._pins.run(orders)
            heard += piece
            if self._stopping.is_set() or (idle and orders[0] == WAIT):
                return heard
        raise CheckError("The simulated design is stuck: it takes no input, or gives no reply.")

    def _attend(self, client: socket.socket, simulation: ThreadPoolExecutor) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.settimeout(_SEND_SECONDS)
        while self._readable(client) and (sent := client.recv(MAX_FRAME_BYTES)):
            playing: Future[bytes] = simulation.submit(self.play, sent)
            # Delimiters between frames mean nothing, and keep the client from giving up.
            while not wait([playing], _BUSY_SIGN_SECONDS).done:
                client.sendall(bytes([DELIMITER]))
            client.sendall(playing.result())

    def _readable(self, source: socket.socket) -> bool:
        while not self._stopping.is_set():
            if select.select([source], [], [], _STOP_CHECK_SECONDS)[0]:
                return True
        return False


@contextmanager
def open_server(build: Build, simulator: Simulator, port: int) -> Iterator[Server]:
    """Port 0 picks a free one. Leaving the context closes the socket and ends the simulator."""
    if not 0 <= port <= _MAX_PORT:
        raise BnnError(f"There is no port {port}. Use 1 to {_MAX_PORT}, or 0 for a free one.")
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(socket.create_server((LOOPBACK, port)))
        except OSError as error:
            raise BnnError(
                f"Cannot listen on port {port}: it is taken or reserved. Use 0 for a free one."
            ) from error
        with working(f"Starting {build.name} in {simulator.name}"):
            pins = stack.enter_context(simulated_pins(build, simulator.name))
        patience = Options().bench_settings(build)["patience"]
        yield Server(listener, pins, simulator.name, patience + _discarding_cycles(build))


def _discarding_cycles(build: Build) -> int:
    """A new session waits while the link drops, byte by byte, a map that the last one left."""
    if isinstance(build.spec, EngineSpec):
        return 0
    beats = reply_beats(build.graph, build.spec)
    return _CYCLES_A_DROPPED_BYTE * beats * build.spec.output_width // 8
