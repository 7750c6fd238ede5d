"""The values that each of a recipe's settings may have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.data import ClipSettings
from bnn.errors import BnnError
from bnn.train.settings import (
    WIDTHS,
    check_choices,
    check_ranges,
    is_number,
    is_width,
    refuse_setting,
)

if TYPE_CHECKING:
    from bnn.train.recipe import Recipe

_CHOICES = {"weights": ("binary", "ternary"), "real_inputs": ("bits", "scaled")}
_WHOLE_RANGES = {
    "epochs": (1, 10**6),
    "batch_size": (2, 2**16),
    "scenes": (0, 32),
    "seed": (0, 2**32 - 1),
}
_OPTIONAL_WHOLE_RANGES = {"input_bits": (1, 8), "thermometer": (1, 255)}
_RANGES = {
    "sparsity": (0.01, 0.99),
    "real_share": (0, 1),
    "real_learning_rate": (1e-6, 1),
    "learning_rate": (1e-6, 1),
    "label_smoothing": (0, 0.5),
    "validation": (0, 0.5),
    "shift": (0, 64),
    "rotation": (0, 180),
    "zoom": (0, 0.5),
    "warp": (0, 16),
    "gradual": (0, 0.95),
    "balance": (0, 1),
    "teacher_weight": (0, 1),
    "temperature": (0.25, 32),
}
_SWITCHES = ("batch_norm", "mirror", "peaked_gradient", "bop", "recalibrate")
_OPTIONAL_SWITCHES = ("xla", "bfloat16")
_NOT_FOR_SPIKING = (
    *("weights", "sparsity", "weight_bits", "activation_bits", "input_threshold", "thermometer"),
    *("real_inputs", "real_share", "real_learning_rate", "scenes", "input_shape", "gradual"),
    *("peaked_gradient", "bop", "teacher_weight", "temperature", "xla", "bfloat16"),
)


def check_values(recipe: Recipe) -> None:
    for key in ("weight_bits", "activation_bits"):
        if not is_width(getattr(recipe, key)):
            refuse_setting(recipe, key, WIDTHS)
    check_choices(recipe, _CHOICES)
    given = {
        k: ends for k, ends in _OPTIONAL_WHOLE_RANGES.items() if getattr(recipe, k) is not None
    }
    check_ranges(recipe, _WHOLE_RANGES | given, whole=True)
    check_ranges(recipe, _RANGES)
    for key in (*_SWITCHES, *(k for k in _OPTIONAL_SWITCHES if getattr(recipe, k) is not None)):
        if type(getattr(recipe, key)) is not bool:
            refuse_setting(recipe, key, "true or false")
    if recipe.input_threshold is not None and not is_number(recipe.input_threshold):
        refuse_setting(recipe, "input_threshold", "a number")


def check_kind(recipe: Recipe) -> None:
    """Spiking recipes and the others each have settings of their own."""
    if not recipe.spiking:
        if recipe.clips != ClipSettings():
            raise BnnError("Only a spiking network takes clips. Use a recipe with [spiking].")
        return
    for key in (*_NOT_FOR_SPIKING, "table", "raster"):
        if getattr(recipe, key) != getattr(type(recipe)(), key):
            raise BnnError(
                f"The setting {key} is not for spiking networks. Leave it out; "
                "docs/spiking-training.md lists theirs."
            )
