"""Which of XLA and bfloat16 make a network's training faster. docs/training.md has the times."""

from __future__ import annotations

from bnn.network import Conv, Pool, Upsample
from bnn.train.plan import Plan
from bnn.train.recipe import Recipe

# bfloat16 has 8 bits of mantissa, so it would round finer levels to their neighbours.
_MOST_BFLOAT_BITS = 6


def uses_xla(recipe: Recipe, plan: Plan) -> bool:
    """XLA speeds up dense layers only, and can take many minutes to compile pooled branches."""
    dense = not any(isinstance(node.layer, Conv | Pool | Upsample) for node in plan.nodes)
    return dense if recipe.xla is None else recipe.xla


def uses_bfloat16(recipe: Recipe, plan: Plan) -> bool:
    if recipe.bfloat16 is not None:
        return recipe.bfloat16
    from llvmlite.binding import get_host_cpu_features

    widths = [bits for node in plan.nodes for bits in (node.weight_bits, node.activation_bits)]
    narrow = all(bits <= _MOST_BFLOAT_BITS for bits in widths if isinstance(bits, int))
    convolutional = any(isinstance(node.layer, Conv) for node in plan.nodes)
    return narrow and convolutional and bool(get_host_cpu_features().get("avx512bf16"))
