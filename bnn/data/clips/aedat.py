"""iniVation's AEDAT4, of which the first stream of events is read."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bnn.data.clips.packets import Decoded, as_events, refusing_damage
from bnn.data.clips.unpacking import most_unpacked_bytes
from bnn.errors import BnnError

_MAGIC = b"#!AER-DAT4.0\r\n"
_MAX_PART_BYTES = 2**28
_MAX_UNPACKED_BYTES = 2**30
_NO_TABLE = -1


def decode(path: Path) -> Decoded:
    from faery.extension import aedat

    with refusing_damage("AEDAT4"), path.open("rb") as file:
        _check_lengths(file, path.stat().st_size)
        with aedat.Decoder(path) as decoder:
            tracks = [track for track in decoder.tracks() if track.data_type == "events"]
    if not tracks:
        raise BnnError("It has no stream of events. Record the camera's events too.")
    width, height = tracks[0].dimensions
    return (height, width), partial(_packets, path, tracks[0].id)


def _packets(path: Path, stream: int) -> Iterator[np.ndarray]:
    from faery.extension import aedat

    with refusing_damage("AEDAT4"), aedat.Decoder(path) as decoder:
        for track, events in decoder:
            if track.id == stream:
                yield as_events(events["t"], events["x"], events["y"], events["on"])


def _check_lengths(file: BinaryIO, size: int) -> None:
    """faery trusts every length and offset: a wrong one makes it panic, or take gigabytes."""

    def length() -> int:
        found = int.from_bytes(field := file.read(4), "little")
        if len(field) < 4 or found > min(size - file.tell(), _MAX_PART_BYTES):
            raise ValueError("a part of it runs past its end")
        return found

    def pass_over(count: int) -> None:
        if not compressed:
            file.seek(count, 1)
        elif most_unpacked_bytes(file, file.tell() + count) > _MAX_UNPACKED_BYTES:
            raise BnnError(
                f"A part of it may unpack past the limit of {_MAX_UNPACKED_BYTES >> 30} GB. "
                "Save it in smaller packets."
            )

    if file.read(len(_MAGIC)) != _MAGIC:
        raise ValueError(f"it does not start with {_MAGIC.decode()}")
    compressed, table = _read_header(file.read(length()))
    end = size if table == _NO_TABLE else table
    while file.tell() < end:
        file.read(4)  # the packet's stream
        pass_over(length())
    if file.tell() != end:
        raise ValueError("its packets do not end where its header says")
    pass_over(size - end)  # the table, which faery unpacks as it opens the file


def _read_header(header: bytes) -> tuple[bool, int]:
    """Whether the packets are compressed, and where the table of packets starts.

    The header is a FlatBuffers table of these two and a description.
    """

    def number(code: str, offset: int) -> int:
        if not 0 <= offset <= len(header) - struct.calcsize(code):
            raise ValueError("its header points outside itself")
        return int(struct.unpack_from(code, header, offset)[0])

    root = number("<I", 0)
    slots = root - number("<i", root)
    compression, position, description = (
        number("<H", slots + slot) if slot < number("<H", slots) else 0 for slot in (4, 6, 8)
    )
    compressed = bool(compression and number("<i", root + compression))
    text = root + description + number("<I", root + description) + 4
    end = text + number("<I", text - 4)
    number("<B", end - 1)
    header[text:end].decode()
    return compressed, number("<q", root + position) if position else _NO_TABLE
