"""A board: one TOML file of its device, clock and pins. See docs/demo.md."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from bnn.build.devices import Device, find_device
from bnn.errors import BnnError
from bnn.files import StrPath

_MAX_FILE_BYTES = 2**16
_LEAST_MHZ, _MOST_MHZ = 24, 26
# How many pins each port has. None is any number, all with the same signal but for `selects`.
_REQUIRED: dict[str, int | None] = {
    **dict.fromkeys(("board_clock", "button", "uart_rx", "uart_tx"), 1),
    **{f"camera_{name}": 1 for name in ("pclk", "xclk", "vsync", "href", "scl", "sda")},
    **{"camera_data": 8, "segments": 7, "leds": 3},
}
_FLASH = tuple(f"flash_{name}" for name in ("csn", "sck", "copi", "cipo"))
_OPTIONAL: dict[str, int | None] = {
    **dict.fromkeys((*_FLASH, "vga_hsync", "vga_vsync", "vga_visible", "vga_clock"), 1),
    **dict.fromkeys(("selects", "vga_white", "vga_blue", "high")),
}
_PLL_SETTINGS = {"divr", "divf", "divq", "filter_range"}


@dataclass(frozen=True)
class Pin:
    site: str
    inverted: bool


@dataclass(frozen=True)
class Board:
    """The system clock is the board's, divided by `divide` or made by an iCE40's `pll`."""

    name: str
    device: Device
    clock_mhz: float
    pins: dict[str, tuple[Pin, ...]]
    divide: int = 1
    pll: dict[str, int] = field(default_factory=dict)
    display_places: tuple[int, ...] = ()
    flash_address: int = 0
    flash_command: str = ""
    image_command: str = ""
    notes: tuple[str, ...] = ()
    pulls: dict[str, str] = field(default_factory=dict)
    standards: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def system_mhz(self) -> float:
        if pll := self.pll:
            return self.clock_mhz * (pll["divf"] + 1) / (pll["divr"] + 1) / 2 ** pll["divq"]
        return self.clock_mhz / self.divide

    @property
    def has_flash(self) -> bool:
        return all(port in self.pins for port in _FLASH)

    def header_of(self, site: str) -> str:
        """Where a pin comes out, such as `JB3`, if it is on a header."""
        places = ((name, sites.split()) for name, sites in self.headers.items())
        return next((f"{name}{sites.index(site)}" for name, sites in places if site in sites), "")


def shipped_boards() -> dict[str, Path]:
    folder = Path(str(resources.files("bnn.demo"))) / "boards"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_board(source: StrPath) -> Board:
    """A shipped board by name, or a user's TOML file."""
    plain = {re.sub("[^a-z0-9]", "", name): path for name, path in shipped_boards().items()}
    path = plain.get(re.sub(r"[-_ ]", "", str(source).lower()), Path(source))
    if not path.is_file():
        names = ", ".join(shipped_boards())
        raise BnnError(f"There is no board {source}. Give a TOML file, or one of: {names}.")
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {_MAX_FILE_BYTES >> 10} kB")
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        settings["device"] = find_device(settings["device"])
        settings["pins"] = {port: _pins(str(text)) for port, text in settings["pins"].items()}
        settings["display_places"] = tuple(settings.get("display_places", ()))
        settings["pulls"] = {port: to.lower() for port, to in settings.get("pulls", {}).items()}
        settings["clock_mhz"] = float(settings["clock_mhz"])
        notes = settings.get("notes", ())
        settings["notes"] = tuple(notes.splitlines() if isinstance(notes, str) else notes)
        board = Board(path.stem, **settings)
        _check(board)
    except KeyError as error:
        raise BnnError(f"The board file {path} lacks {error}. See docs/demo.md.") from error
    except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError) as error:
        cause = str(error).removeprefix("Board.__init__() ")
        raise BnnError(f"Cannot use the board file {path}: {cause}. See docs/demo.md.") from error
    return board


def _pins(text: str) -> tuple[Pin, ...]:
    """Sites from bit 0, each with `!` in front if it is active low."""
    words = text.upper().replace(",", " ").split()
    if not words or not all(re.fullmatch("!?[A-Z]{0,2}[0-9]{1,3}", word) for word in words):
        raise ValueError(f"{text!r} is not a list of pins, like 'A1 !B2'")
    return tuple(Pin(word.lstrip("!"), word[0] == "!") for word in words)


def _check(board: Board) -> None:
    """What goes into HDL and constraints is checked to be only numbers and plain words."""
    counts = _REQUIRED | _OPTIONAL
    for port in (*_REQUIRED, *board.pins, *board.pulls, *board.standards):
        if port not in counts:
            raise ValueError(f"there is no port {port!r}")
        if counts[port] not in (None, len(board.pins[port])):
            raise ValueError(f"{port} needs {counts[port]} pins")
    sites = [pin.site for pins in board.pins.values() for pin in pins]
    if twice := next((site for site in sites if sites.count(site) > 1), None):
        raise ValueError(f"the pin {twice} is used twice")
    if any(pin.inverted for pin in (*board.pins["board_clock"], *board.pins["camera_sda"])):
        raise ValueError("board_clock and camera_sda cannot be inverted")
    numbers = (board.divide, board.flash_address, *board.display_places, *board.pll.values())
    if not all(type(number) is int and 0 <= number < 2**24 for number in numbers):
        raise ValueError("divide, pll, flash_address and display_places take whole numbers")
    if board.pll and (board.pll.keys() != _PLL_SETTINGS or board.device.family.name != "ice40"):
        raise ValueError(f"a pll is an iCE40's, with {', '.join(sorted(_PLL_SETTINGS))}")
    if board.divide.bit_count() != 1 or not _LEAST_MHZ <= board.system_mhz <= _MOST_MHZ:
        raise ValueError("the clock must come to about 25 MHz, by a power of two or a pll")
    selects = len(board.pins.get("selects", ()))
    if len(board.display_places) != 2 * bool(selects) or any(
        p >> selects for p in board.display_places
    ):
        raise ValueError("selects and two display_places go together")
    pulls = ["up", "down"] if board.device.family.name in ("ecp5", "xc7") else ["up"]
    if not set(board.pulls.values()) <= set(pulls):
        raise ValueError(f"a pull on this device is {' or '.join(pulls)}")
    if not board.device.part:
        raise ValueError("the device must be one chip with a known package, such as ecp5-25f")
    if board.has_flash and not board.flash_address:
        raise ValueError("flash pins need a flash_address past the bitstream")
    if not all(re.fullmatch(r"[A-Za-z0-9_. -]+", name) for name in board.standards.values()):
        raise ValueError("an I/O standard is letters, digits, spaces, points and dashes")
    texts = (
        board.flash_command,
        board.image_command,
        *board.notes,
        *board.headers,
        *board.headers.values(),
    )
    if not all(text.isprintable() for text in texts):
        raise ValueError("commands, notes and headers are single lines of text")
