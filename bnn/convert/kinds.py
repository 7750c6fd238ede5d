"""What kind of model a file holds. Its first bytes show that, whatever it is called."""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path

from bnn.convert.lowering import MAX_MODEL_BYTES
from bnn.errors import BnnError


class Kind(Enum):
    KERAS_H5 = auto()
    KERAS_ARCHIVE = auto()
    ONNX = auto()


def of_file(path: Path) -> Kind:
    if not path.is_file():
        raise BnnError("It is not a file. Give an .h5, .keras, .onnx or .nir file.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise BnnError(f"It is larger than the limit of {MAX_MODEL_BYTES >> 20} MB.")
    with path.open("rb") as file:
        start = file.read(4)
    return {b"\x89HDF": Kind.KERAS_H5, b"PK\x03\x04": Kind.KERAS_ARCHIVE}.get(start, Kind.ONNX)
