"""Layers as one line of text, such as `256,256` or `c32,p,c64k5w2,p,128`."""

from __future__ import annotations

import re
from typing import Any

from bnn.errors import BnnError
from bnn.train.layer_spec import GLOBAL

_NUMBER = r"[0-9]{1,10}"
_SIZES = rf"{_NUMBER}(?:x{_NUMBER})?"
_OPTION = re.compile(rf"([ksd])({_SIZES})|(g)({_NUMBER})|([wa])({_NUMBER}|t)|(v)()")
_LAYER = re.compile(rf"(gp|ga|[cpau]?)({_SIZES})?((?:{_OPTION.pattern})*)")
# For each prefix: the kind, and the key that the number after it sets.
_KINDS = {
    "": ("dense", "neurons"),
    "c": ("conv", "channels"),
    "p": ("max_pool", "size"),
    "a": ("average_pool", "size"),
    "gp": ("max_pool", "size"),
    "ga": ("average_pool", "size"),
    "u": ("upsample", "factor"),
}
_OPTION_KEYS = {
    "k": "size",
    "s": "stride",
    "d": "dilation",
    "g": "groups",
    "v": "padding",
    "w": "weight_bits",
    "a": "activation_bits",
}
_WORDS = {"t": "ternary", "": "valid"}


def parse_layers(text: str) -> list[int | dict[str, Any]]:
    """Each layer as a recipe's list holds it: a dense layer's size, or a table."""
    entries: list[int | dict[str, Any]] = []
    for word in re.split(r"[,;\s]+|(?<=\w)-", text.lower()):
        if re.fullmatch(rf"x?({_NUMBER}(x|$))*", word):
            entries += map(int, re.findall(_NUMBER, word))
        else:
            entries.append(_table(word))
    return entries


def _table(word: str) -> dict[str, Any]:
    match = _LAYER.fullmatch(word)
    if not match or (match[1].startswith("g") and match[2]):
        raise BnnError(
            f"{word!r} is not a layer. Write layers like 256,256,256 or c32,p,c64,p,128; "
            "docs/training.md lists the letters."
        )
    kind, key = _KINDS[match[1]]
    settings = [(key, _value(match[2]))] if match[2] else []
    if match[1].startswith("g"):
        settings.append(("size", GLOBAL))
    for option in _OPTION.finditer(match[3]):
        letter, text = (part for part in option.groups() if part is not None)
        settings.append((_OPTION_KEYS[letter], _value(text)))
    if len(dict(settings)) < len(settings):
        raise BnnError(f"The layer {word!r} sets something twice. Put commas between layers.")
    return {"kind": kind} | dict(settings)


def _value(text: str) -> int | str | list[int]:
    if "x" in text:
        return [int(number) for number in text.split("x")]
    return _WORDS.get(text) or int(text)
