"""What the random Larq and QONNX models share."""

import numpy as np

SCALINGS = (
    {"input_scale": 1},
    {"input_scale": 1 / 255},
    {"input_scale": 1 / 127.5, "input_offset": -1},
    {"input_scale": 1 / 128, "input_offset": -1},
    {"input_threshold": 127},
    {"input_threshold": 100, "input_scale": 2, "input_offset": -1},
)


class RandomModel:
    """With `exact`, every sum of the source is exact in float32, so no label may differ."""

    def __init__(self, seed, exact):
        self.rng, self.exact = np.random.default_rng(seed), exact
        lengths = self.pick([], [0], [0, 0], [0, 0], [0, 0])
        self.channels = self.pick(1, 2, 3) if lengths else self.number(1, 70)
        self.lengths = [self.number(5, 13) for _ in lengths]
        self.options = self.pick(SCALINGS[0], *SCALINGS[3:]) if exact else self.pick(*SCALINGS)
        if not exact and self.chance(0.15):
            mean, deviation = self.rng.uniform(0.2, 0.5, (2, self.channels))
            self.options = {"input_scale": 1 / 255 / deviation, "input_offset": -mean / deviation}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def chance(self, share):
        return self.rng.random() < share

    def awkward(self, count, spread=1.0):
        """Negative, zero, tiny and whole values among ordinary ones."""
        ordinary = self.rng.normal(0, spread, count)
        special = self.rng.choice([0, 0, 1, -1, 2, -3, 0.5, 0.1, 1e-6], count)
        return np.where(self.rng.random(count) < 0.4, special, ordinary).astype(np.float32)

    def norm_statistics(self, count, epsilon, spread=3.0):
        variance = self.rng.choice(
            [1 - epsilon, 0.7, 4 - epsilon, 30, 0], count, p=[0.3] * 3 + [0.08, 0.02]
        )
        return (
            self.awkward(count),
            self.awkward(count),
            self.awkward(count, spread),
            np.float32(variance),
        )

    def raw(self, count):
        """Bytes with the channels last."""
        return self.rng.integers(0, 256, (count, *self.lengths, self.channels), np.uint8)

    def scaled(self, raw):
        options = self.options
        values = raw > options["input_threshold"] if "input_threshold" in options else raw
        values = values.astype(float) * options.get("input_scale", 1) + options.get(
            "input_offset", 0
        )
        return values.astype(np.float32)
