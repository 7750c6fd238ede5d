"""The whole demo: camera → digit finder → network → display, with the host link beside."""

from __future__ import annotations

from dataclasses import dataclass

from myhdl import SignalType, always, always_comb, block, concat

from bnn.rtl.demo import display
from bnn.rtl.demo.capture import CameraPins, capture
from bnn.rtl.demo.display import BLANK, NO_CAMERA, NO_FRAMES, NO_NETWORK
from bnn.rtl.demo.flash import FlashPins, flash_boot
from bnn.rtl.demo.sccb import camera_setup
from bnn.rtl.demo.share import Duplex, share
from bnn.rtl.demo.vga import VgaPins, raster
from bnn.rtl.demo.view import PICTURE_BYTES, picture_store, stored_digit, watch_samples
from bnn.rtl.link import LinkSpec, host_link
from bnn.rtl.memory import Port
from bnn.rtl.pixels import Pixels
from bnn.rtl.signals import Clocking, Parts, bit, synchroniser, vector, wire
from bnn.rtl.top import Design
from bnn.rtl.vision import digit_finder
from bnn.vision import Framing

# A third of a second, at 25 MHz: ten frames.
PATIENCE_BITS = 23


@dataclass(frozen=True)
class SystemSpec:
    """With `image_bytes`, the `network` is an engine that loads them from `flash_address`."""

    framing: Framing
    network: Design
    link: LinkSpec
    stored_beats: tuple[int, ...]
    display_places: tuple[int, ...]
    has_vga: bool
    flash_address: int
    image_bytes: int


def system_ports(selects: int) -> dict[str, tuple[str, int]]:
    """The direction and width of each port of `system` after the clock and reset; 0 is a bit."""
    inputs = {"button": 0, "uart_rx": 0, "flash_cipo": 0, "camera_sda_in": 0}
    inputs |= {"camera_pclk": 0, "camera_vsync": 0, "camera_href": 0, "camera_data": 8}
    outputs = {"camera_scl": 0, "camera_sda_low": 0, "segments": 7, "selects": max(1, selects)}
    outputs |= {"leds": 3, "uart_tx": 0, "flash_csn": 0, "flash_sck": 0, "flash_copi": 0}
    outputs |= dict.fromkeys(("vga_hsync", "vga_vsync", "vga_visible", "vga_white", "vga_blue"), 0)
    return {n: ("in", w) for n, w in inputs.items()} | {n: ("out", w) for n, w in outputs.items()}


@block
def system(
    clock: SignalType,
    resetn: SignalType,
    button: SignalType,
    uart_rx: SignalType,
    flash_cipo: SignalType,
    camera_sda_in: SignalType,
    camera_pclk: SignalType,
    camera_vsync: SignalType,
    camera_href: SignalType,
    camera_data: SignalType,
    camera_scl: SignalType,
    camera_sda_low: SignalType,
    segments: SignalType,
    selects: SignalType,
    leds: SignalType,
    uart_tx: SignalType,
    flash_csn: SignalType,
    flash_sck: SignalType,
    flash_copi: SignalType,
    vga_hsync: SignalType,
    vga_vsync: SignalType,
    vga_visible: SignalType,
    vga_white: SignalType,
    vga_blue: SignalType,
    spec: SystemSpec,
) -> Parts:
    """The clock is about 25 MHz, and also the camera's XCLK. A board's wrapper adds polarities."""
    clocking, network = Clocking(clock, resetn), spec.network
    widths = (network.input_width, network.output_width)
    camera, stored, local, host, running, design = (Duplex.of_widths(*widths) for _ in range(6))
    health, pressed, inked, tx = Health(), bit(), bit(), bit()
    beats = Port.of_size(len(spec.stored_beats), widths[0])
    peek = Port.of_size(PICTURE_BYTES, 8)
    pins = CameraPins(camera_pclk, camera_vsync, camera_href, camera_data)
    parts = [
        eye(
            clocking, spec.framing, pins, camera_scl, camera_sda_low, camera_sda_in, health, camera
        ),
        synchroniser(clock, button, pressed),
        stored_digit(clocking, spec.stored_beats, pressed, stored.requests),
        share(clocking, stored, camera, local),
        watch_samples(clocking, local.requests, beats, inked),
        face(
            clocking,
            spec.display_places,
            health,
            pressed,
            inked,
            stored,
            camera,
            local,
            segments,
            selects,
            leds,
        ),
        picture_store(clock, beats, peek),
        host_link(clocking, spec.link, uart_rx, tx, host.requests, host.replies, peek),
        wire(tx, uart_tx),
        share(clocking, host, local, running if spec.image_bytes else design),
        network.core(clocking, design.requests, design.replies, *network.arguments),
    ]
    # VHDL-93 cannot read an output port, so the flash's pins have signals of their own.
    flash = FlashPins(bit(), bit(), bit(), flash_cipo)
    if spec.image_bytes:
        boot = Duplex.of_widths(*widths)
        parts.append(flash_boot(clocking, flash, spec.flash_address, spec.image_bytes, boot))
        parts.append(share(clocking, boot, running, design))
    screen = VgaPins(bit(), bit(), bit(), bit(), bit())
    if spec.has_vga:
        picture = Port.of_size(8 * PICTURE_BYTES, 1)
        parts += [picture_store(clock, beats, picture), raster(clocking, picture, screen)]
    outputs = (
        flash_csn,
        flash_sck,
        flash_copi,
        vga_hsync,
        vga_vsync,
        vga_visible,
        vga_white,
        vga_blue,
    )
    drivers = (flash.csn, flash.sck, flash.copi, *vars(screen).values())
    return parts, [wire(driver, output) for driver, output in zip(drivers, outputs, strict=True)]


class Health:
    """The camera `answered`, frames are `arriving`, and `blink` changes with every eighth."""

    def __init__(self) -> None:
        self.answered = bit()
        self.arriving = bit()
        self.blink = bit()


@block
def eye(
    clocking: Clocking,
    framing: Framing,
    pins: CameraPins,
    scl: SignalType,
    sda_low: SignalType,
    sda_in: SignalType,
    health: Health,
    camera: Duplex,
) -> Parts:
    """One sample for each whole frame. When frames stop, the camera is sought and set up again."""
    pixels, ready, again, sda = Pixels(), bit(), bit(), bit()
    waited, frames = vector(PATIENCE_BITS + 1), vector(4)

    @always_comb
    def report() -> None:
        again.next = waited[PATIENCE_BITS]
        health.blink.next = health.arriving and not frames[3]

    @always(clocking.clock.posedge)
    def watch() -> None:
        waited.next = waited + 1
        if pixels.valid and pixels.ends_frame:
            waited.next = 0
            frames.next = frames + 1
            health.arriving.next = True
        if not ready or not clocking.resetn:
            waited.next = 0
            frames.next = 0
            health.arriving.next = False

    return (
        report,
        watch,
        synchroniser(clocking.clock, sda_in, sda),
        camera_setup(clocking, again, scl, sda_low, sda, health.answered, ready),
        capture(clocking, pins, framing.width, framing.height, ready, pixels),
        digit_finder(clocking, framing, pixels, camera.requests, bit()),
    )


@block
def face(
    clocking: Clocking,
    places: tuple[int, ...],
    health: Health,
    pressed: SignalType,
    inked: SignalType,
    stored: Duplex,
    camera: Duplex,
    local: Duplex,
    segments: SignalType,
    selects: SignalType,
    leds: SignalType,
) -> Parts:
    """The display and the LEDs: the camera answered, frames arrive, ink is seen."""
    reading, fault, stale, unloaded, ink = vector(4), vector(4), bit(), bit(), bit()

    @always_comb
    def diagnose() -> None:
        stored.replies.ready.next = True
        camera.replies.ready.next = True
        stale.next = not (health.arriving or pressed)
        ink.next = inked and (health.arriving or pressed)
        if unloaded:
            fault.next = NO_NETWORK
        elif not health.answered:
            fault.next = NO_CAMERA
        elif not health.arriving:
            fault.next = NO_FRAMES
        else:
            fault.next = BLANK

    @always_comb
    def light() -> None:
        leds.next = concat(ink, health.blink, health.answered)

    return (
        diagnose,
        light,
        display.steady_reading(clocking, local.replies, inked, stale, reading, unloaded),
        display.seven_segments(clocking, reading, fault, places, segments, selects),
    )
