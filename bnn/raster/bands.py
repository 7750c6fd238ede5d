"""What a file's bands are, and which of them a user or a network means."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bnn.data.cells import folded, listed, number_in
from bnn.errors import BnnError

# Wide enough for the near infrared of Sentinel-2 and Landsat, too narrow for red and red edge.
_TOLERANCE = 0.045

_COLOURS = {"coastal": 443, "blue": 485, "green": 560, "red": 660, "nir": 845}
_COLOURS |= {"swir1": 1610, "swir16": 1610, "swir2": 2200, "swir22": 2200}

_SENTINEL = {"B1": 443, "B2": 492, "B3": 560, "B4": 665, "B5": 704, "B6": 740, "B7": 783, "B8": 833}
_SENTINEL |= {"B8A": 865, "B9": 945, "B10": 1374, "B11": 1614, "B12": 2202}
# The panchromatic B8 spans three colours, so it stands for no wavelength.
_LANDSAT = {"B1": 443, "B2": 482, "B3": 561, "B4": 655, "B5": 865, "B6": 1609, "B7": 2201, "B8": 0}
_LANDSAT |= {"B9": 1373, "B10": 10895, "B11": 12005}
# Each sensor's bands, and what a stack of so many unnamed ones leaves out.
_SENSORS: dict[str, tuple[dict[str, int], dict[int, tuple[str, ...]]]] = {
    "sentinel2": (_SENTINEL, {13: (), 12: ("B10",), 11: ("B9", "B10")}),
    "landsat8": (_LANDSAT, {11: (), 7: ("B8", "B9", "B10", "B11")}),
}
_SENSORS["landsat9"] = _SENSORS["landsat8"]
_NUMBERED = re.compile(r"B\d+A?")
_WAVELENGTH = re.compile(r"(\d+(?:\.\d+)?) ?(nm|nanomet|um|μm|micro)")


@dataclass(frozen=True)
class Band:
    """`number` counts from 1, among the `of` bands of a file, which may be `unnamed` there."""

    number: int
    of: int
    name: str | None = None
    nanometres: float | None = None
    unnamed: bool = False

    def __str__(self) -> str:
        name = self.name or f"band {self.number}"
        return f"{name} ({self.nanometres:g} nm)" if self.nanometres else name


def describe(
    names: Sequence[str | None], tags: Sequence[Mapping[str, str]], sensor: str | None
) -> list[Band]:
    """A file's bands, from their descriptions and metadata, or else from the sensor's table."""
    bands = [
        Band(number, len(names), name or None, _stated_wavelength(name or "", own), not any(names))
        for number, (name, own) in enumerate(zip(names, tags, strict=True), 1)
    ]
    keys = [_key(name) for name in names]
    if (sensor := sensor or _sensor_of(names)) is None:
        return bands
    if (known := re.sub(r"\W|_", "", sensor.lower())) not in _SENSORS:
        raise BnnError(f"There is no sensor {sensor!r}. Use sentinel-2, landsat-8 or landsat-9.")
    table, stacks = _SENSORS[known]
    if not any(names):
        if (absent := stacks.get(len(bands))) is None:
            raise BnnError(
                f"Its {len(bands)} bands have no names, and are no full stack of {sensor}. "
                "Give their numbers with --bands."
            )
        keys = [name for name in table if name not in absent]
    return [
        replace(b, name=b.name or key, nanometres=b.nanometres or table.get(key) or None)
        for b, key in zip(bands, keys, strict=True)
    ]


def chosen(bands: Sequence[Band], words: Sequence[str]) -> list[Band]:
    """The bands that a user names, such as `B4`, `red`, `665nm` or `3`."""
    found = []
    for word in words:
        if word.isdecimal():
            band = next((band for band in bands if str(band.number) == word), None)
        else:
            band = _named(bands, word) or _nearest(bands, _stated_wavelength(word, {}))
        if band is None:
            raise BnnError(f"It has no band {word!r}. Its bands are {_listed(bands)}.")
        found.append(band)
    return _distinct(found)


def matched(bands: Sequence[Band], needed: Sequence[Band]) -> list[Band]:
    """The bands that stand for another file's. Wavelengths go first, as sensors reuse names."""
    found = []
    for wanted in needed:
        if wanted.nanometres and any(band.nanometres for band in bands):
            band = _nearest(bands, wanted.nanometres)
        elif not wanted.name or (wanted.unnamed and bands[0].unnamed):
            alike = wanted.of == len(bands) and (bands[0].unnamed or not wanted.nanometres)
            band = bands[wanted.number - 1] if alike else None
        else:
            band = _named(bands, wanted.name)
            # Only one side's sensor is known, and B5 is another band on each.
            if (
                band
                and (band.nanometres or wanted.nanometres)
                and _NUMBERED.fullmatch(_key(band.name))
            ):
                band = None
        if band is None:
            raise BnnError(
                f"None of its bands ({_listed(bands)}) is known to be {_listed([wanted])}. Name "
                f"its --sensor, or give with --bands those that stand for {_listed(needed)}."
            )
        found.append(band)
    return _distinct(found)


def _sensor_of(names: Sequence[str | None]) -> str | None:
    """Names that count up from B1 could be any sensor's."""
    keys = {key for key in map(_key, names) if _NUMBERED.fullmatch(key)}
    # Before Landsat 8, B6 was thermal and had no surface reflectance.
    surface_six = "sr_b6" in (folded(name or "") for name in names)
    if keys <= _LANDSAT.keys() and ({"B10", "B11"} <= keys or surface_six):
        return "landsat8"
    counting = keys == {f"B{n + 1}" for n in range(len(keys))}
    if keys <= _SENTINEL.keys() and keys & {"B8", "B8A", "B12"} and not counting:
        return "sentinel2"
    return None


def _stated_wavelength(name: str, tags: Mapping[str, str]) -> float | None:
    lower = {key.lower(): value for key, value in tags.items()}
    value = number_in(lower.get("central_wavelength_um") or lower.get("wavelength", ""))
    if math.isnan(value) and (written := _WAVELENGTH.search(folded(name))):
        value = float(written[1])
    if 0 < value < math.inf:
        # No imager works below 100 nm or above 100 µm, so the size tells the unit.
        return round(value * 1000 if value < 100 else value, 1)
    return _COLOURS.get(re.sub(r"\W|_", "", name.lower()))


def _key(name: str | None) -> str:
    """`B04`, `SR_B4` and `B4, central wavelength 665 nm` are all `B4`."""
    short = re.fullmatch(r"(?:[a-z]+_)?b0?(\d+a?)(?:[, ].*)?", folded(name or ""))
    return f"B{short[1].upper()}" if short else folded(name or "")


def _named(bands: Sequence[Band], name: str) -> Band | None:
    found = [band for band in bands if band.name and _key(band.name) == _key(name)]
    if len(found) > 1:
        raise BnnError(f"Several of its bands are called {name!r}. Give numbers with --bands.")
    return found[0] if found else None


def _nearest(bands: Sequence[Band], nanometres: float | None) -> Band | None:
    gaps = {b: abs(b.nanometres / nanometres - 1) for b in bands if b.nanometres and nanometres}
    best = min(gaps, key=lambda band: gaps[band], default=None)
    if best is None or gaps[best] > _TOLERANCE:
        return None
    if sum(band.nanometres == best.nanometres for band in bands) > 1:
        raise BnnError(f"Several of its bands lie at {nanometres:g} nm. Give numbers with --bands.")
    return best


def _distinct(bands: list[Band]) -> list[Band]:
    if twice := next((band for band in bands if bands.count(band) > 1), None):
        raise BnnError(f"{_listed([twice])} would be used twice. Choose others with --bands.")
    return bands


def _listed(bands: Sequence[Band]) -> str:
    return listed(map(str, bands), 300)
