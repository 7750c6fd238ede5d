"""PyTorch's and Brevitas's own exports: docs/compression.md and docs/import.md.

Small models learn mnist-5k for one epoch. Each export is compressed or imported, and its labels on
the test digits are compared with PyTorch's. It needs torch, brevitas, onnxscript and onnxoptimizer,
which the project does not depend on.
"""

import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import torch
from brevitas import nn as quantised
from brevitas import quant
from brevitas.export import export_onnx_qcdq, export_qonnx
from torch import nn

import bnn
from benchmarks.tables import row
from bnn.data import load_data

DIGITS = load_data("mnist-5k")
# Logits this close are a tie, which PyTorch settles by its float32 rounding.
ROUNDING = 1e-5
FREE_BATCH = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
FLOAT_EXPORTS = {
    "TorchScript": partial(torch.onnx.export, dynamo=False),
    "TorchScript, any batch": partial(torch.onnx.export, dynamo=False, **FREE_BATCH),
    "dynamo": partial(torch.onnx.export, dynamo=True),
    "dynamo, any batch": partial(torch.onnx.export, dynamo=True, **FREE_BATCH),
}
QONNX_EXPORTS = {
    "TorchScript": partial(export_qonnx, dynamo=False),
    "dynamo": partial(export_qonnx, dynamo=True, optimize=True),
}
QCDQ_EXPORT = {"QCDQ": partial(export_onnx_qcdq, dynamo=False)}


class Skipped(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def float_models():
    def conv(inputs, outputs, **options):
        return [nn.Conv2d(inputs, outputs, 3, padding=1, **options), nn.BatchNorm2d(outputs)]

    def model(*middle, features):
        stem = [*conv(1, 8, stride=2), nn.ReLU(), nn.MaxPool2d(2)]
        return nn.Sequential(*stem, *middle, nn.Flatten(), nn.Linear(features, 10))

    hidden = [nn.Linear(784, 32), nn.ReLU(), nn.Dropout(0.1)]
    return {
        "Dense": nn.Sequential(nn.Flatten(), *hidden, nn.Linear(32, 10)),
        "Residual": model(Skipped(*conv(8, 8), nn.ReLU(), *conv(8, 8)), nn.ReLU(), features=392),
        "Depthwise": model(*conv(8, 8, groups=8), nn.ReLU6(), nn.AvgPool2d(2), features=72),
        "Global pool": model(*conv(8, 32), nn.ReLU(), nn.AdaptiveAvgPool2d(1), features=32),
    }


def brevitas_model(bits, convolutional):
    weights = {"weight_bit_width": bits, "bias": False}
    activation = partial(quantised.QuantReLU, bit_width=bits)
    if bits == 1:
        weights = {"weight_quant": quant.SignedBinaryWeightPerTensorConst, "bias": False}
        activation = partial(quantised.QuantIdentity, quant.SignedBinaryActPerTensorConst)
    if convolutional:
        first = [quantised.QuantConv2d(1, 8, 3, 2, 1, **weights), nn.BatchNorm2d(8), activation()]
        layers, features = [*first, nn.MaxPool2d(2), nn.Flatten()], 392
    else:
        first = [nn.Flatten(), quantised.QuantLinear(784, 32, **weights), nn.BatchNorm1d(32)]
        layers, features = [*first, activation()], 32
    last = quantised.QuantLinear(features, 10, **weights)
    return nn.Sequential(quantised.QuantIdentity(bit_width=8), *layers, last)


def pixels(x):
    return torch.from_numpy(np.float32(x / 255).reshape(-1, 1, 28, 28))


def train(model):
    x, y = pixels(DIGITS.train.x), torch.from_numpy(DIGITS.train.y).long()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for rows in torch.randperm(len(x)).split(50):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    model.eval()


def compare(name, model, exports, convert):
    train(model)
    x = DIGITS.test.x
    with torch.no_grad():
        logits = model(pixels(x)).numpy()
    for way, export in exports.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            with redirect_stdout(None):
                export(model, (pixels(x[:2]),), str(path))
            try:
                ours = convert(path, input_scale=1 / 255).network.predict(x)
                unlike = ours != logits.argmax(axis=1)
                tied = np.isclose(logits[np.arange(len(x)), ours], logits.max(axis=1), 0, ROUNDING)
                row(name, way, f"{unlike.sum()} of {len(x):,}", np.sum(unlike & tied))
            except bnn.BnnError as error:
                row(name, way, error)


if __name__ == "__main__":
    torch.manual_seed(0)
    row("Model", "Export", "Labels unlike PyTorch's", "Of those, ties")
    for name, model in float_models().items():
        compare(name, model, FLOAT_EXPORTS, partial(bnn.compress, data=DIGITS, terms=3))
    for bits in (1, 2, 4):
        for kind in ("Dense", "CNN"):
            exports = QONNX_EXPORTS | (QCDQ_EXPORT if bits > 1 else {})
            model = brevitas_model(bits, kind == "CNN")
            compare(f"{kind}, {bits}-bit", model, exports, bnn.import_model)
