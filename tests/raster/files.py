"""Small synthetic GeoTIFFs, and a network for them with random weights."""

from dataclasses import replace

import numpy as np
import rasterio

import bnn
from bnn.network import Concat, Conv, Graph, Input, Pool, Threshold, Upsample, ValueSet
from bnn.raster.bands import Band
from bnn.raster.record import Record

GRID = rasterio.Affine(10, 0, 500_000, 0, -10, 0)
NAMES = ("B2", "B3", "B4", "B8")
LENGTHS = (492, 560, 665, 833)
CODES = (1, 4, 7)


def write(path, pixels, names=None, nanometres=None, line=None, **options):
    """Unless told otherwise, the corner is where UTM zone 33's meridian meets the equator."""
    pixels = pixels if pixels.ndim == 3 else pixels[..., None]
    height, width, count = pixels.shape
    options = {"crs": "EPSG:32633", "transform": GRID, "dtype": pixels.dtype} | options
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", width, height, count, **options) as file:
        file.write(np.moveaxis(pixels, -1, 0))
        file.descriptions = names or [None] * count
        for number, length in enumerate(nanometres or (), 1):
            file.update_tags(number, wavelength=length)
        if line:
            file.scales, file.offsets = [line[0]] * count, [line[1]] * count
    return path


def landscape(height, width, seed=0):
    """Fields of 6 × 6 pixels, in which each class is bright in a band of its own."""
    rng = np.random.default_rng(seed)
    fields = rng.choice(3, (height // 6 + 1, width // 6 + 1), p=(0.75, 0.2, 0.05))
    labels = fields.repeat(6, 0).repeat(6, 1)[:height, :width]
    pixels = rng.normal(1000, 150, (height, width, 4)) + 900 * np.eye(3, 4)[labels]
    return pixels.astype(np.uint16), np.array(CODES, np.uint8)[labels]


def u_network(dilation=1):
    rng = np.random.default_rng(0)

    def conv(name, source, neurons, channels, step=1):
        weights = rng.choice([-1, 1], (neurons, 3, 3, channels))
        return Conv(name, (source,), weights, dilation=(step, step), padding=(step,) * 4)

    steps = np.linspace(800, 2000, 3)[None]
    layers = (
        Input("input", (), (8, 8, 4), steps, None, ValueSet(-2, 1)),
        conv("first", "input", 4, 4),
        Threshold("fine", ("first",), np.zeros((4, 1), int)),
        Pool("pool", ("fine",), "max", (4, 4), (4, 4)),
        Upsample("up", ("pool",), (4, 4)),
        Concat("both", ("fine", "up")),
        conv("scores", "both", 3, 8, dilation),
    )
    bands = tuple(Band(n + 1, 4, NAMES[n], LENGTHS[n]) for n in range(4))
    record = Record(bands, np.full(4, 1000, np.float32), CODES, np.full(4, 1200.0))
    graph = Graph(layers, ("scores",), ("water", "=reed", "raft"), front_end=record.front_end())
    return bnn.Network(graph)


def expected_mask(network, pixels, valid=True):
    """By the reference, on the whole scene at once."""
    height, width, _ = pixels.shape
    whole = np.full((height + -height % 4, width + -width % 4, 4), 1000.0)
    whole[:height, :width] = np.where(np.expand_dims(valid, -1), pixels, 1000)
    first, *rest = network.graph.layers
    graph = replace(network.graph, layers=(replace(first, shape=whole.shape), *rest))
    labels = bnn.Network(graph).reference_scores(whole)[0].argmax(-1)[:height, :width]
    return np.where(valid, np.array(CODES)[labels], 255)


def read_mask(result):
    with rasterio.open(result.files[0]) as file:
        return file.read(1)
