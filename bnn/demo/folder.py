"""The demo's design for a board, and the files that hold it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.build.convert import VHDL_PACKAGE, to_verilog, to_vhdl
from bnn.build.folder import IMAGE
from bnn.build.templating import render
from bnn.demo.board import Board
from bnn.demo.network import STREAM_WIDTH, fit_network
from bnn.demo.wrapper import OPEN_CONSTRAINTS, wrapper_facts, wrapper_files
from bnn.files import write_file
from bnn.network import Graph
from bnn.pack.packets import level_packets
from bnn.rtl.demo.system import SystemSpec, system, system_ports
from bnn.rtl.link import link_spec
from bnn.rtl.signals import Parts, bit, vector
from bnn.rtl.top import instantiate
from bnn.vision.framing import SIDE, VGA, Framing

TOP = "bnn_demo"
VHDL_SOURCES = (f"{VHDL_PACKAGE}.vhd", f"{TOP}_system.vhd", f"{TOP}.vhd")
VERILOG_SOURCES = (f"{TOP}_system.v", f"{TOP}.v")
BITSTREAMS = {"ecp5": f"{TOP}.bit", "ice40": f"{TOP}.bin"}
STORED_DIGIT = 3


@dataclass(frozen=True)
class Demo:
    """`image` is what the board's flash must hold, if the engine starts empty.

    `shape` is the engine's, or "pipeline".
    """

    board: Board
    graph: Graph
    system: SystemSpec
    image: bytes
    shape: str


def design_demo(graph: Graph, board: Board, framing: Framing) -> Demo:
    fitted = fit_network(graph, board, framing)
    (stored,) = level_packets(stored_picture().reshape(1, -1) // 255, 1, STREAM_WIDTH)
    spec = SystemSpec(
        framing=framing,
        network=fitted.design,
        link=link_spec(fitted.spec, fitted.graph, board.system_mhz * 1e6, picture=(SIDE, SIDE)),
        stored_beats=stored.beats,
        display_places=board.display_places,
        has_vga="vga_hsync" in board.pins,
        flash_address=board.flash_address,
        image_bytes=len(fitted.image),
    )
    return Demo(board, fitted.graph, spec, fitted.image, fitted.shape)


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


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        write_file(folder / name, content)


def stored_picture() -> np.ndarray:
    """A 3, drawn as two arcs, in MNIST's manner: 0 or 255."""
    y, x = np.mgrid[:SIDE, :SIDE]
    arcs = [
        (np.abs(np.hypot((x - 13) / 1.25, y - row) - radius) < 1.3) & (x >= left)
        for row, radius, left in ((9.5, 4, 10), (18, 4.5, 9))
    ]
    gap = (x < 12) & (y > 7) & (y < 20)
    return ((arcs[0] | arcs[1]) & ~gap).astype(np.uint8) * 255


def _elaborate(demo: Demo) -> Parts:
    ports = system_ports(len(demo.board.pins.get("selects", ())))
    signals = [vector(width) if width else bit() for _, width in ports.values()]
    return instantiate(system, bit(), bit(), *signals, demo.system)


def _commands(demo: Demo) -> list[str]:
    board, family = demo.board, demo.board.device.family.name
    if (demo.system.framing.width, demo.system.framing.height) != (VGA.width, VGA.height):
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
