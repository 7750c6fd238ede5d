"""Small synthetic files, under the names by which the manual calls the reader's own."""

import shutil
from functools import partial

import numpy as np
import onnx
import soundfile

import bnn
from bnn.data import ClipSettings, load_data
from bnn.network import Conv, Dense, Graph, Neurons, ValueSet, chain_graph
from bnn.vision.scenes import render_scene
from tests import event_files
from tests.convert.qonnx_models import Sketch
from tests.data.files import write_picture
from tests.data.tables import write_table
from tests.detectors import FRAME_US, write_recording
from tests.docs.pages import ROOT
from tests.networks import byte_input, random_graph
from tests.raster import files as rasters
from tests.spiking import clip_input
from tests.train.extra import backend

SIDE, SENSOR = 16, 8
CLASSES = ("cat", "dog")
# A "cat" is bright on the left, and a "dog" at the top.
PATTERNS = np.stack([np.indices((SIDE, SIDE))[axis] < SIDE // 2 for axis in (1, 0)])


def rng():
    return np.random.default_rng(0)


def pictures(count):
    labels = np.arange(count) % 2
    noise = rng().integers(0, 100, (count, SIDE, SIDE))
    return (PATTERNS[labels] * 150 + noise).astype(np.uint8), labels


def picture_folder(path, suffix=".png"):
    for n, (picture, label) in enumerate(zip(*pictures(40), strict=True)):
        write_picture(path / CLASSES[label] / f"{n}{suffix}", picture)


def digit(label):
    test = load_data("mnist-5k").test
    return test.x[test.y == label][0]


def float_onnx(path):
    net = Sketch(1, SIDE, SIDE, batch="batch")
    flat = net("Flatten", net("Relu", net("Conv", "x", np.ones((1, 1, 1, 1)))))
    onnx.save(net.model(net("Gemm", flat, PATTERNS.reshape(2, -1) / 8, transB=1)), path)


def float_keras(path):
    keras = backend().keras
    layers = [keras.layers.Conv2D(1, 1, activation="relu"), keras.layers.Flatten()]
    model = keras.Sequential([keras.Input((SIDE, SIDE, 1)), *layers, keras.layers.Dense(2)])
    model.set_weights(
        [np.ones((1, 1, 1, 1)), np.zeros(1), PATTERNS.reshape(2, -1).T / 8, np.zeros(2)]
    )
    model.save(path)


def picture_network(path):
    layers = random_graph([SIDE * SIDE, 2]).layers[1:]
    bnn.Network(chain_graph([byte_input(SIDE, SIDE), *layers])).save(path)


def larq_model(path):
    keras, signs = backend().keras, {"input_quantizer": "ste_sign", "kernel_quantizer": "ste_sign"}
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Flatten(), keras.layers.Rescaling(2, -1)]
    last = backend().larq.layers.QuantDense(2, **signs)
    keras.Sequential([keras.Input((SIDE, SIDE)), *layers, last]).save(path)


def qonnx_model(path):
    net = Sketch(784)
    weights = net("BipolarQuant", rng().normal(size=(784, 10)), 1)
    onnx.save(net.model(net("MatMul", net("BipolarQuant", net("Sub", "x", 0.5), 1), weights)), path)


def table(path, rows=768):
    labels = np.arange(rows) * 8 // rows % 2
    names = ("B2", "B3", "B4", "B8", "NDVI")
    values = rng().normal(size=(len(names), len(labels))) + labels
    kind = "label" if path.stem == "pixels" else "activity"
    people = np.char.add("p", (np.arange(rows) * 4 // rows).astype(str))
    write_table(path, dict(zip(names, values, strict=True)) | {kind: labels, "person": people})


def recording(path, level=0.25, samples=6000, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).normal(level, 0.05, samples)
    soundfile.write(path, noise, 8000, "FLOAT")


def recordings(path):
    recording(path / "ball.wav", 0.25)
    recording(path / "healthy.wav", -0.25, seed=1)


def window_model(path, rows):
    """It tells the recordings by their mean."""
    net = Sketch(1, rows, batch="batch")
    halves = net("Relu", net("Conv", "x", np.reshape([1.0, -1.0], (2, 1, 1))))
    means = net("Flatten", net("GlobalAveragePool", halves))
    onnx.save(net.model(net("Gemm", means, 20 * np.eye(2))), path)


def words(path):
    for n in range(20):
        recording(path / ("yes", "no")[n % 2] / f"{n}.wav", n % 2 / 4, 4000, n)


def events(seed=0):
    random = np.random.default_rng(seed)
    times = np.sort(random.integers(0, 300_000, 200))
    columns = (times, *random.integers(0, SENSOR, (2, 200)), random.integers(0, 2, 200))
    return np.stack(columns, 1).tolist()


def event_folder(path):
    for n in range(20):
        file = path / ("Train" if n < 16 else "Test") / str(n % 2) / f"{n}.bin"
        event_files.written(file, event_files.nmnist(events(n)))


def clips():
    return rng().integers(0, 2, (2, 10, SENSOR, SENSOR, 2), np.uint8)


def spiking_network(path):
    shape = (SENSOR, SENSOR, 2)
    weights = rng().integers(-100, 101, (2, np.prod(shape)))
    layers = (
        clip_input(shape, ValueSet(0, 3)),
        Dense("sums", ("input",), weights, ValueSet(-128, 127)),
        Neurons("scores", ("sums",), *(np.full(2, n) for n in (0, 128, 100)), unit=1 / 256),
    )
    front_end = ClipSettings(size=shape[:2]).record()
    bnn.Network(Graph(layers, ("scores",), ("0", "1"), front_end=front_end)).save(path)


def nir_model(path):
    """Its time constant is snnTorch's only where the name says so."""
    import nir

    gain, ones = (10 if "snntorch" in path.name else 1), np.ones(2)
    nodes = (
        nir.Flatten(np.array([2, SENSOR, SENSOR]), 0),
        nir.Linear(rng().normal(0, 0.3, (2, 2 * SENSOR**2))),
        nir.LIF(ones * 1e-3, ones * gain, ones * 0, ones),
    )
    nir.write(path, nir.NIRGraph.from_list(*nodes))


def street(path, name="street", seed=0):
    frames = np.random.default_rng(seed).random((6, 32, 32, 2)) < 0.05
    boxes = [(n * FRAME_US, 4 + seed, 4, 18, 18, n % 2) for n in range(1, 7)]
    write_recording(path, name, frames, boxes)


def scenes(path):
    for seed, split in enumerate(("train", "train", "test")):
        street(path / split, f"scene{seed}", seed)


def patches(path):
    for seed in range(3):
        pixels, mask = rasters.landscape(32, 32, seed)
        rasters.write(path / f"{seed}.tif", pixels, rasters.NAMES)
        rasters.write(path / f"{seed}_mask.tif", mask)


def pixel_teacher(path):
    keras = backend().keras
    model = keras.Sequential([keras.Input((None, None, 4)), keras.layers.Conv2D(3, 1)])
    model.set_weights([100 * np.eye(4, 3)[None, None], np.zeros(3)])
    model.save(path)


def pixel_network(path):
    source = byte_input(None, None, 1)
    scores = Conv("scores", (), rng().choice([-1, 1], (2, 3, 3, 1)), padding=(1, 1, 1, 1))
    bnn.Network(chain_graph([source, scores])).save(path)


STAND_INS = {
    "originals": partial(picture_folder, suffix=".jpg"),
    "photos": picture_folder,
    "my.bnn": picture_network,
    "new.png": lambda path: write_picture(path, pictures(1)[0][0]),
    "parts.npz": lambda path: np.savez(path, **dict(zip("xy", pictures(40), strict=True))),
    "seven.png": lambda path: write_picture(path, digit(7)),
    "photo.jpg": lambda path: write_picture(path, render_scene(digit(7), 0)),
    "batch.npy": lambda path: np.save(path, [digit(1), digit(2)]),
    "field.png": lambda path: write_picture(path, rng().integers(0, 256, (70, 64), np.uint8)),
    "my-recipe.toml": lambda path: path.write_text("layers = [16]\n"),
    "cnn.onnx": float_onnx,
    "teacher.onnx": float_onnx,
    "cnn.keras": float_keras,
    "teacher.keras": float_keras,
    "model.h5": larq_model,
    "model.onnx": qonnx_model,
    "pixels.csv": partial(table, rows=48),
    "log.csv": table,
    "today.csv": table,
    "bearings": recordings,
    "today.wav": partial(recording, samples=2000),
    "shaft.onnx": partial(window_model, rows=256),
    "vibration.onnx": partial(window_model, rows=64),
    "WORDS": words,
    "NMNIST": event_folder,
    "recording.bin": lambda path: path.write_bytes(event_files.nmnist(events())),
    "street.raw": lambda path: path.write_bytes(event_files.evt2(events())),
    "clips.npy": lambda path: np.save(path, clips()),
    "clips.npz": lambda path: np.savez(path, x=clips()),
    "digits.bnn": spiking_network,
    "snntorch.nir": nir_model,
    "model.nir": nir_model,
    "scenes": scenes,
    "street_td.dat": lambda path: street(path.parent),
    "patches": patches,
    "scene.tif": lambda path: rasters.write(path, rasters.landscape(32, 32)[0], rasters.NAMES),
    "unet.keras": pixel_teacher,
    "segment.bnn": pixel_network,
    "hdl": lambda path: shutil.copytree(ROOT / "hdl", path),
}
