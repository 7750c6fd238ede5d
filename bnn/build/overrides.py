"""The TOML file that sets single layers of a pipeline. See docs/pipeline.md."""

from __future__ import annotations

import textwrap
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnn.errors import BnnError, briefly
from bnn.files import StrPath
from bnn.network import Graph, Weighted

_MAX_BYTES = 2**20
_SETTINGS = ("reuse", "lanes")


@dataclass(frozen=True)
class Override:
    """`reuse` is the clocks that a layer may take for a window, or for a sample if it is dense.

    `lanes` is the channels in each beat of its result.
    """

    reuse: int | None = None
    lanes: int | None = None


def read_overrides(source: StrPath | Mapping[str, Any]) -> dict[str, Override]:
    """A table for each layer, under its name or under `layers`."""
    tables = source if isinstance(source, Mapping) else _read(Path(source))
    nested = tables.get("layers")
    if len(tables) == 1 and isinstance(nested, Mapping) and not nested.keys() & set(_SETTINGS):
        tables = nested
    overrides = {}
    for name, table in tables.items():
        settings = (
            {str(k).lower(): v for k, v in table.items()} if isinstance(table, Mapping) else {}
        )
        counts = all(type(value) is int and value > 0 for value in settings.values())
        if not settings or not counts or settings.keys() - set(_SETTINGS):
            raise BnnError(
                f"The settings for {name!r} are not understood. Give each layer a table with "
                "`reuse`, `lanes` or both, as whole numbers from 1. Put a name with dots in quotes."
            )
        overrides[name] = Override(**settings)
    return overrides


def check_overrides(overrides: Mapping[str, Override], graph: Graph) -> None:
    for name, override in overrides.items():
        if name not in graph.tensors:
            known = textwrap.shorten(", ".join(graph.tensors), 160)
            raise BnnError(f"The network has no layer {name!r}. Its layers are {known}.")
        layer, channels = graph.layer(name), graph.tensors[name].channels
        if override.reuse and not isinstance(layer, Weighted):
            layer.refuse("has no weights, so it cannot have a reuse factor")
        if override.lanes and override.lanes > channels:
            layer.refuse(f"has {channels} channels, so it cannot have {override.lanes} lanes")


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BnnError(f"{path} is larger than the limit of {_MAX_BYTES >> 20} MB.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BnnError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (RecursionError, ValueError) as error:
        raise BnnError(f"{path} is not TOML in UTF-8: {briefly(error)}.") from error
