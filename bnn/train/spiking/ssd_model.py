"""The parts of a detector's training that need TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnn.backend import tf
from bnn.detection.anchors import BACKGROUND, OFFSETS
from bnn.train.spiking.model import SpikingModel

_NEGATIVES_A_MATCH = 3


def multibox_loss(
    heads: Sequence[tf.Tensor], classes: tf.Tensor, offsets: tf.Tensor, width: int
) -> tf.Tensor:
    """SSD's loss, for each matched anchor. Of the background, the chunk's worst anchors count."""
    by_frame = [tf.reshape(head, (*head.shape[:2], -1, width)) for head in heads]
    rows = tf.reshape(tf.concat(by_frame, axis=2), (-1, width))
    classes, offsets = tf.reshape(classes, (-1,)), tf.reshape(offsets, (-1, OFFSETS))
    matched, background = (tf.where(mask)[:, 0] for mask in (classes > 0, classes == BACKGROUND))
    surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(
        tf.maximum(classes, BACKGROUND), rows[:, OFFSETS:]
    )
    count = tf.size(matched)
    worst = tf.math.top_k(
        tf.gather(surprise, background), tf.minimum(_NEGATIVES_A_MATCH * count, tf.size(background))
    )
    error = tf.abs(tf.gather(rows[:, :OFFSETS] - offsets, matched))
    parts = (
        tf.gather(surprise, matched),
        worst.values,
        tf.where(error < 1, error**2 / 2, error - 0.5),
    )
    return tf.add_n(list(map(tf.reduce_sum, parts))) / tf.cast(tf.maximum(count, 1), tf.float32)


class FloatStream:
    """The float network a frame at a time, so that a recording may have any length."""

    def __init__(self, model: SpikingModel) -> None:
        self._model, self._potentials = model, model.at_rest(1)

    def step(self, frame: np.ndarray) -> dict[str, np.ndarray]:
        ((_, chunk),) = self._model.chunks(frame[None, None])
        outputs, self._potentials = self._model.infer(chunk, self._potentials)
        return {name: values.numpy()[0, 0] for name, values in outputs.items()}

    def clear(self) -> None:
        self._potentials = self._model.at_rest(1)
