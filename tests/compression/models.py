"""Float ONNX models with random weights, laid out as PyTorch exports them."""

import numpy as np
import onnxruntime

import bnn
from bnn.data import Dataset, Split
from tests.convert.qonnx_models import Sketch

SHAPE = (3, 8, 8)
ANY_LOSS = {"max_loss": 100, "input_scale": 1 / 255}


class Floats(Sketch):
    def __init__(self, *shape, seed=0):
        super().__init__(*shape, batch="batch")
        self.rng, self.axes = np.random.default_rng(seed), len(shape) - 1

    def weights(self, *shape):
        return self.rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)

    def conv(self, x, inputs, outputs, size=3, stride=1, group=1, apart=1):
        weights = self.weights(outputs, inputs // group, *[size] * self.axes)
        window = {"strides": [stride] * self.axes, "dilations": [apart] * self.axes}
        pads, bias = [size // 2 * apart] * 2 * self.axes, self.rng.normal(0, 0.1, outputs)
        return self("Conv", x, weights, bias, pads=pads, group=group, **window)

    def norm(self, x, channels, falling=True):
        """One channel is constant, and with `falling` one is turned around."""
        gamma, variance = self.rng.uniform(0.5, 1.5, (2, channels))
        gamma[:2] *= (0, -1 if falling else 1)
        return self(
            "BatchNormalization", x, gamma, *self.rng.normal(0, 0.2, (2, channels)), variance
        )

    def unit(self, x, inputs, outputs, *window):
        return self("Relu", self.norm(self.conv(x, inputs, outputs, *window), outputs))

    def pool(self, kind, x, size=2, pad=0, **more):
        window = {"kernel_shape": [size] * self.axes, "strides": [2] * self.axes}
        return self(kind, x, pads=[pad] * 2 * self.axes, **window, **more)

    def block(self, x, inputs, outputs):
        stride = 1 + (outputs > inputs)
        skip = x if stride == 1 else self.norm(self.conv(x, inputs, outputs, 1, 2), outputs)
        main = self.conv(self.unit(x, inputs, outputs, 3, stride), outputs, outputs)
        return self("Relu", self("Add", self.norm(main, outputs), skip))

    def dense(self, x, inputs, outputs):
        bias = self.rng.normal(0, 0.1, outputs)
        return self("Gemm", self("Flatten", x), self.weights(outputs, inputs), bias, transB=1)

    def head(self, x, channels, classes=4):
        return self.dense(self("GlobalAveragePool", x), channels, classes)


def resnet(net):
    x = net.pool("MaxPool", net.unit("x", net.shape[1], 8), 3, 1)
    return net.head(net.block(net.block(x, 8, 8), 8, 16), 16)


def joins(net):
    a, b, c = (net.unit("x", 3, 4, size) for size in (1, 3, 5))
    x = net("Concat", net("Sub", a, b), net("Sum", a, b, c), c, axis=1)
    return net.head(net.unit(x, 12, 6), 6)


def run(model, x):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {"x": np.float32(x)})[0]


def pictures(shape, count, seed=0):
    """Bytes with channels first, each channel of each sample with a brightness of its own."""
    rng = np.random.default_rng(seed)
    powers = rng.uniform(0.2, 4, (count, shape[0], *[1] * len(shape[1:])))
    return (255.9 * rng.random((count, *shape)) ** powers).astype(np.uint8)


def labelled(net, output, raw, scale=1.0, offset=0.0):
    """The model with its logits centred, so that all classes occur, and data that it gets right."""
    fed = np.moveaxis(np.moveaxis(raw, 1, -1) * scale + offset, -1, 1)
    output = net("Sub", output, run(net.model(output), fed).mean(axis=0))
    logits = run(net.model(output), fed)
    labels = logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)
    train, test = (Split(raw[half::2], labels[half::2]) for half in (0, 1))
    return output, Dataset("made", train, test), logits[1::2]


def compressed(folder, make, shape=SHAPE, last=None, **options):
    net, options = Floats(*shape), {"terms": 4} | ANY_LOSS | options
    scaling = options["input_scale"], options.get("input_offset", 0)
    output, data, logits = labelled(net, make(net), pictures(shape, 400), *scaling)
    path = net.save(folder, net(last, output) if last else output)
    return bnn.compress(path, data=data, **options), data.test.x, logits


def error_share(network, x, logits):
    """The network's error in the logits, as a share of how they vary among the samples."""
    ours = network.reference_scores(x) * network.graph.layers[-1].unit
    ours = ours if logits.shape[1] > 1 else ours[:, 1:] - ours[:, :1]
    return np.sqrt(np.square(ours - logits).mean() / logits.var(axis=0).mean())
