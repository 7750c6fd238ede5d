"""A recipe's layer as one of the network's own, with its geometry and no trained weights."""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np

from bnn.convert.lowering import MAX_VALUES, MAX_WEIGHTS
from bnn.errors import BnnError
from bnn.network import Add, Concat, Conv, Dense, Layer, Pool, Tensor, Upsample, Weighted
from bnn.network.window import Window
from bnn.train.layer_spec import LayerSpec, Sizes
from bnn.train.settings import Bits, weight_values


def stand_in(spec: LayerSpec, source: Tensor, bits: Bits | None, classes: int, room: int) -> Layer:
    """`room` is the number of weights left under the limit."""
    assert spec.name and spec.sources
    place = (spec.name, spec.sources)
    lengths = tuple(length or 0 for length in source.shape[:-1])

    def weights(*shape: int, groups: int = 1) -> np.ndarray:
        if math.prod(shape) * groups > room:
            total = MAX_WEIGHTS - room + math.prod(shape) * groups
            refuse_layer(
                spec,
                f"brings the network to {total:,} weights, and the limit is {MAX_WEIGHTS:,}. "
                "Use smaller layers or samples",
            )
        return np.broadcast_to(np.int8(1), shape)

    if spec.kind in ("add", "concat"):
        return Add(*place) if spec.kind == "add" else Concat(*place)
    if bits and spec.kind != "conv":
        return Dense(
            *place, weights(spec.neurons or classes, source.size or 0), weight_values(bits)
        )
    if len(lengths) not in (1, 2):
        refuse_layer(spec, f"needs a 1-D or 2-D source with channels, not the shape {source.shape}")
    if spec.kind == "upsample":
        return Upsample(*place, _each_axis(spec, spec.factor or 2, lengths))
    window = _window(spec, lengths)
    padding = window.flat_padding
    if not bits:
        return Pool(*place, spec.kind.partition("_")[0], window.size, window.stride, (), padding)
    if max(window.stride) > 1 and max(window.dilation) > 1:
        refuse_layer(
            spec, "has both a stride and a dilation, which Keras cannot train. Use two layers"
        )
    groups = spec.groups or 1
    if source.channels % groups:
        refuse_layer(
            spec, f"cannot share its source's {source.channels} channels among {groups} groups"
        )
    kernel = weights(spec.channels or 0, *window.size, source.channels // groups, groups=groups)
    return Conv(
        *place,
        kernel,
        weight_values(bits),
        stride=window.stride,
        dilation=window.dilation,
        padding=padding,
        pad_value=spec.pad_value or 0,
        groups=groups,
    )


def _window(spec: LayerSpec, lengths: tuple[int, ...]) -> Window:
    """Same padding is Keras's: an odd cell goes after the source."""
    conv = spec.kind == "conv"
    size = lengths if isinstance(spec.size, str) else spec.size or (3 if conv else 2)
    sizes = (size, spec.stride or (1 if conv else size), spec.dilation or 1)
    window = Window.plain(*(_each_axis(spec, each, lengths) for each in sizes))
    valid = (spec.padding or ("same" if conv else "valid")) == "valid"
    return window if valid else window.padded_same(lengths)


def _each_axis(spec: LayerSpec, sizes: Sizes, lengths: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(sizes, int):
        return (sizes,) * len(lengths)
    if len(sizes) != len(lengths):
        refuse_layer(spec, f"has the sizes {list(sizes)}, but its source is {len(lengths)}-D")
    return sizes


def check_size(layer: Layer, result: Tensor) -> None:
    if (result.size or 0) > MAX_VALUES:
        layer.refuse(f"gives more than the limit of {MAX_VALUES:,} values a sample")


def trained_weights(layer: Layer) -> int:
    """A grouped convolution is trained as a full one."""
    if not isinstance(layer, Weighted):
        return 0
    return layer.weights.size * (layer.groups if isinstance(layer, Conv) else 1)


def refuse_layer(spec: LayerSpec, cause: str) -> NoReturn:
    raise BnnError(f"Layer {spec.name!r} {cause}.")
