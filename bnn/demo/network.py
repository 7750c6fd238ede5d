"""The hardware that runs the demo's network, in what the camera's logic leaves of a board."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass, replace

from bnn.build.balance import Balanced, NoPipelineError, PipelineWishes, balance
from bnn.build.choose import NoFitError, Wishes, choose_engine
from bnn.build.devices import Device
from bnn.build.folder import engine_design, pipeline_design
from bnn.demo.board import Board
from bnn.errors import BnnError
from bnn.network import DenseChain, Graph, Input, Reshape, dense_chain
from bnn.pack.image import load_image
from bnn.pack.program import pack_network
from bnn.plan.designs import Spec
from bnn.rtl.top import Design
from bnn.sim.models.camera import frame_cycles
from bnn.vision.framing import SIDE, VGA, Framing

STREAM_WIDTH = 16

# A result then comes within the 30 blank lines between frames.
_MOST_CYCLES = 20_000
# A pipeline that fits no other way may take longer, within what the finder leaves of a frame.
_PIPELINE_CYCLES = (_MOST_CYCLES, 60_000, 150_000)
_SHARE_OF_A_FRAME = 0.4
# What the rest of the system takes, in LUTs and in blocks of each family.
_OTHER_LUTS = 2400
_OTHER_BRAMS = {"ice40": 22, "ecp5": 12, "xc7": 6, "cyclone4": 20}


@dataclass(frozen=True)
class Fitted:
    """`graph` has only the output that the display shows. `image` loads an empty engine."""

    graph: Graph
    spec: Spec
    design: Design
    shape: str
    image: bytes = b""


def fit_network(graph: Graph, board: Board, framing: Framing) -> Fitted:
    """The engine where that can run the network, and else a pipeline."""
    graph, device = _classifier(graph), board.device
    left = device.within(
        device.luts - _OTHER_LUTS, device.brams - _OTHER_BRAMS.get(device.family.name, 24)
    )
    if not board.has_flash:
        left = replace(left, sprams=0)
    try:
        chain = dense_chain(graph)
    except BnnError:
        chain = None
    _check_network(graph, chain.input if chain else graph.input)
    try:
        return _engine(graph, chain, left) if chain else _pipeline(graph, left, framing)
    except (NoFitError, NoPipelineError) as error:
        raise BnnError(
            f"The network does not fit {device.name} beside the camera's logic: {error.cause}. "
            "Use a smaller one, or a larger device."
        ) from error


def _classifier(graph: Graph) -> Graph:
    """With the first output alone, as a flat row, and for pictures of the finder's size."""
    if graph.spiking:
        raise BnnError("The demo classifies single pictures, so it cannot run a spiking network.")
    first = graph.outputs[0]
    graph = graph.at_shape(tuple(size or SIDE for size in graph.input.shape))
    tensor = graph.tensors[first]
    if tensor.size != tensor.channels:
        raise BnnError(
            f"The display shows one digit, and the output {first!r} has the shape {tensor.shape}. "
            "Use a network that classifies the whole picture."
        )
    if len(graph.outputs) > 1:
        graph = replace(graph, outputs=(first,))
        graph = replace(graph, layers=tuple(graph.used_layers()))
    if len(tensor.shape) == 1:
        return graph
    flat = Reshape(max(graph.tensors, key=len) + "_flat", (first,), (tensor.channels,))
    return replace(graph, layers=(*graph.layers, flat), outputs=(flat.name,))


def _check_network(graph: Graph, layer: Input) -> None:
    """The finder gives ink as 255 and paper as 0, and the display shows the class's index."""
    if layer.thresholds.shape[1] > 1:
        layer.refuse("takes shades of grey, and the demo gives one bit a pixel. Try camera-digits")
    sides = [size for size in layer.shape if size != 1]
    low, high = layer.raw_range or (-math.inf, math.inf)
    tells_ink = ((max(low, 0) <= layer.thresholds) & (layer.thresholds < min(high, 255))).all()
    # The finder sends rows, and such an input would take columns.
    turned = layer.channels_first and layer.shape[0] == SIDE
    if sides not in ([SIDE, SIDE], [SIDE * SIDE]) or not tells_ink or turned:
        raise BnnError(
            f"The demo needs a network that takes {SIDE} × {SIDE} pictures of light ink on black, "
            f"and this one takes the shape {layer.shape}. Try camera-digits."
        )
    if any(graph.class_name(n) != str(n) for n in range(graph.classes)) or graph.classes > 10:
        raise BnnError("The display shows digits, so the classes must be 0, 1, 2… in that order.")


def _engine(graph: Graph, chain: DenseChain, left: Device) -> Fitted:
    wishes = Wishes(batch=1, stream_width=STREAM_WIDTH, cycles=_MOST_CYCLES, device=left)
    spec = choose_engine(chain, wishes)
    program = pack_network(chain, spec)
    design = engine_design(spec, None if spec.loadable else program)
    image = load_image(program, spec) if spec.loadable else b""
    return Fitted(graph, spec, design, str(spec.shape), image)


def _pipeline(graph: Graph, left: Device, framing: Framing) -> Fitted:
    found = _first_that_fits(graph, left)
    latency = found.timing.latency
    most = int(_SHARE_OF_A_FRAME * frame_cycles(framing.width, framing.height))
    if latency > most:
        remedy = "a smaller network" if framing.width >= VGA.width else "a larger --frame"
        raise BnnError(
            f"The network takes {latency:,} cycles on {left.name}, and a frame of "
            f"{framing.width} × {framing.height} leaves {most:,}. Use {remedy}."
        )
    # The finder drops frames while it is held up, so the intake has room for a whole sample.
    links, depths = found.pipeline.links, list(found.spec.depths)
    for n in found.pipeline.links_from(0):
        depths[n] = max(depths[n], links[n].format.beats)
    spec = replace(found.spec, depths=tuple(depths))
    return Fitted(graph, spec, pipeline_design(spec, found.pipeline), "pipeline")


def _first_that_fits(graph: Graph, left: Device) -> Balanced:
    *faster, slowest = (PipelineWishes(n, left, STREAM_WIDTH, True) for n in _PIPELINE_CYCLES)
    for wishes in faster:
        with contextlib.suppress(NoPipelineError):
            return balance(graph, wishes)
    return balance(graph, slowest)
