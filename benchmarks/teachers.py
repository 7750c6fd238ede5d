"""Float teachers in plain Keras, for `benchmarks.distillation`. They take pixels ÷ 255."""

import numpy as np

from bnn.backend import keras
from bnn.train import augment
from bnn.train.recipe import Recipe

# The channels of each block's convolutions, the dense layer's neurons, the epochs, and the moves.
TEACHERS = {
    "mnist": (((24,), (48,)), 256, 4, Recipe(shift=2, rotation=10, zoom=0.1)),
    "fashion": (((32,), (64, 64), (128,)), 1280, 14, Recipe(shift=1, mirror=True)),
}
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


def train_teacher(name, train, path):
    """`train` is the split that the student will see too. The last epoch's model is saved."""
    blocks, neurons, epochs, moves = TEACHERS[name]
    keras.utils.set_random_seed(0)
    model, steps, rng = (
        build(blocks, neurons),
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
