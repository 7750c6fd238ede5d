"""Playing frames to the demo's pins, in Verilator or GHDL."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from bnn.build.convert import to_verilog, to_vhdl
from bnn.build.templating import render
from bnn.demo.folder import IMAGE, TOP, VERILOG_SOURCES, VHDL_SOURCES, Demo, write_files
from bnn.demo.pins import PinLog
from bnn.demo.wrapper import wrapper_facts
from bnn.errors import BnnError
from bnn.rtl.demo.flash import boot_cycles
from bnn.rtl.demo.sccb import SETUP_CYCLES
from bnn.sim.ghdl import GHDL, GHDL_FLAGS, GHDL_TOOL
from bnn.sim.models.camera import Mishap, frame_cycles
from bnn.sim.models.rig import RESET_CYCLES, RigSpec, elaborate_rig
from bnn.sim.verilator import RANDOM_START, VERILATOR, compiled
from bnn.tools import first_error

SIMULATORS = {"verilator": VERILATOR, "ghdl": GHDL}
_WATCHED = (
    "segments",
    "selects",
    "leds",
    "uart_tx",
    "vga_hsync",
    "vga_vsync",
    "vga_white",
    "vga_blue",
)
_POWER_UP_CYCLES = 1000


def choose_simulator(name: str | None) -> str:
    names = [name.lower()] if name else list(SIMULATORS)
    if names[0] not in SIMULATORS:
        raise BnnError(f"The demo runs in {' or '.join(SIMULATORS)}, not {name!r}.")
    present = [name for name in names if not SIMULATORS[name].missing()]
    if not present:
        raise BnnError(f"{SIMULATORS[names[0]].missing()}.")
    return present[0]


def start_up_frames(demo: Demo) -> int:
    """How many frames pass before the camera is set up and the engine loaded."""
    framing = demo.system.framing
    cycles = _POWER_UP_CYCLES + max(SETUP_CYCLES, boot_cycles(len(demo.image)))
    return -(-cycles // frame_cycles(framing.width, framing.height))


def play(
    demo: Demo,
    files: Mapping[str, str | bytes],
    frames: Iterable[tuple[np.ndarray, Mishap]],
    simulator: str,
    host_levels: bytes = b"",
) -> PinLog:
    """Run the demo's `files` from power-up until the frames end.

    The flash holds the files' load image. `host_levels` drive the UART, one for each bit time.
    """
    board, spec = demo.board, demo.system
    watched = {name: board.pins[name] for name in _WATCHED if name in board.pins}
    facts = wrapper_facts(board, TOP) | {
        "watched": list(watched),
        "watched_bits": sum(map(len, watched.values())),
        "rig_reset_cycles": RESET_CYCLES,
    }
    rig = RigSpec(
        spec.framing.width, spec.framing.height, board.flash_address, spec.link.bit_cycles
    )
    with tempfile.TemporaryDirectory(prefix="bnn-demo-") as folder:
        work = Path(folder)
        write_files(work, {**files, "flash.bin": files.get(IMAGE, b""), "host.bin": host_levels})
        with (work / "frames.bin").open("wb") as file:
            for frame, mishap in frames:
                file.write(bytes([mishap]) + frame.tobytes())
        if simulator == "ghdl":
            bench = {
                "rig.vhd": to_vhdl(elaborate_rig(rig), "rig"),
                "bench.vhd": render("demo_bench.vhd.j2", facts),
            }
            write_files(work, bench)
            GHDL_TOOL.run(["-a", "--std=93", *VHDL_SOURCES, *bench], work)
            log = GHDL_TOOL.run(["--elab-run", "--std=93", f"{TOP}_tb", *GHDL_FLAGS], work)
        else:
            bench = {
                "bench.v": render("demo_bench.v.j2", facts),
                "rig.v": to_verilog(elaborate_rig(rig), "rig"),
            }
            write_files(work, bench)
            log = compiled(work, [*bench, *VERILOG_SOURCES], f"{TOP}_tb").run([RANDOM_START], work)
        text = (work / "pins.txt").read_text("ascii")
    if not text.endswith("end\n"):
        raise BnnError(f"{simulator} stopped early: {first_error(log)}")
    return PinLog(text, watched, board.display_places, frame_cycles(rig.width, rig.height))
