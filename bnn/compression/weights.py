"""A float layer's weights as integers, fitted to what the integer layers before it give."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnn.compression import rounding
from bnn.compression.calibration import Calibration, Coded
from bnn.compression.encodings import Encoding
from bnn.compression.floats import Sums
from bnn.network import Conv, Dense, Powers, ValueSet


@dataclass(eq=False)
class Fitter:
    """Remembers its results, as the networks of a search begin alike."""

    calibration: Calibration
    encoding: Encoding
    _units: dict[Hashable, np.ndarray] = field(default_factory=dict)
    _fitted: dict[Hashable, tuple[Conv | Dense, np.ndarray]] = field(default_factory=dict)

    def powers(self, layer: Sums, terms: int) -> Powers:
        return self.encoding.powers(terms, layer.weights.shape[1])

    def best_unit(self, layer: Sums, terms: int, source: Coded) -> np.ndarray:
        """For each neuron, what a sum of 1 would best stand for."""
        if (key := (layer.name, terms)) not in self._units:
            self._units[key] = self.encoding.units(layer.weights, self.powers(layer, terms))
        return self._units[key] * source.unit[0]

    def fit(
        self,
        layer: Sums,
        terms: int,
        source: Coded,
        unit: np.ndarray,
        seen: Callable[[], np.ndarray],
        key: Hashable,
    ) -> tuple[Conv | Dense, np.ndarray]:
        """The layer whose sums have this `unit`, and their bias.

        `seen` gives the source's results on the samples. `key` stands for all choices so far.
        """
        if key not in self._fitted:
            self._fitted[key] = self._fit(layer, self.powers(layer, terms), source, unit, seen())
        return self._fitted[key]

    def _fit(
        self, layer: Sums, powers: Powers, source: Coded, unit: np.ndarray, seen: np.ndarray
    ) -> tuple[Conv | Dense, np.ndarray]:
        fields: dict[str, Any] = {"sources": (source.name,), "terms": powers.terms}
        if isinstance(layer.outline, Conv) and layer.outline.window.padded:
            fields["pad_value"] = level_of(layer.outline.pad_value, source)
        places, targets = self.calibration.places[layer.name], self.calibration.targets[layer.name]
        patches = layer.patches(seen, fields.get("pad_value", 0), places)
        weights = layer.weights * (source.unit[0] / unit[:, None])
        integers, means = np.empty(weights.shape, np.int16), np.empty(len(weights))
        groups = np.split(np.arange(len(weights)), layer.groups)
        for neurons, inputs in zip(groups, patches, strict=True):
            sums = targets[:, neurons] / unit[neurons]
            integers[neurons] = rounding.fitted(
                weights[neurons], inputs, sums, self.encoding, powers
            )
            means[neurons] = integers[neurons] @ inputs.mean(axis=0)
        if self.encoding.bias_corrected:
            bias = targets.mean(axis=0, dtype=float) - means * unit
        else:
            bias = layer.bias + integers.sum(axis=1) * unit * source.bias[0] / source.unit[0]
        fields["weights"] = integers.reshape(layer.outline.weights.shape)
        fields["values"] = ValueSet(-powers.magnitude, powers.magnitude)
        return replace(layer.outline, **fields), bias


def level_of(value: float, coded: Coded) -> int:
    """The integer that stands for a real value, in a tensor whose channels are coded alike."""
    return round(float((value - coded.bias[0]) / coded.unit[0]))
