"""Seeded random Larq models, with awkward batch norms, sizes and paddings."""

import numpy as np

from tests.convert.cases import RandomModel
from tests.train.extra import backend


class RandomLarq(RandomModel):
    def __init__(self, seed, exact=False):
        super().__init__(seed, exact)
        keras, self.larq = backend().keras, backend().larq
        self.layers = keras.layers
        x = given = keras.Input((*self.lengths, self.channels))
        for number in range(self.number(1, 3) if self.lengths else 0):
            x = self.block(x, first=not number)
        if self.lengths:
            x = self.head(x)
        for _ in range(self.number(0, 2)):
            x = self.norm(self.dense(x, self.number(1, 40)))
        x = self.dense(x, self.number(2, 11))
        x = self.norm(x) if self.chance(0.7) else x
        self.logits = keras.Model(given, x)
        self.model = (
            keras.Model(given, self.layers.Softmax()(x)) if self.chance(0.5) else self.logits
        )

    def labels(self, raw):
        return np.argmax(self.logits(self.scaled(raw)), axis=-1)

    def layer(self, name, x, *arguments, **options):
        return getattr(self.layers, f"{name}{len(x.shape) - 2}D")(*arguments, **options)(x)

    def activation_quantizer(self):
        q = self.larq.quantizers
        exact = ["ste_sign"] * 4 + ["approx_sign", "swish_sign", "ste_heaviside", q.SteTern(0.5)]
        return self.pick(*exact, *[] if self.exact else [q.DoReFa(self.number(1, 8)) for _ in "ab"])

    def kernel_quantizer(self):
        q = self.larq.quantizers
        exact = ["ste_sign"] * 4 + [
            "approx_sign",
            "ste_heaviside",
            q.SteTern(0.4),
            q.SteTern(0, True),
        ]
        scaled = ["magnitude_aware_sign", q.DoReFa(self.number(1, 8), "weights"), q.DoReFa(3)]
        return self.pick(*exact, *[] if self.exact else scaled)

    def weighted(self, kind, x, *arguments, quantized=True, kernels=("kernel",), **options):
        for kernel in kernels:
            options[f"{kernel}_quantizer"] = self.kernel_quantizer()
            options[f"{kernel}_constraint"] = "weight_clip"
        layer = getattr(self.larq.layers, kind)(
            *arguments,
            input_quantizer=self.activation_quantizer() if quantized else None,
            use_bias=self.chance(0.4),
            **options,
        )
        result = layer(x)
        values = [
            self.rng.normal(0, 0.7, w.shape) * (self.rng.random(w.shape) > 0.05)
            for w in layer.weights
        ]
        if layer.use_bias:
            values[-1] = self.awkward(len(values[-1]))
        layer.set_weights(values)
        return result

    def dense(self, x, units):
        return self.weighted("QuantDense", x, units)

    def norm(self, x):
        epsilon, scale, center = self.pick(1e-3, 1e-5, 2**-10), self.chance(0.8), self.chance(0.8)
        layer = self.layers.BatchNormalization(epsilon=epsilon, scale=scale, center=center)
        result = layer(x)
        gamma, beta, *statistics = self.norm_statistics(x.shape[-1], epsilon)
        layer.set_weights([gamma] * scale + [beta] * center + statistics)
        return result

    def conv(self, x, filters=None, same=False, quantized=True):
        axes, channels = len(x.shape) - 2, x.shape[-1]
        size = [self.number(1, min(4, n)) for n in x.shape[1:-1]]
        padding = "same" if same else self.pick("same", "same", "valid", *["causal"] * (axes == 1))
        options = {"padding": padding, "quantized": quantized}
        if padding != "valid" and self.chance(0.25):
            options["dilation_rate"] = 2
        elif not same:
            options["strides"] = self.pick(1, 1, 2, 3)
        pad = {"pad_values": self.pick(0.0, 1.0, -1.0)} if padding == "same" else {}
        if axes == 2 and not filters and self.chance(0.2):
            options |= {"depth_multiplier": self.pick(1, 2), **pad}
            if self.chance(0.5):
                return self.weighted(
                    "QuantDepthwiseConv2D", x, size, kernels=["depthwise"], **options
                )
            both = ["depthwise", "pointwise"]
            return self.weighted("QuantSeparableConv2D", x, 5, size, kernels=both, **options)
        groups = 2 if channels % 2 == 0 and not filters and self.chance(0.3) else 1
        filters = filters or groups * self.number(1, 9)
        return self.weighted(f"QuantConv{axes}D", x, filters, size, groups=groups, **options, **pad)

    def pool(self, x):
        size = [self.number(1, min(3, n)) for n in x.shape[1:-1]]
        kind = "MaxPooling" if self.exact or self.chance(0.7) else "AveragePooling"
        return self.layer(kind, x, size, self.pick(None, 1, 2), self.pick("valid", "same"))

    def block(self, x, first):
        kind = self.pick("plain", "plain", "plain", "residual", "joined", "larger", "padded")
        if first and self.chance(0.6):
            x = self.conv(x, quantized=False)
        elif kind == "residual":
            x = self.larq.quantizers.SteSign()(x) if self.exact or self.chance(0.4) else x
            branch = self.conv(x, x.shape[-1], same=True)
            if self.exact:
                branch = self.larq.quantizers.SteSign()(self.norm(branch))
            else:
                branch = self.norm(self.layers.ReLU()(branch) if self.chance(0.3) else branch)
            return self.layers.Add()([x, branch])
        elif kind == "joined":
            return self.norm(self.layers.Concatenate()([x, self.norm(self.conv(x, same=True))]))
        elif kind == "larger":
            x = self.conv(self.layer("UpSampling", x, 2))
        elif kind == "padded":
            x = self.conv(self.layer("ZeroPadding", x, self.pick(1, 2)), self.number(1, 8))
        else:
            x = self.conv(x)
        for step in self.pick(
            [self.norm], [self.pool, self.norm], [self.norm, self.pool], [self.pool]
        ):
            x = step(x)
        return x

    def head(self, x):
        kind = self.pick(
            "Flatten", "Flatten", "Flatten", "GlobalMaxPooling", "GlobalAveragePooling"
        )
        if kind == "Flatten" or (self.exact and "Average" in kind):
            x = self.layers.Dropout(0.3)(self.layers.Flatten()(x))
        else:
            x = self.layer(kind, x)
        return self.norm(x) if self.chance(0.3) else x
