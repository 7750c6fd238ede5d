"""Real-valued spiking neurons, with a surrogate for the gradient that a spike lacks."""

from __future__ import annotations

import math
from collections.abc import Callable

from bnn.backend import keras, tf
from bnn.train.spiking.settings import LayerSettings


class SpikingNeurons(keras.layers.Layer):
    """Leak, add, fire and reset, in the order of `bnn.network.Neurons`.

    Drives and potentials count in thresholds, so training goes alike with any threshold.
    """

    def __init__(self, settings: LayerSettings, name: str) -> None:
        super().__init__(name=name)
        self.settings = settings
        if settings.neuron == "plif":
            odds = keras.initializers.Constant(math.log(settings.tau - 1))
            self.log_odds = self.add_weight("log_odds", (), initializer=odds)

    def decay(self) -> tf.Tensor:
        """The share of a potential that is left a frame later."""
        if self.settings.neuron == "plif":
            return tf.sigmoid(self.log_odds)
        return tf.constant(1 - 1 / self.settings.tau if self.settings.neuron == "lif" else 1.0)

    def call(self, drives: tf.Tensor, potentials: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """From drives by (frame, clip): the spikes, and the potentials after the last frame."""
        decay, fired = self.decay(), []
        for drive in tf.unstack(drives):
            potentials = potentials * decay + drive
            fired.append(_spike(potentials - 1))
            # A gradient through the reset makes training less stable.
            spikes = tf.stop_gradient(fired[-1])
            hard = self.settings.reset == "hard"
            potentials = potentials * (1 - spikes) if hard else potentials - spikes
        return tf.stack(fired), potentials


@tf.custom_gradient
def _spike(excess: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """A step, with the slope of `arctan(π · excess) / π`."""

    def slope(later: tf.Tensor) -> tf.Tensor:
        return later / (1 + tf.square(math.pi * excess))

    return tf.cast(excess >= 0, tf.float32), slope
