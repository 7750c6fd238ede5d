"""What a score stands for."""

from __future__ import annotations

from bnn.network.layer import Layer
from bnn.network.neurons import Neurons
from bnn.network.scaling import Scores


def unit_of(layer: Layer) -> float | None:
    """The layer's result times this is the trained model's logit, where the layer says so."""
    if isinstance(layer, Scores) or (isinstance(layer, Neurons) and not layer.fires):
        return float(layer.unit)
    return None
