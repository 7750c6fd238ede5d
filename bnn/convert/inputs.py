"""How raw data becomes a source model's input."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bnn.convert.folding import LARGEST_RAW
from bnn.convert.lowering import RAW, Lowering
from bnn.convert.real import Real, in_order
from bnn.convert.settle import MOST_LEVELS
from bnn.errors import BnnError
from bnn.network import BINARY, Input, ValueSet

BYTES = (0, 255)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The model's input is `raw × scale + offset`. A `threshold` first makes `raw` 0 or 1.

    Each is one number, or one for each channel. `raw_range` is the least and the greatest raw
    value. `rounded` allows raw values to be rounded to 8 bits where the model takes real ones, over
    that range or else `span`.
    """

    scale: ArrayLike = 1.0
    offset: ArrayLike = 0.0
    threshold: ArrayLike | None = None
    raw_range: tuple[float, float] | None = None
    rounded: bool = False
    span: tuple[float, float] = BYTES

    def check(self, channels: int) -> None:
        for name in ("scale", "offset", "threshold"):
            if (given := getattr(self, name)) is None:
                continue
            if np.asarray(given).dtype.kind not in "fiu":
                raise BnnError(
                    f"The input {name} {given!r} is not a number. Give one like 1 / 255."
                )
            if np.ndim(given) > 1 or np.size(given) not in (1, channels):
                raise BnnError(
                    f"The input {name} has {np.size(given)} numbers, and the input has {channels} "
                    "channels. Give one number, or one for each."
                )
            if not (np.abs(given) < LARGEST_RAW).all() or (name == "scale" and not np.all(given)):
                raise BnnError(f"The input {name} cannot be {given}. Give an ordinary number.")
        ends = np.array(self.raw_range or BYTES)
        numbers = ends.shape == (2,) and ends.dtype.kind in "fiu"
        if not numbers or not -LARGEST_RAW < ends[0] < ends[1] < LARGEST_RAW:
            raise BnnError(f"The input range cannot be {self.raw_range}. Give it like 0,255.")

    def model_input(self, layer: Input, raw: np.ndarray) -> np.ndarray:
        """What the source is fed for a checked batch."""
        values = np.moveaxis(raw, 1, -1) if layer.channels_first else raw
        if self.threshold is not None:
            values = values > np.atleast_1d(self.threshold)
        values = values.astype(np.float64) * np.array(self.scale) + np.array(self.offset)
        return np.moveaxis(values, -1, 1) if layer.channels_first else values

    def __str__(self) -> str:
        def numbers(given: ArrayLike) -> str:
            texts = [_short(number) for number in np.atleast_1d(given).tolist()]
            return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

        text = "raw" if self.threshold is None else f"(raw > {numbers(self.threshold)})"
        text += f" * {numbers(self.scale)}" * bool(np.any(np.array(self.scale) != 1))
        return text + f" + {numbers(self.offset)}" * bool(np.any(self.offset))


def given_scaling(
    known: Scaling | None,
    whole: bool,
    scale: ArrayLike | None,
    offset: ArrayLike | None,
    threshold: ArrayLike | None,
) -> Scaling:
    """The user's, or else the one that the model settles. `whole` says that it takes integers."""
    if any(given is not None for given in (scale, offset, threshold)):
        if whole and any(np.any(np.mod(n, 1)) for n in (scale, offset) if n is not None):
            raise BnnError("The model takes whole numbers, and scales them itself. Give no scale.")
        return Scaling(
            1.0 if scale is None else scale, 0.0 if offset is None else offset, threshold
        )
    if known is None:
        raise BnnError(
            "The model does not say how its input was scaled. Give --input-scale 1/255 if it took "
            "pixels as 0 to 1, --input-scale 1/127.5 --input-offset -1 for -1 to 1, "
            "--input-threshold 127 for 0 or 1, or --input-scale 1 if it took raw values."
        )
    return known


def begin(
    shape: tuple[int, ...], channels_first: bool, scaling: Scaling, as_levels: bool
) -> tuple[Lowering, Real]:
    """The input layer and the model's input on it.

    Unless `as_levels`, the encoding is left to the model's first quantizer, which then takes any
    real number exactly.
    """
    first = channels_first and len(shape) > 1
    scaling.check(shape[0 if first else -1])
    layer = Input("input", (), shape, np.zeros((1, 1)), scaling.raw_range, channels_first=first)
    outline = Lowering(layer, deferred=True)
    index = in_order(layer.gives().sizes)
    index = np.moveaxis(index, -1, 0) if first else index
    scale, offset = np.array(scaling.scale, float), np.array(scaling.offset, float)
    if scaling.threshold is not None:
        layer = replace(layer, thresholds=np.atleast_1d(scaling.threshold)[:, None], values=BINARY)
        return Lowering(layer), Real.scaled(layer.name, index, scale / 2, scale / 2 + offset)
    if not as_levels:
        return outline, Real.scaled(RAW, index, scale, offset)
    layer, unit = _as_levels(layer, scaling)
    lowering = Lowering(layer)
    if not layer.whole:
        lowering.losses.append("input: rounded to 8 bits, from {:g} to {:g}".format(*layer.spans))
    return lowering, Real.scaled(layer.name, index, scale * unit, offset)


def with_known_range(layer: Input, scaling: Scaling) -> Input:
    """Pixels get their range, so that data which is scaled already is refused."""
    if layer.raw_range or layer.spans:
        return layer
    for_bytes = scaling.threshold is not None or suits_bytes(scaling.scale, scaling.offset)
    inside = layer.thresholds[np.abs(layer.thresholds) < LARGEST_RAW / 2]
    pictures = math.prod(layer.gives().sizes) >= 64
    if for_bytes and pictures and inside.size and inside.max() >= 1 and inside.min() < 255:
        return replace(layer, raw_range=BYTES)
    return layer


def suits_bytes(scale: ArrayLike, offset: ArrayLike) -> bool:
    """Whether 0 to 255 is shrunk to about 1, or has its middle moved to 0."""
    spread, middle = 255 * np.abs(scale), -np.divide(offset, scale)
    return bool((((spread > 0.9) & (spread < 10)) | (np.abs(middle - 127.5) <= 0.5)).all())


def _as_levels(layer: Input, scaling: Scaling) -> tuple[Input, float]:
    """An input that passes raw values on, and the raw size of one of its steps."""
    low, high = scaling.raw_range or scaling.span
    whole = low % 1 == high % 1 == 0 and high - low < MOST_LEVELS
    if whole and (not scaling.rounded or high - low == MOST_LEVELS - 1):
        values = ValueSet(int(low), int(high))
        halfway = values.members()[None, :-1] + 0.5
        return replace(
            layer, thresholds=halfway, values=values, raw_range=(low, high), whole=True
        ), 1
    if not scaling.rounded:
        raise BnnError(
            f"The model computes on its raw input, which is exact only for up to {MOST_LEVELS} "
            f"whole numbers, and the range is {low:g} to {high:g}. Pass --quantise 8 to round it."
        )
    unit = (high - low) / (MOST_LEVELS - 1)
    values = ValueSet(round(low / unit), round(low / unit) + MOST_LEVELS - 1)
    halfway = (values.members()[None, :-1] + 0.5) * unit
    return replace(
        layer, thresholds=halfway, values=values, raw_range=None, spans=(low, high)
    ), unit


def _short(number: float) -> str:
    inverse = 1 / number if number else 0
    return (
        f"1/{inverse:g}"
        if inverse > 10 and abs(inverse * 2 - round(inverse * 2)) < 1e-9
        else f"{number:g}"
    )
