"""What is left open in laying out a pipeline: how each layer is folded."""

from __future__ import annotations

from bnn.network import Conv, Pool, ValueSet, Weighted
from bnn.plan import parts
from bnn.plan.matrix import Folded, Matrix, ShiftAdd, Unrolled
from bnn.plan.parts import Format
from bnn.plan.product import Product
from bnn.plan.spec import Fold, PipelineSpec


class Choices:
    """Those that a spec records. A subclass makes them as the layers come."""

    def __init__(self, spec: PipelineSpec) -> None:
        self.spec = spec

    def fold(self, layer: Weighted, product: Product, source: Format, rounds: int) -> Fold:
        """Given one round of the layer's source, and the rounds in a sample."""
        return self.spec.folds[layer.name]

    def recalled(self, layer: Conv | Pool, walk: parts.Slide, values: ValueSet) -> int | None:
        """The channels in each beat of a window, or None for whole windows."""
        return self.spec.recalled.get(layer.name)


def matrix_for(product: Product, source: Format, fold: Fold) -> Matrix:
    at_once = fold.neurons >= product.neurons and fold.inputs * product.groups >= source.lanes
    if at_once and source.beats == 1:
        return Unrolled(product, source, product.neurons)
    return (ShiftAdd if product.shifts else Folded)(product, source, fold.neurons, fold.inputs)
