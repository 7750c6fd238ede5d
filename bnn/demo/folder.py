"""The demo's design for a board, and the files that hold it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.build.choose import NoFitError, Wishes, choose_engine
from bnn.build.convert import VHDL_PACKAGE, to_verilog, to_vhdl
from bnn.build.folder import IMAGE
from bnn.build.templating import render
from bnn.demo.board import Board
from bnn.demo.wrapper import OPEN_CONSTRAINTS, wrapper_facts, wrapper_files
from bnn.errors import BnnError
from bnn.network import Graph, dense_chain
from bnn.pack.image import load_image
from bnn.pack.packets import level_packets
from bnn.pack.program import pack_network
from bnn.pack.spec import EngineSpec
from bnn.rtl.demo.system import SystemSpec, system, system_ports
from bnn.rtl.demo.view import SIDE
from bnn.rtl.link import link_spec
from bnn.rtl.signals import Parts, bit, vector
from bnn.rtl.top import instantiate
from bnn.vision import Framing

TOP = "bnn_demo"
VHDL_SOURCES = (f"{VHDL_PACKAGE}.vhd", f"{TOP}_system.vhd", f"{TOP}.vhd")
VERILOG_SOURCES = (f"{TOP}_system.v", f"{TOP}.v")
BITSTREAMS = {"ecp5": f"{TOP}.bit", "ice40": f"{TOP}.bin"}
STORED_DIGIT = 3

_STREAM_WIDTH = 16
# A result then comes within the 30 blank lines between frames.
_MOST_CYCLES = 20_000
# What the rest of the system takes, in LUTs and in blocks of each family.
_OTHER_LUTS = 2400
_OTHER_BRAMS = {"ice40": 22, "ecp5": 12, "xc7": 6, "cyclone4": 20}


@dataclass(frozen=True)
class Demo:
    """`image` is what the board's flash must hold, if the engine starts empty."""

    board: Board
    graph: Graph
    system: SystemSpec
    image: bytes


def design_demo(graph: Graph, board: Board, framing: Framing) -> Demo:
    _check_network(graph)
    chain, engine = dense_chain(graph), _engine_for(graph, board)
    program = pack_network(chain, engine)
    image = load_image(program, engine) if engine.loadable else b""
    (stored,) = level_packets(stored_picture().reshape(1, -1) // 255, 1, _STREAM_WIDTH)
    spec = SystemSpec(
        framing=framing,
        engine=engine,
        program=None if engine.loadable else program,
        link=link_spec(engine, graph, board.system_mhz * 1e6, picture=(SIDE, SIDE)),
        stored_beats=stored.beats,
        display_places=board.display_places,
        has_vga="vga_hsync" in board.pins,
        flash_address=board.flash_address,
        image_bytes=len(image),
    )
    return Demo(board, graph, spec, image)


def demo_files(demo: Demo) -> dict[str, str | bytes]:
    board, name = demo.board, f"{TOP}_system"
    wrapper = wrapper_files(board, TOP, VHDL_SOURCES)
    facts = wrapper_facts(board, TOP) | {
        "commands": _commands(demo),
        "constraints": [file for file in wrapper if not file.endswith((".v", ".vhd"))],
        "open_flow": board.device.family.name in OPEN_CONSTRAINTS,
        "loadable": bool(demo.image),
        "stored_digit": STORED_DIGIT,
    }
    return {
        **wrapper,
        f"{name}.vhd": to_vhdl(_elaborate(demo), name),
        f"{name}.v": to_verilog(_elaborate(demo), name),
        f"{VHDL_PACKAGE}.vhd": render("support.vhd.j2", {}),
        **({IMAGE: demo.image} if demo.image else {}),
        "README.md": render("demo_README.md.j2", facts),
    }


def stored_picture() -> np.ndarray:
    """A 3, drawn as two arcs, in MNIST's manner: 0 or 255."""
    y, x = np.mgrid[:SIDE, :SIDE]
    arcs = [
        (np.abs(np.hypot((x - 13) / 1.25, y - row) - radius) < 1.3) & (x >= left)
        for row, radius, left in ((9.5, 4, 10), (18, 4.5, 9))
    ]
    gap = (x < 12) & (y > 7) & (y < 20)
    return ((arcs[0] | arcs[1]) & ~gap).astype(np.uint8) * 255


def _check_network(graph: Graph) -> None:
    """The finder gives ink as 255 and paper as 0, and the display shows the class's index."""
    layer = dense_chain(graph).input
    if layer.thresholds.shape[1] > 1:
        layer.refuse("takes shades of grey, and the demo gives one bit a pixel. Try camera-digits")
    sides = [size for size in layer.shape if size != 1]
    low, high = layer.raw_range or (-math.inf, math.inf)
    tells_ink = ((max(low, 0) <= layer.thresholds) & (layer.thresholds < min(high, 255))).all()
    if sides not in ([SIDE, SIDE], [SIDE * SIDE]) or not tells_ink:
        raise BnnError(
            f"The demo needs a network that takes {SIDE} × {SIDE} pictures of light ink on black, "
            f"and this one takes the shape {layer.shape}. Try camera-digits."
        )
    if any(graph.class_name(n) != str(n) for n in range(graph.classes)) or graph.classes > 10:
        raise BnnError("The display shows digits, so the classes must be 0, 1, 2… in that order.")


def _engine_for(graph: Graph, board: Board) -> EngineSpec:
    device = board.device
    left = device.within(
        device.luts - _OTHER_LUTS, device.brams - _OTHER_BRAMS.get(device.family.name, 24)
    )
    if not board.has_flash:
        left = replace(left, sprams=0)
    wishes = Wishes(batch=1, stream_width=_STREAM_WIDTH, cycles=_MOST_CYCLES, device=left)
    try:
        return choose_engine(dense_chain(graph), wishes)
    except NoFitError as error:
        raise BnnError(
            f"The network does not fit {device.name} beside the camera's logic: {error.cause}. "
            "Use a smaller one, such as camera-digits."
        ) from error


def _elaborate(demo: Demo) -> Parts:
    ports = system_ports(len(demo.board.pins.get("selects", ())))
    signals = [vector(width) if width else bit() for _, width in ports.values()]
    return instantiate(system, bit(), bit(), *signals, demo.system)


def _commands(demo: Demo) -> list[str]:
    board, family = demo.board, demo.board.device.family.name
    if (
        demo.system.framing.width != Framing().width
        or demo.system.framing.height != Framing().height
    ):
        return ["# For simulation only: this design takes smaller frames than the camera gives."]
    build = {
        "xc7": "vivado -mode batch -source vivado.tcl",
        "cyclone4": "quartus_sh -t quartus.tcl",
    }
    commands = [build.get(family, "# `bnn demo --bitstream` writes the bitstream.")]
    commands += [board.image_command] if demo.image else []
    commands.append(board.flash_command)
    words = {
        "{top}": TOP,
        "{bitstream}": BITSTREAMS.get(family, ""),
        "{image}": IMAGE,
        "{address}": str(board.flash_address),
    }
    for word, value in words.items():
        commands = [command.replace(word, value) for command in commands]
    return [command for command in commands if command]
