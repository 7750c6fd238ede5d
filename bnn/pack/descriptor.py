"""A row of the layer table."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnn.pack.bits import Fields
from bnn.pack.shape import ceil_div, index_bits

if TYPE_CHECKING:
    from bnn.pack.spec import EngineSpec


def descriptor_fields(spec: EngineSpec) -> Fields:
    """A layer's loop counts, each less one, and the idle cycles that follow it.

    On a multi-bit engine, `repeats` are a group's cycles, and the fields after `last` say
    what happens in them.
    """
    capacity, shape = spec.capacity, spec.shape
    slices = ceil_div(max(capacity.inputs, capacity.hidden_neurons), shape.slice_bits)
    groups = index_bits(ceil_div(max(capacity.classes, capacity.hidden_neurons), shape.neurons))
    if not spec.multi_bit:
        return Fields(
            repeats=index_bits(capacity.planes * (shape.neurons if shape.rotating else 1)),
            slices=index_bits(slices),
            groups=groups,
            pause=index_bits(spec.feedback_cycles),
            last=1,
        )
    levels, widest = 1 << spec.activation_bits, max(spec.input_bits, spec.activation_bits)
    return Fields(
        repeats=index_bits(max(levels, slices * capacity.planes * widest)),
        slices=1,
        groups=groups,
        pause=index_bits(spec.feedback_cycles + levels),
        last=1,
        plane_slices=index_bits(slices),
        input_planes=index_bits(widest),
        weight_planes=index_bits(capacity.planes),
        signed_weights=1,
        levels=spec.activation_bits,
    )
