"""What reading users' HDF5 files needs, whatever model they hold."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from bnn.errors import MALFORMED, BnnError


def member(group: h5py.Group, path: str) -> Any:
    if not leads_to_member(group, path):
        raise KeyError(path)
    return group[path]


def leads_to_member(group: h5py.Group, path: str) -> bool:
    """A link could lead into another of the user's files, so none is followed."""
    for step in path.split("/"):
        if not isinstance(group.get(step, getlink=True), h5py.HardLink):
            return False
        group = group[step]
    return True


@contextmanager
def damage_named(kind: str) -> Iterator[None]:
    try:
        yield
    except (*MALFORMED, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BnnError(f"It is cut off, damaged or not {kind}. Save it again.") from error
