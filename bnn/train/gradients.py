"""Stand-ins for Keras layers whose gradients TensorFlow lacks on a CPU, or computes slowly."""

from __future__ import annotations

import numpy as np

from bnn.backend import keras, larq, tf


def full_kernel(kernel: tf.Tensor, groups: int) -> tf.Tensor:
    """A full kernel that is 0 outside the groups trains about 15 times faster than groups do."""
    *window, share, neurons = kernel.shape
    inside = np.kron(np.eye(groups), np.ones((share, neurons // groups)))
    return tf.tile(kernel, [*(1 for _ in window), groups, 1]) * tf.cast(inside, kernel.dtype)


class _AsFullConvolution:
    groups: int

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        full = full_kernel(kernel, self.groups)
        return super().convolution_op(inputs, full)  # type: ignore[misc]

    # Keras sends grouped convolutions through XLA, which a full one does not need.
    _jit_compiled_convolution_op = convolution_op


class GroupedConv1D(_AsFullConvolution, larq.layers.QuantConv1D):
    pass


class GroupedConv2D(_AsFullConvolution, larq.layers.QuantConv2D):
    pass


def upsampling(factors: tuple[int, ...], name: str) -> keras.layers.Layer:
    def repeat(values: tf.Tensor) -> tf.Tensor:
        for axis, factor in enumerate(factors, 1):
            shape = [-1, *values.shape[1:]]
            shape[axis] *= factor
            copies = [factor if n == axis + 1 else 1 for n in range(len(shape) + 1)]
            values = tf.reshape(tf.tile(tf.expand_dims(values, axis + 1), copies), shape)
        return values

    return keras.layers.Lambda(repeat, name=name)
