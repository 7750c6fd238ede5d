"""Reading a source as a float model, by the importer's walk."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bnn.compression.floats import Activation, FloatModel, Sums
from bnn.convert import inputs
from bnn.convert.lowering import Lowering
from bnn.convert.real import Form, Real, Step, composed
from bnn.convert.source import Source, finish
from bnn.errors import BnnError
from bnn.network import Add, Conv, Dense, Graph, Layer, Pool, Rescale, Scores
from bnn.network.graph import used

MAX_WEIGHTED_LAYERS, MAX_WEIGHTS, MAX_VALUES, MAX_MACS = 256, 2**25, 2**25, 2**32

# The walk holds weights as integers. With so many bits, they are as good as real.
_WEIGHT_BITS = 16

_Layers = dict[str, Layer]


def float_model(source: Source, scaling: inputs.Scaling, exact: bool) -> FloatModel:
    """Only the first output counts. With `exact`, raw values enter as they are."""
    outline = scaling if exact else replace(scaling, raw_range=inputs.BYTES)
    begun, start = inputs.begin(source.shape, source.channels_first, outline, as_levels=True)
    walked = finish(source, _Tracing(begun.input, lossy_bits=_WEIGHT_BITS), start).graph
    output = walked.outputs[:1]
    layers = {layer.name: _as_float(layer) for layer in used(walked.layers, output)}
    for fold in (_hoist_above_pool, _join_lines, _fold_into_weights):
        for name in list(layers):
            if isinstance(layer := layers.get(name), Activation):
                fold(layers, layer)
    model = FloatModel(Graph(tuple(layers.values()), output), exact)
    if not model.weighted:
        raise BnnError("It has no convolution or dense layer, so there is nothing to compress.")
    _check_size(model)
    return model


def _check_size(model: FloatModel) -> None:
    for what, count, most in (
        ("weighted layers", len(model.weighted), MAX_WEIGHTED_LAYERS),
        ("weights", sum(layer.weights.size for layer in model.weighted), MAX_WEIGHTS),
        ("values a sample in all its layers", model.values, MAX_VALUES),
        ("multiply-accumulates a sample", model.macs, MAX_MACS),
    ):
        if count > most:
            raise BnnError(f"It has {count:,} {what}, and the limit is {most:,}. Make it smaller.")


@dataclass(eq=False)
class _Tracing(Lowering):
    """Keeps as activations the steps that an import would fold into integers."""

    def then(self, real: Real, step: Step) -> Real:
        # A sigmoid may yet turn out to be the output's.
        if step.form not in (Form.LINE, Form.CLAMP, Form.SIGMOID):
            self._refuse_curve(step)
        return super().then(real, step)

    def mixable(self, real: Real) -> Real:
        real = self.by_channel(self.usable(real))
        base, channels, lines = real.base, self.tensor(real).channels, []
        for step in real.steps:
            if step.form == Form.LINE:
                lines.append(step)
            elif step.form == Form.CLAMP:
                bounds = (float(bound[0]) for bound in step.terms)
                base, lines = self._activation(base, *composed(lines, channels), *bounds), []
            else:
                self._refuse_curve(step)
        base = self._activation(base, *composed(lines, channels))
        return replace(Real.scaled(base, real.index), pad=real.pad)

    def _activation(
        self,
        base: str,
        slope: np.ndarray,
        offset: np.ndarray,
        least: float = -math.inf,
        most: float = math.inf,
    ) -> str:
        """Layers that read the same tensor share one."""
        new = Activation("", (base,), slope, offset, least, most)
        if new.keeps_scale and not new.clamps and isinstance(self.layers[base], Activation):
            return base
        for name, layer in self.layers.items():
            if isinstance(layer, Activation) and layer == replace(new, name=name):
                return name
        return self.emit(Activation, f"{base}_levels", (base,), slope, offset, least, most)

    def _refuse_curve(self, step: Step) -> None:
        self.refuse(
            f"applies {step.kind}, which shifts and adds cannot follow. Use ReLU, or bnn import",
            step.owner,
        )


def _as_float(layer: Layer) -> Layer:
    match layer:
        case Conv() | Dense():
            weights = layer.weights.reshape(layer.neurons, -1).astype(np.float32)
            bias = np.zeros(layer.neurons, np.float32)
            return Sums(layer.name, layer.sources, layer, weights, bias)
        case Rescale():
            slope, offset = layer.scale.astype(float), layer.offset.astype(float)
            return Activation(layer.name, layer.sources, slope, offset)
    return layer


def _hoist_above_pool(layers: _Layers, after: Activation) -> None:
    """A rising function gives the same before a max pool, and the pool then works on bytes."""
    pool = _own_source(layers, after)
    if not isinstance(pool, Pool) or pool.mode != "max" or pool.pad_value is not None:
        return
    before = _own_source(layers, pool)
    if isinstance(before, Activation) and not before.clamps and after.slope.min() >= 0:
        layers[before.name] = replace(_joined(before, after), name=before.name)
        _skip(layers, after)


def _join_lines(layers: _Layers, after: Activation) -> None:
    before = _own_source(layers, after)
    if isinstance(before, Activation) and not before.clamps:
        layers[after.name] = _joined(before, after)
        del layers[before.name]


def _fold_into_weights(layers: _Layers, after: Activation) -> None:
    if not isinstance(sums := _own_source(layers, after), Sums):
        return
    weights = (sums.weights * after.slope[:, None]).astype(np.float32)
    layers[sums.name] = replace(sums, weights=weights, bias=after.offset.astype(np.float32))
    layers[after.name] = replace(after, slope=np.ones_like(after.slope), offset=0 * after.offset)
    readers = [layer for layer in layers.values() if after.name in layer.sources]
    if not after.clamps and len(readers) == 1 and isinstance(readers[0], Add | Scores):
        _skip(layers, after)


def _joined(line: Activation, after: Activation) -> Activation:
    slope, offset = line.slope * after.slope, line.offset * after.slope + after.offset
    return replace(after, sources=line.sources, slope=slope, offset=offset)


def _own_source(layers: _Layers, layer: Layer) -> Layer | None:
    """Its source, if no other layer reads that."""
    (name,) = layer.sources
    readers = sum(other.sources.count(name) for other in layers.values())
    return layers[name] if readers == 1 else None


def _skip(layers: _Layers, gone: Layer) -> None:
    del layers[gone.name]
    for name, layer in layers.items():
        if gone.name in layer.sources:
            sources = tuple(gone.sources[0] if s == gone.name else s for s in layer.sources)
            layers[name] = replace(layer, sources=sources)
