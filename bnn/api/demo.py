"""`build_demo`: the camera-to-display system for a board."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bnn.api.network import NetworkLike, load
from bnn.build.cost import Resources
from bnn.build.devices import Device, find_device
from bnn.data import read_frame
from bnn.demo.bench import choose_simulator
from bnn.demo.bitstream import check_tools, make_bitstream
from bnn.demo.board import load_board
from bnn.demo.folder import demo_files, design_demo
from bnn.demo.picture import draw_showing
from bnn.demo.showing import show
from bnn.errors import BnnError
from bnn.files import StrPath, check_folder, write_folder
from bnn.progress import working
from bnn.sim.models.camera import frame_cycles
from bnn.vision import Framing
from bnn.words import plural

MAX_PICTURES = 2000


@dataclass(frozen=True)
class DemoResult:
    """For each picture, `shown` is the digit on the simulated segment pins, or None.

    `expected` is the integer model's. `latency_frames` is the longest time from the last pixel of
    a picture's first frame to its reading. `resources` and `fmax_mhz` come with a bitstream.
    `shape` is the engine's, or "pipeline".
    """

    board: str
    shape: str
    frames_per_second: float
    shown: list[int | None]
    expected: list[int | None]
    mismatches: int
    latency_frames: float | None
    simulator: str | None
    resources: Resources | None
    logic_cells: int | None
    fmax_mhz: dict[str, float] | None
    files: list[Path]


def build_demo(
    network: NetworkLike,
    board: StrPath,
    output: StrPath,
    *,
    simulate: Sequence[StrPath] = (),
    bitstream: bool = False,
    rotate: int = 0,
    mirror: bool = False,
    device: str | None = None,
    simulator: str | None = None,
    frame: tuple[int, int] = (640, 480),
    seed: int = 1,
) -> DemoResult:
    """Write the demo's HDL and constraints for a board, by name or as a TOML file.

    The pictures to `simulate` are played through a model of the camera. `rotate` and `mirror`
    turn the picture before the network sees it. `device` replaces the board's. A smaller `frame`,
    as (width, height), only serves to shorten a simulation.
    """
    plan, framing = load_board(board), Framing(*frame, rotate, mirror)
    if device:
        plan = replace(plan, device=_same_family(find_device(device), plan.device))
    if bitstream:
        check_tools(plan)
    if frame != (Framing().width, Framing().height) and (bitstream or not simulate):
        raise BnnError("The camera gives 640 × 480 pixels. Another frame is for simulation only.")
    pictures = [simulate] if isinstance(simulate, str | Path) else simulate
    if len(pictures) > MAX_PICTURES:
        raise BnnError(f"The limit is {MAX_PICTURES:,} pictures at a time. Give fewer.")
    simulator = choose_simulator(simulator) if pictures else None
    frames = [read_frame(path, framing) for path in pictures]
    demo = design_demo(load(network).graph, plan, framing)
    with working("Writing the HDL"):
        files = demo_files(demo)
    check_folder(output, files, "demo")

    showings, made = [], None
    if simulator:
        with working(f"Playing {plural(len(frames), 'picture')} to the pins in {simulator}"):
            showings = show(demo, files, frames, simulator)
    if bitstream:
        made = make_bitstream(demo, files, seed)
        files[made.name] = made.content
    for number, (played, showing) in enumerate(zip(frames, showings, strict=True), 1):
        files[f"shown-{number}.png"] = draw_showing(played, showing)
    return DemoResult(
        board=plan.name,
        shape=demo.shape,
        frames_per_second=round(plan.system_mhz * 1e6 / frame_cycles(*frame), 2),
        shown=[showing.shown for showing in showings],
        expected=[showing.expected for showing in showings],
        mismatches=sum(showing.shown != showing.expected for showing in showings),
        latency_frames=max((s.latency_frames for s in showings if s.latency_frames), default=None),
        simulator=simulator,
        resources=made.resources if made else None,
        logic_cells=made.routing.logic_cells if made else None,
        fmax_mhz={clock.clock: clock.fmax_mhz for clock in made.routing.clocks} if made else None,
        files=write_folder(output, files, "demo"),
    )


def _same_family(device: Device, usual: Device) -> Device:
    if device.family is not usual.family or not device.part:
        raise BnnError(f"This board has a device like {usual.name}, not {device.name}.")
    return device
