"""The float network of a plan. A layer takes all frames of a chunk as one batch, so that only the
neurons go from frame to frame."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from bnn.backend import keras, tf
from bnn.network import Conv, Dense, Pool
from bnn.train.gradients import full_kernel
from bnn.train.layer_spec import INPUT
from bnn.train.spiking.encoding import as_floats
from bnn.train.spiking.neurons import SpikingNeurons
from bnn.train.spiking.plan import Block, SpikingPlan

Tensors = dict[str, tf.Tensor]

# These bound the memory that a model takes outside training.
_MOST_VALUES = 2**23
_READOUT_GAIN = 0.5
# Spikes are sparse, so without batch norm their sums need larger weights to reach the threshold.
_UNNORMED_GAIN = 3


class Synapses(keras.layers.Layer):
    """A dense layer or a convolution, with its batch norm. The kernel has the neurons last."""

    def __init__(self, block: Block, rng: np.random.Generator) -> None:
        super().__init__(name=f"{block.name}.sums")
        assert isinstance(block.layer, Conv | Dense)
        self.geometry, self.norm_place = block.layer, block.norm
        neurons, *window = block.layer.weights.shape
        gain = 1 if block.norm else _UNNORMED_GAIN if block.fires else _READOUT_GAIN
        limit = gain * math.sqrt(3 / block.layer.fan_in)
        self.kernel = tf.Variable(rng.uniform(-limit, limit, (*window, neurons)), dtype=tf.float32)
        # A batch norm after the sums has the bias in it.
        trained = block.norm != "after"
        self.bias = tf.Variable(np.broadcast_to(block.bias, neurons), trained, dtype=tf.float32)
        self.norm = keras.layers.BatchNormalization(momentum=0.9) if block.norm else None

    def call(self, values: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.norm_place == "before":
            return tf.nn.bias_add(self._sums(self._normed(values, training)), self.bias)
        sums = self._sums(values)
        return self._normed(sums, training) if self.norm else tf.nn.bias_add(sums, self.bias)

    def _normed(self, values: tf.Tensor, training: bool) -> tf.Tensor:
        assert self.norm
        # Keras has its fast kernel only for four axes.
        rows = tf.reshape(values, (-1, 1, 1, values.shape[-1]))
        return tf.reshape(self.norm(rows, training=training), values.shape)

    def _sums(self, values: tf.Tensor) -> tf.Tensor:
        layer = self.geometry
        if isinstance(layer, Dense):
            return tf.reshape(values, (-1, layer.fan_in)) @ self.kernel
        kernel = full_kernel(self.kernel, layer.groups) if layer.groups > 1 else self.kernel
        padding = "SAME" if layer.window.padded else "VALID"
        return tf.nn.convolution(values, kernel, layer.stride, padding, dilations=layer.dilation)


class SpikingModel:
    def __init__(self, plan: SpikingPlan, seed: int) -> None:
        rng, self.plan = np.random.default_rng(seed), plan
        weighted = [block for block in plan.blocks if not isinstance(block.layer, Pool)]
        self.synapses = {block.name: Synapses(block, rng) for block in weighted}
        self.neurons = {b.name: SpikingNeurons(b.settings, b.name) for b in weighted if b.fires}
        # Batch norms make their variables when they are first called.
        self(tf.zeros((1, 1, *plan.shapes[INPUT])), self.at_rest(1), training=False)
        layers: list[keras.layers.Layer] = [*self.synapses.values(), *self.neurons.values()]
        self.variables = [variable for layer in layers for variable in layer.variables]
        self.infer = tf.function(self._outputs, autograph=False)

    def __call__(
        self, chunk: tf.Tensor, potentials: Tensors, training: bool
    ) -> tuple[Tensors, Tensors]:
        """Each layer's results by (frame, clip), as `chunk` is, and the potentials that remain."""
        results, remaining, shapes = {INPUT: chunk}, {}, self.plan.shapes
        for block in self.plan.blocks:
            name, values = (
                block.name,
                tf.reshape(results[block.source], (-1, *shapes[block.source])),
            )
            if isinstance(block.layer, Pool):
                values = _pooled(block.layer, values)
            else:
                values = self.synapses[name](values, training=training)
            results[name] = tf.reshape(values, (*chunk.shape[:2], *shapes[name]))
            if block.fires:
                results[name], remaining[name] = self.neurons[name](results[name], potentials[name])
        return results, remaining

    def at_rest(self, clips: int) -> Tensors:
        return {name: tf.zeros((clips, *self.plan.shapes[name])) for name in self.neurons}

    def chunks(self, clips: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The frames of each chunk of raw clips, and its values by (frame, clip)."""
        size, layer = self.plan.settings.chunk, self.plan.input
        for start in range(0, clips.shape[1], size):
            frames = slice(start, start + size)
            yield frames, as_floats(layer, clips[:, frames].swapaxes(0, 1))

    def by_clip(self, results: Tensors) -> Tensors:
        """The outputs among the results, by (clip, frame)."""
        return {n: tf.experimental.numpy.swapaxes(results[n], 0, 1) for n in self.plan.outputs}

    def outputs(self, clips: np.ndarray) -> dict[str, np.ndarray]:
        """Each output for raw clips, by (clip, frame)."""
        frames = min(clips.shape[1], self.plan.settings.chunk)
        size = max(1, _MOST_VALUES // (frames * self.plan.frame_values))
        parts = [self._whole(part) for part in np.split(clips, range(size, len(clips), size))]
        return {name: np.concatenate([part[name] for part in parts]) for name in self.plan.outputs}

    def measure_batch_norm(self, batches: Iterator[np.ndarray]) -> None:
        """Replace the moving averages by the means over these raw clips."""
        norms, seen = [each.norm for each in self.synapses.values() if each.norm], 0
        for clips in batches:
            potentials = self.at_rest(len(clips))
            for _, chunk in self.chunks(clips):
                for norm in norms:
                    norm.momentum = seen / (seen + len(chunk))
                _, potentials = self(tf.constant(chunk), potentials, training=True)
                seen += len(chunk)

    def _whole(self, clips: np.ndarray) -> dict[str, np.ndarray]:
        potentials, parts = self.at_rest(len(clips)), []
        for _, chunk in self.chunks(clips):
            outputs, potentials = self.infer(chunk, potentials)
            parts.append(outputs)
        return {name: np.concatenate([part[name] for part in parts], 1) for name in parts[0]}

    def _outputs(self, chunk: tf.Tensor, potentials: Tensors) -> tuple[Tensors, Tensors]:
        results, potentials = self(chunk, potentials, training=False)
        return self.by_clip(results), potentials


def _pooled(pool: Pool, values: tf.Tensor) -> tf.Tensor:
    if pool.window.padded:
        values = tf.pad(values, ((0, 0), *pool.window.padding, (0, 0)))
    reduce = tf.nn.max_pool if pool.mode == "max" else tf.nn.avg_pool
    return reduce(values, pool.size, pool.stride, "VALID")
