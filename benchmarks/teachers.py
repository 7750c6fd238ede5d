"""Float models in plain Keras, to distil and to compress. They take pixels ÷ 255."""

from functools import partial

import numpy as np

from bnn.backend import keras
from bnn.train import augment
from bnn.train.recipe import Recipe

BATCH = 100


def build(blocks, neurons):
    layers = keras.layers
    stack = [keras.Input((28, 28, 1))]
    for block in blocks:
        for number, channels in enumerate(block, 1):
            stack.append(layers.Conv2D(channels, 3, padding="same", use_bias=False))
            stack += [layers.MaxPooling2D()] * (number == len(block))
            stack += [layers.BatchNormalization(momentum=0.9), layers.ReLU()]
    stack += [layers.Flatten(), layers.Dropout(0.2), layers.Dense(neurons, use_bias=False)]
    stack += [layers.BatchNormalization(momentum=0.9), layers.ReLU(), layers.Dense(10)]
    return keras.Sequential(stack)


def residual(shape, stem, widths, classes, pool="valid"):
    """A stem of (channels, size, stride, pool size), then blocks of two convolutions and a skip.
    A block that widens has a stride of 2."""
    layers = keras.layers

    def conv(x, channels, size, stride=1):
        x = layers.Conv2D(channels, size, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization(momentum=0.9)(x)

    raw = keras.Input(shape)
    x = layers.MaxPooling2D(stem[3], 2, pool)(layers.ReLU()(conv(raw, *stem[:3])))
    for channels in widths:
        stride = 1 + (channels > x.shape[-1])
        skip = x if stride == 1 else conv(x, channels, 1, stride)
        x = conv(layers.ReLU()(conv(x, channels, 3, stride)), channels, 3)
        x = layers.ReLU()(layers.Add()([x, skip]))
    return keras.Model(raw, layers.Dense(classes)(layers.GlobalAveragePooling2D()(x)))


# Each model, its epochs, and its moves.
_FASHION_MOVES = Recipe(shift=1, mirror=True)
TEACHERS = {
    "mnist": (partial(build, ((24,), (48,)), 256), 4, Recipe(shift=2, rotation=10, zoom=0.1)),
    "fashion": (partial(build, ((32,), (64, 64), (128,)), 1280), 14, _FASHION_MOVES),
    "residual": (partial(residual, (28, 28, 1), (32, 3, 1, 2), (32, 64), 10), 14, _FASHION_MOVES),
}


def train_teacher(name, train, path):
    """`train` is the split that the student will see too. The last epoch's model is saved."""
    make, epochs, moves = TEACHERS[name]
    keras.utils.set_random_seed(0)
    model, steps, rng = (
        make(),
        epochs * len(train) // BATCH,
        np.random.default_rng(0),
    )
    rates = keras.optimizers.schedules.CosineDecay(
        3e-4, steps - steps // 10, warmup_target=4e-3, warmup_steps=steps // 10
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.AdamW(rates, weight_decay=0.1, jit_compile=False), loss)
    for _ in range(epochs):
        x = augment.moved(train.x, augment.random_moves(moves, (28, 28), len(train), rng))
        model.fit(x[..., None] / 255, train.y, BATCH, verbose=2)
    model.save(path, include_optimizer=False)
