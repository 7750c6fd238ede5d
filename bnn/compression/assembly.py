"""The integer network for a float model, given each weighted layer's number of terms.

A neuron's weights may have any scale. So the short multiplier that follows its sums is chosen
first, and the weights are then rounded to suit it, which leaves the multiplier no error.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bnn.compression.calibration import Coded, byte_levels
from bnn.compression.floats import Activation, FloatModel, Sums
from bnn.compression.weights import Fitter, level_of
from bnn.cpu.threads import parallel_map
from bnn.network import (
    Add,
    Concat,
    Graph,
    Layer,
    Pool,
    Requantise,
    Rescale,
    Scores,
    Tensor,
    ValueSet,
    reference,
)
from bnn.network.graph import checked_result

# The largest multipliers: where weights are rounded to suit them, and where they are rounded.
_EXACT_SCALE, _ROUNDED_SCALE = 255, 4095
_EXACT_SCORE_SCALE = 63
_MOST_SHIFT = 40


def assemble(model: FloatModel, fitter: Fitter, terms: Mapping[str, int]) -> Graph:
    return _Assembly(model, fitter, terms).graph()


class _Assembly:
    def __init__(self, model: FloatModel, fitter: Fitter, terms: Mapping[str, int]) -> None:
        self.model, self.fitter, self.terms = model, fitter, terms
        first = fitter.calibration.input
        self.layers: dict[str, Layer] = {}
        self.tensors: dict[str, Tensor] = {}
        self.coded = {self._emit(first): fitter.calibration.entry}
        self.waiting = {layer.name: layer for layer in model.weighted}
        self.seen = {first.name: fitter.calibration.encoded.astype(np.int16)}
        self.choices: tuple[Hashable, ...] = ()

    def graph(self) -> Graph:
        for layer in self.model.graph.layers[1:]:
            match layer:
                case Sums():
                    pass  # Its first reader chooses its unit.
                case Activation():
                    self.coded[layer.name] = self._activation(layer)
                case Add():
                    self.coded[layer.name] = self._add(layer)
                case Scores():
                    self._scores(layer)
                case _:
                    self.coded[layer.name] = self._moved(layer)
        return Graph(tuple(self.layers.values()), self.model.graph.outputs)

    def _activation(self, layer: Activation) -> Coded:
        (source,) = layer.sources
        values, unit = byte_levels(*self.fitter.calibration.ranges[layer.name])
        low, high = np.rint(
            np.clip([layer.least / unit, layer.most / unit], values.low, values.high)
        )
        values = ValueSet(int(low), int(max(high, low + 1)))
        if self._is_free(source) and layer.keeps_scale:
            ratios = self._unit(source) / unit
            shift = _shift(ratios, _EXACT_SCALE)
            sums = self._coded(source, np.ceil(ratios * 2**shift) * unit / 2**shift)
        else:
            sums = self._coded(source)
            sums = Coded(sums.name, sums.unit * layer.slope, sums.bias * layer.slope + layer.offset)
            if self._needs_no_rounding(layer, sums):
                return sums
            sums = self._rising(sums)
            shift = _shift(sums.unit / unit, _ROUNDED_SCALE)
        scale = np.rint(sums.unit / unit * 2**shift)
        offset = np.rint((sums.bias / unit - values.low + 0.5) * 2**shift - 0.5)
        fields = {"values": values, "scale": scale, "offset": offset, "shift": shift}
        name = self._emit(Requantise(layer.name, (sums.name,), **fields))
        return Coded(name, np.full(len(scale), unit), np.zeros(len(scale)))

    def _needs_no_rounding(self, layer: Activation, coded: Coded) -> bool:
        values, unit, bias = self.tensors[coded.name].values, coded.unit[0], coded.bias[0]
        if not layer.clamps and all(isinstance(n, Scores) for n in self.model.readers(layer.name)):
            return True
        alike = unit > 0 and max(np.ptp(coded.unit), np.ptp(coded.bias) / 256) < unit * 1e-6
        inside = layer.least <= values.low * unit + bias and values.high * unit + bias <= layer.most
        return bool(alike and inside and values.levels <= 256)

    def _add(self, layer: Add) -> Coded:
        units = {name: self._unit(name) for name in layer.sources}
        free = [units[name] for name in units if self._is_free(name)]
        unit = _shared_unit(free, [units[name] for name in units if not self._is_free(name)])
        sides = []
        for number, name in enumerate(layer.sources, 1):
            side = self._coded(name, np.ceil(units[name] / unit - 1e-9).clip(1) * unit)
            scale = np.rint(side.unit / unit)
            if (scale != 1).any():
                rescale = Rescale(f"{layer.name}_side_{number}", (side.name,), scale, 0 * scale)
                side = side._replace(name=self._emit(rescale))
            sides.append(side)
        name = self._emit(replace(layer, sources=tuple(side.name for side in sides)))
        return Coded(name, unit, np.sum([side.bias for side in sides], axis=0))

    def _scores(self, layer: Scores) -> None:
        (source,) = layer.sources
        units = np.abs(self._unit(source))
        most = _EXACT_SCORE_SCALE if self._is_free(source) else _ROUNDED_SCALE
        unit = float(units.max()) / (most if np.ptp(units) else 1) or 1.0
        sums = self._rising(self._coded(source, np.ceil(units / unit - 1e-9).clip(1) * unit))
        line = np.rint(sums.unit / unit), np.rint(sums.bias / unit)
        self._emit(Scores(layer.name, (sums.name,), *line, unit))

    def _moved(self, layer: Layer) -> Coded:
        """A layer that keeps each channel's unit."""
        parts = [self._coded(name) for name in layer.sources]
        layer = replace(layer, sources=tuple(part.name for part in parts))
        unit, bias = parts[0].unit, parts[0].bias
        if isinstance(layer, Concat):
            unit, bias = np.concatenate([(part.unit, part.bias) for part in parts], axis=1)
        if isinstance(layer, Pool) and layer.pad_value is not None:
            layer = replace(layer, pad_value=level_of(layer.pad_value, parts[0]))
        if isinstance(layer, Pool) and layer.mode == "average":
            bias = bias * layer.multiple(self.tensors[parts[0].name].shape[:-1])
        name = self._emit(layer)
        channels = self.tensors[name].channels
        return Coded(name, np.resize(unit, channels), np.resize(bias, channels))

    def _is_free(self, name: str) -> bool:
        """Whether these are sums whose unit may yet be chosen."""
        return name in self.waiting and self.fitter.encoding.per_channel

    def _unit(self, name: str) -> np.ndarray:
        if (layer := self.waiting.get(name)) is None:
            return self.coded[name].unit
        return self.fitter.best_unit(layer, self.terms[name], self.coded[layer.sources[0]])

    def _coded(self, name: str, wish: np.ndarray | None = None) -> Coded:
        """Sums that are free take the unit `wish`."""
        if name in self.waiting:
            unit = wish if wish is not None and self._is_free(name) else self._unit(name)
            layer, terms = self.waiting.pop(name), self.terms[name]
            source = self.coded[layer.sources[0]]
            self.choices += (name, terms, unit.tobytes())
            fitted, bias = self.fitter.fit(
                layer, terms, source, unit, lambda: self._results(source.name), self.choices
            )
            self.coded[name] = Coded(self._emit(fitted), unit, bias)
        return self.coded[name]

    def _rising(self, coded: Coded) -> Coded:
        if coded.unit.min() >= 0:
            return coded
        signs = np.where(coded.unit < 0, -1, 1)
        name = self._emit(Rescale(f"{coded.name}_turned", (coded.name,), signs, 0 * signs))
        return Coded(name, coded.unit * signs, coded.bias)

    def _emit(self, layer: Layer) -> str:
        while layer.name in self.layers:
            layer = replace(layer, name=f"{layer.name}_2")
        self.tensors[layer.name] = checked_result(layer, self.tensors)
        self.layers[layer.name] = layer
        return layer.name

    def _results(self, name: str) -> np.ndarray:
        """Of a layer of levels, on the samples. Wider tensors live only for a chunk."""

        def result(name: str, chunk: slice, known: dict[str, np.ndarray]) -> np.ndarray:
            if name in self.seen:
                return self.seen[name][chunk].astype(np.int64)
            if name not in known:
                sources = (result(source, chunk, known) for source in self.layers[name].sources)
                known[name] = reference.apply(self.layers[name], *sources)
            return known[name]

        def levels(name: str, chunk: slice) -> np.ndarray:
            return result(name, chunk, {}).astype(np.int16)

        count, size = len(self.fitter.calibration.encoded), self.model.chunk
        chunks = [slice(first, first + size) for first in range(0, count, size)]
        # Working from the first layer on bounds the depth of that recursion.
        read = {layer.sources[0] for layer in self.layers.values() if layer.name in self.terms}
        for each in self.layers:
            if each not in self.seen and (each in read or each == name):
                self.seen[each] = np.concatenate(list(parallel_map(partial(levels, each), chunks)))
        return self.seen[name]


def _shift(ratios: np.ndarray, largest_scale: int) -> int:
    """The longest with which `ratios` become multipliers of at most `largest_scale`."""
    return int(np.clip(math.floor(math.log2(largest_scale / (ratios.max() or 1))), 0, _MOST_SHIFT))


def _shared_unit(free: list[np.ndarray], fixed: list[np.ndarray]) -> np.ndarray:
    """For the sides of a sum. The finest sets it where it can, and then needs no multiplier."""
    if not fixed:
        return min(free, key=np.median)
    finest, coarsest = np.min(fixed, axis=0), np.max(fixed, axis=0)
    if not np.array_equal(finest, coarsest):
        # Only the finest side's multiplier is exact, so the others need long ones.
        return finest / (_ROUNDED_SCALE * finest // coarsest).clip(1)
    steps = finest // min(free, key=np.median) if free else np.ones(1)
    return finest / steps.clip(1, _ROUNDED_SCALE)
