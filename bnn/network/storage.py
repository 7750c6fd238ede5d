"""The `.bnn` file: safetensors, with the graph as JSON metadata. See docs/formats.md."""

from __future__ import annotations

import json
import math
from dataclasses import MISSING, Field, asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from bnn.errors import MALFORMED, BnnError
from bnn.files import StrPath, write_file
from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.levels import Input, Requantise, Threshold
from bnn.network.neurons import Neurons
from bnn.network.scaling import Ranks, Rescale, Scores
from bnn.network.spatial import Add, Concat, Pool, Reshape, Upsample
from bnn.network.values import ValueSet
from bnn.network.weighted import Conv, Dense

FORMAT_VERSION = 1
MAX_FILE_BYTES = 256 * 2**20
MAX_LAYERS = 4096

KINDS: dict[str, type[Layer]] = {
    layer.kind: layer
    for group in (
        (Input, Dense, Conv, Threshold, Requantise, Rescale, Scores, Ranks),
        (Pool, Upsample, Reshape, Add, Concat, Neurons),
    )
    for layer in group
}

# One key only: safetensors writes several in no fixed order, and files must be reproducible.
_METADATA_KEY = "bnn"
# Stored only where they are used, so that a release that lacks one opens the other files.
_RECORDS = ("front_end", "boxes")


def to_bytes(graph: Graph) -> bytes:
    tensors: dict[str, np.ndarray] = {}
    description = {
        "version": FORMAT_VERSION,
        "layers": [_describe(layer, str(n), tensors) for n, layer in enumerate(graph.layers)],
        "outputs": graph.outputs,
        "class_names": graph.class_names,
        "notes": dict(graph.notes),
    }
    description |= {key: dict(record) for key in _RECORDS if (record := getattr(graph, key))}
    return safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(description)})


def save(graph: Graph, path: StrPath) -> None:
    write_file(path, to_bytes(graph))


def load(path: StrPath) -> Graph:
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BnnError(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
        with safetensors.safe_open(path, "numpy") as file:
            return _read_graph(json.loads(file.metadata()[_METADATA_KEY]), file)
    except BnnError as error:
        raise BnnError(f"Cannot open {path}. {error}") from error
    except OSError as error:
        raise BnnError(f"Cannot open {path}: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, *MALFORMED) as error:
        raise BnnError(
            f"{path} is cut off, damaged or not a .bnn file. Copy it again, or make one with "
            "`bnn train`."
        ) from error


def _stored(kind: type[Layer]) -> list[Field[Any]]:
    return [field for field in fields(kind) if field.init]


def _describe(layer: Layer, prefix: str, tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    description: dict[str, Any] = {"kind": layer.kind}
    for field in _stored(type(layer)):
        value = getattr(layer, field.name)
        if field.kw_only and field.default is not MISSING and value == field.default:
            continue  # so that a release without this setting opens the file
        if isinstance(value, np.ndarray):
            key = f"{prefix}.{field.name}"
            packed = field.name == "weights"
            tensors[key] = _to_planes(value, vars(layer)["values"]) if packed else value
            value = {"shape": value.shape}
        description[field.name] = asdict(value) if isinstance(value, ValueSet) else value
    return description


def _read_graph(description: dict[str, Any], file: Any) -> Graph:
    if description["version"] > FORMAT_VERSION:
        raise _too_new(f"format version {description['version']}")
    _need_known(description, {"version", "layers", "outputs", "class_names", "notes", *_RECORDS})
    if len(description["layers"]) > MAX_LAYERS:
        raise BnnError(f"It has more than the limit of {MAX_LAYERS} layers.")
    return Graph(
        tuple(_read_layer(layer, str(n), file) for n, layer in enumerate(description["layers"])),
        tuple(description["outputs"]),
        tuple(description["class_names"]),
        dict(description["notes"]),
        *(dict(description.get(key, {})) for key in _RECORDS),
    )


def _read_layer(description: dict[str, Any], prefix: str, file: Any) -> Layer:
    kind = KINDS.get(description["kind"])
    if kind is None:
        raise _too_new(f"a layer of the kind {description['kind']!r}")
    _need_known(description, {"kind", *(field.name for field in _stored(kind))})
    arguments: dict[str, Any] = {}
    for field in _stored(kind):
        if field.name not in description and field.default is not MISSING:
            continue
        value = description[field.name]
        if field.type == "ValueSet":
            value = ValueSet(**value)
        elif field.type == "np.ndarray":
            # Each tensor has one owner, so a small file cannot unfold into a huge graph.
            stored = file.get_tensor(f"{prefix}.{field.name}")
            if field.name == "weights":
                stored = _from_planes(stored, ValueSet(**description["values"]), value["shape"])
            value = stored.reshape(value["shape"])
        arguments[field.name] = tuple(value) if isinstance(value, list) else value
    return kind(**arguments)


def _to_planes(weights: np.ndarray, values: ValueSet) -> np.ndarray:
    levels = (weights.ravel().astype(_level_type(values)) - values.low) // values.step
    return np.stack([np.packbits(levels >> n & 1, bitorder="little") for n in range(values.bits)])


def _from_planes(planes: np.ndarray, values: ValueSet, shape: list[int]) -> np.ndarray:
    count = math.prod(shape)
    if planes.shape != (values.bits, (count + 7) // 8):
        raise ValueError("the weights do not match their shape")
    levels: np.ndarray = np.zeros(count, _level_type(values))
    for n, plane in enumerate(planes):
        bits = np.unpackbits(plane, count=count, bitorder="little").view(np.int8)
        levels |= bits.astype(levels.dtype, copy=False) << n
    return values.low + values.step * levels


def _level_type(values: ValueSet) -> type:
    """Narrow types are quicker, as long as no step of the arithmetic wraps."""
    return np.int8 if values.magnitude < 32 else np.int32 if values.magnitude < 2**29 else np.int64


def _need_known(description: dict[str, Any], known: set[str]) -> None:
    """A setting that this release would ignore could change the scores, so it is refused."""
    if unknown := sorted(description.keys() - known):
        raise _too_new(f"the setting {unknown[0]!r}")


def _too_new(feature: str) -> BnnError:
    return BnnError(f"It uses {feature}, which this release does not know. Upgrade bnn-kit.")
