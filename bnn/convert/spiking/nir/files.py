"""Reading a NIR graph as plain data. `nir.read` would follow links, and read any amount."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bnn.convert import hdf5, kinds
from bnn.errors import BnnError
from bnn.network.storage import MAX_LAYERS

Record = dict[str, Any]
"""As `NIRNode.to_dict` gives it."""

_MAX_ENTRIES = 8 * MAX_LAYERS
_MAX_DEPTH = 32


def holds_nir(model: Any) -> bool:
    """For a path, or for a live model."""
    if not isinstance(model, Path):
        return type(model).__name__ == "NIRGraph"
    if model.suffix.lower() == ".nir":
        return True
    if kinds.of_file(model) is not kinds.Kind.KERAS_H5:
        return False
    with hdf5.damage_named("a Keras model"), h5py.File(model, "r") as file:
        return hdf5.leads_to_member(file, "node")


def read_nir(path: Path) -> Record:
    kinds.of_file(path)
    with hdf5.damage_named("a NIR graph"), h5py.File(path, "r") as file:
        datasets: list[h5py.Dataset] = []
        tree = _tree(hdf5.member(file, "node"), datasets, [], 0)
        hdf5.check_datasets(datasets, lambda each: each.dtype.kind in "fiub" or _text(each))
        return _values(tree)


def _tree(group: h5py.Group, datasets: list[h5py.Dataset], seen: list[str], depth: int) -> Record:
    """Nothing is read yet. A group may hold itself, so the search has limits."""
    tree: Record = {}
    for name in group:
        seen.append(name)
        if len(seen) > _MAX_ENTRIES or depth > _MAX_DEPTH:
            raise BnnError(
                f"It is past the limit of {_MAX_ENTRIES:,} entries, or {_MAX_DEPTH} levels."
            )
        # Every second level holds nodes, and a node may have any name.
        if name == "metadata" and depth % 2 == 0:
            continue
        tree[name] = entry = hdf5.member(group, name)
        if isinstance(entry, h5py.Group):
            tree[name] = _tree(entry, datasets, seen, depth + 1)
        else:
            datasets.append(entry)
    return tree


def _text(dataset: h5py.Dataset) -> bool:
    return bool(h5py.check_string_dtype(dataset.dtype)) and dataset.size <= _MAX_ENTRIES


def _values(entry: Any) -> Any:
    if isinstance(entry, dict):
        return {name: _values(inner) for name, inner in entry.items()}
    return np.asarray(entry.asstr("utf-8")[()]).tolist() if _text(entry) else entry[()]
