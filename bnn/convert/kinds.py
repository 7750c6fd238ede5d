"""What kind of model a file holds. Its first bytes show that, whatever it is called."""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path

from bnn.convert.lowering import MAX_MODEL_BYTES
from bnn.errors import BnnError

# What follows the eight bytes of its length.
_BNN_HEADER = b'{"__metadata__":{"bnn":'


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
        start = file.read(8 + len(_BNN_HEADER))
    if start[8:].startswith(_BNN_HEADER):
        raise BnnError(
            "It is a bnn-kit network, which `bnn eval`, `build` and `export` take as it is. Give "
            "the .h5, .keras, .onnx or .nir model that it should be made from."
        )
    kinds = {b"\x89HDF": Kind.KERAS_H5, b"PK\x03\x04": Kind.KERAS_ARCHIVE}
    return kinds.get(start[:4], Kind.ONNX)
