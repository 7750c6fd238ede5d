"""Checks that a recipe and its layers share, and the integers that each width stands for."""

from __future__ import annotations

import difflib
import math
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from bnn.errors import BnnError
from bnn.network import BINARY, TERNARY, ValueSet

Bits = int | str
"""A width: 1 to 8, or "ternary"."""

WIDTHS = 'a whole number from 1 to 8, or "ternary"'


def is_width(bits: object) -> bool:
    return bits == "ternary" or (type(bits) is int and 1 <= bits <= 8)


def weight_values(bits: Bits) -> ValueSet:
    """Symmetric, so that a falling neuron can be negated. Two bits have no level to spare for 0."""
    if isinstance(bits, str):
        return TERNARY
    largest = 2 ** (bits - 1) - 1
    return {1: BINARY, 2: ValueSet(-3, 3, 2)}.get(bits) or ValueSet(-largest, largest)


def activation_values(bits: Bits) -> ValueSet:
    """A sign, or from two bits on the levels of a ReLU."""
    if isinstance(bits, str):
        return TERNARY
    return BINARY if bits == 1 else ValueSet(0, 2**bits - 1)


def with_both_widths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`bits` stands for `weight_bits` and `activation_bits`, where those are not given."""
    rest = {key: value for key, value in settings.items() if key != "bits"}
    if "bits" not in settings:
        return rest
    if not is_width(bits := settings["bits"]):
        raise BnnError(f"The setting bits must be {WIDTHS}, not {bits!r}.")
    return {"weight_bits": bits, "activation_bits": bits} | rest


def check_keys(settings: Collection[str], known: Collection[str]) -> None:
    for key in settings:
        if key not in known:
            raise BnnError(f"There is no setting {key!r}. Use {nearest(key, known)}.")


def check_choices(settings: object, choices: Mapping[str, tuple[str, ...]]) -> None:
    for key, allowed in choices.items():
        if getattr(settings, key) not in allowed:
            refuse_setting(settings, key, " or ".join(map(repr, allowed)))


def check_ranges(
    settings: object, ranges: Mapping[str, tuple[float, float]], whole: bool = False
) -> None:
    for key, (low, high) in ranges.items():
        value = getattr(settings, key)
        if not (type(value) is int if whole else is_number(value)) or not low <= value <= high:
            kind, form = ("whole number", "d") if whole else ("number", "g")
            refuse_setting(settings, key, f"a {kind} from {low:{form}} to {high:{form}}")


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and type(value) is not bool and abs(value) < math.inf


def refuse_setting(settings: object, key: str, wanted: str) -> NoReturn:
    raise BnnError(f"The setting {key} must be {wanted}, not {getattr(settings, key)!r}.")


def nearest(word: object, known: Collection[str]) -> str:
    """The likely meaning of a misspelt word, or else all the choices."""
    return ", ".join(difflib.get_close_matches(str(word), known, n=1) or known)
