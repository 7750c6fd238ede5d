"""What reading users' HDF5 files needs, whatever model they hold."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from bnn.convert.lowering import check_model_size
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


def check_datasets(
    datasets: Collection[h5py.Dataset], allowed: Callable[[h5py.Dataset], bool]
) -> None:
    """Before any is read, as a small file can describe huge arrays, or ones in other files."""
    if any(dataset.external or dataset.is_virtual or not allowed(dataset) for dataset in datasets):
        raise BnnError("Its weights are not numbers in the file itself. Save it again.")
    weights = sum(math.prod(dataset.shape) for dataset in datasets)
    check_model_size(weights, sum(dataset.nbytes for dataset in datasets))


@contextmanager
def damage_named(kind: str) -> Iterator[None]:
    try:
        yield
    except (*MALFORMED, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise BnnError(f"It is cut off, damaged or not {kind}. Save it again.") from error
