"""Prophesee's files: a header of text, then DAT, EVT2 or EVT3 words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bnn.data.cells import quoted
from bnn.data.clips import evt
from bnn.data.clips.packets import (
    Decoded,
    Size,
    as_events,
    check_fall,
    check_whole,
    refusing_damage,
    words_in,
)
from bnn.errors import BnnError

_MAX_HEADER_BYTES = 2**16
# The first word may start with % too, but it is a time, and so has a byte beyond ASCII.
_LINE = re.compile(rb"(?:%[ \r]*\n)*%([ -~]{3}[^\n]*)\n")
_EVT2, _EVT3 = ("<u4", evt.evt2_packets), ("<u2", evt.evt3_packets)
_FORMATS = {"2.0": _EVT2, "evt2": _EVT2, "3.0": _EVT3, "evt3": _EVT3}
_DAT_WORD_BYTES = 8
_DAT_LARGEST = (2**14, 2**14)


@dataclass(frozen=True)
class _Header:
    length: int
    fields: dict[str, str]

    def number(self, key: str) -> int | None:
        text = self.fields.get(key)
        if text is not None and not re.fullmatch("[0-9]{1,18}", text):
            raise BnnError(f"Its header gives {quoted(text)} as the {key}. Correct that.")
        return None if text is None else int(text)

    @property
    def size(self) -> Size | None:
        height, width = self.number("height"), self.number("width")
        return (height, width) if height and width else None


def decode_raw(path: Path) -> Decoded:
    header = _read_header(path)
    stated = header.fields.get("format") or header.fields.get("evt")
    if stated is None:
        raise BnnError("Its header names no format. Put the line `% evt 2.0` or `% evt 3.0` first.")
    if stated not in _FORMATS:
        raise BnnError(f"It has the format {quoted(stated)}. Convert it to EVT2, EVT3 or DAT.")
    code, packets = _FORMATS[stated]
    word, start = np.dtype(code), header.number("t0") or 0
    check_whole(path, header.length, word.itemsize, "the format that its header names")
    return header.size, lambda: packets(words_in(path, header.length, word), start)


def decode_dat(path: Path) -> Decoded:
    header = _read_header(path)
    # Two bytes give the words' type and size.
    check_whole(path, header.length + 2, _DAT_WORD_BYTES, "Prophesee's DAT")
    return header.size, partial(_dat_packets, path, header.number("t0") or 0)


def _dat_packets(path: Path, start: int) -> Iterator[np.ndarray]:
    # faery's own stream refuses the type of event that GEN1 and N-CARS have.
    from faery.extension import dat

    latest = None
    with refusing_damage("Prophesee's DAT"), dat.Decoder(path, _DAT_LARGEST, "dat2") as decoder:
        if decoder.event_type == "trigger":
            raise BnnError("It holds triggers. Give the camera's _td.dat or _cd.dat file.")
        for events in filter(len, decoder):
            latest = int(events["t"][-1])
            yield as_events(events["t"], events["x"], events["y"], events["payload"])
    if latest is not None:
        # faery holds time still where it falls, so one wrong time would swallow all later ones.
        (last,) = words_in(path, path.stat().st_size - _DAT_WORD_BYTES, np.dtype("<u4"))
        check_fall((latest - start - int(last[0])) % 2**32)


def _read_header(path: Path) -> _Header:
    with path.open("rb") as file:
        head = file.read(_MAX_HEADER_BYTES)
    fields: dict[str, str] = {}
    length = 0
    while "end" not in fields and (line := _LINE.match(head, length)):
        length = line.end()
        # As in `% format EVT3;height=720;width=1280`.
        for entry in line[1].decode("latin-1").lower().split(";"):
            key, _, value = entry.replace("=", " ").strip().partition(" ")
            fields[key] = value.strip()
    if "geometry" in fields:
        fields["width"], _, fields["height"] = fields["geometry"].partition("x")
    return _Header(length, fields)
