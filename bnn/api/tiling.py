"""`tiled`: a large image through a back end that takes small ones."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bnn.api.network import Network, NetworkLike, load
from bnn.data import read_samples
from bnn.data.arrays import read_npy
from bnn.data.dataset import check_size
from bnn.data.folders import is_table
from bnn.data.sources import naming
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph
from bnn.plan.tiles import (
    Runner,
    TileLike,
    Tiling,
    any_size_input,
    checked_image,
    image_size,
    plan_tiles,
    scene_sizes,
)
from bnn.raster import reading
from bnn.raster.labelling import filled
from bnn.raster.record import record_of, takes_scenes
from bnn.raster.settings import RasterSettings
from bnn.raster.units import check_unit

ImageLike = StrPath | ArrayLike


def tiled(
    network: NetworkLike, image: ImageLike, tile: TileLike, *, run: Runner | None = None
) -> dict[str, np.ndarray]:
    """Every output of a fully convolutional network for one image, worked out tile by tile.

    The result equals the untiled one exactly, or else the sizes are refused. `image` is a raw
    array, a picture, a GeoTIFF or an `.npy` file. `tile` is like `"64x48"`, `(64, 48)` or `64`.

    `run` takes a batch of raw tiles and returns their integer outputs, as `Network.outputs` does,
    or as one array if there is one output. The default is the CPU kernels.
    """
    tiling, pixels = plan_for_image(load(network).graph, image, tile)
    return tiling.stitched(pixels, run or Network(tiling.graph).outputs)


def plan_for_image(graph: Graph, image: ImageLike, tile: TileLike) -> tuple[Tiling, np.ndarray]:
    """The tiles, and the raw image to cut them from."""
    if isinstance(image, str | os.PathLike):
        pixels = _read_image(Path(image), graph)
    else:
        pixels = checked_image(graph, image)
    return plan_tiles(graph, tile, image_size(graph, pixels)), pixels


def _read_image(path: Path, graph: Graph) -> np.ndarray:
    layer = any_size_input(graph)
    if is_table(path):
        raise BnnError(f"{path} is a table. Give the image as a picture or an .npy file.")
    if reading.is_tiff(path) and takes_scenes(graph):
        return _read_scene(path, graph)
    if path.suffix.lower() != ".npy":
        return read_samples([path], Graph((layer,), (layer.name,)))[0]
    with naming(path):
        return checked_image(graph, read_npy(path))


def _read_scene(path: Path, graph: Graph) -> np.ndarray:
    """As `segment` sees it: filled in, and extended to a size that the stride allows."""
    record = record_of(graph)
    with reading.opened(path) as file:
        bands = reading.used_bands(file, RasterSettings(), record.bands)
        check_size("The scene", (*file.shape, len(bands)), 4)
        pixels = reading.read(file, bands)
        check_unit(record, pixels, "Save it in the network's unit")
        return checked_image(graph, filled(pixels, scene_sizes(graph, file.shape)[0], record.fill))
