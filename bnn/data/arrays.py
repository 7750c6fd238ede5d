"""NumPy's `.npy` and `.npz` files. Pickled objects are never loaded."""

from __future__ import annotations

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bnn.data.cells import listed
from bnn.data.dataset import Dataset, check_size, checked_dataset
from bnn.errors import BnnError

_NAMINGS = (
    {"train": ("x_train", "y_train"), "test": ("x_test", "y_test"), "all": ("x", "y")},
    {
        "train": ("train_images", "train_labels"),
        "test": ("test_images", "test_labels"),
        "all": ("images", "labels"),
    },
)


def read_npy(path: Path) -> np.ndarray:
    with _refusing_damage("numpy.save"), path.open("rb") as file:
        return _read_array(file, "The array")


def read_npz(path: Path) -> Dataset:
    data = _read_npz(path, unlabelled=False)
    assert isinstance(data, Dataset)
    return data


def read_npz_samples(path: Path) -> Dataset | np.ndarray:
    """As `read_npz`, but `x` without `y`, or any lone array, is samples without labels."""
    return _read_npz(path, unlabelled=True)


def _read_npz(path: Path, unlabelled: bool) -> Dataset | np.ndarray:
    with _refusing_damage("numpy.savez"), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def read(key: str) -> np.ndarray:
            with archive.open(members[key]) as file:
                return _read_array(file, f"The array {key}")

        if unlabelled and (len(members) == 1 or ("x" in members and "y" not in members)):
            return read("x" if "x" in members else next(iter(members)))
        parts = {part: (read(x), read(y)) for part, (x, y) in _pairs_in(list(members)).items()}
        names = read("class_names").astype(str).ravel().tolist() if "class_names" in members else []
    return checked_dataset(path.name, parts, names)


def _pairs_in(keys: list[str]) -> dict[str, tuple[str, str]]:
    for naming in _NAMINGS:
        pairs = {part: pair for part, pair in naming.items() if any(key in keys for key in pair)}
        whole = all(key in keys for pair in pairs.values() for key in pair)
        if pairs and whole and ("all" not in pairs or len(pairs) == 1):
            return pairs
    raise BnnError(
        f"It holds {listed(keys[:8]) or 'no arrays'}. Save either x and y, or x_train, y_train, "
        "x_test and y_test, or images and labels."
    )


def _read_array(file: IO[bytes], what: str) -> np.ndarray:
    short_header = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if short_header else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise BnnError(f"{what} holds Python objects, which could run code. Save numbers or text.")
    check_size(what, shape, max(1, dtype.itemsize))
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


@contextmanager
def _refusing_damage(writer: str) -> Iterator[None]:
    try:
        yield
    except (
        EOFError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise BnnError(
            f"It is cut off, damaged or not what {writer} writes. Save it again."
        ) from error
