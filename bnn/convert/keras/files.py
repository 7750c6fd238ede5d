"""Reading a Keras model's configuration and weights, as data."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bnn.convert.hdf5 import check_datasets, damage_named, leads_to_member, member
from bnn.convert.keras.calls import Call, Calls, Place
from bnn.convert.lowering import check_model_size
from bnn.errors import BnnError, briefly

_KIND = "a Keras model"

Variables = dict[Place, list[np.ndarray]]
"""Each layer's weights, in Keras's own order."""

Admit = Callable[[Calls], None]
"""Refuses unknown layers, before any weight is read."""


def read_file(path: Path, archive: bool, admit: Admit) -> tuple[Calls, Variables]:
    return _read_archive(path, admit) if archive else _read_h5(path, admit)


def _read_h5(path: Path, admit: Admit) -> tuple[Calls, Variables]:
    with damage_named(_KIND), h5py.File(path, "r") as file:
        if leads_to_member(file, "node"):
            raise BnnError("It is a NIR graph, which only `bnn import` reads.")
        if "model_config" not in file.attrs:
            raise BnnError("It holds weights but no model. Save it with model.save().")
        calls = Calls.of(json.loads(file.attrs["model_config"]))
        admit(calls)

        owners: dict[tuple[str, str], Place] = {}

        def datasets(call: Call) -> list[h5py.Dataset]:
            if not leads_to_member(file, path := f"model_weights/{call.place[0][0]}"):
                return []
            names = np.array(file[path].attrs.get("weight_names", ()), object).tolist()
            names = [name.decode() if isinstance(name, bytes) else name for name in names]
            if len(call.place) > 1:
                folders = _folders_of(call, {name.rpartition("/")[0] for name in names})
                taken = any(owners.setdefault((path, f), call.place) != call.place for f in folders)
                if taken or len(folders) > 1:
                    call.refuse("shares its name with a nested layer. Save the model as .keras")
                names = [name for name in names if name.rpartition("/")[0] in folders]
            return [member(file[path], name) for name in names]

        return calls, _variables(calls, datasets)


def _read_archive(path: Path, admit: Admit) -> tuple[Calls, Variables]:
    with damage_named(_KIND), zipfile.ZipFile(path) as archive:
        check_model_size(unpacked_bytes=sum(entry.file_size for entry in archive.infolist()))
        if "config.json" not in archive.namelist():
            raise BnnError("It is not a Keras file. From PyTorch or Brevitas, export QONNX.")
        calls = Calls.of(json.loads(archive.read("config.json")))
        admit(calls)
        with h5py.File(io.BytesIO(archive.read("model.weights.h5")), "r") as file:

            def datasets(call: Call) -> list[h5py.Dataset]:
                steps = [_snake_case(kind) + f"_{n}" * bool(n) for _, kind, n in call.place]
                for parent in ("layers", "_layer_checkpoint_dependencies"):
                    group = "".join(f"{parent}/{step}/" for step in steps) + "vars"
                    if leads_to_member(file, group):
                        return [member(file, f"{group}/{n}") for n in range(len(file[group]))]
                return []

            return calls, _variables(calls, datasets)


def read_live(model: Any, admit: Admit) -> tuple[Calls, Variables, Mapping[Place, Any]]:
    """Also gives the model's own layers, and in Keras 3 its operations, such as `a + b`."""
    if not model.built:
        raise BnnError(f"The model {model.name!r} is not built. Give it an input shape.")
    try:
        config = json.loads(model.to_json())
    except (NotImplementedError, TypeError, ValueError) as error:
        raise BnnError(
            f"The model {model.name!r} has no configuration ({briefly(error)}). "
            "Build it from Keras's and Larq's own layers."
        ) from error
    with damage_named(_KIND):
        calls = Calls.of(config)
    admit(calls)
    layers = {}
    for call in calls.calls:
        layer = model
        for name, _, _ in call.place:
            layer = next(n for n in getattr(layer, "operations", layer.layers) if n.name == name)
        layers[call.place] = layer
    variables: Variables = {
        place: [] if is_operation(layer) else layer.get_weights() for place, layer in layers.items()
    }
    return calls, variables, layers


def is_operation(layer: Any) -> bool:
    """Whether a part of a live model is a function of tensors, as Keras 2 or 3 records one."""
    return type(layer).__name__ == "TFOpLambda" or not hasattr(layer, "get_weights")


def _variables(calls: Calls, datasets: Callable[[Call], list[h5py.Dataset]]) -> Variables:
    found = {call.place: datasets(call) for call in calls.calls}
    every = [dataset for group in found.values() for dataset in group]
    check_datasets(every, lambda dataset: dataset.dtype.kind in "fiu")
    return {place: [np.asarray(d, np.float32) for d in group] for place, group in found.items()}


def _folders_of(call: Call, folders: set[str]) -> set[str]:
    """A nested model lists all its layers' weights together, each under some of its path."""
    names = [name for name, _, _ in call.place]
    for path in ("/".join(names[first:]) for first in range(len(names))):
        if found := folders & {path} or {f for f in folders if f.endswith(f"/{path}")}:
            return found
    return set()


def _snake_case(name: str) -> str:
    """As Keras names a class's folder: `QuantConv2D` is `quant_conv2d`."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
