"""The Keras model of a plan, in each form. Layers with variables have the same names in all.

Between layers flow the integers of the network, or in the real form values of their range. So a
padding of 1, a sum of branches and their concatenation mean here what they mean there.
"""

from __future__ import annotations

from typing import Any

from bnn.backend import keras, larq, tf
from bnn.network import Add, Conv, Dense, Pool, Upsample, Weighted
from bnn.train import gradients, quantizers, speed
from bnn.train.layer_spec import GLOBAL, INPUT
from bnn.train.plan import Node, Plan
from bnn.train.quantizers import Form
from bnn.train.recipe import Recipe


def build_model(recipe: Recipe, plan: Plan, form: Form) -> keras.Model:
    """A model that takes flat rows of the input's values. It is Sequential unless it branches."""
    narrow = form is not Form.FINISHED and speed.uses_bfloat16(recipe, plan)
    users_policy = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy("mixed_bfloat16" if narrow else "float32")
    try:
        return _joined(recipe, plan, form)
    finally:
        keras.mixed_precision.set_global_policy(users_policy)


def _joined(recipe: Recipe, plan: Plan, form: Form) -> keras.Model:
    encoded = plan.input.gives()
    rows = keras.Input((encoded.size,), name="bits")
    layers: list[keras.layers.Layer] = []

    def through(value: Any, more: list[keras.layers.Layer]) -> Any:
        for layer in more:
            value = layer(value)
        layers.extend(more)
        return value

    values = {INPUT: rows}
    if not all(isinstance(node.layer, Dense) for node in plan.readers(INPUT)):
        values[INPUT] = through(rows, [keras.layers.Reshape(encoded.shape, name="bits.shaped")])
    signs: dict[str, keras.layers.Layer] = {}
    for node in plan.nodes:
        name, (first, *_) = node.layer.name, node.layer.sources
        sources = [values[source] for source in node.layer.sources]
        if isinstance(node.layer, Weighted):
            flat = isinstance(node.layer, Dense) and len(sources[0].shape) > 2
            own = [keras.layers.Flatten(name=f"{name}.flat")] if flat else []
            own.append(_weighted(recipe, node, form, signs.get(first)))
        else:
            own = _unweighted(node, form, tuple(sources[0].shape[1:-1]))
        own += _normalising(recipe, node)
        if node.activation_bits:
            own += quantizers.activation(form, node.activation_bits, name, recipe.peaked_gradient)
            # As is Larq's custom, a sign is the input quantizer of the layer that alone reads it.
            if quantizers.is_sign(node.activation_bits) and _feeds_one_kernel(plan, node):
                signs[name] = own.pop()
        values[name] = through(sources if len(sources) > 1 else sources[0], own)
    if all(len(plan.readers(name)) <= 1 for name in values):
        return keras.Sequential([rows, *layers])
    outputs = [values[node.layer.name] for node in plan.outputs]
    return keras.Model(rows, outputs if len(outputs) > 1 else outputs[0])


def has_bias(recipe: Recipe, node: Node) -> bool:
    """Outputs have a bias and one factor in place of batch norm, as do layers without it."""
    plain = bool(node.weight_bits and node.activation_bits) and not recipe.batch_norm
    return node.is_output or plain


def gain(recipe: Recipe, node: Node) -> float:
    """Training divides a layer's sums by this, so that its bias learns alike at every width."""
    assert isinstance(node.layer, Weighted)
    return node.layer.values.magnitude * node.spread if has_bias(recipe, node) else 1


def factor_layer(model: keras.Model, node: Node) -> keras.layers.Rescaling:
    return model.get_layer(f"scale{node.number}")


def binary_kernels(model: keras.Model, plan: Plan) -> list[tf.Variable]:
    return [model.get_layer(n.layer.name).kernel for n in plan.weighted if n.weight_bits == 1]


def _feeds_one_kernel(plan: Plan, node: Node) -> bool:
    reader, *others = plan.readers(node.layer.name)
    direct = isinstance(reader.layer, Conv) or len(node.result.shape) == 1
    return bool(reader.weight_bits) and direct and not others


def _weighted(recipe: Recipe, node: Node, form: Form, sign: Any) -> keras.layers.Layer:
    layer, finished = node.layer, form is Form.FINISHED
    assert isinstance(layer, Weighted) and node.weight_bits
    divisor = 1 if finished else gain(recipe, node)
    clipped = form is Form.QUANTIZED or (finished and quantizers.is_sign(node.weight_bits))
    options = {
        "name": layer.name,
        "use_bias": has_bias(recipe, node),
        "input_quantizer": sign,
        "kernel_initializer": "zeros",
        "kernel_constraint": "weight_clip" if clipped else None,
        "kernel_quantizer": quantizers.kernel_quantizer(
            form, node.weight_bits, recipe.sparsity, divisor
        ),
    }
    if not isinstance(layer, Conv):
        return larq.layers.QuantDense(layer.neurons, **options)
    classes = (larq.layers.QuantConv1D, larq.layers.QuantConv2D)
    if layer.groups > 1 and not finished:
        classes = (gradients.GroupedConv1D, gradients.GroupedConv2D)
    return classes[len(layer.stride) - 1](
        layer.neurons,
        layer.window.size,
        strides=layer.stride,
        dilation_rate=layer.dilation,
        groups=layer.groups,
        padding="same" if layer.window.padded else "valid",
        pad_values=float(layer.pad_value),
        **options,
    )


def _unweighted(node: Node, form: Form, lengths: tuple[int, ...]) -> list[keras.layers.Layer]:
    layer, name = node.layer, node.layer.name
    if isinstance(layer, Upsample):
        if form is not Form.FINISHED:
            return [gradients.upsampling(layer.factor, name)]
        if len(lengths) == 1:
            return [keras.layers.UpSampling1D(layer.factor[0], name=name)]
        return [keras.layers.UpSampling2D(layer.factor, name=name)]
    if not isinstance(layer, Pool):
        return [
            (keras.layers.Add if isinstance(layer, Add) else keras.layers.Concatenate)(name=name)
        ]
    kind = f"{layer.mode.title()}Pooling{len(lengths)}D"
    if node.spec.size == GLOBAL:
        pool = getattr(keras.layers, f"Global{kind}")(name=name)
    else:
        padding = "same" if layer.window.padded else "valid"
        pool = getattr(keras.layers, kind)(layer.size, layer.stride, padding, name=name)
    if layer.mode == "max":
        return [pool]
    return [pool, keras.layers.Rescaling(layer.multiple(lengths), name=f"{name}.whole_sum")]


def _normalising(recipe: Recipe, node: Node) -> list[keras.layers.Layer]:
    if has_bias(recipe, node):
        assert isinstance(node.layer, Weighted)
        # One positive factor changes no sign and no order. It keeps gradients in range.
        return [keras.layers.Rescaling(node.layer.fan_in**-0.5, name=f"scale{node.number}")]
    if node.activation_bits:
        return [keras.layers.BatchNormalization(momentum=0.9, name=f"norm{node.number}")]
    return []
