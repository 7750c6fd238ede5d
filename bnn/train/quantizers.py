"""What becomes of weights and activations in each form of the model."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from bnn.backend import keras, larq, tf
from bnn.train.settings import Bits, activation_values, weight_values


class Form(Enum):
    """The models of the two steps, and the finished one, which has only stock layers."""

    REAL = auto()
    QUANTIZED = auto()
    FINISHED = auto()


def is_sign(bits: Bits | None) -> bool:
    """Whether Larq's own quantizers give the levels: -1 and +1, with or without 0."""
    return bits in (1, "ternary")


def zero_band(sparsity: float) -> float:
    """Shadow weights nearer to 0 than this are 0. It is small, so that updates can cross it."""
    return sparsity / 5


def kernel_quantizer(form: Form, bits: Bits, sparsity: float, gain: float) -> Any:
    """Gives the integer weights, or in the real form values of their range, divided by `gain`."""
    largest = weight_values(bits).high
    quantize: Callable[[tf.Tensor], tf.Tensor]
    if form is Form.REAL:
        quantize, gain = tf.tanh, gain / largest
    elif bits == 1:
        quantize = larq.quantizers.SteSign()
    elif isinstance(bits, str):
        quantize = larq.quantizers.SteTern(zero_band(sparsity))
    elif form is Form.FINISHED:
        quantize = larq.quantizers.NoOp(bits)
    else:
        return lambda shadow: weight_levels(shadow, bits) / gain
    return quantize if gain == 1 else lambda shadow: quantize(shadow) / gain


def weight_levels(shadow: tf.Tensor, bits: int) -> tf.Tensor:
    """Round to the levels of 2 to 8 bits, and let the gradient pass straight through.

    The largest level stands for 1.5 to 4 times the layer's root mean square: about what loses
    least on normally distributed weights. It never lies beyond the largest weight.
    """
    values = weight_values(bits)
    reach = (0.75 + 0.4 * bits) * tf.sqrt(tf.reduce_mean(tf.square(shadow)) + 1e-12)
    reach = tf.minimum(reach, tf.reduce_max(tf.abs(shadow)) + 1e-12)
    scaled = shadow * tf.stop_gradient(values.high / reach)
    steps = tf.clip_by_value(tf.round((scaled - values.low) / values.step), 0, values.levels - 1)
    return tf.stop_gradient(values.low + values.step * steps) + (scaled - tf.stop_gradient(scaled))


class LearningSign(keras.layers.Layer):
    """The sign, with the gradient of x clipped to ±1, or if `peaked` of that x times (2 − |x|).

    While `softness` is above 0, that share of the result is the smooth function itself.
    """

    def __init__(self, peaked: bool, name: str) -> None:
        super().__init__(name=name)
        self.peaked = peaked
        self.softness: tf.Tensor | None = None

    def call(self, sums: tf.Tensor) -> tf.Tensor:
        softness = None if self.softness is None else tf.cast(self.softness, sums.dtype)

        @tf.custom_gradient
        def sign(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            result, room = larq.math.sign(x), tf.nn.relu(1 - tf.abs(x))
            if softness is not None:
                result *= 1 - softness * (tf.square(room) if self.peaked else room)
            return result, lambda slope: slope * (2 * room if self.peaked else tf.sign(room))

        return sign(sums)


def sign(form: Form, bits: Bits, name: str, peaked: bool) -> keras.layers.Layer:
    """The sign of 0 is +1. A ternary activation is 0 between -0.5 and 0.5."""
    if form is Form.REAL:
        return keras.layers.Activation("tanh", name=name)
    if bits != 1:
        return larq.quantizers.SteTern(0.5, name=name)
    if form is Form.QUANTIZED:
        return LearningSign(peaked, name)
    return larq.quantizers.SteSign(name=name)


def activation(form: Form, bits: Bits, name: str, peaked: bool) -> list[keras.layers.Layer]:
    """Layers from a normalised sum to its level: a sign, or a ReLU with an upper end."""
    if is_sign(bits):
        return [sign(form, bits, f"{name}.sign", peaked)]
    assert isinstance(bits, int)
    rounding = (
        keras.layers.ReLU(max_value=1, name=f"{name}.levels")
        if form is Form.REAL
        else larq.quantizers.DoReFa(bits, name=f"{name}.levels")
    )
    return [
        # With more levels to spend, the upper end lies more standard deviations out.
        keras.layers.Rescaling(1 / (1 + bits / 3), name=f"{name}.range"),
        rounding,
        keras.layers.Rescaling(activation_values(bits).high, name=f"{name}.whole"),
    ]
