"""Spiking networks in real numbers, as training and NIR give them, and their fixed-point form."""

from bnn.convert.spiking.description import (
    RealConv,
    RealDense,
    RealFlatten,
    RealInput,
    RealLayer,
    RealNetwork,
    RealNeurons,
    RealNorm,
    RealPool,
)
from bnn.convert.spiking.fixed_point import to_fixed_point
from bnn.convert.spiking.formats import Format, Formats
from bnn.convert.spiking.fusion import fused

__all__ = [
    "Format",
    "Formats",
    "RealConv",
    "RealDense",
    "RealFlatten",
    "RealInput",
    "RealLayer",
    "RealNetwork",
    "RealNeurons",
    "RealNorm",
    "RealPool",
    "fused",
    "to_fixed_point",
]
