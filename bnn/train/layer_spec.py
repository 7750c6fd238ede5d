"""One entry of a recipe's `layers`, checked on its own. `plan` checks that the entries join."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from bnn.errors import BnnError
from bnn.train.settings import WIDTHS, Bits, check_keys, is_width, nearest, with_both_widths

INPUT = "input"
GLOBAL = "global"
NO_ACTIVATION = "none"

Sizes = int | tuple[int, ...]
"""One number for every spatial axis, or one for each."""

_WIDTH_KEYS = ("bits", "weight_bits", "activation_bits")
_POOL_KEYS = ("size", "stride", "padding", "activation_bits")
_KEYS = {
    "dense": ("neurons", *_WIDTH_KEYS),
    "conv": (
        *("channels", "size", "stride", "dilation", "groups", "padding", "pad_value"),
        *_WIDTH_KEYS,
    ),
    "max_pool": _POOL_KEYS,
    "average_pool": _POOL_KEYS,
    "upsample": ("factor",),
    "add": ("activation_bits",),
    "concat": ("activation_bits",),
    "output": ("weight_bits",),
}
_NEEDED = {"dense": "neurons", "conv": "channels", "add": "from", "concat": "from"}
# Keras takes these names as they are, and the model's own layers never have them.
_NAME = re.compile(r"(?!(input|bits|\w*scores|(norm|scale)\d+)$)[A-Za-z][A-Za-z0-9_]{0,63}")


def _is_count(value: object) -> bool:
    return type(value) is int and 0 < value < 2**31


def _is_sizes(value: object) -> bool:
    if isinstance(value, tuple):
        return len(value) in (1, 2) and all(map(_is_count, value))
    return _is_count(value)


_COUNT = (_is_count, "a whole number above 0")
_SIZES = (_is_sizes, "a whole number above 0, or a list with one for each axis")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "name": (
        lambda name: isinstance(name, str) and bool(_NAME.fullmatch(name)),
        "a letter, then letters, digits or _; but not input, bits, normN, scaleN or ...scores",
    ),
    "from": (
        lambda names: isinstance(names, tuple) and {type(name) for name in names} == {str},
        "the name of an earlier layer, or a list of them",
    ),
    "neurons": _COUNT,
    "channels": _COUNT,
    "groups": _COUNT,
    "size": _SIZES,
    "stride": _SIZES,
    "dilation": _SIZES,
    "factor": _SIZES,
    "padding": (lambda padding: padding in ("valid", "same"), '"valid" or "same"'),
    "pad_value": (lambda value: type(value) is int and abs(value) <= 1, "-1, 0 or 1"),
    "weight_bits": (is_width, WIDTHS),
    "activation_bits": (
        lambda bits: is_width(bits) or bits == NO_ACTIVATION,
        f'{WIDTHS} or "none"',
    ),
}


@dataclass(frozen=True)
class LayerSpec:
    """A `[[layers]]` table, with `from` as `sources`. None leaves a setting to its default."""

    kind: str
    name: str | None = None
    sources: tuple[str, ...] | None = None
    neurons: int | None = None
    channels: int | None = None
    size: Sizes | str | None = None
    stride: Sizes | None = None
    dilation: Sizes | None = None
    groups: int | None = None
    padding: str | None = None
    pad_value: int | None = None
    factor: Sizes | None = None
    weight_bits: Bits | None = None
    activation_bits: Bits | None = None

    def table(self) -> dict[str, Any]:
        """What `read_layer` reads, as JSON data."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            "from" if key == "sources" else key: list(value) if isinstance(value, tuple) else value
            for key, value in given.items()
            if value is not None
        }


def default_name(kind: str, number: int) -> str:
    """The kind and the place in the list, such as conv1, pool2 and dense3."""
    return f"{'dense' if kind == 'output' else kind.rpartition('_')[2]}{number}"


def read_layer(table: Mapping[str, Any], number: int) -> LayerSpec:
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in _KEYS:
        found = "no kind" if kind is None else f"the unknown kind {kind!r}"
        raise BnnError(f"Layer {number} has {found}. Use {nearest(kind, _KEYS)}.")
    try:
        return _checked(kind, table)
    except BnnError as error:
        name = table.get("name", default_name(kind, number))
        raise BnnError(f"Layer {name!r} cannot be trained. {error}") from error


def _checked(kind: str, table: Mapping[str, Any]) -> LayerSpec:
    check_keys(table, ("kind", "name", "from", *_KEYS[kind]))
    if _NEEDED.get(kind, "kind") not in table:
        raise BnnError(f"Add the setting {_NEEDED[kind]}.")
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in table.items() if k != "kind"}
    settings = with_both_widths(settings)
    if isinstance(settings.get("from"), str):
        settings["from"] = (settings["from"],)
    whole_source = kind.endswith("pool") and settings.get("size") == GLOBAL
    for key, value in settings.items():
        allows, wanted = _RULES[key]
        if not allows(value) and not (whole_source and key == "size"):
            raise BnnError(f"The setting {key} must be {wanted}, not {table[key]!r}.")
    if whole_source and settings.keys() & {"stride", "padding"}:
        raise BnnError("Global pooling has no stride or padding. Remove them.")
    if settings.get("pad_value") and settings.get("padding") == "valid":
        raise BnnError('A pad_value needs padding = "same".')
    return LayerSpec(kind, sources=settings.pop("from", None), **settings)
