"""`connect` and `run`: a design on a serial port. `listen`: a simulated one. See docs/link.md."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bnn.api.analysis import Prediction, predictions_by
from bnn.api.network import NetworkLike
from bnn.api.network import load as load_network
from bnn.errors import BnnError
from bnn.files import StrPath, write_file
from bnn.host.channel import open_channel
from bnn.host.client import Client
from bnn.host.outline import fingerprint
from bnn.host.protocol import USUAL_BAUD
from bnn.network import Graph
from bnn.progress import note, working

if TYPE_CHECKING:
    from bnn.sim.listen import Server

USUAL_TIMEOUT_SECONDS = 3.0


class Connection:
    """An open link to a design. Like a `Network`, it takes raw data, such as pixels of 0 to 255."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.client.channel.close()

    @property
    def class_names(self) -> list[str]:
        """Those of the network that the device runs now."""
        graph = self.client.outline.graph
        return graph.label_names

    @property
    def retries(self) -> int:
        """How many requests had to be sent again."""
        return self.client.channel.retries

    def load(self, network: NetworkLike) -> None:
        """Put a network on a loadable engine. One that does not fit is refused beforehand."""
        if not self.client.load(load_network(network).graph):
            note("The device has no room to describe this network, so load it in each run.")

    def scores(self, x: ArrayLike) -> np.ndarray:
        """The design's integer class scores: the first output, with classes last."""
        return self.client.scores(x)

    def outputs(self, x: ArrayLike) -> dict[str, np.ndarray]:
        """Every output's integer scores, by name."""
        return self.client.outputs(x)

    def predict(self, x: ArrayLike) -> np.ndarray:
        """The index of the best class for each sample. A tie goes to the lowest."""
        return self.scores(x).argmax(axis=-1)

    def frames(self, x: ArrayLike) -> dict[str, np.ndarray]:
        """Every output of a spiking network, by clip and frame."""
        return self.client.frames(x)

    def stream(self) -> Client:
        """Starts a clip. `step(frame)` gives a frame's outputs, and `clear()` starts the next."""
        self.client.clear()
        return self.client

    def check_runs(self, graph: Graph) -> None:
        """Refuse a device that was not built from this spiking network or backbone."""
        if self.client.outline.fingerprint != fingerprint(graph):
            raise BnnError(
                f"The design on {self.client.channel.name} was built from another network. "
                "Build this one, or name the one that it runs."
            )

    def snapshot(self) -> np.ndarray:
        """The picture that the camera demo's network last saw: 255 for ink, and 0 for paper."""
        return self.client.picture().astype(np.uint8) * 255


@dataclass(frozen=True)
class RunResult:
    """`loaded` names the network that was loaded, and `files` holds the snapshot."""

    predictions: list[Prediction]
    loaded: str | None
    retries: int
    files: list[Path]


def connect(
    port: StrPath, *, baud: int = USUAL_BAUD, timeout: float = USUAL_TIMEOUT_SECONDS
) -> Connection:
    """Open a serial port, or a pyserial URL such as `socket://127.0.0.1:5000`.

    Each request is tried for `timeout` seconds. Close the connection, or use it in a `with`.
    """
    channel = open_channel(str(port), baud, timeout)
    try:
        return Connection(Client(channel))
    except BaseException:
        channel.close()
        raise


def run(
    port: StrPath,
    files: StrPath | Sequence[StrPath] = (),
    *,
    load: NetworkLike | None = None,
    snapshot: StrPath | None = None,
    baud: int = USUAL_BAUD,
    timeout: float = USUAL_TIMEOUT_SECONDS,
) -> RunResult:
    """As `predict`, but on the design at `port`, after any network to `load` is put on it.

    `snapshot` is a PNG file for the picture that the camera demo's network last saw.
    """
    from bnn.data import read_batches

    paths = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    if not paths and load is None and snapshot is None:
        raise BnnError("There is nothing to do. Give files to classify, --load or --snapshot.")
    if snapshot is not None and Path(snapshot).suffix.lower() != ".png":
        raise BnnError(f"A snapshot is a PNG file, and {snapshot} is not. Name it like view.png.")
    network = None if load is None else load_network(load)
    predictions: list[Prediction] = []
    with connect(port, baud=baud, timeout=timeout) as device:
        # Whatever can be refused is, before a load replaces the network.
        if network:
            device.client.image(network.graph)
        elif paths and device.client.outline.graph.notes.get("backbone"):
            raise BnnError(
                f"The design on {port} is a detector's backbone. Use `bnn detect NET FILE --port`."
            )
        if paths:
            batches = read_batches(paths, network.graph if network else device.client.outline.graph)
        if snapshot is not None:
            _save_picture(device.snapshot(), snapshot)
        if network:
            with working(f"Loading {network.name}"):
                device.load(network)
        if paths:
            if not device.client.outline.named:
                note("The device has no room for the class names, so classes are numbered.")
            predictions = list(predictions_by(device.outputs, device.client.outline.graph, batches))
    written = [] if snapshot is None else [Path(snapshot)]
    return RunResult(predictions, network.name if network else None, device.retries, written)


def listen(
    build: StrPath, port: int = 0, *, simulator: str | None = None
) -> AbstractContextManager[Server]:
    """A build's design, simulated behind the real link logic, on a port of 127.0.0.1.

    Use it in a `with`. The server has a `url` for `connect`, and `serve()` runs it until `stop()`.
    Port 0 picks a free one. The default simulator is the fastest present.
    """
    from bnn.build.folder import open_build
    from bnn.sim.check import choose_simulator
    from bnn.sim.listen import open_server

    design = open_build(build)
    if design.sensor:
        raise BnnError(
            f"{build} takes a sensor's samples, not a host's. Build it without --sensing."
        )
    return open_server(design, choose_simulator(simulator, design), port)


def _save_picture(pixels: np.ndarray, path: StrPath) -> None:
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    write_file(path, content.getvalue())
