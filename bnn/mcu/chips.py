"""Cores and their compilers, and the flash and RAM of chips that users name."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass

from bnn.errors import BnnError

AVR_ARRAY_BYTES = 2**15 - 1
_ARM = ("-mthumb", "-O2")


@dataclass(frozen=True)
class Core:
    """`prefix` is that of the GNU tools for it, and `package` Debian's name for them."""

    name: str
    prefix: str
    flags: tuple[str, ...]
    package: str

    def missing(self) -> str | None:
        found = shutil.which(f"{self.prefix}gcc")
        return (
            None if found else f"{self.prefix}gcc is not found. On Debian, install {self.package}"
        )


def _arm(name: str, *flags: str) -> Core:
    packages = "gcc-arm-none-eabi and libnewlib-arm-none-eabi"
    return Core(name, "arm-none-eabi-", (f"-mcpu={name}", *_ARM, *flags), packages)


CORTEX_M0 = _arm("cortex-m0")
CORTEX_M3 = _arm("cortex-m3")
CORTEX_M4 = _arm("cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")
# As the Arduino IDE compiles.
AVR = Core("avr", "avr-", ("-mmcu=atmega328p", "-Os"), "gcc-avr and avr-libc")


@dataclass(frozen=True)
class Chip:
    """In bytes. `core` is None where only the sizes are known."""

    name: str
    flash: int
    ram: int
    core: Core | None = None


def _chip(name: str, flash_kb: float, ram_kb: float, core: Core) -> Chip:
    return Chip(name, int(flash_kb * 1024), int(ram_kb * 1024), core)


# An AVR's flash is less its Arduino boot loader. RAM is the largest single bank.
CHIPS = {
    chip.name: chip
    for chip in (
        _chip("atmega328p", 31.5, 2, AVR),
        _chip("atmega32u4", 28, 2.5, AVR),
        _chip("atmega2560", 248, 8, AVR),
        _chip("stm32f030f4", 16, 4, CORTEX_M0),
        _chip("stm32f030r8", 64, 8, CORTEX_M0),
        _chip("stm32g031k8", 64, 8, CORTEX_M0),
        _chip("stm32g071rb", 128, 36, CORTEX_M0),
        _chip("stm32l053r8", 64, 8, CORTEX_M0),
        _chip("stm32f103c8", 64, 20, CORTEX_M3),
        _chip("stm32f401re", 512, 96, CORTEX_M4),
        _chip("stm32f407vg", 1024, 128, CORTEX_M4),
        _chip("stm32f411ce", 512, 128, CORTEX_M4),
        _chip("stm32f411re", 512, 128, CORTEX_M4),
        _chip("stm32f446re", 512, 128, CORTEX_M4),
        _chip("stm32l432kc", 256, 64, CORTEX_M4),
        _chip("stm32l476rg", 1024, 96, CORTEX_M4),
        _chip("samd21g18", 256, 32, CORTEX_M0),
        _chip("nrf52840", 1024, 256, CORTEX_M4),
        _chip("rp2040", 2048, 264, CORTEX_M0),
    )
}
_BOARDS = {
    "uno": "atmega328p",
    "leonardo": "atmega32u4",
    "mega": "atmega2560",
    "bluepill": "stm32f103c8",
}
_SIZES = re.compile(r"\s*[/,]\s*".join([r"(\d{1,6}(?:\.\d{1,3})?)\s*([km])i?b?"] * 2))
_UNITS = {"k": 2**10, "m": 2**20}


def find_chip(name: str) -> Chip:
    """By its name or ordering code, a board's name, or its sizes like `64k/8k`."""
    if sizes := _SIZES.fullmatch(name.lower().strip()):
        flash, ram = (int(float(sizes[n]) * _UNITS[sizes[n + 1]]) for n in (1, 3))
        return Chip("chip of {}{}/{}{}".format(*sizes.groups()), flash, ram)
    plain = re.sub(r"arduino|^at(?=sam)|[\s_-]", "", name.lower())
    plain = _BOARDS.get(plain, plain)
    if chip := next((chip for known, chip in CHIPS.items() if plain.startswith(known)), None):
        return chip
    raise BnnError(
        f"The chip {name!r} is not known. Give its flash and RAM like 64k/8k, or one of: "
        f"{', '.join([*_BOARDS, *CHIPS])}."
    )
